"""Encode a few rows in memory, as a service predicts them, without the reader's fixed cost for each column.

Only cells that need no interpreting are taken here: a number in its range, a level as the schema spells it,
and a blank. A column with any other is left to the reader, so the results and the warnings are its own.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hushtab.arrays import Floats
from hushtab.tables.limits import MAX_CELL_CHARACTERS, MAX_FILE_COLUMNS
from hushtab.tables.parse.spelling import fold, text_of
from hushtab.tables.remembering import TrainingTable
from hushtab.tables.schema import Column

MOST_ROWS = 16  # with 20, misfits.py may refuse numbers that are each in range
_NUMBERS = frozenset({int, float, np.float64, np.float32, np.int64, np.int32})
_LABELS = _NUMBERS | {str, bool, np.str_, np.bool_}


class FewRows(NamedTuple):
    x: Floats  # [rows, columns], but for the columns that are left
    left: list[int]  # the places of those columns
    data: Any  # just those columns, and any exposure, for the reader; None if there are none
    training: TrainingTable  # with just those columns


class _Given(NamedTuple):
    header: tuple[Any, ...]
    rows: Sequence[Sequence[Any]]
    only: Callable[[list[str]], Any]  # some columns, in the form that they came in


class FewRowsEncoder:
    def __init__(self, training: TrainingTable, inputs: Sequence[str]) -> None:
        """An array's columns are taken to be `inputs`."""
        schema = training.schema
        self._training, self._names = training, list(schema.columns)
        is_renumbered = any(
            re.fullmatch("x[0-9]+", name) and name != f"x{n}" for n, name in enumerate(inputs)
        )
        self._inputs = () if is_renumbered else tuple(inputs)  # such names may be an array's positions
        self._exposure = schema.outcome.exposure if schema.outcome else None
        self._plain = [
            _plain_cells(column, training.unseen_levels.get(name, ()))
            for name, column in schema.columns.items()
        ]

    def encode(self, data: object) -> FewRows | None:
        """Return None if the reader must take the whole table."""
        given = _given(data, self._inputs)
        places = _places(given.header) if given else {}
        if given is None or not all(name in places for name in self._names):
            return None
        x = self._plain_values(given.rows, [places[name] for name in self._names])
        if x is None or not np.isfinite(x).any(axis=1).all():  # a row may be blank, which draws a warning
            return None
        left = np.flatnonzero(np.isinf(x).any(axis=0)).tolist()
        if left and self._training.reading.decimal == ",":  # every column has a say in whether that applies
            return None
        if self._exposure and self._exposure not in places:
            return None
        schema, names = self._training.schema, [self._names[place] for place in left]
        training = replace(
            self._training,
            schema=schema.model_copy(update={"columns": {name: schema.columns[name] for name in names}}),
            unseen_levels={
                name: codes for name, codes in self._training.unseen_levels.items() if name in names
            },
        )
        names += [self._exposure] if self._exposure and self._exposure not in names else []
        return FewRows(x, left, given.only(names) if names else None, training)

    def _plain_values(self, rows: Sequence[Sequence[Any]], places: list[int]) -> Floats | None:
        """Infinite where a cell is left to the reader. None if a number is text: those are read together."""
        values = []
        for row in rows:
            for place, plain in zip(places, self._plain, strict=True):
                cell = row[place]
                if isinstance(plain, dict):
                    value = plain.get(text_of(cell), math.inf) if type(cell) in _LABELS else math.inf
                elif type(cell) in _NUMBERS:
                    number = cell.item() if isinstance(cell, np.generic) else cell
                    value = number + 0.0 if plain[0] <= number <= plain[1] else math.inf
                elif text_of(cell) is None:
                    value = math.nan
                else:
                    return None
                is_blank = value == math.inf and (cell is None or (isinstance(cell, float) and cell != cell))
                values.append(math.nan if is_blank else value)
        return np.array(values, np.float64).reshape(len(rows), -1)


def _plain_cells(column: Column, unseen: Sequence[int]) -> dict[str | None, float] | tuple[float, float]:
    """The code of each spelling that draws no warning, or the range of such numbers."""
    if column.type != "number":  # a date has none
        spelt = {text_of(level) or "": code for code, level in enumerate(column.values or ())}
        doubtful = set(unseen)
        return {
            text: code
            for text, code in spelt.items()
            if code not in doubtful and len(text) <= MAX_CELL_CHARACTERS
        }
    if column.missing or column.low is None or column.high is None:
        return math.inf, -math.inf
    return column.low, column.high


def _given(data: Any, inputs: tuple[str, ...]) -> _Given | None:
    kind = type(data)
    if kind is np.ndarray:
        if data.ndim == 2 and _are_few(data) and data.shape[1] == len(inputs) and data.dtype.kind in "fiubOU":
            return _Given(inputs, data.tolist(), lambda names: {n: data[:, inputs.index(n)] for n in names})
    elif kind is list and _are_few(data) and all(type(row) is dict for row in data):
        if all(row.keys() == data[0].keys() for row in data):
            rows = [[row[key] for key in data[0]] for row in data]
            return _Given(tuple(data[0]), rows, lambda names: [{n: row[n] for n in names} for row in data])
    elif (
        kind is list and _are_few(data) and all(type(row) is list and len(row) == len(inputs) for row in data)
    ):
        return _given(np.array(data, dtype=object), inputs) if _are_flat(data) else None
    elif kind is dict and data and all(type(column) is list for column in data.values()):
        return _of_lists(data)
    elif kind.__name__ == "DataFrame" and kind.__module__.startswith("pandas") and _are_few(data):
        return _Given(tuple(data.columns.tolist()), data.to_numpy(object).tolist(), data.__getitem__)
    return None


def _of_lists(data: Mapping[Any, list[Any]]) -> _Given | None:
    columns = list(data.values())
    if not _are_few(columns[0]) or len(set(map(len, columns))) > 1 or not _are_flat(columns):
        return None
    return _Given(tuple(data), list(zip(*columns, strict=True)), lambda names: {n: data[n] for n in names})


def _are_few(rows: Any) -> bool:
    return 0 < len(rows) <= MOST_ROWS


def _are_flat(lists: list[list[Any]]) -> bool:
    return all(cell is None or type(cell) in _LABELS for cells in lists for cell in cells)


@lru_cache(maxsize=16)
def _places(header: tuple[Any, ...]) -> dict[str, int]:
    """Each name's place. Empty unless all are text, and no two could be taken for each other."""
    named = [name for name in header if name != ""]  # an array's unread columns have no names
    if len(header) > MAX_FILE_COLUMNS or not all(type(name) is str for name in named):
        return {}
    return {name: n for n, name in enumerate(header)} if len(set(map(fold, named))) == len(named) else {}
