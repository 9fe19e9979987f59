"""Noisy life tables, and the cumulative hazards that follow from them."""

from dataclasses import dataclass, field

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.privacy.queries import Rows, SparseSum


@dataclass(frozen=True, eq=False)
class Baseline:
    """A cumulative hazard: linear between knots, and past the last one at the last piece's rate."""

    times: Floats = field(default_factory=lambda: np.arange(2.0))  # rising, from 0
    hazards: Floats = field(default_factory=lambda: np.zeros(2))  # never falling, from 0

    def at(self, times: Floats) -> Floats:
        """Not by `np.interp`, whose last bits may depend on how many times there are."""
        piece = np.searchsorted(self.times[1:-1], times)
        slopes = np.diff(self.hazards) / np.diff(self.times)
        return np.asarray(self.hazards[piece] + slopes[piece] * (times - self.times[piece]))


def followed(y: Floats, end: float) -> tuple[Floats, Floats]:
    """The times and events of rows that are all censored at `end`."""
    return np.minimum(y[:, 0], end), y[:, 1] * (y[:, 0] <= end)


@dataclass(frozen=True)
class LifeTable(SparseSum):
    """For each knot, the censored rows near it and the events in the piece after it: [knots, 2].

    Bound: an event adds 1. A censored row shares 1 between the knots on either side of its time.
    """

    knots: Floats
    stage = "outcome"
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.knots), 2)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        times, events = followed(rows.y, self.knots[-1])
        piece = np.searchsorted(self.knots[1:-1], times)
        part = np.clip((times - self.knots[piece]) / np.diff(self.knots)[piece], 0, 1)
        values = np.column_stack([(1 - events) * (1 - part), events, (1 - events) * part])
        return 2 * piece[:, None] + np.arange(3), values


def survivors(table: Floats) -> Floats:
    """[..., knots, 2] to the rows that outlive each piece, [..., pieces]. One censored in it is a part."""
    leaving = table[..., 1:, 0].copy()
    leaving[..., :-1] += table[..., 1:-1, 1]
    return np.asarray(np.cumsum(leaving[..., ::-1], axis=-1)[..., ::-1])
