"""What is particular to SQL, R and ONNX."""

import json
import sqlite3
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import sqlglot

from hushtab.export.dialects import Postgres
from hushtab.release.file import read_release, release_bytes
from support.cli import hushtab
from support.engines import differences, onnx_feed, onnx_session, read_predictions, rscript
from support.exported import ATTACKS, STORED, exported, predicted, release_file, trying_rows
from support.installed import package

DIALECTS = ["sqlite", "duckdb", "postgres"]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_query_is_one_select_that_passes_its_own_test_cases(dialect, engines, tmp_path):
    names = ["prediction", *(f"proba_{label}" for label in ATTACKS[:2])]
    kept = [flag for name in names for flag in ("--keep", f"expected {name}")]
    path, _ = exported(release_file("hostile", tmp_path), dialect, "--table", "hush_tests", *kept)
    tokens = sqlglot.tokenize(path.read_bytes().decode(), dialect)
    assert sqlglot.TokenType.SEMICOLON not in {token.token_type for token in tokens}
    found = getattr(engines, dialect)(path, pa.table({"unused": [1]}))
    expected = {name: found.pop(f"expected {name}") for name in names}
    assert len(found["prediction"]) == 10
    assert differences(found, expected).max() < 1e-6


def test_sqlite_reads_imported_text_in_either_encoding_and_refuses_what_it_would_misread(engines, tmp_path):
    model = release_file("format-2-waves", tmp_path)
    cells = {"age": ["63.9", "", "NA"], "dose": ["TRUE", "-0.4", "?"], "ward": ["West ", "", "north"]}
    rows, (path, _) = pa.table(cells | {"admitted": ["2024-08-04", "now", ""]}), exported(model, "sqlite")
    for encoding in ("UTF-8", "UTF-16le"):
        assert differences(engines.sqlite(path, rows, encoding), predicted(model, rows)).max() < 1e-6
    with pytest.raises(sqlite3.OperationalError, match="no such column"):  # and not the text "dose"
        engines.sqlite(path, rows.drop("dose"))
    for name, cell, words in [
        ("age", "1,234", "not a plain number"),
        ("admitted", "31/01/2024", "not an ISO date"),
    ]:
        with pytest.raises(sqlite3.OperationalError, match=words):
            engines.sqlite(path, rows.drop(name).append_column(name, [[cell] * 3]))


def test_limits_on_names_and_columns_are_told_at_export(tmp_path, monkeypatch):
    release = read_release(STORED / "format-1-steered.hush")

    def outcome(dialect, *names):
        columns = dict(zip([*names, "ward", "admitted"], release.schema.columns.values(), strict=True))
        manifest = release.manifest.model_copy(
            update={"complete_schema": release.schema.changed(columns=columns)}
        )
        (model := tmp_path / "renamed.hush").write_bytes(release_bytes(replace(release, manifest=manifest)))
        done = hushtab("export", model, "--to", "sql", "--dialect", dialect, "-o", "-")
        return done.code, " ".join(done.err.split())

    for dialect, names, code, words in [
        ("postgres", ["a" * 70, "b"], 0, "cuts names to 63 bytes"),
        ("postgres", ["a" * 70, "a" * 71], 2, "cannot tell the columns"),
        ("postgres", ["age", "Age"], 0, "reads the table 'data'"),
        ("sqlite", ["age", "Age"], 2, "cannot tell the columns"),
        ("duckdb", ["a\0b", "c"], 2, "NUL"),
    ]:
        found, said = outcome(dialect, *names)
        assert (found, words in said) == (code, True), said
    monkeypatch.setattr(Postgres, "most_columns", 20)
    assert "PostgreSQL allows 20" in outcome("postgres", "age", "dose")[1]


def test_r_takes_what_read_csv_gives_and_refuses_what_it_would_misread(tmp_path):
    model = release_file("format-1-discovered", tmp_path)
    code = f"""
        data <- utils::read.csv("{(STORED / "rows.csv").as_posix()}", stringsAsFactors = TRUE)
        utils::write.csv(hush_predict(data), "r.csv", row.names = FALSE)
        stopifnot(identical(hush_predict(data), hush_predict(transform(data, admitted = as.Date(admitted)))))
        stopifnot(nrow(hush_predict(data[0, ])) == 0)
        stopifnot(all.equal(hush_predict(data[1, ]), hush_predict(data)[1, ]))
        for (bad in list(data[-1], transform(data, age = "70 kg"), transform(data, admitted = 19000)))
          cat(tryCatch(hush_predict(bad), error = conditionMessage), "\\n")
        hush_model$intercept[1] <- hush_model$intercept[1] + 1000
        cat(tryCatch(hush_check(), error = conditionMessage))"""
    said = rscript(exported(model, "r")[0], code).splitlines()
    for line, words in zip(
        said, ["no column 'age'", "not a plain number", "hold dates", "do not give"], strict=True
    ):
        assert words in line
    assert hushtab("predict", model, STORED / "rows.csv", "-o", tmp_path / "own.csv").code == 0
    assert differences(*(read_predictions(tmp_path / name) for name in ("r.csv", "own.csv"))).max() < 1e-6


def test_r_gives_risks_by_any_time(tmp_path):
    model = release_file("survival", tmp_path)
    code = """risks <- hush_predict(list(age = 70, ward = "north"), at = c(30, 1e5))
        utils::write.csv(risks, "r.csv", row.names = FALSE)"""
    rscript(exported(model, "r")[0], code)
    expected = predicted(model, pa.table({"age": [70], "ward": ["north"]}), "--at", "30,100000")
    assert differences(read_predictions(tmp_path / "r.csv"), expected).max() < 1e-6


@pytest.mark.parametrize(
    ("name", "outputs"), [("hostile", ["probabilities_"]), ("count", ["prediction", "rate"])]
)
def test_the_graph_is_standard_and_passes_its_own_test_cases(name, outputs, tmp_path):
    onnx, model = package("onnx"), release_file(name, tmp_path)
    path, said = exported(model, "onnx")
    onnx.checker.check_model(path, full_check=True)
    assert {node.domain for node in onnx.load(path).graph.node} == {"", "ai.onnx.ml"}
    session = onnx_session(path)
    assert [each.name for each in session.get_inputs()] == trying_rows(model).column_names
    assert [each.name for each in session.get_outputs()] == outputs
    assert ("that output is called" in said) == (name == "hostile")
    tests = json.loads(session.get_modelmeta().custom_metadata_map["tests"])
    found = session.run(None, onnx_feed(session, pa.Table.from_pylist([test["input"] for test in tests])))
    expected = [[value for value in test["output"].values() if not isinstance(value, str)] for test in tests]
    np.testing.assert_allclose(np.hstack(found), np.array(expected, float), atol=1e-6)
