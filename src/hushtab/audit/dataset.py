"""The labelled rows under audit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.tables.layout import Layout


@dataclass(frozen=True)
class Category:
    """A column that sorts rows into people or groups."""

    name: str
    codes: Integers  # [rows]
    levels: tuple[str, ...] = ()  # the value of each code; people's IDs are not kept

    def take(self, rows: Integers) -> Self:
        return replace(self, codes=self.codes[rows])


@dataclass(frozen=True)
class Dataset:
    x: Floats  # encoded rows
    y: Integers
    layout: Layout
    classes: tuple[str, ...]
    positions: Integers  # where each row stands in the table that the user gave, from 0
    target: str | None = None
    unlabelled: int = 0  # rows left out for want of a declared label
    columns: tuple[str, ...] = ()  # their names, if they have any
    persons: Category | None = None  # without it, each row is a person
    by: Category | None = None  # a column whose levels get verdicts of their own
    likely_id: str | None = None  # a column that looks like repeated person IDs, if none was named
    has_features: bool = True  # false if `x` holds a model's probabilities instead

    def __len__(self) -> int:
        return len(self.y)

    @property
    def names(self) -> tuple[str, ...]:
        return self.columns or tuple(f"column {index}" for index in range(self.x.shape[1]))

    @property
    def person_codes(self) -> Integers | None:
        return None if self.persons is None else self.persons.codes

    def take(self, rows: Integers) -> Self:
        persons, by = (category and category.take(rows) for category in (self.persons, self.by))
        return replace(
            self, x=self.x[rows], y=self.y[rows], positions=self.positions[rows], persons=persons, by=by
        )

    def take_columns(self, columns: Integers) -> Self:
        layout = Layout(tuple(self.layout.columns[column] for column in columns), self.layout.classes)
        names = self.names
        return replace(self, x=self.x[:, columns], layout=layout, columns=tuple(names[c] for c in columns))

    def sample(self, rows: int | None, seed: int) -> Self:
        """At most `rows` random rows, in their order. A person's rows are taken or left together."""
        if rows is None or rows >= len(self):
            return self
        persons = np.arange(len(self)) if self.persons is None else self.persons.codes
        sizes = np.bincount(persons)
        order = np.random.default_rng(seed).permutation(len(sizes))
        return self.take(np.flatnonzero(np.isin(persons, order[np.cumsum(sizes[order]) <= rows])))

    def identities(self) -> Integers:
        """Equal numbers for rows that agree in every column and in the label."""
        cells = np.column_stack([self.x, self.y]) + 0.0  # adding zero turns -0.0 into 0.0
        cells[np.isnan(cells)] = np.nan  # one bit pattern for every missing cell
        seen: dict[bytes, int] = {}
        return np.array([seen.setdefault(row.tobytes(), len(seen)) for row in cells], dtype=np.int64)
