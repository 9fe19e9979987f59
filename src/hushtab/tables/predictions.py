"""Stream a table through a model, into CSV."""

from collections.abc import Callable, Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hushtab.arrays import Floats
from hushtab.errors import InputError
from hushtab.progress import progress, warn
from hushtab.tables.check.anomalies import Anomalies
from hushtab.tables.check.diagnostics import Diagnostics
from hushtab.tables.check.misfits import misfits
from hushtab.tables.check.value_labels import LabelledNumbers
from hushtab.tables.encode import encode_features
from hushtab.tables.parse.cells import Cells, Fault
from hushtab.tables.parse.spelling import fold
from hushtab.tables.read.table import Table
from hushtab.tables.remembering import TrainingTable
from hushtab.tables.schema import Schema
from hushtab.tables.writing import CsvWriter

_FEWEST_MISFITS = 5  # a handful of rows may all be extreme, or all of a new level
_MOST_NAMED = 3  # columns in one warning
_OR_THE_NOISE = (
    "If these rows are like the model's own, the noise misled its discovery of this column; "
    "declare the column in the next fit's schema."
)


def encoded_chunks(
    table: Table,
    training: TrainingTable,
    *,
    check: bool = True,
    also: Sequence[str] = (),
    show_values: bool = False,
    fate_of_damaged: str = "treated as missing",
    has_other_values: bool = False,
) -> Iterator[tuple[Cells, Floats]]:
    """Stream the rows to predict: their cells, with the columns `also`, and their encoding.

    A misread table is refused, at the latest after its last chunk. Warnings come then too. They and the
    refusals quote cells only with `show_values`, since a program's messages end up in logs. Without `check`,
    a column that was mostly misread draws only a warning. If each row `has_other_values` than the schema's
    columns hold, none is reported as blank.
    """
    schema = training.schema
    diagnostics, valueless = Diagnostics(schema.columns, table.notation, show_values), Anomalies()
    unseen = {name: Anomalies() for name in training.unseen_levels}
    labelled = LabelledNumbers(table, schema.columns)
    places = {name: place for place, name in enumerate(schema.columns)}
    for cells in table.chunks([*schema.columns, *also]):
        diagnostics.add(cells)
        labelled.add(cells)
        if misreadings := diagnostics.likely_misreadings():
            raise InputError(misreadings[0])
        x = encode_features(cells, schema)
        valueless.add(np.isnan(x).all(axis=1) & ~_is_damaged(cells), cells)
        for name, found in unseen.items():
            found.add(np.isin(x[:, places[name]], training.unseen_levels[name]), cells, name)
        yield cells, x
    if diagnostics.faults[Fault.DAMAGED].is_most_of(diagnostics.rows):
        told = diagnostics.faults[Fault.DAMAGED].told("row")
        raise InputError(f"{told} do not fit the header. Check the quotes, --separator and --header-row.")
    for problem, odd, advice, is_sure in misfits(diagnostics, training.discovered, _FEWEST_MISFITS):
        message = f"{problem}: {diagnostics.tell(odd, 'cell')}. {advice}"
        if check and is_sure:
            raise InputError(f"{message} To predict all the same, pass --no-check (check=False in Python).")
        warn(message if is_sure else f"{message} {_OR_THE_NOISE}")
    for text in [
        *table.remarks,
        *diagnostics.notices(fate_of_damaged),
        *labelled.notices(show_values=show_values),
    ]:
        warn(text)
    if valueless and not has_other_values:
        warn(
            f"{valueless.told('row')} with no value that the model can use; predicted all the same. "
            "Delete any that hold only units or notes."
        )
    _warn_of_unseen_levels(unseen, show_values)


def _warn_of_unseen_levels(unseen: dict[str, Anomalies], show_values: bool) -> None:
    names = sorted((name for name in unseen if unseen[name]), key=lambda name: -unseen[name].count)
    told = [f"{name!r} in {unseen[name].told('row', show_values)}" for name in names[:_MOST_NAMED]]
    if len(names) > _MOST_NAMED:
        told.append(f"and others among {len(names):,} columns in all")
    if told:
        warn(
            "Some predictions rest on a level with no training rows, or too few to show through the noise: "
            f"{', '.join(told)}. The model knows little of such a level, so treat those rows with care."
        )


def write_predictions(
    table: Table,
    training: TrainingTable,
    predict: Callable[[Floats, Floats], dict[str, pa.Array]],
    stream: IO[bytes],
    keep: Sequence[str] = (),
    check: bool = True,
) -> None:
    """Write one row of CSV for each row of the table. `predict` takes encoded rows and their exposures."""
    schema = training.schema
    results = list(predict(np.full((1, len(schema.columns)), np.nan), np.ones(1)))
    exposure = exposure_column(table, schema)
    kept = list(dict.fromkeys(map(table.resolve, keep)))
    for name in kept:
        if name in results:
            raise InputError(f"The output has its own column {name!r}. Rename the one to keep.")
    # A kept column may also be a feature, under the schema's spelling of its name.
    as_feature = dict(zip(table.resolve_all(list(schema.columns)), schema.columns, strict=True))
    sources = [as_feature.get(name, name) for name in kept]
    writer, fate = CsvWriter(stream, [*kept, *results]), "left without a prediction"
    chunks = encoded_chunks(table, training, check=check, also=[*sources, *exposure], fate_of_damaged=fate)
    with progress("Predicting") as advance:
        for cells, x in chunks:
            rows = pa.array(np.arange(len(x)), mask=_is_damaged(cells))
            columns = [column.take(rows) for column in predict(x, exposures(cells, exposure)).values()]
            writer.write([*map(cells.texts, sources), *columns])
            advance()


def exposure_column(table: Table, schema: Schema) -> list[str]:
    """Return the name of the table's exposures, if the model takes any and the table has them."""
    if not (name := schema.outcome and schema.outcome.exposure):
        return []
    if fold(str(name)) in map(fold, table.names):
        return [table.resolve(str(name))]
    warn(f"The table has no column {name!r}, so each prediction is for an exposure of 1.")
    return []


def exposures(cells: Cells, column: list[str]) -> Floats:
    """Return each row's exposure; NaN if it is missing or negative."""
    values = cells.numbers(column[0]) if column else np.ones(len(cells))
    if not (values >= 0).all():
        warn(f"Some rows have no usable exposure in {column[0]!r}, and so no expected count.")
    return np.where(values >= 0, values, np.nan)


def _is_damaged(cells: Cells) -> NDArray[np.bool_]:
    return np.zeros(len(cells), bool) if cells.origin is None else cells.origin.faults == Fault.DAMAGED
