"""The labelled rows under audit."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.tables.layout import Layout


@dataclass(frozen=True)
class Dataset:
    x: Floats  # encoded rows
    y: Integers
    layout: Layout
    classes: tuple[str, ...]
    positions: Integers  # where each row stands in the table that the user gave, from 0
    target: str | None = None
    unlabelled: int = 0  # rows left out for want of a declared label

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Integers) -> Self:
        return replace(self, x=self.x[rows], y=self.y[rows], positions=self.positions[rows])

    def take_columns(self, columns: Integers) -> Self:
        layout = Layout(tuple(self.layout.columns[column] for column in columns), self.layout.classes)
        return replace(self, x=self.x[:, columns], layout=layout)

    def sample(self, rows: int | None, seed: int) -> Self:
        """At most `rows` random rows, in their order."""
        if rows is None or rows >= len(self):
            return self
        return self.take(np.sort(np.random.default_rng(seed).permutation(len(self))[:rows]))

    def identities(self) -> Integers:
        """Equal numbers for rows that agree in every column and in the label."""
        cells = np.column_stack([self.x, self.y]) + 0.0  # adding zero turns -0.0 into 0.0
        cells[np.isnan(cells)] = np.nan  # one bit pattern for every missing cell
        seen: dict[bytes, int] = {}
        return np.array([seen.setdefault(row.tobytes(), len(seen)) for row in cells], dtype=np.int64)
