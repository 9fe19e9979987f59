"""Whatever comes first, be it a record, a part or a cell, decides nothing about the other rows."""

import json
import pickle

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushtab import InputError, PrivateClassifier, PrivateRegressor, Schema, describe
from hushtab.cli.reading import OutcomeFlags, table_and_schema
from hushtab.tables.check.owner import check_table
from hushtab.tables.drafting import template
from hushtab.tables.read.source import ReadOptions, open_table
from support.exports import SCHEMA, assert_reads_as_clean, opened, rows_of, saved

NAMES = ["age", "ward", "outcome"]
RECORDS = [{"age": 20 + n, "ward": "north", "outcome": ["no", "yes"][n % 2]} for n in range(60)]
KEYS = [*NAMES, "Age", "AGE ", "age ", "Outcome", " ward", "clinic", "", "1", 1, True]


def json_lines(folder, records):
    return saved(folder, "".join(json.dumps(record) + "\n" for record in records), "table.jsonl")


@pytest.fixture(params=["list", "file"])
def holding(request, tmp_path):
    return list if request.param == "list" else lambda records: json_lines(tmp_path, records)


def refusals_with_no_schema(data, exclude=()):
    table = open_table(data, expect=["outcome", *exclude])
    return check_table(table, template(table, "outcome", exclude=exclude)).refusals


@settings(max_examples=60)
@given(st.lists(st.dictionaries(st.sampled_from(KEYS), st.integers(0, 99)), min_size=1, max_size=5))
def test_a_record_reads_the_same_in_any_company(tmp_path_factory, records):
    folder = tmp_path_factory.mktemp("records")
    for hold in (list, lambda some: json_lines(folder, some)):
        alone = [rows_of(opened(hold([RECORDS[0], record])), NAMES)[1] for record in records]
        assert rows_of(opened(hold([*records, RECORDS[0]])), NAMES) == [*alone, ("20", "north", "no")]


def test_a_record_is_matched_exactly_first_and_each_key_once(holding):
    records = [{"AB": 1, "ab ": 2, "ab": 3}, {"AB": 4}, {"Ab ": 5, "aB": 6}, {"ab ": 7}]
    table = open_table(holding(records), expect=["ab", "AB"])
    assert rows_of(table, ["ab", "AB"]) == [("3", "1"), (None, "4"), ("5", None), ("7", None)]


@pytest.mark.parametrize(
    "odd",
    [{"Age": 5, "OUTCOME": "no"}, RECORDS[0] | {"age ": 7, "hiv_clinic": 1, "weight": 2}],
    ids=["spelt", "extra"],
)
def test_with_a_schema_no_key_reaches_the_release_or_the_estimator(holding, odd):
    fitted = PrivateClassifier(schema=SCHEMA).fit(holding([odd, *RECORDS]))
    assert fitted._release.manifest.inputs == list(fitted.feature_names_in_) == ["age", "ward"]
    assert b"hiv_clinic" not in pickle.dumps(fitted)


def test_a_key_does_not_rename_a_column_that_is_passed_apart():
    records = [RECORDS[0] | {"weight": 2}, *RECORDS]
    fitted = PrivateClassifier(schema=SCHEMA, max_weight=1).fit(records, sample_weight=np.ones(61))
    assert fitted.schema_.weight.column == "weight"


def test_a_column_that_a_flag_names_need_not_be_in_the_first_record(tmp_path):
    records = [{"x": 0, "n": 1}, *({"x": n % 2, "n": n % 3, "years": 2} for n in range(60))]
    outcome = {"type": "count", "max": 9}
    schema = Schema(target="n", outcome=outcome, columns={"x": {"min": 0, "max": 1}})
    fitted = PrivateRegressor(schema=schema, exposure="years", epsilon=9).fit(records)
    assert np.isnan(fitted.predict(records[:2])).tolist() == [True, False]
    path, flags = str(json_lines(tmp_path, records)), OutcomeFlags(exposure="years")
    assert "years" in table_and_schema(path, ReadOptions(), None, "n", None, predicted=flags)[0].names


