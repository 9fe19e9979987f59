"""The student's context as CSV, in the schema's own terms, for use with any model."""

import math
from typing import IO

import numpy as np
import pyarrow as pa

from hushtab.arrays import Floats, Integers
from hushtab.tables.parse.dates import date_text
from hushtab.tables.schema import Column, Schema
from hushtab.tables.writing import CsvWriter


def write_context(x: Floats, y: Integers, schema: Schema, stream: IO[bytes]) -> None:
    labels = [str(label) for label in schema.classes or ()]
    columns = [_decoded(values, column) for values, column in zip(x.T, schema.columns.values(), strict=True)]
    writer = CsvWriter(stream, [*schema.columns, schema.target])
    writer.write([*columns, pa.array([labels[code] for code in y], pa.string())])


def _decoded(values: Floats, column: Column) -> pa.Array:
    if column.type == "number":
        return pa.array(values, mask=np.isnan(values))
    return pa.array([None if math.isnan(value) else _text(value, column) for value in values], pa.string())


def _text(value: float, column: Column) -> str:
    if column.values is None:
        return date_text(round(value))
    code, named = int(value), len(column.values)
    return str(column.values[code]) if code < named else f"(bucket {code - named})"
