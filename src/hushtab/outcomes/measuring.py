"""Noisy summaries of one column of `y`, whose public bounds may be far too wide."""

from dataclasses import dataclass
from typing import NamedTuple, NoReturn

import numpy as np

from hushtab.arrays import Array, Floats, Integers
from hushtab.preprocess.counts import FEWEST_ROWS, RowCount
from hushtab.preprocess.locating import locate
from hushtab.privacy.queries import Answer, Asker, Rationing, Rows, SparseSum, Sum, T, VectorSum, View
from hushtab.tables.layout import Range

SPREAD_PER_DEVIATION = 1.3  # about a normal's standard deviation over its mean absolute one
_COUNT_SHARE = 0.01
_SPARE_RANKS, _BULK = 1e-3, [12, 127, 242]  # for the whole range; and the 5th, 50th and 95th percentiles
# Each share is the first number over the signal, which is rows times mu, held between the other two.
_TAIL_SHARE, _MEAN_SHARE = (8, 0.002, 0.04), (8, 0.002, 0.035)
_OCTAVES, _CLEAR_DEVIATIONS = 24, 3.4  # an empty octave then passes for a full one in under 1% of fits
_LEAST_DEVIATION = 0.02  # of the reach: noise may not make the values look all alike


def share_for(signal: float, rule: tuple[float, float, float]) -> float:
    """A share of the budget that falls as the signal grows."""
    return float(np.clip(rule[0] / signal, *rule[1:]))


def count_units(curator: Asker) -> tuple[float, float]:
    """The noisy count, held above zero, and a lower confidence bound on it."""
    (count,), sigma = curator.ask(RowCount(), _COUNT_SHARE)
    return max(float(count), FEWEST_ROWS), max(float(count - 2 * sigma), 0.0)


def quantiles(curator: Asker, column: int, bounds: Range, rows: float) -> Floats:
    """The column is located as a feature is. Gives RANK_BINS - 1 values of about evenly spaced rank."""
    return locate(_OutcomeAsker(curator, part=1.0), {column: bounds}, rows, _SPARE_RANKS)[column]


class Moments(NamedTuple):
    mean: float
    deviation: float  # the mean absolute one
    error: float  # of the mean, from the noise


def moments(curator: Asker, column: int, bounds: Range, rows: float) -> Moments:
    """Of values clipped as `clipped_mean` clips them."""
    mean, error, reach = clipped_mean(curator, column, bounds, rows)
    share = share_for(rows * curator.mu, _MEAN_SHARE)
    deviation, _ = _mean(curator, ClippedMean(column, 0.0, reach, about=mean), rows, share)
    return Moments(mean, max(deviation, error, _LEAST_DEVIATION * reach), error)


def clipped_mean(curator: Asker, column: int, bounds: Range, rows: float) -> tuple[float, float, float]:
    """Of values clipped about their middle, as far out as a noisy histogram still shows any.

    Gives the mean, its error from the noise, and how far from it the clipped values reach.
    """
    signal = rows * curator.mu
    low, middle, high = quantiles(curator, column, bounds, rows)[_BULK]
    # Ranks say little of values that are mostly zero, so the tail is measured too.
    distances = (bounds.high - bounds.low) * 0.5 ** np.arange(_OCTAVES, -1, -1)
    counts, sigma = curator.ask(Distances(column, middle, distances), share_for(signal, _TAIL_SHARE))
    seen = distances[counts > _CLEAR_DEVIATIONS * sigma]
    reach, share = float(max(high - low, distances[0], *seen)), share_for(signal, _MEAN_SHARE)
    start, end = max(middle - reach, bounds.low), min(middle + reach, bounds.high)
    mean, error = _mean(curator, ClippedMean(column, start, end), rows, share)
    return mean, error, max(end - mean, mean - start)


def _mean(curator: Asker, query: "ClippedMean", rows: float, share: float) -> tuple[float, float]:
    (above, below), sigma = curator.ask(query, share)
    # The two add up to the count, which is known roughly already.
    excess = (above + below - rows) * sigma**2 / (2 * sigma**2 + 1 / (_COUNT_SHARE * curator.mu**2))
    part = np.clip((above - excess) / max(above + below - 2 * excess, FEWEST_ROWS), 0, 1)
    width = query.high - query.low
    return float(query.low + width * part), float(width * sigma / rows)


@dataclass(frozen=True)
class ClippedMean(VectorSum):
    """Bound: a row adds (u, 1 - u), where u from 0 to 1 is its value's place between `low` and `high`."""

    column: int
    low: float
    high: float
    about: float | None = None  # if given, the value is the distance from this
    stage = "outcome"
    bound = 1.0
    shape = (2,)

    def vectors(self, rows: Rows) -> Floats:
        values = rows.y[:, self.column]
        values = values if self.about is None else np.abs(values - self.about)
        u = np.clip((values - self.low) / (self.high - self.low), 0, 1)
        return np.column_stack([u, 1 - u])


@dataclass(frozen=True)
class Distances(SparseSum):
    """Counts the values by the first of `limits` that their distance is within. Bound: a row adds one 1."""

    column: int
    middle: float
    limits: Floats
    stage = "outcome"
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.limits),)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        cells = np.searchsorted(self.limits[:-1], np.abs(rows.y[:, self.column] - self.middle))
        return cells[:, None], np.ones((len(rows), 1))


@dataclass(frozen=True)
class OfOutcome(VectorSum):
    """A query about features, asked of the columns of `y`. Bound: its own, which holds for any values."""

    query: VectorSum
    stage = "outcome"

    @property
    def bound(self) -> float:
        return self.query.bound

    @property
    def shape(self) -> tuple[int, ...]:
        return self.query.shape

    def vectors(self, rows: Rows) -> Array:
        return self.query.vectors(_OutcomeRows(rows.y, rows.y))


@dataclass(frozen=True)
class _OutcomeRows:
    x: Floats
    y: Floats
    weights = parts = None

    @property
    def cells(self) -> NoReturn:
        raise TypeError("The rows are encoded.")

    def __len__(self) -> int:
        return len(self.y)

    def derived(self, view: View[T]) -> T:
        return view.compute(self)


class _OutcomeAsker(Rationing):
    def ask(self, query: Sum, share: Array) -> Answer:
        assert isinstance(query, VectorSum)  # locating asks no other kind
        return super().ask(OfOutcome(query), share)
