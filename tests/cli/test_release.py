import json
import subprocess
import sys

import pandas as pd
import pytest

from hushtab.methods.steered.method import Steered
from support.cli import hushtab
from support.patients import patient_files, patients
from support.seeded import seeded_secrets


@pytest.fixture
def files(tmp_path):
    return (*patient_files(tmp_path, 1000), tmp_path / "model.hush")


def inspected(model):
    return json.loads(hushtab("inspect", model, "--json").out)


def test_release_inspect_and_predict(files, tmp_path):
    table, schema, model = files
    made = hushtab("release", table, "--schema", schema, "--epsilon", 1, "-o", model)
    assert (made.code, made.out) == (0, "")
    assert "not recorded" in made.err
    facts = inspected(model)
    assert (facts["format_version"], facts["method"], facts["classes"]) == (1, "steered", ["no", "yes"])
    assert facts["guarantee"] == {
        "epsilon": 1,
        "delta": 1e-5,
        "mu": pytest.approx(0.268051, abs=1e-6),
        "extra_delta": 0,
        "adjacency": "add-remove",
        "unit": "row",
    }
    assert facts["noisy_rows"] != 1000
    assert "epsilon 1 at delta 1e-05" in hushtab("inspect", model).out
    assert hushtab("predict", model, table, "-o", tmp_path / "out.csv").code == 0
    assert list(pd.read_csv(tmp_path / "out.csv")) == ["prediction", "proba_no", "proba_yes"]


@seeded_secrets()
def test_a_workbook_with_no_schema_is_released_by_person(tmp_path):
    visits = pd.concat([patients(600).rename_axis("patient").reset_index()] * 2)
    visits.to_excel(table := tmp_path / "visits.xlsx", index=False)
    flags = ["--target", "outcome", "--person", "patient", "--mu", 2, "--adjacency", "replace-one"]
    model = tmp_path / "model.hush"
    assert hushtab("release", table, *flags, "-o", model).code == 0
    facts = inspected(model)
    assert list(facts["schema"]["columns"]) == ["age", "ward"]
    assert facts["declared_schema"] == {"target": "outcome", "columns": {"age": {}, "ward": {}}}
    assert (facts["guarantee"]["unit"], facts["guarantee"]["adjacency"]) == ("person", "replace-one")
    assert facts["guarantee"]["extra_delta"] > 0
    assert facts["noisy_rows"] == pytest.approx(600, abs=70)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "budget once"),
        (["--epsilon", 1, "--mu", 1], "budget once"),
        (["--epsilon", 1, "--holdout", 1], "between 0 and 1"),
        (["--epsilon", 1, "--teachers", 5], "has no option 'teachers'"),
        (["--epsilon", 1, "--person", "outcome"], "both the target and the person"),
        (["--epsilon", 1, "--person", "nobody"], "'nobody'"),
    ],
)
def test_bad_usage_is_one_message_and_no_file(flags, message, files):
    table, schema, model = files
    outcome = hushtab("release", table, "--schema", schema, *flags, "-o", model)
    assert outcome.code == 2
    assert message in outcome.err
    assert set(model.parent.iterdir()) == {table, schema}


def test_the_private_table_cannot_serve_as_its_own_public_queries(files):
    table, schema, model = files
    flags = ["--method", "tabpate", "--public-queries", table.parent / ".." / table.parent.name / table.name]
    outcome = hushtab("release", table, "--schema", schema, "--epsilon", 1, *flags, "-o", model)
    assert outcome.code == 2
    assert "would be published" in outcome.err


@pytest.mark.parametrize("as_input", ["table", "queries"])
def test_nor_can_it_when_redirected_to_standard_input(as_input, files, monkeypatch):
    table, schema, model = files
    data, queries = ("-", table) if as_input == "table" else (table, "-")
    flags = ["--method", "tabpate", "--public-queries", queries, "--no-check"]
    with table.open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        outcome = hushtab("release", data, "--schema", schema, "--epsilon", 1, *flags, "-o", model)
    assert "would be published" in outcome.err


def test_a_closed_standard_input_gets_a_clear_error(files, monkeypatch):
    table, schema, model = files
    monkeypatch.setattr(sys, "stdin", None)
    flags = ["--method", "tabpate", "--public-queries", table]
    outcome = hushtab("release", "-", "--schema", schema, "--epsilon", 1, *flags, "-o", model)
    assert (outcome.code, "input is closed" in outcome.err) == (2, True)


def test_the_check_refuses_public_queries_that_copy_private_rows(files):
    table, schema, model = files
    flags = ["--schema", schema, "--epsilon", 1, "--method", "tabpate", "-o", model, "--public-queries"]
    patients(1000)[:400].iloc[::-1, :2].to_csv(copied := table.with_name("copied.csv"), index=False)
    assert "would be published" in hushtab("release", table, *flags, copied).err
    assert not model.exists()


@pytest.mark.parametrize(
    ("rows", "more", "message"), [(1, [], "two rows"), (50, ["--alpha", 0.2], "--alpha")]
)
def test_unusable_public_queries_are_refused_before_discovery(rows, more, message, files):
    table, _, model = files
    patients(rows, seed=1).to_csv(public := table.with_name("public.csv"), index=False)
    flags = ["--target", "outcome", "--epsilon", 1, "--method", "tabpate", "--public-queries", public]
    outcome = hushtab("release", table, *flags, *more, "-o", model)
    assert message in outcome.err
    assert "not recorded" not in outcome.err


def test_an_existing_release_is_kept_and_nothing_is_spent(files, monkeypatch):
    table, schema, model = files
    model.write_text("precious")
    monkeypatch.setattr(Steered, "fit", lambda *_: pytest.fail("spent"))
    assert hushtab("release", table, "--schema", schema, "--epsilon", 1, "-o", model).code == 2
    assert model.read_text() == "precious"


@pytest.mark.parametrize("signal", ["SIGINT", "SIGTERM"])
def test_an_interrupted_release_leaves_no_file(signal, files):
    table, schema, model = files
    script = (
        "import signal, hushtab.methods.steered.method as method, hushtab.cli.main as cli\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        f"method.run_rounds = lambda *_: print('fitting') or signal.raise_signal(signal.{signal})\n"
        "cli.main()"
    )
    flags = ["release", table, "--schema", schema, "--epsilon", "1", "-o", model]
    done = subprocess.run([sys.executable, "-c", script, *flags], capture_output=True, text=True)
    assert done.returncode > 128
    assert done.stdout == "fitting\n"
    assert set(model.parent.iterdir()) == {table, schema}


@pytest.mark.parametrize(
    ("kind", "said", "column"),
    [
        ("number", "R² ", "high"),
        ("count", "safest third", "rate"),
        ("survival", "concordance 0.", "risk_at_1825"),
    ],
)
@seeded_secrets()
def test_each_other_outcome_has_a_demo(kind, said, column, tmp_path):
    outcome = hushtab("demo", "--outcome", kind, "-o", tmp_path)
    assert (outcome.code, said in outcome.out) == (0, True)
    assert inspected(tmp_path / "model.hush")["outcome"] == kind
    assert (tmp_path / "predictions.csv").read_text("utf-8").splitlines()[0].endswith(column)


@seeded_secrets()
def test_the_demo_makes_and_scores_a_model(tmp_path):
    outcome = hushtab("demo", "-o", tmp_path)
    assert outcome.code == 0
    assert float(outcome.out.partition("AUC ")[2][:5]) > 0.85
    assert inspected(tmp_path / "model.hush")["recorded"]
    assert hushtab("demo", "-o", tmp_path).code == 2
