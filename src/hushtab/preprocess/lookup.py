"""Features as lookup tables: the part of preprocessing that a release keeps."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats, Tensors, stored
from hushtab.preprocess.binning import Binning, Bins
from hushtab.privacy.rowwise import FEATURE_UNIT
from hushtab.tables.layout import Layout, Levels

Packed = NDArray[np.int16]


@dataclass(frozen=True)
class Lookup:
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
        binning = Binning(
            tuple(
                column.count if isinstance(column, Levels) else stored(tensors, f"edges/{j}", "f8", (None,))
                for j, column in enumerate(layout.columns)
            )
        )
        shapes = [(binning.count(j), None) for j in range(len(layout.columns))]
        return cls(
            binning, tuple(stored(tensors, f"table/{j}", "i2", shape) for j, shape in enumerate(shapes))
        )
