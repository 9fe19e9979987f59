"""Prediction intervals, from noisy histograms of the errors in a few groups of predictions.

An error is (outcome - prediction) / unit, where with a log link the unit is also multiplied by the
prediction. No shape is assumed for the errors, and outcomes of exactly zero then have a bin of their own.
"""

from dataclasses import dataclass, replace

import numpy as np

from hushtab.arrays import Floats, Integers, Tensors, stored
from hushtab.errors import InputError
from hushtab.privacy.queries import Asker, Rows, SparseSum, View

# Clarity is the rows over the deviation of the noise on a count. More groups and bins each cost some.
_CLARITY_FOR_GROUPS, _MOST_GROUPS = 45, 6
_BINS_PER_DOUBLING, _BINS = 2.5, (8, 32)
_FINE_ERROR, _FARTHEST_ERROR = 0.5, 5.0  # in units: bins are even up to the first, and then widen
_FARTHEST_RATIO_ERROR = 12.0


@dataclass(frozen=True, eq=False)
class Intervals:
    is_relative: bool
    unit: float
    cuts: Floats  # [groups - 1]: the predictions between groups
    edges: Floats  # [bins + 1]: errors, never falling
    shares: Floats  # [groups, bins + 1]: of the errors, up to each edge

    @classmethod
    def shape_for(cls, predictions: Floats, unit: float, is_relative: bool) -> "Intervals":
        """With nothing measured yet, and every one of some typical predictions as a cut."""
        return cls(is_relative, unit, predictions, np.zeros(0), np.zeros((0, 0)))

    def scale(self, predictions: Floats) -> Floats | float:
        return self.unit * predictions if self.is_relative else self.unit

    def around(self, predictions: Floats, level: float) -> tuple[Floats, Floats]:
        """The tails are equal, unless the zeros alone would fill the lower one: then it is empty."""
        tail = (1 - level) / 2
        starts = np.where(self.is_relative & (self.shares[:, 1] > tail), 0, tail)
        ends = [
            np.interp([s, s + level], each, self.edges) for s, each in zip(starts, self.shares, strict=True)
        ]
        low, high = np.array(ends)[np.searchsorted(self.cuts, predictions)].T
        if self.is_relative:  # as a factor, so that the lowest edge gives exactly 0
            return (low - self.edges[0]) * self.scale(predictions), (high - self.edges[0]) * self.scale(
                predictions
            )
        return predictions + low * self.unit, predictions + high * self.unit

    def tensors(self) -> Tensors:
        named = {"unit": np.array([self.unit]), "cuts": self.cuts, "edges": self.edges, "shares": self.shares}
        return {f"intervals/{name}": tensor for name, tensor in named.items()}

    @classmethod
    def restore(cls, tensors: Tensors, is_relative: bool) -> "Intervals":
        cuts, edges = (stored(tensors, f"intervals/{name}", "f8", (None,)) for name in ("cuts", "edges"))
        shares = stored(tensors, "intervals/shares", "f8", (len(cuts) + 1, len(edges)))
        unit = float(stored(tensors, "intervals/unit", "f8", (1,))[0])
        if len(edges) < 2 or unit <= 0 or any((np.diff(each) < 0).any() for each in (cuts, edges, shares)):
            raise InputError("its intervals are out of range")
        return cls(is_relative, unit, cuts, edges, shares)


def measure_intervals(curator: Asker, expected: View[Floats], shape: Intervals, rows: float) -> Intervals:
    """Spends what is left of the budget."""
    clarity = rows * min(curator.mu * curator.remaining**0.5, 0.1)  # past that, the sample's luck limits it
    groups = int(np.clip((clarity / _CLARITY_FOR_GROUPS) ** 0.5, 1, _MOST_GROUPS))
    bins = int(np.clip(_BINS_PER_DOUBLING * np.log2(clarity / groups), *_BINS))
    lowest = -1 / shape.unit if shape.is_relative else -_FARTHEST_ERROR
    ends = np.array([lowest, _FARTHEST_RATIO_ERROR if shape.is_relative else _FARTHEST_ERROR])
    first, last = np.arcsinh(ends / _FINE_ERROR)
    edges = _FINE_ERROR * np.sinh(np.linspace(first, last, bins + 1))
    edges = np.r_[[lowest] * (1 + shape.is_relative), edges[1:]]
    shape = replace(shape, cuts=np.quantile(shape.cuts, np.arange(1, groups) / groups), edges=edges)
    counts, sigma = curator.ask(ErrorHistograms(expected, shape), curator.remaining)
    # A group with few rows, or none, is drawn towards all the groups together.
    pooled = np.maximum(counts.sum(axis=0), 0) + 1e-6
    counts = counts + (sigma * bins**0.5 + 1) * (groups > 1) * pooled / pooled.sum()
    totals = np.cumsum(np.pad(counts, ((0, 0), (1, 0))), axis=1)
    rising = (
        np.maximum.accumulate(totals, axis=1) + np.minimum.accumulate(totals[:, ::-1], axis=1)[:, ::-1]
    ) / 2
    shares = np.clip(rising / np.maximum(totals[:, -1:], sigma), 0, 1)
    shares[:, 0], shares[:, -1] = 0, 1
    return replace(shape, shares=shares)


@dataclass(frozen=True)
class ErrorHistograms(SparseSum):
    """[groups, bins]. Bound: a row adds one 1."""

    expected: View[Floats]
    intervals: Intervals
    stage = "calibration"
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.intervals.cuts) + 1, len(self.intervals.edges) - 1)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        expected, values, known = rows.derived(self.expected), rows.y[:, 0], self.intervals
        bins = np.searchsorted(known.edges[1:-1], (values - expected) / known.scale(expected))
        if known.is_relative:
            bins = np.where(values > 0, np.maximum(bins, 1), 0)
        return (np.searchsorted(known.cuts, expected) * self.shape[1] + bins)[:, None], np.ones(
            (len(rows), 1)
        )
