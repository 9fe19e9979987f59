"""Parquet files and workbooks."""

import datetime as dt
import io
import sys
import zipfile

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from hushtab.errors import InputError
from hushtab.tables.read import streams
from support.exports import assert_reads_as_clean, opened, rows_of, saved

ROWS = [["age", "ward", "outcome"], [34, "north", True], ["61,5", "süd", False], [None, "south", "no"]]


def workbook(folder, change=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if change:
        change(sheet)
    book.save(folder / "table.xlsx")
    return folder / "table.xlsx"


@pytest.fixture
def parquet_path(tmp_path):
    columns = {"age": [34, 61.5, None], "Ward": ["north", "süd", "south"], "outcome": [True, False, False]}
    parquet.write_table(pa.table(columns), tmp_path / "table.bin", row_group_size=2)
    return tmp_path / "table.bin"


def test_parquet_is_known_by_its_bytes_even_on_standard_input(parquet_path, monkeypatch):
    assert_reads_as_clean(parquet_path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(parquet_path.read_bytes())))
    assert_reads_as_clean("-")


def test_the_table_is_found_among_sheets_titles_and_margins(tmp_path):
    shifted = [[], [None, "Ward report"], *([None, *row] for row in [*ROWS[:2], [], *ROWS[2:]])]
    path = workbook(tmp_path, empty=[], notes=[["age", "in years"]], data=shifted)
    for options in ({}, {"sheet": "DATA"}, {"sheet": "3", "header_row": 3}):
        assert_reads_as_clean(path, **options)
    assert "'data'" in " ".join(opened(path).remarks)
    assert next(opened(path).chunks(["age"])).origin.first_lines.tolist() == [4, 6, 7]
    with pytest.raises(InputError, match="--sheet one of 'empty', 'notes', 'data'"):
        opened(path, sheet="other")


@pytest.mark.parametrize("number_format", ["yyyy-mm-dd", "[h]:mm:ss"])
@pytest.mark.parametrize("value", [1e7, 1e18, -1e18, -5, 1e308, "#N/A", '<c r="XFD1048576"> r="XFD1048576"'])
def test_an_odd_cell_in_a_sheet_stops_nothing(tmp_path, value, number_format):
    def spoil(sheet):
        sheet["B3"].value, sheet["B3"].number_format = value, number_format

    assert_reads_as_clean(workbook(tmp_path, spoil, data=[*ROWS[:2], [50, None, None], *ROWS[2:]]))


def test_true_numbers_and_dates_ignore_the_notation(tmp_path):
    path = workbook(tmp_path, data=[ROWS[0], [1.234, dt.date(1970, 1, 2)], ["1.234", "02/01/1970"]])
    (cells,) = opened(path, decimal=",", date_order="dmy").chunks(["age", "ward"])
    assert (cells.numbers("age").tolist(), cells.dates("ward").tolist()) == ([1.234, 1234], [86_400, 86_400])


def test_a_far_cell_is_refused_before_the_sheet_is_filled_in(tmp_path):
    def format_far_cell(sheet):
        sheet["XFD1048576"].number_format = "0.00"

    assert_reads_as_clean(workbook(tmp_path, format_far_cell, data=ROWS))
    with pytest.raises(InputError, match="limit of 50,000,000 cells"):
        opened(workbook(tmp_path, lambda sheet: sheet.cell(1048576, 16384, "x"), data=ROWS))


def test_bombs_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "EXPANSION_ALLOWANCE", 2**16)
    with zipfile.ZipFile(path := workbook(tmp_path, data=ROWS), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2**23)
    parquet.write_table(pa.table({"age": ["0" * 2**22]}), tmp_path / "bomb", compression="zstd")
    for bomb in (path, tmp_path / "bomb"):
        with pytest.raises(InputError, match="decompression ratio"):
            opened(bomb)


def test_damaged_files_are_refused(tmp_path, parquet_path):
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("table.csv", "a,b\n")
    contents = [path.read_bytes()[:-30] for path in (parquet_path, workbook(tmp_path, data=ROWS))]
    for content in [*contents, (tmp_path / "other.zip").read_bytes()]:
        with pytest.raises(InputError, match="damaged"):
            rows_of(opened(saved(tmp_path, content)))


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!", "#GETTING_DATA", "#WERT!", "Err:502"])
def test_any_error_value_is_missing(tmp_path, error):
    def spoil(sheet):
        for place in ("A4", "D2"):
            sheet[place].value = error
            sheet[place].data_type = "e"

    assert_reads_as_clean(workbook(tmp_path, spoil, data=ROWS))
