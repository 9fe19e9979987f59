"""Each cell as a small integer, its bin: the index into every lookup table of its column.

A number falls into one of RANK_BINS intervals of about equal rank. A category's bin is its code. The last
bin of each column means missing.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats
from hushtab.privacy.queries import Rows, View

RANK_BINS = 255
Bins = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Binning(View[Bins]):
    columns: tuple[Floats | int, ...]  # a number's inner edges, ascending; or a category's level count
    lasting = True

    def count(self, column: int) -> int:
        """The column's bins, the missing one included."""
        edges = self.columns[column]
        return edges + 1 if isinstance(edges, int) else len(edges) + 2

    def is_number(self, column: int) -> bool:
        return not isinstance(self.columns[column], int)

    def of(self, x: Floats) -> Bins:
        """Encoded rows [rows, columns] to bins [columns, rows]. Only comparisons, so any value is safe."""
        bins = np.empty(x.shape[::-1], np.int32)
        for found, values, edges in zip(bins, np.ascontiguousarray(x.T), self.columns, strict=True):
            if isinstance(edges, int):
                found[:] = np.where((values >= 0) & (values < edges), values, edges)
            else:
                found[:] = np.searchsorted(edges, values, side="right")
                found[np.isnan(values)] = len(edges) + 1
        return bins

    def compute(self, rows: Rows) -> Bins:
        return self.of(rows.x)
