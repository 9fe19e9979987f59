import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "proofs" / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_page_is_linked_from_another():
    links = {
        (page.parent / path).resolve()
        for page in PAGES
        for path in re.findall(r"\]\(([^)#\s]+\.md)", prose(page))
    }
    assert [page.name for page in PAGES[1:] if page.resolve() not in links] == []


def test_the_map_names_files_that_exist():
    named = re.findall(r"`([\w/]+(?:\.py|/))`", prose(ROOT / "docs" / "architecture.md"))
    folders = ROOT, *(ROOT / "src" / "hushtab" / each for each in ("", "tables", "privacy", "methods"))
    assert [
        name for name in named if "NAME" not in name and not any((f / name).exists() for f in folders)
    ] == []
