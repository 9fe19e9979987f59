"""A patch: a correction to the logits, read from noisy sums of residuals in the cells of some grids.

With one grid over one or two columns, it is a fine effect or an interaction. With many random grids over
many columns, a row's cells together make up its neighbourhood.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats, Integers, stored
from hushtab.errors import InputError
from hushtab.methods.interface import Tensors
from hushtab.methods.steered.corrections import bounded_shifts, stored_columns, summed_lookups
from hushtab.preprocess.binning import Binning, Bins
from hushtab.privacy.rowwise import snap

MOST_GRIDS = 256
_UNIT, _LARGEST_SUM = 2**10, 2.0**32  # keep the sums over grids exact


@dataclass(frozen=True)
class Grids:
    """Several ways to put a row into one of `size` cells: the sum of its columns' offsets, modulo `size`."""

    columns: tuple[int, ...]
    offsets: tuple[NDArray[np.uint16], ...]  # for each column, [slots, grids]
    size: int

    def __len__(self) -> int:
        return int(self.offsets[0].shape[1])

    def cells(self, slots: Bins) -> Integers:
        """[rows, grids], numbered through all the grids."""
        total = summed_lookups(self.columns, self.offsets, slots)
        return np.asarray((total - total // self.size * self.size) + np.arange(len(self)) * self.size)


@dataclass(frozen=True)
class Patch:
    grids: Grids
    sums: Floats  # [classes + 1, grids * size]: each class's residuals, then the curvature
    noise: float  # the variance of the noise on a residual sum, once averaged over the grids
    breadth: float  # the prior variance of the correction
    weight: float = 1.0

    @property
    def columns(self) -> tuple[int, ...]:
        return self.grids.columns

    @cached_property
    def _exact_sums(self) -> Floats:
        return np.asarray(snap(np.clip(self.sums, -_LARGEST_SUM, _LARGEST_SUM), _UNIT))

    def floored(self, curvature: Floats) -> Floats:
        """Noisy sums of curvature, kept above zero."""
        return np.asarray(np.maximum(curvature, 0) + 0.15 * np.sqrt(self.noise))

    def shifts(self, slots: Bins, own: Floats | float = 0.0) -> Floats:
        """The correction's posterior mean, [classes, rows]. No row's depends on another, to the last bit.

        A row that is in the sums gives its `own` part of them, [classes + 1, rows], which is left out.
        """
        cells = self.grids.cells(slots)
        local = np.array([sums.take(cells).sum(axis=1) for sums in self._exact_sums]) / len(self.grids) - own
        curvature = self.floored(local[-1])
        gain = self.breadth * curvature / (curvature + self.noise + self.breadth * curvature * curvature)
        return bounded_shifts(self.weight * gain * local[:-1])

    def tensors(self, name: str) -> dict[str, NDArray[Any]]:
        return {
            f"{name}/columns": np.array(self.columns, np.int64),
            f"{name}/sums": self.sums.reshape(len(self.sums), len(self.grids), self.grids.size),
            f"{name}/scales": np.array([self.noise, self.breadth, self.weight]),
            **{f"{name}/offsets/{place}": table for place, table in enumerate(self.grids.offsets)},
        }

    @classmethod
    def restore(cls, name: str, tensors: Tensors, slots: Binning, classes: int) -> "Patch":
        columns = stored_columns(tensors, name, slots)
        sums = stored(tensors, f"{name}/sums", "f8", (classes + 1, None, None))
        scales = stored(tensors, f"{name}/scales", "f8", (3,))
        _, count, size = sums.shape
        if not (0 < count <= MOST_GRIDS and 0 < size < 2**16 and ((scales > 1e-30) & (scales < 1e30)).all()):
            raise InputError(f"its {name} is out of range")
        offsets = tuple(
            stored(tensors, f"{name}/offsets/{place}", "u2", (slots.count(column), count))
            for place, column in enumerate(columns)
        )
        return cls(Grids(columns, offsets, size), sums.reshape(classes + 1, -1), *scales.tolist())
