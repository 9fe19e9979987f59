import json
import sqlite3
from contextlib import closing

import pytest

from hushtab.bench import metrics
from hushtab.privacy.ledger import Ledger
from hushtab.reports import bench as page
from support.bench_tables import write_cohort, write_table
from support.browser import open_page
from support.cli import hushtab
from support.seeded import seeded_secrets

GUESS, PICKY = "support.bench_tables:random_guess", "support.bench_tables:two_classes_only"
ODD_NAME = "<i>$three$ & more"


@pytest.fixture
def tables(tmp_path):
    return write_table(write_table(tmp_path / "tables", "two"), ODD_NAME, classes=3)


@pytest.fixture
def no_charts(monkeypatch):
    """They take most of a small benchmark's time."""
    monkeypatch.setattr(page, "chart", lambda *_: "")


def bench(tables, methods, *more):
    return hushtab("bench", tables, "--methods", methods, "-o", tables.parent / "out", *more)


def report(tables):
    return json.loads((tables.parent / "out" / "report.json").read_text())


def stored(tables, method):
    with closing(sqlite3.connect(tables.parent / "out" / "fits.sqlite")) as connection:
        return set(connection.execute("SELECT * FROM fits WHERE method = ?", (method,)))


@seeded_secrets()
def test_a_benchmark_ranks_methods_and_draws_its_page(tables, tmp_path, monkeypatch):
    ledger = Ledger.create(tmp_path / "ledger", epsilon=1)
    monkeypatch.setenv("HUSHTAB_LEDGER", str(tmp_path / "ledger"))
    outcome = bench(tables, f"{PICKY},logistic,steered", "--epsilons", "10,5", "--splits", 2)
    assert outcome.code == 0
    assert not ledger.statement()["entries"]
    assert [line.split()[0] for line in outcome.out.splitlines()[:4]] == [
        "Epsilon",
        "steered",
        PICKY,
        "logistic",
    ]
    found = report(tables)
    results = {(line["method"], line["epsilon"]): line for line in found["results"]}
    assert results["steered", 10]["auc"] > 0.85
    assert results["steered", 10]["elo"]["first"] > 0.99
    assert results["logistic", 5]["tables"] == results["logistic", 10]["tables"]
    assert results[PICKY, 5]["tables"][ODD_NAME]["auc"] == 0.5
    assert list(found["methods"][PICKY]["refused"]) == [ODD_NAME]
    with open_page(tables.parent / "out" / "report.html") as shown:
        assert shown.locator("svg.chart").count() == 2
        assert f"{ODD_NAME}: It takes <b>two</b> classes." in shown.inner_text(".callout")


@pytest.mark.usefixtures("no_charts")
def test_a_stopped_run_resumes_and_one_method_can_be_redone(tables, monkeypatch):
    arguments, scores, score = (
        (f"{GUESS},logistic", "--epsilons", 1, "--splits", 2, "--draws", 2),
        [],
        metrics.score,
    )

    def stop_at_the_fourth(*given):
        scores.append(score(*given))
        if len(scores) == 4:
            raise KeyboardInterrupt
        return scores[-1]

    monkeypatch.setattr(metrics, "score", stop_at_the_fourth)
    assert bench(tables, *arguments).code != 0
    early = stored(tables, GUESS)
    assert len(early) == 3
    assert bench(tables, *arguments).code == 0
    guesses, regressions = stored(tables, GUESS), stored(tables, "logistic")
    assert (len(guesses), len(regressions), len(scores), early < guesses) == (8, 4, 13, True)

    assert bench(tables, *arguments, "--redo", GUESS, "--draws", 1).code == 0
    assert len(stored(tables, GUESS) - guesses) == 4
    assert stored(tables, "logistic") == regressions


