import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from hushtab.errors import InputError
from hushtab.tables.read import table as table_module
from hushtab.tables.read.source import ReadOptions, open_table
from support.exports import assert_reads_as_clean, rows_of

COLUMNS = {"age": [34, 61.5, None], "ward": ["north", "süd", "south"], "outcome": ["yes", "no", "no"]}


@pytest.mark.parametrize(
    "make",
    [
        dict,
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns, dtype=object, index=[7, 7, 2]),
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).convert_dtypes(dtype_backend="pyarrow"),
        lambda columns: pd.DataFrame(columns).astype("category"),
        lambda columns: pd.DataFrame(columns).rename(columns=lambda name: f" {name.upper()}").iloc[:, ::-1],
        lambda columns: pd.DataFrame(columns).to_records(index=False),
        lambda columns: pl.DataFrame(columns, strict=False),
        lambda columns: pl.DataFrame(columns, strict=False).cast({"ward": pl.Categorical}).lazy(),
        pa.table,
        pa.record_batch,
        lambda columns: open_table(list(zip(*columns.values(), strict=True))).renamed(list(columns)),
        lambda columns: open_table(pd.DataFrame(columns).to_numpy()).renamed(list(columns)),
    ],
)
def test_every_kind_of_frame_reads_alike(make, monkeypatch):
    monkeypatch.setattr(table_module, "CHUNK_CELLS", 32)
    assert_reads_as_clean(make(COLUMNS))


def test_every_missing_value_is_the_same():
    missing = [pd.NA, None, np.nan, pd.NaT, np.datetime64("NaT"), Decimal("NaN"), [1, 2], {"a": 1}]
    frame = pd.DataFrame({"ward": pd.Series(["north", *missing], dtype=object)})
    assert rows_of(open_table(frame)) == [("north",), *[(None,)] * len(missing)]


def readings(column, rows, options):
    (cells,) = open_table(pd.DataFrame({"c": column}), options).chunks(["c"])
    as_bits = [cells.numbers("c")[:rows].tobytes(), cells.dates("c")[:rows].tobytes()]
    return [*as_bits, cells.keys("c")[:rows], cells.identifiers("c")[:rows]]


@pytest.mark.parametrize(
    "odd", [None, np.nan, 0.5, "?", "\ud800", b"\xff", 2**70, pd.Timestamp("2020-01-01")], ids=ascii
)
@pytest.mark.parametrize(
    "values",
    [
        [1, 20240131, -3],
        [1.234, 1e20, -0.0, 1e-7, np.inf],
        [True, False],
        ["1.234", "Yes"],
        list(pd.to_datetime(["2024-01-31 00:00:00.0", "1960-02-01 10:30:00.7"])),
        list(pd.to_datetime(["2024-01-31 10:00"]).tz_localize("Asia/Tokyo")),
        [dt.date(2024, 1, 31)],
        list(pd.to_timedelta([1.5, -1.5], "s")),
    ],
)
def test_a_row_that_flips_the_dtype_changes_no_other_row(values, odd):
    for options in (ReadOptions(), ReadOptions(decimal=",")):
        before = readings(pd.Series(values), len(values), options)
        assert readings(pd.Series([*values, odd], dtype=object), len(values), options) == before
        if odd != "\ud800":  # pandas cannot hold this in a string column
            assert readings(pd.Series([*values, odd]), len(values), options) == before


def test_other_arrow_types_are_read():
    table = pa.table(
        {
            "decimal": pa.array([Decimal("1.50")]),
            "bytes": pa.array([b"s\xfcd"]),
            "bad text": pa.array([b"s\xfcd"]).view(pa.string()),
            "far": pa.array([2**62], pa.timestamp("s")),
            "date64": pa.array([dt.date(1960, 1, 2)], pa.date64()),
            "time": pa.array([dt.time(9, 30)]),
            "list": pa.array([[1]]),
            "big": pa.array([2**64 - 1], pa.uint64()),
        }
    )
    assert rows_of(open_table(table)) == [
        ("1.50", "süd", "süd", None, "1960-01-02", "09:30:00", None, str(2**64 - 1))
    ]


def test_masked_cells_are_missing():
    assert rows_of(open_table(np.ma.array([[1, 2]], mask=[[True, False]]))) == [(None, "2")]


