import datetime as dt
import json

import pytest

from hushtab import load
from hushtab.release.file import read_manifest
from hushtab.release.settings import setting_lines
from hushtab.release.summary import as_text
from support.cli import hushtab
from support.patients import patient_files, schema_with


@pytest.fixture
def release(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, schema = patient_files(tmp_path, 3000)
    return lambda *flags: hushtab("release", table, "--schema", schema, "--mu", 0.6, *flags)


def test_what_the_owner_says_reaches_inspect_and_the_card(release, tmp_path):
    (tmp_path / "about.json").write_text('{"dataset": "Ward\\u001b[2J stays", "recipient": "Leeds"}')
    (tmp_path / "other.json").write_text('{"recipient": "York"}')
    made = release("--about", "about.json", "--holdout", 0.3, "-o", "a.hush")
    assert f"AUC {read_manifest('a.hush').score.auc.value:.3f}" in made.err
    shown = hushtab("inspect", "a.hush").out
    assert "Recipient  Leeds" in shown
    assert "\x1b" not in shown
    assert hushtab("inspect", "a.hush", "--html", "card.html", "--about", "other.json").code == 0
    card = (tmp_path / "card.html").read_text("utf-8")
    assert ("York" in card, "Leeds" in card, "stays" in card) == (True, False, True)
    load("a.hush").save("b.hush", about={"date": dt.date(2025, 3, 1)})
    about = json.loads(hushtab("inspect", "b.hush", "--json").out)["about"]
    assert (about["date"], about["recipient"], about["purpose"]) == ("2025-03-01", "Leeds", None)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('{"recipent": "Leeds"}', "'recipent' is unknown"),
        ('{"date": 2025}', "must be text"),
        (json.dumps({"purpose": "x" * 401}), "over 400 characters"),
        ("recipient: Leeds", "not a short JSON object"),
    ],
)
def test_a_bad_about_file_costs_no_budget(release, tmp_path, text, told):
    (tmp_path / "about.json").write_text(text)
    hushtab("budget", "init", "ledger", "--mu", 1)
    refused = release("--about", "about.json", "--ledger", "ledger", "-o", "a.hush")
    assert (refused.code, told in refused.err) == (2, True)
    assert json.loads(hushtab("budget", "show", "ledger", "--json").out)["entries"] == []


def test_inspect_names_every_column_and_the_methods_settings(release):
    release("-o", "a.hush")
    wide = schema_with(**{f"column {number}.": {"min": 0, "max": 1} for number in range(300)})
    manifest = read_manifest("a.hush").model_copy(update={"complete_schema": wide, "declared_schema": wide})
    text = as_text(manifest)
    assert all(name in text for name in wide.columns)
    assert "effects of one column" in text
    stored = {"version": 1, "recipe": {"teachers": 30, "sigma": 12.34567}, "new_knob": True}
    assert list(setting_lines(stored)) == [
        ("teachers", "30"),
        ("noise on each vote count (standard deviation)", "12.35"),
        ("new knob", "yes"),
    ]


def test_a_release_keeps_the_ledgers_total_as_it_was_then(release, tmp_path):
    (tmp_path / "about.json").write_text('{"purpose": "An audit"}')
    hushtab("budget", "init", "ledger", "--mu", 1)
    for name in ("a.hush", "b.hush"):
        assert release("--ledger", "ledger", "--about", "about.json", "-o", name).code == 0
    assert (
        json.loads(hushtab("budget", "show", "ledger", "--json").out)["entries"][0]["purpose"] == "An audit"
    )
    first, second = (read_manifest(name).ledger for name in ("a.hush", "b.hush"))
    assert (first.charges, second.charges, second.cap.mu) == (1, 2, 1)
    assert (first.spent.mu, second.spent.mu) == pytest.approx((0.6, 0.6 * 2**0.5))
    assert "spent by 2 charges" in hushtab("inspect", "b.hush").out
