"""A noisy histogram of every column: over its levels, or over a few knots of its rank."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.preprocess.counts import Census, smooth_shares
from hushtab.preprocess.slots import STEPS, Slots
from hushtab.privacy.queries import Asker, Rows, SparseSum

KNOTS = 12
KNOT_OF_SLOT = (np.arange(STEPS) + 0.5) / STEPS * (KNOTS - 1)  # fractional


@dataclass(frozen=True)
class Histograms(SparseSum):
    """Bound: in each column a row spreads a weight of 1 over two bins at most. So sqrt(columns)."""

    slots: Slots
    stage = "histograms"

    @cached_property
    def sizes(self) -> list[int]:
        """Each column's bins; the last counts the missing values."""
        columns = range(len(self.slots.columns))
        return [KNOTS + 1 if self.slots.is_number(j) else self.slots.count(j) for j in columns]

    @property
    def bound(self) -> float:
        return float(len(self.sizes) ** 0.5)

    @property
    def shape(self) -> tuple[int, ...]:
        return (sum(self.sizes),)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        lower_knot = np.append(KNOT_OF_SLOT.astype(np.int64), KNOTS - 1)
        upper_weight = np.append(KNOT_OF_SLOT % 1, 1)  # missing: all on the bin after the last knot
        starts, ones = np.cumsum([0, *self.sizes]), np.ones(len(rows))
        positions, values = [], []
        for column, slot in enumerate(rows.derived(self.slots)):
            if self.slots.is_number(column):
                lower, weight = starts[column] + lower_knot[slot], upper_weight[slot]
                positions += [lower, lower + 1]
                values += [1 - weight, weight]
            else:
                positions.append(starts[column] + slot)
                values.append(ones)
        return np.array(positions).T, np.array(values).T


@dataclass(frozen=True)
class Marginal:
    given: Floats  # each level's or knot's share of the values that are present
    missing: float  # the share of rows without a value; 0 unless it stands clear of the noise

    @property
    def shares(self) -> Floats:
        """Of all rows, with the missing ones last."""
        return np.append(self.given * (1 - self.missing), self.missing)


def measure_marginals(
    curator: Asker, slots: Slots, census: Census, share: float | None = None
) -> tuple[Marginal, ...]:
    query = Histograms(slots)
    share = share or float(np.clip(4 * query.bound / (census.rows * curator.mu), 0.01, 0.07))
    flat, sigma = curator.ask(query, share)
    return tuple(
        Marginal(
            smooth_shares(counts[:-1], sigma, census.rows, census.rows),
            min(counts[-1] / census.rows, 0.95) if counts[-1] > 2.5 * sigma + 1 else 0.0,
        )
        for counts in np.split(flat, np.cumsum(query.sizes)[:-1])
    )
