"""One table, through every container and format."""

import datetime as dt
import gzip
import json
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushtab.errors import InputError
from hushtab.tables.drafting import template
from hushtab.tables.encode import read_every_row
from hushtab.tables.read import statistical
from hushtab.tables.read.source import open_table
from hushtab.tables.schema import Schema
from support.exports import CLEAN_X, assert_reads_as_clean, opened, rows_of, saved

pyreadstat, xlwt = pytest.importorskip("pyreadstat"), pytest.importorskip("xlwt")

SCHEMA = Schema(
    target="outcome",
    classes=["no", "yes"],
    columns={
        "dose": {"min": -1e6, "max": 1e6},
        "visits": {"min": 0, "max": 100},
        "seen": {"min": "1950-01-01", "max": "2200-01-01"},
        "ward": {"values": ["north", "süd", "7"], "buckets": 3},
        "lab": {"min": 0, "max": 99, "unit": "mg", "censored": True},
    },
)
rows = st.tuples(
    st.none() | st.integers(-(10**8), 10**8).map(lambda number: number / 1000),
    st.integers(0, 100),
    st.none() | st.dates(dt.date(1950, 1, 1), dt.date(2199, 1, 1)),
    st.sampled_from([None, "north", "SÜD", "7", "far, away"]),
    st.sampled_from(["<5", "7.5 mg", "12", "not done"]),
    st.sampled_from(["no", "yes"]),
)
CLEAN = pd.DataFrame(
    {"age": CLEAN_X[:, 0], "ward": ["north", "süd", "south"], "outcome": ["yes", "no", "no"]}
)


def write_xls(frame, path):
    book = xlwt.Workbook()
    sheet, as_date = book.add_sheet("data"), xlwt.easyxf(num_format_str="yyyy-mm-dd")
    for row, values in enumerate([frame.columns, *frame.astype(object).to_numpy()]):
        for column, value in enumerate(values):
            if not pd.isna(value):
                sheet.write(row, column, value, *[as_date] * isinstance(value, dt.date))
    book.save(path)


def write_parts(frame, path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for number, part in enumerate([frame[:1], frame[1:]]):
        part.to_parquet(path / f"part-{number}.parquet", index=False)


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "csv.gz": lambda frame, path: frame.to_csv(path, sep="\t"),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "parts": write_parts,
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "ods": lambda frame, path: frame.to_excel(path, index=False, engine="odf"),
    "xls": write_xls,
    "dta": pyreadstat.write_dta,
    "sav": pyreadstat.write_sav,
    "zsav": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "xpt": pyreadstat.write_xport,
}


@settings(max_examples=8)
@given(st.lists(rows, min_size=1, max_size=8))
def test_every_container_and_format_gives_the_same_encoded_rows(tmp_path_factory, drawn):
    names, folder = [*SCHEMA.columns, "outcome"], tmp_path_factory.mktemp("formats")
    drawn = [(1.234, 1, dt.date(2024, 1, 2), "north", "<5", "no"), *drawn]
    frame = pd.DataFrame(drawn, columns=names)
    containers = {
        "records": [dict(zip(names, row, strict=True)) for row in drawn],
        "nullable": frame.convert_dtypes(),
        "categorical": frame.astype("category"),
        "timestamps": frame.assign(seen=pd.to_datetime(frame.seen)),
        "arrow": pa.Table.from_pandas(frame),
        "polars": pl.from_pandas(frame),
        "array": open_table(frame.to_numpy()).renamed(names),
        "lists": open_table(drawn).renamed(names),
    }
    for ending, write in WRITERS.items():
        write(frame, containers.setdefault(ending, folder / f"table.{ending}"))
    x, y = read_every_row(opened(frame, SCHEMA), SCHEMA)
    assert x[0].tolist() == [1.234, 1, 1_704_153_600, 0, 5]
    for kind, data in containers.items():
        for found, expected in zip(read_every_row(opened(data, SCHEMA), SCHEMA), (x, y), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-14, err_msg=kind)  # xpt holds IBM's floats


def test_value_labels_are_read_and_missing_codes_are_missing(tmp_path):
    coded = CLEAN.assign(age=[34, 61.5, 999], ward=[1, 3, 2], outcome=[1, 0, 0])
    labels = {"ward": {1: "north", 2: "south", 3: "süd"}, "outcome": {0: "no", 1: "yes"}}
    pyreadstat.write_sav(
        coded, tmp_path / "t.sav", variable_value_labels=labels, missing_ranges={"age": [999]}
    )
    pyreadstat.write_dta(
        coded.assign(age=[34, 61.5, "a"]),
        tmp_path / "t.dta",
        variable_value_labels=labels,
        missing_user_values={"age": ["a"]},
    )
    CLEAN.astype({"ward": "category"}).to_stata(tmp_path / "old.dta", version=114, write_index=False)
    for name in ("t.sav", "t.dta", "old.dta"):
        assert_reads_as_clean(tmp_path / name)
    assert rows_of(opened(tmp_path / "t.sav", value_labels=False), ["ward"]) == [("1",), ("3",), ("2",)]


