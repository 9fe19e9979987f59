"""The noisy number of units, and the share of each class."""

from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.privacy.queries import Asker, Rows, SparseSum, VectorSum

_FEWEST_ROWS = 20.0  # keeps later divisions sane


@dataclass(frozen=True)
class RowCount(VectorSum):
    """Bound: each row adds the number 1."""

    stage = "counts"
    bound = 1.0
    shape = (1,)

    def vectors(self, rows: Rows) -> Floats:
        return np.ones((len(rows), 1))


@dataclass(frozen=True)
class ClassCounts(SparseSum):
    """Bound: each row adds 1 to one class."""

    classes: int
    stage = "counts"
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.classes,)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        return rows.y[:, None], np.ones((len(rows), 1))


@dataclass(frozen=True)
class NoisyCounts:
    rows: float  # the noisy count, held at 20 or more
    sure_rows: float  # two deviations below the noisy count, and at least 0
    class_shares: Floats


def count_classes(curator: Asker, classes: int) -> NoisyCounts:
    first = curator.ask(RowCount(), 0.01)
    by_class = curator.ask(ClassCounts(classes), _share_for_classes(float(first.value[0]), curator.mu))
    precisions = np.array([first.sigma**-2, by_class.sigma**-2 / classes])
    rows = float(precisions @ [first.value[0], by_class.value.sum()] / precisions.sum())
    sure_rows = max(rows - 2 * precisions.sum() ** -0.5, 0.0)
    shares = smooth_shares(by_class.value, by_class.sigma, max(rows, _FEWEST_ROWS), sure_rows)
    return NoisyCounts(max(rows, _FEWEST_ROWS), sure_rows, shares)


def _share_for_classes(rows: float, mu: float) -> float:
    return min(0.04, 0.002 + 6 / (max(rows, _FEWEST_ROWS) * mu))


def least_clear_count(rows: float, mu: float) -> float:
    """A class whose noisy count is below this may have only a handful of rows, or none."""
    return float(3 / (mu * _share_for_classes(rows, mu) ** 0.5) + 5)


def smooth_shares(counts: Floats, sigma: float, rows: float, sure_rows: float) -> Floats:
    """Noisy counts as probabilities, pulled towards even as far as the noise and a small sample demand."""
    even, likely_spread = rows / len(counts), 2.2 * sure_rows / len(counts)
    trust = likely_spread**2 / (likely_spread**2 + sigma**2 + 1)
    smoothed: Floats = np.maximum(even + trust * (counts - even), 0) + 0.1 * min(sigma + 1, even)
    return smoothed / float(smoothed.sum())
