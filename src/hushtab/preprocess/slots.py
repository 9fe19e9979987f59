"""Each cell as a small integer, its slot: the index into every lookup table of its column.

A number falls into one of STEPS intervals of about equal rank. A category's slot is its code. The last
slot of each column means missing.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats
from hushtab.privacy.queries import Rows, View

STEPS = 255
SlotArray = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Slots(View[SlotArray]):
    columns: tuple[Floats | int, ...]  # a number's inner edges, ascending; or a category's level count
    lasting = True

    def count(self, column: int) -> int:
        """The column's slots, the missing one included."""
        edges = self.columns[column]
        return edges + 1 if isinstance(edges, int) else len(edges) + 2

    def is_number(self, column: int) -> bool:
        return not isinstance(self.columns[column], int)

    def of(self, x: Floats) -> SlotArray:
        """Encoded rows [rows, columns] to slots [columns, rows]. Only comparisons, so any value is safe."""
        slots = np.empty(x.shape[::-1], np.int32)
        for slot, values, edges in zip(slots, np.ascontiguousarray(x.T), self.columns, strict=True):
            if isinstance(edges, int):
                slot[:] = np.where((values >= 0) & (values < edges), values, edges)
            else:
                slot[:] = np.searchsorted(edges, values, side="right")
                slot[np.isnan(values)] = len(edges) + 1
        return slots

    def compute(self, rows: Rows) -> SlotArray:
        return self.of(rows.x)
