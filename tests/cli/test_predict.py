import csv
import io
import sys

import pytest

from hushtab.release import file
from support.cli import hushtab
from support.exports import saved, small_release

NEW = "id,age,ward\n007,20,north\n=1+1,85,south\n-1,50,süd\n"


@pytest.fixture
def predict(tmp_path):
    model = saved(tmp_path, small_release(), "model.hush")
    return lambda content, *flags: hushtab("predict", model, saved(tmp_path, content), *flags)


def rows(outcome):
    assert outcome.code == 0, outcome.err
    return list(csv.reader(io.StringIO(outcome.out)))


def test_predictions_keep_input_order_and_kept_text_stays_text(predict, tmp_path):
    outcome = predict(NEW, "--keep", "ID", "--keep", "Age")
    header, *body = rows(outcome)
    assert header == ["id", "age", "prediction", "proba_no", "proba_yes"]
    assert [row[0] for row in body] == ["007", "'=1+1", "-1"]
    assert [row[1:3] for row in body[:2]] == [["20", "no"], ["85", "yes"]]
    assert all(float(row[3]) + float(row[4]) == pytest.approx(1) for row in body)
    assert outcome.err == ""
    assert predict(NEW, "--keep", "ID", "--keep", "Age", "-o", tmp_path / "out.csv").out == ""
    assert (tmp_path / "out.csv").read_text("utf-8") == outcome.out


def test_reordered_and_extra_columns_and_standard_input_change_nothing(predict, tmp_path, monkeypatch):
    other = "Ward;extra;AGE\r\nnorth;;20,0\r\nSOUTH;;85\r\nsüd;;50\r\n".encode("cp1252")
    assert rows(predict(other)) == rows(predict(NEW))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(other)))
    assert rows(hushtab("predict", tmp_path / "model.hush", "-", "-o", "-")) == rows(predict(NEW))


def test_an_unseen_level_is_missing_with_a_notice(predict):
    unseen = predict("age,ward\n50,west\n")
    assert rows(unseen) == rows(predict("age,ward\n50,\n"))
    assert "'west'" in unseen.err


def test_a_damaged_row_keeps_its_place_and_gets_no_prediction(predict):
    outcome = predict(NEW.replace("85,", "85,,"))
    clean = rows(predict(NEW))
    assert rows(outcome) == [*clean[:2], ["", "", ""], clean[3]]
    assert "line 3" in outcome.err


def test_a_row_of_units_draws_a_notice(predict):
    assert "1 row (line 2) with no value" in predict("age,ward\n-,-\n50,north\n").err


def test_weights_may_name_a_repository(predict, monkeypatch):
    asked, read = [], file.read_release
    monkeypatch.setattr(file, "read_release", lambda path, weights: asked.append(weights) or read(path))
    assert predict(NEW, "--weights", "hf:maker/model").code == 0
    assert asked == ["hf:maker/model"]


def test_a_quoted_line_break_needs_no_flag(predict):
    assert rows(predict(NEW.replace("007", '"0\n7"'))) == rows(predict(NEW))


def test_no_rows_give_a_header(predict):
    assert rows(predict("age,ward\n")) == [["prediction", "proba_no", "proba_yes"]]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("age\n1\n", [], "no column named 'ward'"),
        (NEW, ["--keep", "name"], "no column named 'name'"),
        ("age,ward,prediction\n", ["--keep", "prediction"], "its own column"),
        ('age,ward\n"20,125",north\n"20,5",north\n', [], "--decimal"),
        ("age,ward\nold,north\nyoung,north\n", [], "Most of column 'age'"),
        ("age,ward\n1,20,north\n2,30,north\n", [], "do not fit the header"),
    ],
)
def test_a_refusal_leaves_no_file(predict, tmp_path, content, flags, message):
    outcome = predict(content, *flags, "-o", tmp_path / "out.csv")
    assert (outcome.code, message in outcome.err) == (2, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.hush", "table.csv"]


def test_the_decimal_flag_settles_it(predict):
    content = 'age,ward\n"20,125",north\n"20,5",north\n'
    assert rows(predict(content, "--decimal", "comma")) == rows(
        predict("age,ward\n20.125,north\n20.5,north\n")
    )


@pytest.mark.parametrize("name", ["model.hush", "table.csv"])
def test_inputs_are_never_overwritten(predict, tmp_path, name):
    assert predict(NEW, "-o", tmp_path / name).code == 2
    assert (tmp_path / name).read_bytes() in (small_release(), NEW.encode())
