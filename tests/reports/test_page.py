import re

import pytest

from hushtab.reports import page as pages
from support.browser import open_page

HOSTILE = '</svg><script>alert("x")</script> $a_{ 病院'
TEMPLATE = """{% extends "base.html" %}{% block title %}{{ name }}{% endblock %}
{% block content %}{{ picture }}{% endblock %}"""


def labelled(figure):
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1])
    axes.set_xlabel(HOSTILE)


def test_hostile_text_stays_text_in_headings_and_charts(tmp_path):
    template = pages._environment().from_string(TEMPLATE)
    path = tmp_path / "page.html"
    html = template.render(name=HOSTILE, picture=pages.chart(labelled, HOSTILE))
    path.write_text(html, encoding="utf-8")
    with open_page(path, width=400) as page:
        assert page.inner_text("h1") == HOSTILE
        assert HOSTILE in page.locator("svg text").all_text_contents()
        assert page.get_attribute("svg", "aria-label") == HOSTILE


def test_two_charts_share_no_id():
    first, second = (
        set(re.findall(r' id="([^"]+)"', pages.chart(labelled, name))) for name in ("one", "two")
    )
    assert first
    assert not first & second


def test_the_browser_helper_notices_a_script_and_a_second_file(tmp_path):
    path = tmp_path / "page.html"
    path.write_text('<script>alert(1)</script><img src="absent.png">')
    with pytest.raises(AssertionError) as failure, open_page(path):
        pass
    for fault in ("dialog", "absent.png", "script element"):
        assert fault in str(failure.value)
