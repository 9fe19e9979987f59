"""Bring a column of any type to one that `Cells` holds, each cell by its value alone."""

import contextlib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtab.tables.parse.dates import FIRST_SECOND, LAST_SECOND
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.numerals import TWO_WAYS
from hushtab.tables.parse.spelling import text_of

_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_LAST_ASCII = 127
_two_ways = re.compile(f"-?{TWO_WAYS}")


def plain_column(column: Any, notation: Notation) -> pa.Array:
    """Convert an Arrow, NumPy or pandas column, or a list."""
    if isinstance(column, pa.ChunkedArray):
        parts = [_from_arrow(chunk, notation) for chunk in column.chunks]
        return pa.concat_arrays(parts) if parts else pa.array([], pa.string())
    if isinstance(column, pa.Array):
        return _from_arrow(column, notation)
    dtype = getattr(column, "dtype", None)
    kind = getattr(dtype, "kind", "O")
    if kind == "f" and isinstance(dtype, np.dtype):
        with np.errstate(all="ignore"):
            return _from_arrow(pa.array(np.asarray(column, dtype=np.float64)), notation)
    if kind == "U" and isinstance(column, np.ndarray):
        return plain_column(column.astype(object), notation)
    # Arrow would guess a type for Python objects from all the rows, so it is told: text.
    is_typed = kind in "iubfMm" or str(dtype).startswith(("str", "large_string"))
    with contextlib.suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
        if str(dtype) == "category":
            codes = np.asarray(column.cat.codes)
            levels = plain_column(column.cat.categories, notation)
            return levels.take(pa.array(codes, mask=codes < 0))
        if is_typed or (kind == "O" and dtype == np.dtype(object)):
            converted = pa.array(column, None if is_typed else pa.string(), from_pandas=True)
            return plain_column(converted, notation)
    return from_objects(column, notation)


def from_objects(values: Iterable[object], notation: Notation) -> pa.Array:
    """Write Python values as text that reads back as the same values."""
    if notation.is_decimal("."):
        return pa.array([text_of(value) for value in values], pa.string())
    return pa.array([_one_way_text(value) for value in values], pa.string())


def _one_way_text(value: object) -> str | None:
    text = text_of(value)
    # A true 1.234 must not be taken for a thousand among cells with decimal commas.
    is_number = not isinstance(value, str | bytes)
    return f"{text}0" if is_number and text and _two_ways.fullmatch(text) else text


def _from_arrow(column: pa.Array, notation: Notation) -> pa.Array:
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        return _from_arrow(column.dictionary, notation).take(column.indices)
    if types.is_integer(kind):
        return column.cast(pa.uint64() if kind == pa.uint64() else pa.int64())
    if types.is_floating(kind):
        floats = column.cast(pa.float64())
        return floats if notation.is_decimal(".") else from_objects(floats.to_pylist(), notation)
    if types.is_boolean(kind) or types.is_null(kind):
        return column.cast(pa.string())
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        return _valid_text(column, notation)
    if types.is_date(kind):
        column = column.cast(pa.date32(), safe=False).cast(pa.int32()).cast(pa.int64())
        return _moment_texts(pc.multiply(column, 86_400))
    if types.is_timestamp(kind) or types.is_duration(kind):
        ticks = column.cast(pa.int64())
        whole = ticks.fill_null(0).to_numpy() // _TICKS_PER_SECOND[kind.unit]
        seconds = pa.array(whole, mask=ticks.is_null().to_numpy(zero_copy_only=False))
        return seconds if types.is_duration(kind) else _moment_texts(seconds)
    if types.is_nested(kind):
        return pa.nulls(len(column), pa.string())
    return from_objects(map(_python_value, column), notation)


def _python_value(scalar: pa.Scalar) -> object:
    try:
        return scalar.as_py()
    except (ValueError, OverflowError):
        return None


def _valid_text(column: pa.Array, notation: Notation) -> pa.Array:
    # A slice starts in the middle of its buffer, and some Arrow kernels (ascii_lower) then return other
    # rows' bytes. Concatenating makes a copy that starts at zero.
    texts = pa.concat_arrays([column]).cast(pa.string())
    try:
        if np.frombuffer(texts.buffers()[2], np.uint8).max(initial=0) > _LAST_ASCII:
            texts.validate(full=True)
    except pa.ArrowInvalid:  # Parquet does not check that its text is UTF-8
        return from_objects(texts.cast(pa.binary()).to_pylist(), notation)
    return texts


def _moment_texts(seconds: pa.Array) -> pa.Array:
    known = pc.and_(pc.greater_equal(seconds, FIRST_SECOND), pc.less_equal(seconds, LAST_SECOND))
    moments = pc.if_else(known, seconds, None).cast(pa.timestamp("s"))
    return pc.replace_substring(moments.cast(pa.string()), " 00:00:00", "")
