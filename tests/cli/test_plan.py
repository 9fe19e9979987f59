import json

import pytest

from support.cli import hushtab
from support.patients import patient_files

SCHEMA = {
    "target": "<b>ill</b>",
    "classes": ["no", "yes"],
    "columns": {"age": {"min": 0, "max": 120}, "smoker": {"values": ["no", "yes"]}},
}


@pytest.fixture
def schema(tmp_path):
    (path := tmp_path / "schema.json").write_text(json.dumps(SCHEMA), encoding="utf-8")
    return path


@pytest.fixture(autouse=True)
def few_trials(monkeypatch):
    monkeypatch.setattr("hushtab.analysis.planning.simulation.MOST_TRIALS", 3)


def test_guesses_give_json_and_a_page_that_agree(schema, tmp_path):
    page = tmp_path / "plan.html"
    guesses = "--rows", 600, "--shares", "0.8,0.2", "--expect", 0.8, "--epsilons", "1,0.3"
    done = hushtab("plan", "--schema", schema, *guesses, "--json", "--html", page)
    assert done.code == 0
    budgets, html = json.loads(done.out)["budgets"], page.read_text(encoding="utf-8")
    assert [budget["epsilon"] for budget in budgets] == [0.3, 1]
    assert [budget["best_guess"] for budget in budgets] == [0.518, 0.554]  # Phi(mu / 2), rounded up
    for score in (budget["score"] for budget in budgets):
        assert score["low"] < score["value"] < score["high"]
        assert f"{score['low']:.3f} to {score['high']:.3f}" in html
    assert "<svg" in html
    assert "No row was read" in html


def test_a_table_is_said_to_be_public_and_no_ledger_is_touched(tmp_path, monkeypatch):
    table, schema = patient_files(tmp_path)
    ledger = tmp_path / "a.ledger"
    assert hushtab("budget", "init", ledger, "--epsilon", 1).code == 0
    monkeypatch.setenv("HUSHTAB_LEDGER", str(ledger))
    before = ledger.read_bytes()
    done = hushtab("plan", "--public", table, "--schema", schema, "--epsilons", 3)
    assert done.code == 0
    assert "treated as PUBLIC" in done.err
    assert "treated as public" in done.out
    assert ledger.read_bytes() == before


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ("", "--rows"),
        ("--rows 3", "from 10"),
        ("--rows 900 --shares 90,10", "add up to 1"),
        ("--rows 900 --shares 0.5,0.3,0.2", "2 classes"),
        ("--rows 900 --shares 1,0", "above 0"),
        ("--rows 900 --shares half", "--shares takes numbers"),
        ("--rows 900 --expect 80", "below 1"),
        ("--rows 900 --expect nan", "below 1"),
        ("--rows 900 --score 0.4", "guessing"),
        ("--rows 900 --epsilons 0,1", "above 0"),
        ("--rows 900 --epsilons 1,inf", "list of numbers"),
        ("--rows 900 --epsilons 1,2,3,4,5,6,7,8,9,10,11,12,13", "1 to 12"),
        ("--rows 900 --holdout 20", "between 0 and 1"),
        ("--rows 900 --delta 2", "Delta"),
        ("--rows 900 --seconds 0", "seconds"),
        ("--rows 900 --target ill", "--public"),
    ],
)
def test_bad_guesses_are_refused_with_advice(schema, flags, advice):
    done = hushtab("plan", "--schema", schema, *flags.split())
    assert (done.code, done.out) == (2, "")
    assert advice in done.err


def test_the_page_never_replaces_the_schema(schema):
    done = hushtab("plan", "--schema", schema, "--rows", 900, "--html", schema)
    assert done.code == 2
    assert json.loads(schema.read_text(encoding="utf-8")) == SCHEMA
