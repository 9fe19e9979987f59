"""Waves: a hidden layer of sines and cosines across a few columns each, for smooth interactions.

A wave's phase is a sum of small integers, one looked up from each column, so no row can affect another.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats, stored
from hushtab.errors import InputError
from hushtab.methods.interface import Tensors
from hushtab.methods.steered.corrections import bounded_shifts, stored_columns, summed_lookups
from hushtab.preprocess.binning import Binning, Bins
from hushtab.privacy.queries import Rows, View
from hushtab.privacy.rowwise import RowVectors, pack, snap_scale

MOST_WAVES = 512
TURN = 256  # phases wrap round in 8 bits
_ANGLES = np.arange(TURN) * (2 * np.pi / TURN)
_CIRCLE = pack(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])).view(np.int32).ravel()


@dataclass(frozen=True, eq=False)
class Phases(View[RowVectors]):
    """Gives each row the cosine and sine of each wave, [rows, 2 waves]."""

    slots: Binning
    columns: tuple[int, ...]
    tables: tuple[NDArray[np.uint8], ...]  # for each column, [slots, waves]

    def __len__(self) -> int:
        return int(self.tables[0].shape[1])

    @property
    def focus(self) -> Floats:
        """Brings each row's waves to a length near 1."""
        return np.asarray(snap_scale(np.full(2 * len(self), len(self) ** -0.5)))

    def of(self, slots: Bins) -> RowVectors:
        return RowVectors(_CIRCLE.take(summed_lookups(self.columns, self.tables, slots)).view(np.int16))

    def compute(self, rows: Rows) -> RowVectors:
        return self.of(rows.derived(self.slots))


@dataclass(frozen=True)
class Waves:
    phases: Phases
    weights: Floats  # [2 waves, classes]

    @property
    def columns(self) -> tuple[int, ...]:
        return self.phases.columns

    def shifts(self, slots: Bins) -> Floats:
        """The correction to the logits, [classes, rows]."""
        return bounded_shifts(self.phases.of(slots).times(self.weights))

    def tensors(self) -> dict[str, NDArray[Any]]:
        tables = {f"waves/phases/{place}": table for place, table in enumerate(self.phases.tables)}
        return {"waves/columns": np.array(self.columns, np.int64), "waves/weights": self.weights} | tables

    @classmethod
    def restore(cls, tensors: Tensors, slots: Binning, classes: int) -> "Waves":
        columns = stored_columns(tensors, "waves", slots)
        weights = stored(tensors, "waves/weights", "f8", (None, classes))
        count, odd = divmod(len(weights), 2)
        if odd or not 0 < count <= MOST_WAVES:
            raise InputError("its waves are out of range")
        tables = tuple(
            stored(tensors, f"waves/phases/{place}", "u1", (slots.count(column), count))
            for place, column in enumerate(columns)
        )
        return cls(Phases(slots, columns, tables), weights)
