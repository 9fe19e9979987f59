import datetime as dt
import json
from pathlib import Path

import numpy as np
import pytest

from hushtab.errors import InputError
from hushtab.tables.schema import Column, Schema

FIXTURE = Path(__file__).parent / "fixtures" / "version1.schema.json"
GOOD = {"target": "y", "classes": ["no", "yes"], "columns": {"age": {"min": 0, "max": 120}}}


def test_a_stored_schema_of_version_2_loads_and_saves_unchanged():
    schema = Schema.load(stored := FIXTURE.with_name("version2.schema.json"))
    assert (schema.version, schema.columns["crp"].unit, schema.columns["crp"].censored) == (2, "mg/L", True)
    assert schema.to_json() == stored.read_text()


def test_a_stored_schema_still_loads_and_saves_unchanged(tmp_path):
    schema = Schema.load(FIXTURE)
    assert schema.classes == [False, True]
    assert (schema.columns["admitted"].low, schema.columns["admitted"].high) == (1577836800, 1719748800)
    assert schema.columns["ward"].level_count == 20
    assert [column.is_complete for column in schema.columns.values()] == [True, True, True, False, False]
    assert not schema.is_complete
    schema.save(tmp_path / "copy.json")
    assert (tmp_path / "copy.json").read_text("utf-8") == FIXTURE.read_text("utf-8")


@pytest.mark.parametrize("classes", [["0", "1"], [0, 1], [0.0, 1.0], [False, True], ["a", 2, 2.5, True]])
def test_labels_keep_their_type(tmp_path, classes):
    Schema(**GOOD | {"classes": classes}).save(tmp_path / "s.json")
    assert list(map(repr, Schema.load(tmp_path / "s.json").classes)) == list(map(repr, classes))


def test_numpy_and_date_values_are_accepted():
    assert Schema(**GOOD | {"classes": np.array([3, 5])}).classes == [3, 5]
    assert Column(min=np.float32(0.5), max=np.int64(2)).type == "number"
    assert Column(min=dt.date(2020, 1, 1)) == Column(type="date", min="2020-01-01")


def test_date_bounds_from_seconds_are_rounded_outwards():
    column = Column(type="date").within(-0.5, 86_400.5)
    assert (column.min, column.low, column.high) == ("1969-12-31T23:59:59", -1, 86_401)
    assert Column(type="date").within(-1e30, 1e30).max == "9999-12-31T23:59:59"


def age(**entries):
    return {"columns": {"age": entries}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"classes": ["yes"]}, "classes: 1 listed"),
        ({"classes": list(range(51))}, "classes: 51 .* limit is 50"),
        ({"classes": ["a", "a "]}, "classes: .* twice"),
        ({"classes": [1, "1"]}, "classes: .* twice"),
        ({"classes": "no,yes"}, "classes: must be a list"),
        ({"classes": ["a", None]}, "classes: None"),
        ({"classes": ["a", float("nan")]}, "classes: nan"),
        ({"classes": ["a", ""]}, "classes: .* blank"),
        ({"classes": ["a", "\ud800"]}, "classes: .* not valid text"),
        ({"columns": {}}, "columns: list at least one"),
        ({"columns": ["age"]}, "columns: must be a JSON object"),
        ({"columns": {"age": "number"}}, "columns.age: must be a JSON object"),
        ({"columns": {"y": {}}}, "columns.y: the target"),
        ({"columns": {"a": {}, "a ": {}}}, "columns.a : listed twice"),
        ({"columns": {f"c{n}": {} for n in range(1001)}}, "columns: 1,001 .* limit is 1,000"),
        ({"columns": {f"c{n}": {"buckets": 100_000} for n in range(11)}}, "1,000,000 levels"),
        ({"target": 3}, "target"),
        ({"self": 1}, "self: unknown key"),
        ({"version": 4}, "version: .* upgrade"),
        (age(min=5, max=5), "columns.age: min .* below max"),
        (age(min=0, max=1e308), "columns.age: max: must lie within"),
        (age(min=0, max=10**400), "columns.age: max: must lie within"),
        (age(min=float("nan")), "columns.age: min"),
        (age(min=True), "columns.age: min"),
        (age(type="number", min="0"), "columns.age: min must be a number"),
        (age(type="date", min="01/02/2024"), "columns.age: min must be a date"),
        (age(type="text"), "columns.age: type"),
        (age(type="number", values=[1]), "columns.age: a number has min and max"),
        (age(values=["a"], min=0), "columns.age: a category has values"),
        (age(values=[]), "columns.age: values is empty"),
        (age(values=["a", "a"]), "columns.age: values: 'a' is listed twice"),
        (age(values=list(range(100_001))), "columns.age: values: .* limit is 100,000"),
        (age(buckets=-1), "columns.age: buckets"),
        (age(minimum=0), "columns.age: minimum: unknown key"),
    ],
)
def test_a_bad_schema_names_its_entry(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        Schema(**GOOD | change)
    (tmp_path / "s.json").write_text(json.dumps(GOOD | change))
    with pytest.raises(InputError, match=message):
        Schema.load(tmp_path / "s.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"target": "y", "columns": {"a": {}, "a": {}}}', "a: listed twice"),
        (b'{"target": ', "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b'{"target": "\xe9"}', "UTF-8"),
        (b"[]", "JSON object"),
        (None, "Cannot read"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "s.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        Schema.load(tmp_path / "s.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_schema_saved_by_notepad_loads(tmp_path, encoding):
    (tmp_path / "s.json").write_text(json.dumps(GOOD), encoding)
    assert Schema.load(tmp_path / "s.json") == Schema(**GOOD)
