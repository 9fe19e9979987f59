"""What every export carries, says and refuses."""

import hashlib
import json
import re
import shutil

import pytest

from hushtab import InputError, load
from support.cli import hushtab
from support.engines import FLAGS, differences
from support.exported import HASHED, STORED, exported, predicted, release_file, trying_rows
from support.specified_scorer import score


@pytest.mark.parametrize("engine", FLAGS)
def test_it_carries_the_guarantee_and_the_hash_of_the_file_as_it_was_stored(engine, tmp_path):
    model = release_file("format-1-steered", tmp_path)
    written = exported(model, engine)[0].read_bytes()
    guarantee = re.search("Guarantee +(.*)", hushtab("inspect", model).out)[1]
    assert guarantee.encode() in written
    assert hashlib.sha256(model.read_bytes()).hexdigest().encode() in written
    flags = FLAGS[engine]
    load(model).export(tmp_path / "again", to=flags[1], dialect=flags[3] if flags[2:] else None)
    assert (tmp_path / "again").read_bytes() == written


@pytest.mark.parametrize("name", ["hostile", "count", "survival"])
def test_a_scorer_passes_the_test_cases_and_a_faulty_one_does_not(name, tmp_path):
    model = json.loads(exported(release_file(name, tmp_path), "json")[0].read_text())
    faulty = model | {"terms": model["terms"][:-1]}
    for test in model["tests"]:
        assert score(model, test["input"]) == pytest.approx(test["output"])
    assert any(score(faulty, test["input"]) != pytest.approx(test["output"]) for test in model["tests"])


@pytest.mark.parametrize("engine", ["sqlite", "onnx"])
def test_a_target_that_cannot_hash_says_so_and_takes_such_levels_as_missing(engine, engines, tmp_path):
    model = release_file("hostile", tmp_path)
    path, said = exported(model, engine)
    assert f"cannot hash. In {HASHED!r}, a level" in said
    assert b"cannot hash" in path.read_bytes()
    rows = trying_rows(model).slice(0, 20)
    unknown, blank = (rows.drop(HASHED).append_column(HASHED, [[each] * 20]) for each in ("east", ""))
    assert differences(getattr(engines, engine)(path, unknown), predicted(model, blank)).max() < 1e-6
    assert "cannot hash" not in exported(model, "duckdb")[1]


def test_it_says_that_units_are_not_read(tmp_path):
    assert "Give 'age'" in exported(release_file("format-3-measured", tmp_path), "json")[1]


@pytest.mark.parametrize("method", ["privtab", "tabpate"])
def test_other_methods_are_refused(method, tmp_path):
    outcome = hushtab("export", STORED / f"format-1-{method}.hush", "-o", tmp_path / "model.json")
    assert outcome.code == 2
    assert "Only a steered release" in outcome.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        ([], "Give --to"),
        (["--to", "excel"], "json, sql, r, onnx, html"),
        (["--to", "sql", "--dialect", "oracle"], "sqlite, duckdb, postgres"),
        (["--to", "r", "--table", "t"], "go with --to sql"),
        (["--to", "sql", "--table", "a."], "blank"),
        (["--to", "sql", "--keep", "prediction"], "its own column"),
        (["--to", "json", "--at", "365"], "Leave out --at"),
    ],
)
def test_bad_options_are_refused(flags, advice, tmp_path):
    outcome = hushtab("export", STORED / "format-1-steered.hush", "-o", tmp_path / "out", *flags)
    assert outcome.code == 2
    assert advice in " ".join(outcome.err.split())
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", ["json", "sql", "R", "onnx", "html"])
def test_only_an_earlier_export_is_replaced(suffix, tmp_path):
    model, path = release_file("format-3-measured", tmp_path), tmp_path / f"model.{suffix}"
    assert [hushtab("export", model, "-o", path).code for _ in range(2)] == [0, 0]
    path.write_text("{my own work}")
    assert hushtab("export", model, "-o", path).code == 2
    with pytest.raises(InputError, match="would be lost"):
        load(model).export(path)
    assert path.read_text() == "{my own work}"
    copy = shutil.copy(model, tmp_path / "copy")
    assert hushtab("export", model, "--to", suffix, "-o", copy).code == 2


def test_python_names_times_as_the_command_does(tmp_path):
    model = release_file("survival", tmp_path)
    load(model).export(tmp_path / "risk.sql", at=[365, 730.5])
    printed = hushtab("export", model, "--to", "sql", "--at", "365,730.5", "-o", "-").out
    assert (tmp_path / "risk.sql").read_text() == printed
    assert '"risk_at_365"' in printed
