"""Stream a table through a model, into CSV."""

from collections.abc import Callable, Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hushtab.errors import InputError
from hushtab.progress import progress
from hushtab.tables.check.anomalies import Anomalies
from hushtab.tables.check.diagnostics import Diagnostics
from hushtab.tables.encode import encode_features
from hushtab.tables.parse.cells import Cells, Fault
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Schema
from hushtab.tables.writing import CsvWriter


def encoded_chunks(
    table: Table, schema: Schema, diagnostics: Diagnostics, also: Sequence[str] = ()
) -> Iterator[tuple[Cells, NDArray[np.float64]]]:
    """Stream the rows to predict: their cells, with the columns `also`, and their encoding."""
    for cells in table.chunks([*schema.columns, *also]):
        diagnostics.add(cells)
        if misreadings := diagnostics.likely_misreadings():
            raise InputError(misreadings[0])
        yield cells, encode_features(cells, schema)


def write_predictions(
    table: Table,
    schema: Schema,
    probabilities: Callable[[NDArray[np.float64]], NDArray[np.float64]],
    stream: IO[bytes],
    keep: Sequence[str] = (),
) -> list[str]:
    """Write one row for each row of the table, and return notices of what was odd in it."""
    labels = [str(label) for label in schema.classes or ()]
    results = ["prediction", *(f"proba_{label}" for label in labels)]
    kept = list(dict.fromkeys(map(table.resolve, keep)))
    for name in kept:
        if name in results:
            raise InputError(f"The output has its own column {name!r}. Rename the one to keep.")
    # A kept column may also be a feature, under the schema's spelling of its name.
    as_feature = dict(zip(table.resolve_all(list(schema.columns)), schema.columns, strict=True))
    sources = [as_feature.get(name, name) for name in kept]

    diagnostics, writer = Diagnostics(schema.columns, table.notation), CsvWriter(stream, [*kept, *results])
    valueless = Anomalies()
    with progress("Predicting") as advance:
        for cells, x in encoded_chunks(table, schema, diagnostics, sources):
            shares = probabilities(x)  # [rows, classes]
            damaged = np.zeros(len(x), bool) if cells.origin is None else cells.origin.faults == Fault.DAMAGED
            valueless.add(np.isnan(x).all(axis=1) & ~damaged, cells)
            likeliest = pa.array(labels).take(pa.array(shares.argmax(axis=1), mask=damaged))
            columns = [pa.array(column, mask=damaged) for column in shares.T]
            writer.write([*map(cells.texts, sources), likeliest, *columns])
            advance()
    if diagnostics.faults[Fault.DAMAGED].is_most_of(diagnostics.rows):
        told = diagnostics.faults[Fault.DAMAGED].told("row")
        raise InputError(f"{told} do not fit the header. Check the quotes, --separator and --header-row.")
    for column in diagnostics.columns:
        if column.unreadable.is_most_of(diagnostics.rows):
            raise InputError(
                f"Most of column {column.name!r} cannot be read as a {column.kind}: "
                f"{column.unreadable.told('cell')}. {column.advice}"
            )
    notices = [*table.remarks, *diagnostics.notices("left without a prediction")]
    if valueless:
        notices.append(
            f"{valueless.told('row')} with no value that the model can use; predicted all the same. "
            "Delete any that hold only units or notes."
        )
    return notices
