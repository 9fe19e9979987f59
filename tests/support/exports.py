"""A small invented table, its schema, and ways to read bytes as a table."""

import numpy as np
import pyarrow as pa

from hushtab.tables.cells import Cells
from hushtab.tables.encode import read_encoded
from hushtab.tables.notation import Notation
from hushtab.tables.schema import Schema
from hushtab.tables.source import ReadOptions, open_table

SCHEMA = Schema(
    target="outcome",
    classes=["no", "yes"],
    columns={"age": {"min": 0, "max": 120}, "ward": {"values": ["north", "south", "süd"]}},
)
CLEAN = "age,ward,outcome\n34,north,yes\n61.5,süd,no\n,south,no\n"
CLEAN_X = np.array([[34, 0], [61.5, 2], [np.nan, 1]])
CLEAN_Y = [1, 0, 0]


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def opened(data, schema=SCHEMA, **options):
    return open_table(data, ReadOptions(**options), expect=[schema.target, *schema.columns])


def assert_reads_as_clean(data, **options):
    x, y = read_encoded(opened(data, **options), SCHEMA)
    np.testing.assert_array_equal(x, CLEAN_X)
    assert y.tolist() == CLEAN_Y


def rows_of(table, names=None):
    names = names or table.names
    return [
        row
        for cells in table.chunks(names)
        for row in zip(*(cells.texts(n).to_pylist() for n in names), strict=True)
    ]


def cells_of(texts, **notation):
    return Cells(pa.record_batch({"c": pa.array(texts, pa.string())}), Notation(**notation))