@pytest.mark.usefixtures("no_charts")
def test_results_are_not_reused_for_another_table_or_budget(tables):
    arguments = (GUESS, "--only", "two", "--splits", 1)
    bench(tables, *arguments, "--epsilons", 1)
    bench(tables, *arguments, "--mus", 1)
    bench(tables, *arguments, "--epsilons", 1, "--adjacency", "replace-one")
    write_table(tables, "two", seed=1)
    bench(tables, *arguments, "--epsilons", 1)
    assert len(stored(tables, GUESS)) == 4
    assert report(tables)["results"][0]["draws"] == 1


@pytest.mark.usefixtures("no_charts")
def test_parallel_fits_give_the_same_scores(tables):
    arguments = ("logistic", "--epsilons", 1, "--splits", 2)
    bench(tables, *arguments)
    alone = {row[:-1] for row in stored(tables, "logistic")}
    assert bench(tables, *arguments, "--redo", "logistic", "--jobs", 2).code == 0
    assert {row[:-1] for row in stored(tables, "logistic")} == alone


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["magic"], "There is no method 'magic'"),
        (["nowhere:fit"], "Cannot import"),
        (["support.bench_tables:wrong_shape"], "finite probabilities"),
        (["logistic", "--epsilons", "0"], "Epsilon must be"),
        (["logistic", "--epsilons", "one"], "--epsilons takes a list"),
        (["logistic", "--epsilons", "1", "--mus", "1"], "once"),
        (["logistic", "--splits", "0"], "--splits must be"),
        (["logistic", "--jobs", "0"], "--jobs must be"),
        (["logistic", "--only", "four"], "no table 'four'"),
        (["logistic", "--redo", "forest"], "not among --methods"),
    ],
)
def test_bad_usage_gets_a_clear_error(tables, arguments, message):
    outcome = bench(tables, *arguments)
    assert (outcome.code, message in outcome.err) == (2, True), outcome.err


@pytest.mark.parametrize(
    ("kinds", "peer", "measure", "guessed", "least"),
    [(["number", "count"], "ridge", "r2", 0, 0.35), (["survival"], "cox", "concordance", 0.5, 0.65)],
)
@seeded_secrets()
def test_other_outcomes_have_their_own_scores_and_peers(kinds, peer, measure, guessed, least, tables):
    pytest.importorskip("sksurv")
    for kind in kinds:
        write_cohort(tables, kind)
    assert "scored differently" in bench(tables, "steered").err
    chosen = ["--only", ",".join(kinds), "--epsilons", 10, "--splits", 1]
    assert "which dp-lr cannot take" in " ".join(bench(tables, "steered,dp-lr", *chosen).err.split())
    assert hushtab("bench", tables, *chosen, "-o", tables.parent / "out").code == 0
    assert {line["method"] for line in report(tables)["results"] if line[measure] > least} == {
        "steered",
        peer,
    }
    assert "AUC" not in (tables.parent / "out" / "report.html").read_text("utf-8")
    assert "the training rows'" in bench(tables, "support.bench_tables:refusing", *chosen).out
    assert report(tables)["results"][0]["tables"][kinds[0]][measure] == pytest.approx(guessed, abs=0.02)


def test_weights_are_refused_and_not_ignored(tmp_path):
    assert "row weights" in bench(write_cohort(tmp_path / "tables", "number", weighted=True), "steered").err


def test_bad_folders_get_a_clear_error(tables):
    def error():
        outcome = bench(tables, "logistic", "--only", "two")
        assert outcome.code == 2
        return outcome.err

    assert "not a folder of tables" in bench(tables.parent / "absent", "logistic").err
    (tables.parent / "out").mkdir()
    (tables.parent / "out" / "fits.sqlite").write_text("not a database, but long enough to be read as one")
    assert "Cannot keep results" in error()
    write_table(tables, "two", rows=5)
    assert "fewer than two classes" in error()
    (tables / "two.schema.json").write_text('{"target": "grade", "columns": {"age": {}}}')
    assert "is partial" in error()
    (tables / "two.csv.gz").unlink()
    assert "but no table" in error()
