"""Each cell as a small integer, its bin: the index into every lookup table of its column.

A number falls into one of RANK_BINS intervals of about equal rank. A category's bin is its code. The last
bin of each column means missing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Bools, Floats, Integers, Tensors, stored
from hushtab.privacy.queries import Rows, View
from hushtab.privacy.rowwise import FEATURE_UNIT
from hushtab.tables.layout import Layout, Levels

RANK_BINS = 255
_MOST_DIGITS = 15
_FEW_ROWS = 8  # for these, comparing with every edge at once is quicker than a search in each column
Bins = NDArray[np.int32]
Packed = NDArray[np.int16]  # what `pack` gives


@dataclass(frozen=True, eq=False)
class Binning(View[Bins]):
    columns: tuple[Floats | int, ...]  # a number's inner edges, ascending; or a category's level count
    lasting = True

    @classmethod
    def over(cls, layout: Layout, edges: Callable[[int], Floats]) -> "Binning":
        columns = enumerate(layout.columns)
        return cls(tuple(c.count if isinstance(c, Levels) else edges(j) for j, c in columns))

    def count(self, column: int) -> int:
        """The column's bins, the missing one included."""
        edges = self.columns[column]
        return edges + 1 if isinstance(edges, int) else len(edges) + 2

    def is_number(self, column: int) -> bool:
        return not isinstance(self.columns[column], int)

    def of(self, x: Floats) -> Bins:
        """Encoded rows [rows, columns] to bins [columns, rows]. Only comparisons, so any value is safe."""
        if len(x) <= _FEW_ROWS:
            return self._of_few(x)
        bins = np.empty(x.shape[::-1], np.int32)
        for found, values, edges in zip(bins, np.ascontiguousarray(x.T), self.columns, strict=True):
            if isinstance(edges, int):
                found[:] = np.where((values >= 0) & (values < edges), values, edges)
            else:
                found[:] = np.searchsorted(edges, values, side="right")
                found[np.isnan(values)] = len(edges) + 1
        return bins

    def _of_few(self, x: Floats) -> Bins:
        edges, is_number, missing = self._side_by_side
        found = np.where(is_number, (edges <= x[:, :, None]).sum(axis=2), x)
        is_known = np.where(is_number, ~np.isnan(x), (x >= 0) & (x < missing))
        return np.ascontiguousarray(np.where(is_known, found, missing).T, np.int32)

    @cached_property
    def _side_by_side(self) -> tuple[Floats, Bools, Integers]:
        """The edges, [columns, most], padded with NaN; which columns are numbers; and their missing bins."""
        own = [np.empty(0) if isinstance(each, int) else each for each in self.columns]
        edges, places = np.full((len(own), max(map(len, own), default=0)), np.nan), range(len(own))
        for padded, each in zip(edges, own, strict=True):
            padded[: len(each)] = each
        return edges, np.array([*map(self.is_number, places)]), np.array([*map(self.count, places)]) - 1

    def compute(self, rows: Rows) -> Bins:
        return self.of(rows.x)


@dataclass(frozen=True)
class Lookup:
    """Features as tables indexed by bin: the part of preprocessing that a release keeps."""

    binning: Binning
    tables: tuple[Packed, ...]  # for each column, [bins, its features]

    @property
    def size(self) -> int:
        return 1 + sum(table.shape[1] for table in self.tables)

    def packed(self, bins: Bins) -> Packed:
        """Bins [columns, rows] to the constant 1 and every column's features, [rows, size].

        Only copies, so no row can affect another.
        """
        parts = [table.take(each, axis=0) for table, each in zip(self.tables, bins, strict=True)]
        return np.concatenate([np.full((bins.shape[1], 1), FEATURE_UNIT, np.int16), *parts], axis=1)

    def features(self, x: Floats) -> Floats:
        """Encoded rows [rows, columns] to [rows, size]."""
        return self.packed(self.binning.of(x)) / FEATURE_UNIT

    def tensors(self) -> Tensors:
        edges = {f"edges/{j}": c for j, c in enumerate(self.binning.columns) if not isinstance(c, int)}
        return edges | {f"table/{j}": table for j, table in enumerate(self.tables)}

    @classmethod
    def restore(cls, layout: Layout, tensors: Tensors) -> "Lookup":
        binning = Binning.over(layout, lambda j: stored(tensors, f"edges/{j}", "f8", (None,)))
        shapes = enumerate((binning.count(j), None) for j in range(len(layout.columns)))
        return cls(binning, tuple(stored(tensors, f"table/{j}", "i2", shape) for j, shape in shapes))


def roundest(low: Floats, high: Floats) -> Floats:
    """In each closed interval, the number with the fewest digits: of several, the nearest to its middle.

    It stands for the interval, since real values pile up at zero and at whole numbers.
    """
    middle = (low + high) / 2
    found, first = middle, np.ceil(np.log10(np.maximum(np.abs(middle), 1e-200))) + 1
    for digits in range(_MOST_DIGITS, -1, -1):
        power = first - digits
        unit, parts = 10.0 ** power.clip(min=0), 10.0 ** -power.clip(max=0)  # whole, so that 0.3 is 3 / 10
        rounded = np.rint(middle / unit * parts) * unit / parts + 0.0  # the sum turns -0 into 0
        found = np.where((low <= rounded) & (rounded <= high), rounded, found)
    return found
