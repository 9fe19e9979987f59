"""The sums that locating asks for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats
from hushtab.privacy.queries import Rows, VectorSum, View
from hushtab.tables.layout import Range

CELLS = 256


@dataclass(frozen=True, eq=False)
class GridCells(View[NDArray[np.int16]]):
    """Each value's cell in its column's grid, [rows, columns]; CELLS where it is missing."""

    columns: list[int]
    edges: Floats  # [columns, CELLS - 1]
    spikes_in: Sequence[Range] = ()  # if given, each column's landmarks count as missing
    lasting = True

    def compute(self, rows: Rows) -> NDArray[np.int16]:
        values = rows.x.T[self.columns]
        cells = np.array([np.searchsorted(*each) for each in zip(self.edges, values, strict=True)], np.int16)
        cells[np.isnan(values)] = CELLS
        if self.spikes_in:
            cells[_at_landmark(values.T, self.spikes_in).T] = CELLS
        return np.ascontiguousarray(cells.T)


@dataclass(frozen=True)
class Directions(VectorSum):
    """Bound: in each column a row adds (cos, sin, 0), or (0, 0, 1) if missing. So sqrt(columns)."""

    cells: GridCells
    angles: Floats  # [columns, CELLS]
    stage = "locating"

    @property
    def bound(self) -> float:
        return float(len(self.angles) ** 0.5)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.angles), 3)

    @cached_property
    def _waves(self) -> Floats:
        waves = np.zeros((len(self.angles), CELLS + 1, 3))
        waves[:, :-1, 0], waves[:, :-1, 1], waves[:, -1, 2] = np.cos(self.angles), np.sin(self.angles), 1
        return waves.reshape(-1, 3)

    def vectors(self, rows: Rows) -> Floats:
        cells = rows.derived(self.cells) + np.arange(len(self.angles)) * (CELLS + 1)
        return self._waves.take(cells, axis=0).reshape(len(rows), 3 * len(self.angles))


@dataclass(frozen=True)
class AtLandmarks(VectorSum):
    """Counts the values that equal a bound or zero. Bound: 0 or 1 for each column, so sqrt(columns)."""

    ranges: dict[int, Range]
    stage = "locating"

    @property
    def bound(self) -> float:
        return float(len(self.ranges) ** 0.5)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.ranges),)

    def vectors(self, rows: Rows) -> Floats:
        return _at_landmark(rows.x[:, list(self.ranges)], self.ranges.values()).astype(np.float64)


def _at_landmark(values: Floats, ranges: Iterable[Range]) -> NDArray[np.bool_]:
    low, high = np.array([(each.low, each.high) for each in ranges]).T
    return np.asarray((values <= low) | (values >= high) | (values == 0))
