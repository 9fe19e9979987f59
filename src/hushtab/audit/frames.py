"""A user's own X and y as encoded rows, and back again, so that their estimator sees what it expects."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.audit.categories import column_from
from hushtab.audit.dataset import Dataset
from hushtab.errors import InputError
from hushtab.tables.layout import Layout, Levels, Range
from hushtab.tables.levels import level_codes
from hushtab.tables.limits import MAX_BOUND
from hushtab.tables.schema import Label

_FRAME_LIBRARIES = ("pandas", "polars")


@dataclass(frozen=True)
class Decoder:
    """Rebuilds rows from the original table's own cells, so their types are kept.

    That is enough, since every query is a row, or a row with some cells from another.
    """

    table: Any
    x: Floats

    def __call__(self, rows: Floats) -> Any:
        library = _library_of(self.table)
        if library is None and self.table.dtype.kind == "f":
            return rows.astype(self.table.dtype)
        sources = np.column_stack([self._sources(rows[:, index], index) for index in range(rows.shape[1])])
        if library is None:
            return np.take_along_axis(self.table, sources, axis=0)
        columns = zip(self.table.columns, sources.T, strict=True)
        if library == "polars":
            return type(self.table)({name: self.table[name].gather(found) for name, found in columns})
        return type(self.table)(
            {name: self.table[name].take(found).reset_index(drop=True) for name, found in columns}
        )

    def _sources(self, values: Floats, column: int) -> Integers:
        codes, first_rows = np.unique(self.x[:, column], return_index=True)  # NaN comes last, once
        return np.asarray(first_rows[np.searchsorted(codes, values)])


def encode(table: Any, labels: Any) -> tuple[Dataset, Decoder, list[object]]:
    """Returns the rows, their decoder, and the label of each class."""
    table, y = as_table(table), _as_labels(labels)
    if len(y) != len(table):
        raise InputError(f"X has {len(table)} rows but y has {len(y)} labels. Give one label for each row.")
    try:
        classes = sorted(set(y))
    except TypeError:
        raise InputError(
            "The labels are of mixed types, or some are missing. Give labels of one type."
        ) from None
    if any(label != label for label in classes):
        raise InputError("Some labels are missing. Leave out those rows.")
    if not 2 <= len(classes) <= max(2, len(y) // 2):
        raise InputError(
            f"y has {len(classes)} distinct labels in {len(y)} rows. Give at least two classes, that repeat."
        )
    cells = table.T if _library_of(table) is None else [table[name].to_numpy() for name in table.columns]
    columns, shapes = zip(*map(_encode_column, cells), strict=True)
    x = np.column_stack(columns)
    code_of = {label: code for code, label in enumerate(classes)}
    codes = np.array([code_of[label] for label in y], dtype=np.int64)
    layout, names = Layout(shapes, len(classes)), tuple(map(str, table.columns)) if _library_of(table) else ()
    dataset = Dataset(
        x, codes, layout, tuple(map(str, classes)), np.arange(len(y)), name_of(labels), 0, names
    )
    return dataset, Decoder(table, x), classes


def join(members: tuple[Any, Any], non_members: tuple[Any, Any]) -> tuple[Any, list[Any], int]:
    """One table and its labels, with the members first, and how many they are."""
    tables = [as_table(members[0]), as_table(non_members[0])]
    labels = [_as_labels(members[1]), _as_labels(non_members[1])]
    if [len(table) for table in tables] != [len(side) for side in labels]:
        raise InputError("X and y differ in length. Give one label for each member and each non-member.")
    library = _library_of(tables[0])
    first, second = map(names_of, tables)
    if library != _library_of(tables[1]) or set(first) != set(second):
        raise InputError("Members and non-members must be the same kind of table, with the same columns.")
    joined = (
        np.vstack(tables) if library is None else sys.modules[library].concat([tables[0], tables[1][first]])
    )
    for name in first if library == "pandas" else ():
        # pandas forgets that a column is categorical if the two sides list different levels.
        if tables[0][name].dtype == "category" and joined[name].dtype != "category":
            levels = dict.fromkeys([*tables[0][name].cat.categories, *joined[name].dropna().unique()])
            joined[name] = sys.modules["pandas"].Categorical(joined[name], list(levels))
    return joined, labels[0] + labels[1], len(labels[0])


def names_of(table: Any) -> list[Any]:
    """A frame's column names, or an array's column numbers."""
    return list(table.columns if _library_of(table) else range(table.shape[1]))


def name_of(labels: Any) -> str | None:
    return str(getattr(labels, "name", None) or "") or None


def select(table: Any, names: list[Any]) -> Any:
    return table[names] if _library_of(table) else table[:, names]


def column(table: Any, name: str | int) -> list[object]:
    if name not in names_of(table):
        advice = "Add it to X." if _library_of(table) else "In an array, give a column's position, from 0."
        raise InputError(f"X has no column {name!r}. {advice}")
    return list(table[name].to_list() if _library_of(table) else table[:, name])


def class_codes(labels: list[Any], classes: Sequence[Label]) -> Integers:
    """Each label's position among a schema's classes, matched as in any table; -1 if it is not one."""
    return level_codes(column_from("y", labels)[1], "y", classes)


def _library_of(table: Any) -> str | None:
    library = type(table).__module__.split(".")[0]
    return library if library in _FRAME_LIBRARIES else None


def as_table(table: Any) -> Any:
    table = table if _library_of(table) else np.asarray(table)
    if len(table.shape) != 2 or not table.shape[1]:
        raise InputError("X must be a pandas or Polars frame, or a dense array of rows by columns.")
    if _library_of(table) and len(set(table.columns)) < table.shape[1]:
        raise InputError("Two columns of X have the same name. Rename one.")
    return table


def _as_labels(labels: Any) -> list[Any]:
    if np.ndim(labels) != 1:
        raise InputError("y must be one column of labels.")
    return list(np.asarray(labels).tolist())


def _encode_column(cells: Any) -> tuple[Floats, Range | Levels]:
    if cells.dtype.kind in "biuf":
        values = cells.astype(np.float64)
        usual = values[np.abs(values) < MAX_BOUND]
        low, high = (float(usual.min()), float(usual.max())) if len(usual) else (0.0, 0.0)
        return values, Range(low, high if high > low else low + max(1.0, abs(low)))
    seen: dict[str, int] = {}
    codes = [seen.setdefault(repr(cell), len(seen)) for cell in cells.tolist()]
    return np.array(codes, dtype=np.float64), Levels(len(seen))
