import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from hushtab.audit import TargetedKAnonymity, audit_fitted, audit_predictions, audit_table
from hushtab.reports.audit import write_report
from support.audits import clinic, encoded_rows, quick
from support.browser import open_page

HOSTILE = "<script>alert(1)</script>"
FIXTURE = Path(__file__).parents[1] / "audit" / "fixtures" / "report-v1.json"


def test_the_page_leads_with_the_verdict_and_keeps_names_as_text(tmp_path):
    table = clinic(400).rename(columns={"outcome": HOSTILE}).replace("yes", '<img src=x onerror="alert(2)">')
    table = pd.concat([table, table[:20]])
    report = audit_table(
        table, target=HOSTILE, model="leaky-control", defence=TargetedKAnonymity(), plan=quick(compare=True)
    ).report
    write_report(report, tmp_path)
    with open_page(tmp_path / "report.html") as page:
        assert page.locator("h2").first.inner_text() == "High leakage"
        verdict = page.locator("#verdict")
        assert f"{round(100 * report['verdict']['auc'])} times in 100" in verdict.inner_text()
        assert "Do not share it" in verdict.inner_text()
        assert verdict.bounding_box()["y"] < 400
        text = page.inner_text("body")
        for phrase in (
            HOSTILE,
            '<img src=x onerror="alert(2)">',
            "a control, built to leak",
            "not a private release",
            "Hardening is no guarantee",
            "are exact copies of a member",
            "too few rows",
            "Private release, epsilon 1",
        ):
            assert phrase in text
        assert [chart.bounding_box()["height"] > 100 for chart in page.locator("svg.chart").all()] == [
            True
        ] * 5
        page.set_viewport_size({"width": 380, "height": 700})  # on leaving, it must fit a phone


def test_the_page_states_overlap_and_unseen_classes_of_a_fitted_model(tmp_path):
    rows = encoded_rows(200)
    model = DecisionTreeClassifier().fit(rows.x[:100], rows.y[:100])
    non_members = rows.x[75:], np.append(rows.y[75:-3], [9, 9, 9])
    write_report(audit_fitted(model, (rows.x[:100], rows.y[:100]), non_members, quick()).report, tmp_path)
    page = " ".join((tmp_path / "report.html").read_text().split())
    assert "overlap: 25 of the 125 non-members" in page
    assert "a class that no member has: 3." in page


def test_reports_keep_every_key_of_format_version_1(tmp_path):
    def keys(value, path=()):
        if not isinstance(value, dict):
            return {path}
        return {key for name, inner in value.items() for key in keys(inner, (*path, name))}

    stored = json.loads(FIXTURE.read_text())
    plan = quick(attacks=["amia"], repeats=1)
    report = audit_table(
        clinic(), target="outcome", model="leaky-control", defence=TargetedKAnonymity(), plan=plan
    ).report
    assert keys(stored) <= keys(report)
    write_report(stored, tmp_path)
    assert stored["verdict"]["finding"] in (tmp_path / "report.html").read_text()


def test_the_first_screen_names_who_is_exposed_and_what_limits_the_audit(tmp_path):
    place = np.arange(2000)
    member, is_rare = place % 2, place < 100
    sure = np.random.default_rng(0).uniform(0.5, 0.9, 2000) + 0.1 * (member & is_rare)
    sure[is_rare & (member == 0)] = 0.5
    table = pd.DataFrame({"proba_a": sure, "proba_b": 1 - sure, "y": "a", "in": member})
    table["ward"] = np.where(is_rare, HOSTILE, "general")
    write_report(audit_predictions(table, target="y", member="in", plan=quick(by="ward")).report, tmp_path)
    with open_page(tmp_path / "report.html") as page:
        verdict = page.locator("#verdict")
        assert f"Who is exposed. ward: {HOSTILE} (high)" in verdict.inner_text()
        assert "Attacks that were skipped" in verdict.inner_text()
        assert sum(verdict.bounding_box()[side] for side in ("y", "height")) < 900
        page.set_viewport_size({"width": 380, "height": 700})
