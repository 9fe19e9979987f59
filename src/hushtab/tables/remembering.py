"""Open a table to predict, using what a release remembers of its own file only where this one leaves doubt.

A recipient's file may have been saved elsewhere, so its own cells have the first say, after any flag. Here
rows do change how others are read, which a prediction allows: it promises no privacy.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from hushtab.errors import InputError
from hushtab.tables.check.diagnostics import Diagnostics
from hushtab.tables.check.misfits import Coverage
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.notation import DateOrder, DecimalMark, Notation
from hushtab.tables.read.source import ReadOptions, Table, open_table, rereadable
from hushtab.tables.schema import Schema

_TYPING_ERRORS = 0.05  # of the dates that show their order


@dataclass(frozen=True)
class TrainingTable:
    """What a release says of the table that it was fitted on."""

    schema: Schema
    reading: ReadOptions = field(default_factory=ReadOptions)
    discovered: Mapping[str, Coverage] = field(default_factory=dict)  # the columns that were not declared
    unseen_levels: Mapping[str, list[int]] = field(default_factory=dict)  # by column: codes lost in the noise


def open_to_predict(data: object, given: ReadOptions, training: TrainingTable) -> Table:
    """Open as `open_table` does, with the doubts settled that the release can settle."""
    data, names, known = rereadable(data), list(training.schema.columns), training.reading
    given = replace(given, value_labels=known.value_labels) if given.value_labels is None else given
    exposure = training.schema.outcome.exposure if training.schema.outcome else None
    expect = [*names, *filter(None, [exposure])]
    table, options = _with_its_header(data, given, known, names, expect)
    settled = options
    if known.decimal and not given.decimal and _takes_decimal(table, known.decimal, training):
        settled = replace(settled, decimal=known.decimal)
    if known.date_order and not given.date_order and _takes_order(table, known.date_order, training.schema):
        settled = replace(settled, date_order=known.date_order)
    table = table if settled == options else _reopened(data, table, settled, expect)
    if settled != given and table.sources:
        table.remark(f"Read with {settled.flags_beyond(given)}, as the release's own table was.")
    return table


def _reopened(data: object, table: Table, options: ReadOptions, names: list[str]) -> Table:
    """A file is opened again, since some convert their cells as they open. A frame converts as it is read."""
    if table.sources:
        return open_table(data, options, expect=names)
    table = table.renamed(table.header)
    table.notation = options.notation()
    return table


def _with_its_header(
    data: object, given: ReadOptions, known: ReadOptions, names: list[str], expect: list[str]
) -> tuple[Table, ReadOptions]:
    """Try the flags alone, then with the remembered sheet, then with all that is remembered of the layout."""
    with_sheet = replace(given, sheet=given.sheet or known.sheet)
    with_layout = replace(
        with_sheet,
        separator=given.separator or known.separator,
        encoding=given.encoding or known.encoding,
        header_row=given.header_row or known.header_row,
    )
    errors = []
    for options in dict.fromkeys([given, with_sheet, with_layout]):
        try:
            table = open_table(data, options, expect=expect)
            table.resolve_all(names)
            return table, options
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _takes_decimal(table: Table, mark: DecimalMark, training: TrainingTable) -> bool:
    columns = {name: column for name, column in training.schema.columns.items() if column.type == "number"}
    own, remembered = (Diagnostics(columns, notation) for notation in (table.notation, Notation(mark)))
    for cells in table.chunks(list(columns)) if columns else ():
        own.add(cells)
        if evidence := sum((seen.decimal_marks for seen in own.columns), Counter[str]()):
            return evidence.most_common(1)[0][0] == mark
        remembered.add(Cells(cells.batch, Notation(mark)))
        in_doubt = [
            (one, other)
            for one, other in zip(own.columns, remembered.columns, strict=True)
            if any(
                found and table.notation.is_decimal(each) != (each == mark)
                for each, found in one.two_way_numbers.items()
            )
        ]
        # The readings differ a thousandfold, so the wrong one usually falls outside the range.
        if gain := sum(one.clipped.count - other.clipped.count for one, other in in_doubt):
            return gain > 0
        if in_doubt and table.options.separator != training.reading.separator:
            raise InputError(
                f"Column {in_doubt[0][0].name!r} could be off by a factor of a thousand, and the file is not "
                "laid out like the release's own. Give --decimal point or comma (decimal= in Python)."
            )
        if in_doubt:
            return True
    return False


def _takes_order(table: Table, order: DateOrder, schema: Schema) -> bool:
    names = [name for name, column in schema.columns.items() if column.type == "date"]
    for cells in table.chunks(names) if names else ():
        ordered = Cells(cells.batch, Notation(date_order=order))
        own, remembered = (np.concatenate([each.dates(name) for name in names]) for each in (cells, ordered))
        against = np.sum(np.isfinite(own) & np.isnan(remembered))
        if against > _TYPING_ERRORS * np.sum(np.isfinite(own)):
            return False
        if np.any(np.isfinite(remembered) & (own != remembered)):
            return True
    return False
