"""Numbers that are lost because a Stata, SPSS or SAS file labels them, as 0 "None" and 4 "4 or more".

Reading the codes unasked would be no safer, since 99 "Refused" is labelled in the same way.
"""

from collections.abc import Mapping

import numpy as np

from hushtab.arrays import Bools, Floats
from hushtab.tables.check.anomalies import Anomalies
from hushtab.tables.encode import read_values
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.keys import key_of
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Column, Schema

_MARGIN = 0.02  # of the plain numbers' range: a top code lies this close to them, and a missing code further
_TOLERATED = 0.01  # of the rows
_ADVICE = (
    "To read the codes, pass --no-value-labels (value_labels=False in Python). If a label means that there "
    'is no value, list it under the column\'s "missing" in a schema, or make it a missing code in the file.'
)


class LabelledNumbers:
    """Counts the labelled cells of a schema's number columns. What it holds is exact and private."""

    def __init__(self, table: Table, columns: Mapping[str, Column]) -> None:
        names = [name for name, column in columns.items() if column.type == "number" and table.codes]
        codes = {name: table.codes.get(table.resolve(name)) for name in names}
        self._watched = {
            name: (columns[name], _unlisted(each, columns[name])) for name, each in codes.items() if each
        }
        self._lost = {name: Anomalies() for name in self._watched}
        self._measured, self._rows = dict.fromkeys(self._watched, 0), 0

    def add(self, cells: Cells) -> None:
        """Take in a chunk."""
        self._rows += len(cells)
        for name, (column, code_of) in self._watched.items():
            values, (texts, places) = read_values(cells, name, column), cells.distinct(name)
            codes = np.array([*(code_of.get(text, np.nan) for text in texts.to_pylist()), np.nan])[places]
            is_lost = np.isnan(values) & np.isfinite(codes)
            self._lost[name].add(is_lost, cells, name)
            self._measured[name] += int(np.sum(is_lost & _lie_among(codes, values[np.isfinite(values)])))

    def notices(self, *, show_values: bool = False) -> list[str]:
        """Describe every labelled cell that is not read."""
        return [
            f"Column {name!r}: {lost.told('cell', show_values)} with a value label in place of a number; "
            f"treated as missing. {_ADVICE}"
            for name, lost in self._lost.items()
            if lost
        ]

    def refusals(self) -> list[str]:
        """Name the columns in which many of those are measurements, by the look of their codes."""
        return [
            f"Column {name!r}: many numbers have a value label, and would be taken as missing. {_ADVICE}"
            for name, count in self._measured.items()
            if count > max(1, _TOLERATED * self._rows)
        ]


def declared_numbers(schema: Schema) -> dict[str, Column]:
    """Return the columns that must be numbers: declared features, and outcomes, exposures and weights."""
    other = schema.outcome.event if schema.outcome else schema.target
    roles = {name: Column(type="number") for name in schema.roles if name != other}
    return roles | {name: column for name, column in schema.columns.items() if column.type == "number"}


def _unlisted(codes: Mapping[str, float], column: Column) -> dict[str, float]:
    listed = set(map(key_of, column.missing or ()))
    return {label: code for label, code in codes.items() if key_of(label) not in listed}


def _lie_among(codes: Floats, plain: Floats) -> Bools:
    if not len(plain):
        return np.ones(len(codes), bool)
    margin = max(1, _MARGIN * np.ptp(plain))
    return np.asarray((codes == 0) | ((codes >= plain.min() - margin) & (codes <= plain.max() + margin)))
