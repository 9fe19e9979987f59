"""Turn cells into encoded rows: numbers clipped to their range, and levels as codes."""

import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hushtab.errors import InputError
from hushtab.tables.layout import Layout, Levels, Range
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.kernels import mask
from hushtab.tables.parse.keys import Label, LevelMatcher, bucket_of, cell_key, key_of
from hushtab.tables.parse.measurements import parse_measurements
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Column, Schema

NO_LEVEL = -1


def layout_of(schema: Schema) -> Layout:
    """Return a complete schema without its names."""
    columns = tuple(_shape_of(name, column) for name, column in schema.columns.items())
    return Layout(columns, len(_classes_of(schema)))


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


def encode_labels(cells: Cells, schema: Schema) -> NDArray[np.int64]:
    """Return y: [rows], with -1 for a label that is blank or undeclared."""
    return level_codes(cells, schema.target, _classes_of(schema))


def read_every_row(table: Table, schema: Schema) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return (x, y), unlabelled rows included. For audits and benchmarks, never for a release."""
    xs, ys = [np.empty((0, len(schema.columns)))], [np.empty(0, np.int64)]
    for cells in table.chunks([*schema.columns, schema.target]):
        xs.append(encode_features(cells, schema))
        ys.append(encode_labels(cells, schema))
    return np.concatenate(xs), np.concatenate(ys)


def read_encoded(table: Table, schema: Schema) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """Return the labelled rows of `read_every_row`."""
    x, y = read_every_row(table, schema)
    return x[y != NO_LEVEL], y[y != NO_LEVEL]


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


def level_codes(cells: Cells, name: str, levels: Sequence[Label], buckets: int = 0) -> NDArray[np.int64]:
    """Return each cell's position among the levels and then the buckets, or -1."""
    matcher, notation = _matcher(tuple(levels), tuple(map(type, levels))), cells.notation

    def code_of(text: str | None) -> int:
        if text is None:
            return NO_LEVEL
        if (code := matcher.code(text, notation)) is not None:
            return code
        key = cell_key(text, notation) if buckets else None
        return NO_LEVEL if key is None else len(levels) + bucket_of(key, buckets)

    texts, positions = cells.distinct(name)
    return np.array([*map(code_of, texts.to_pylist()), NO_LEVEL], np.int64)[positions]


@functools.lru_cache(maxsize=1024)
def _matcher(levels: tuple[Label, ...], _types: tuple[type, ...]) -> LevelMatcher:
    # The types are part of the cache's key because True == 1 in Python.
    return LevelMatcher(levels)


def _shape_of(name: str, column: Column) -> Range | Levels:
    if column.values is not None:
        return Levels(column.level_count)
    low, high = column.low, column.high
    if low is None or high is None:
        raise InputError(f"The schema must give min and max, or values, for column {name!r}.")
    return Range(low, high)


def _classes_of(schema: Schema) -> list[Label]:
    if schema.classes is None:
        raise InputError("The schema must list the classes.")
    return schema.classes