def test_a_column_is_attached_by_position_and_replaces_its_namesake():
    table = open_table(pd.DataFrame({"a": [1, 2], "Y": [0, 0]})).with_column(
        "y", pd.Series(["p", "q"], index=[8, 7])
    )
    assert (table.names, rows_of(table)) == (["a", "y"], [("1", "p"), ("2", "q")])
    with pytest.raises(InputError, match="differ in length"):
        table.with_column("z", [1])


@pytest.mark.parametrize(
    "data", [None, 3, [1, 2], [[1, 2], [3]], np.zeros((2, 2, 2)), pd.Series([1]), pl.Series([1])]
)
def test_what_is_not_a_table_is_refused(data):
    with pytest.raises(InputError, match="as a table"):
        open_table(data)


def test_names_are_matched_exactly_first_and_absent_ones_are_named():
    table = open_table(pd.DataFrame([[1, 2, 3, 4, 5]], columns=["ab", "AB", "weight", "twin", "twin"]))
    assert rows_of(table, ["AB", "ab", " Weight"]) == [("2", "1", "3")]
    for names, message in (
        (["weigth"], r"no column named 'weigth'.*'weight'"),
        (["twin"], "2 columns named 'twin'"),
        (["weight", "WEIGHT"], "same column"),
    ):
        with pytest.raises(InputError, match=message):
            table.chunks(names)


IDS = ["P1", "p22", "NA", "P333", "4,5", "p55555", "", "2024-01-31", "7"]  # a null would hide the fault
HOLDERS = {
    **{
        f"pandas {kind}": lambda texts, kind=kind: pd.DataFrame({"c": pd.Series(texts, dtype=kind)}).iloc[2:]
        for kind in ("object", "string[pyarrow]", "string[python]", "category")
    },
    **{
        f"arrow {kind}": lambda texts, kind=kind: pa.table({"c": pa.array(texts, kind)})[2:]
        for kind in (pa.string(), pa.large_string(), pa.string_view(), pa.large_binary())
    },
    "arrow cast": lambda texts: pa.table({"c": pa.array(texts, pa.large_string())[2:].cast(pa.string())}),
    "polars": lambda texts: pl.DataFrame({"c": texts})[2:],
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("chunk", [2, 100])
def test_a_cell_reads_alike_wherever_it_lies_in_its_buffer(holder, chunk, monkeypatch):
    def read(data):
        return [
            (cells.identifiers("c")[row].as_py(), cells.keys("c")[row].as_py(), *map(repr, values))
            for cells in open_table(data).chunks(["c"])
            for row, values in enumerate(zip(cells.numbers("c"), cells.dates("c"), strict=True))
        ]

    alone = [row for text in IDS[2:] for row in read({"c": [text]})]
    assert [row[0] for row in alone[:4]] == ["na", "p333", "4,5", "p55555"]
    monkeypatch.setattr("hushtab.tables.read.frames.chunk_rows", lambda _: chunk)
    assert read(HOLDERS[holder](IDS)) == alone


@pytest.mark.parametrize(
    ("data", "message"), [(sparse.dok_array((2, 2)), "Sparse"), (np.ones((2, 2), complex), "Complex")]
)
def test_sparse_and_complex_arrays_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        open_table(data)


@pytest.mark.filterwarnings("error")
def test_exotic_cells_neither_raise_nor_depend_on_their_neighbours():
    def texts(column):
        return next(open_table({"a": column}).chunks(["a"])).texts("a").to_pylist()

    odd = [np.timedelta64(1, "as"), np.datetime64(1, "as"), pa.scalar("x")]
    assert texts(pd.Series([*odd, 1], dtype=object)) == [None, None, "x", "1"]
    assert texts(pd.Series([odd[2], "y"], dtype=object)) == ["x", "y"]
    assert texts(np.array([0x7F800001], np.uint32).view(np.float32)) == [None]


def test_a_read_gets_its_own_chunk_though_another_drops_it_meanwhile():
    class Overtaken(dict):
        def __setitem__(self, asked, cells):  # as if another thread cleared it straight after
            pass

    table = open_table(COLUMNS)
    table._kept = Overtaken()
    assert next(table.chunks(["outcome"])).texts("outcome").to_pylist() == COLUMNS["outcome"]