def test_a_sas_data_set_takes_its_labels_from_the_catalog_beside_it(tmp_path):
    # The clean table with a tagged missing age, coded outcomes and dates, written with ReadStat's C library.
    with zipfile.ZipFile(Path(__file__).parents[1] / "fixtures" / "sas.zip") as archive:
        archive.extractall(tmp_path)
    assert_reads_as_clean(path := tmp_path / "wards.sas7bdat")
    path.with_suffix(".sas7bcat").unlink()
    assert rows_of(opened(path), ["outcome", "seen"])[:2] == [("1", "2024-01-02"), ("2", "2024-01-03")]


@pytest.mark.parametrize(("ending", "display"), [("dta", "%td"), ("sav", "DATE11"), ("xpt", "DATE9.")])
def test_an_odd_cell_in_a_statistical_file_costs_only_itself(tmp_path, ending, display):
    odd = CLEAN.assign(note=["MARK", "", ""], seen=[1e30, 5.0, -1e30])
    WRITERS[ending](odd, path := tmp_path / "table", variable_format={"seen": display})
    path.write_bytes(path.read_bytes().replace(b"MARK", b"M\xffRK"))
    assert_reads_as_clean(path)
    assert [seen is None for (seen,) in rows_of(opened(path), ["seen"])] == [True, False, True]


@pytest.mark.parametrize("ending", ["dta", "sav", "xpt"])
def test_statistical_files_keep_the_limit_and_name_their_damage(tmp_path, monkeypatch, ending):
    WRITERS[ending](CLEAN, path := tmp_path / "table")
    with pytest.raises(InputError, match="damaged"):
        opened(saved(tmp_path, path.read_bytes()[:150]))
    monkeypatch.setattr(statistical, "MAX_SHEET_CELLS", 8)
    with pytest.raises(InputError, match="limit of 8 cells"):
        opened(path)


@pytest.mark.parametrize(
    "line", ["{", "[1]", '{"age": ' + "9" * 5000 + "}", "[" * 10**5, '{"age": [1], "x": 2}'], ids=len
)
def test_an_odd_json_line_changes_no_other_and_no_column(tmp_path, line):
    first, *others = CLEAN.to_json(orient="records", lines=True).splitlines()
    path = saved(tmp_path, gzip.compress("\r\n".join([first, line, "", *others]).encode()))
    assert_reads_as_clean(path)
    assert opened(path).names == ["age", "outcome", "ward"]


def test_a_name_that_the_first_record_omits_is_read_if_it_is_expected(tmp_path):
    records = [{"outcome": "no"}, {"age": 3, "ward": "north", "outcome": "no"}]
    for data in (records, saved(tmp_path, "\n".join(map(json.dumps, records)))):
        assert rows_of(opened(data), ["age"]) == [(None,), ("3",)]


def test_partition_folders_give_their_columns_and_unlike_parts_are_refused(tmp_path):
    CLEAN.to_parquet(tmp_path / "parts", partition_cols=["ward"])
    assert sorted(rows_of(opened(tmp_path / "parts"), ["ward", "age"]), key=str) == [
        ("north", "34"),
        ("south", None),
        ("süd", "61.5"),
    ]
    CLEAN[["age"]].to_parquet(tmp_path / "parts" / "other.parquet")
    with pytest.raises(InputError, match="different columns"):
        opened(tmp_path / "parts")


def test_a_saved_index_is_no_candidate(tmp_path):
    CLEAN.iloc[[2, 0, 1]].to_parquet(tmp_path / "t.parquet")
    CLEAN.to_csv(tmp_path / "t.csv")
    for data in (tmp_path / "t.parquet", tmp_path / "t.csv", pd.read_csv(tmp_path / "t.csv")):
        assert list(template(open_table(data), "outcome").columns) == ["age", "ward"]


def test_sheets_that_fit_alike_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        CLEAN[:1].to_excel(book, sheet_name="Summary", index=False)
        CLEAN.to_excel(book, sheet_name="Data", index=False)
    with pytest.raises(InputError, match=r"'Summary', 'Data'.*--sheet"):
        opened(tmp_path / "t.xlsx")
    assert_reads_as_clean(tmp_path / "t.xlsx", sheet="Data")


def rewritten(path, change):
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(path.with_name("changed"), "w") as new:
        for name in old.namelist():
            new.writestr(*change(name, old.read(name)))
    return path.with_name("changed")


def test_a_workbook_may_keep_its_parts_anywhere(tmp_path):
    CLEAN.to_excel(tmp_path / "t.xlsx", index=False)
    assert_reads_as_clean(
        rewritten(
            tmp_path / "t.xlsx",
            lambda name, data: (name.replace("xl/", "book/"), data.replace(b"xl/", b"book/")),
        )
    )


def test_a_small_workbook_with_a_far_cell_is_refused_before_it_fills_memory(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["age", "ward", "outcome"])
    book.active.cell(49_000, 1000, "x")
    book.save(tmp_path / "t.xlsx")
    CLEAN.to_excel(tmp_path / "t.ods", index=False, engine="odf")
    repeated = b'<table:table-row table:number-rows-repeated="900000"'
    ods = rewritten(
        tmp_path / "t.ods", lambda name, data: (name, data.replace(b"<table:table-row", repeated))
    )
    for path in (tmp_path / "t.xlsx", ods):
        with pytest.raises(InputError, match="stray cells"):
            opened(path)
