"""Turn cells into encoded rows: numbers clipped to their range, and levels as codes."""

from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hushtab.errors import InputError
from hushtab.tables.labels import labels_of, response_of
from hushtab.tables.layout import Layout, Levels, Range
from hushtab.tables.levels import NO_LEVEL, level_codes
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.kernels import mask
from hushtab.tables.parse.keys import key_of
from hushtab.tables.parse.measurements import parse_measurements
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Column, Schema


def layout_of(schema: Schema) -> Layout:
    """Return a complete schema without its names."""
    columns = tuple(_shape_of(name, column) for name, column in schema.columns.items())
    if schema.lacks_classes:
        raise InputError("The schema must list the classes.")
    return Layout(columns, len(schema.classes or ()), response_of(schema.outcome) if schema.outcome else None)


def encode_features(cells: Cells, schema: Schema) -> NDArray[np.float64]:
    """Return x: [rows, columns], with NaN for missing."""
    by_column = np.empty((len(schema.columns), len(cells)))
    for values, (name, column) in zip(by_column, schema.columns.items(), strict=True):
        shape = _shape_of(name, column)
        if isinstance(shape, Range):
            np.clip(read_values(cells, name, column), shape.low, shape.high, out=values)
        else:
            codes = level_codes(cells, name, column.values or (), column.buckets)
            values[:] = np.where(codes == NO_LEVEL, np.nan, codes)
    return np.ascontiguousarray(by_column.T)


def read_every_row(table: Table, schema: Schema) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """Return (x, y), unlabelled rows included. For audits and benchmarks, never for a release."""
    x, y, _ = _read(table, schema)
    return x, y


def read_encoded(table: Table, schema: Schema) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """Return the labelled rows of `read_every_row`."""
    x, y, usable = _read(table, schema)
    return x[usable], y[usable]


def _read(table: Table, schema: Schema) -> tuple[NDArray[Any], ...]:
    names, labels = [*schema.columns, *schema.roles], labels_of(schema)
    none = Cells(pa.record_batch({name: pa.array([], pa.string()) for name in names}))
    parts = [
        (encode_features(cells, schema), labels.encode(cells), labels.usable(cells))
        for cells in chain([none], table.chunks(names))
    ]
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def read_values(cells: Cells, name: str, column: Column) -> NDArray[np.float64]:
    """Return a number or date column, not yet clipped."""
    values = cells.dates(name) if column.type == "date" else cells.numbers(name)
    if column.unit or column.censored:
        rest = np.isnan(values)
        texts = cells.only(name, rest).texts(name)
        values[rest] = parse_measurements(texts, cells.notation, column.unit, column.censored)
    if column.missing:
        values[is_listed_missing(cells, name, column)] = np.nan
    return values


def is_listed_missing(cells: Cells, name: str, column: Column) -> NDArray[np.bool_]:
    """Say which cells the column lists under `missing`."""
    return mask(pc.is_in(cells.keys(name), pa.array(map(key_of, column.missing or ()), pa.string())))


def _shape_of(name: str, column: Column) -> Range | Levels:
    direction = {None: 0, "up": 1, "down": -1}[column.direction]
    if column.values is not None:
        return Levels(column.level_count, direction)
    low, high = column.low, column.high
    if low is None or high is None:
        raise InputError(f"The schema must give min and max, or values, for column {name!r}.")
    return Range(low, high, direction)
