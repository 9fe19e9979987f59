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
from hushtab.privacy.one_hot import LookupTables, LookupVectors
from hushtab.privacy.queries import Rows, View
from hushtab.privacy.rowwise import FEATURE_UNIT
from hushtab.tables.layout import Layout, Levels

RANK_BINS = 255
_MOST_DIGITS = 15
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
        numbers, categories, missing = self._kinds
        bins = np.empty(x.shape[::-1], np.int32)
        values, counts = x.T[categories], missing[categories]
        bins[categories] = np.where((values >= 0) & (values < counts), values, counts)
        values = x.T[numbers]
        bins[numbers] = np.where(np.isnan(values), missing[numbers], self._edges.at_or_below(values))
        return bins

    @cached_property
    def _kinds(self) -> tuple[Bools, Bools, Integers]:
        """Which columns are numbers, which are categories, and their missing bins, [columns, 1]."""
        places = range(len(self.columns))
        numbers = np.array([*map(self.is_number, places)], bool)
        return numbers, ~numbers, np.array([*map(self.count, places)], np.int64)[:, None] - 1

    @cached_property
    def _edges(self) -> "_Edges":
        return _Edges([edges for edges in self.columns if not isinstance(edges, int)])

    def compute(self, rows: Rows) -> Bins:
        return self.of(rows.x)


class _Edges:
    """A binary search in all the columns at once. It has no branches, so it beats `np.searchsorted`."""

    def __init__(self, columns: list[Floats]) -> None:
        sizes = np.array([len(edges) for edges in columns], np.intp)[:, None]
        self._flat = np.concatenate([np.empty(0), *(np.append(edges, np.nan) for edges in columns)])
        self._ends = np.cumsum(sizes + 1, axis=0) - 1  # each column's NaN, which no value passes
        self._starts, self._halvings = self._ends - sizes, int(sizes.max(initial=0)).bit_length()

    def at_or_below(self, values: Floats) -> Integers:
        """[columns, rows]: how many of its column's edges each value has reached."""
        values, passed = np.ascontiguousarray(values), (self._starts - 1).repeat(values.shape[1], axis=1)
        for step in (1 << power for power in reversed(range(self._halvings))):
            tried = np.minimum(passed + step, self._ends)
            passed += (self._flat.take(tried, mode="clip") <= values) * np.int32(step)
        return np.asarray(passed + 1 - self._starts)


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

    def some(self, bins: Bins, features: Integers) -> Packed:
        """Some columns of `packed`, as [features, rows]."""
        return self._all_tables.entries(features, _with_constant(bins))

    def vectors(self, bins: Bins, others: Packed) -> LookupVectors:
        """What `packed` gives and then [rows, others], without writing the first out."""
        return LookupVectors(self._all_tables, _with_constant(bins), others)

    @cached_property
    def _all_tables(self) -> LookupTables:
        return LookupTables([np.full((1, 1), FEATURE_UNIT, np.int16), *self.tables])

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


def _with_constant(bins: Bins) -> Bins:
    """The constant is a column with one bin."""
    return np.vstack([np.zeros_like(bins[:1]), bins])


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