@pytest.mark.parametrize("place", [0, 30])
@pytest.mark.parametrize(
    "odd", [RECORDS[0] | {"secret": 1}, {"age": 1, "outcome": "no"}, {"Age": 1, "ward": "", "outcome": "no"}]
)
def test_with_no_schema_records_must_have_the_same_keys(holding, odd, place):
    (refusal,) = refusals_with_no_schema(holding([*RECORDS[:place], odd, *RECORDS[place:]]))
    assert "List the columns in a schema" in refusal
    assert "secret" not in refusal


def test_ordinary_records_need_no_schema(holding):
    sparse = [{}, RECORDS[0] | {"note": "x"}, {"ward": "south", "age": None}, *RECORDS]
    assert refusals_with_no_schema(holding(sparse), exclude=["note"]) == []
    fitted = PrivateClassifier(classes=["no", "yes"]).fit(holding(RECORDS), "outcome")
    assert list(fitted.feature_names_in_) == ["age", "outcome", "ward"]


def test_records_have_no_positions_that_a_schema_could_keep():
    with pytest.raises(InputError, match="no positions"):
        PrivateClassifier(schema=SCHEMA, person=0).fit(RECORDS)


def test_a_first_record_that_ends_in_a_return_cuts_no_other(tmp_path):
    path = saved(tmp_path, b'{"age": 1}\r\r \n' + b'{"age": 2,\r"ward": "north", "outcome": "no"}\n' * 2)
    assert rows_of(opened(path), ["age"]) == [("1",), ("2",), ("2",)]


def test_the_first_part_does_not_order_the_columns_of_a_release(tmp_path):
    frame = pd.DataFrame(RECORDS)
    frame.to_parquet(tmp_path / "b.parquet")
    assert refusals_with_no_schema(tmp_path) == []
    frame.iloc[:1, ::-1].to_parquet(tmp_path / "a.parquet")
    assert "Parquet parts" in refusals_with_no_schema(tmp_path)[0]
    assert PrivateClassifier(schema=SCHEMA).fit(tmp_path)._release.manifest.inputs == ["age", "ward"]


def test_a_cell_in_the_margin_of_a_sheet_does_not_move_its_header(tmp_path):
    names = []
    for margin in (None, "note"):
        book = openpyxl.Workbook()
        for row in [[None, "Report", "2024"], [None, None, "age", "outcome"], [margin, 0, 34, "no"]]:
            book.active.append(row)
        book.save(tmp_path / "t.xlsx")
        names.append(open_table(tmp_path / "t.xlsx", expect=["outcome"]).names)
    assert names[0] == names[1]


@pytest.mark.parametrize("content", ["age\n34\nAlice,61\n", "# of visits,age\nAlice,61\n2,34\n"])
def test_with_no_target_a_row_is_not_taken_for_the_header_unasked(tmp_path, content):
    for header_row in (None, 1):
        table = open_table(saved(tmp_path, content), ReadOptions(header_row=header_row))
        refusals = check_table(table, template(table, None)).refusals
        assert ("Alice" in table.names) == any("as names" in text for text in refusals) == (not header_row)


def test_a_bare_value_does_not_hide_the_wrapped_ones_in_its_column():
    columns = {"ward": ["north", "süd", "south"], "outcome": ["yes", "no", "no"]}
    for ages in ([[34], [61.5], [None]], [[34], np.array([61.5]), None]):
        assert_reads_as_clean(columns | {"age": ages})


def test_a_first_record_of_flagged_keys_alone_does_not_choose_what_is_described(holding):
    records = [{"age": row % 50, "arm": "ab"[row % 2], "hiv": "no"} for row in range(100)]
    with pytest.raises(InputError, match="the first of them would decide"):
        describe(holding([{"arm": "a", "age": 40}, *records]), target="age", outcome="number", by="arm")
