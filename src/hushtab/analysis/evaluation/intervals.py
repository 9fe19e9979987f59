"""Confidence intervals from influence functions: one pass, with weights and with several rows a person.

A statistic's variance is the sum over independent units of their squared influence on it. For the AUC that
is DeLong's variance, for a regression the sandwich, and for Kaplan-Meier Greenwood's.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, ndtri, stdtrit

from hushtab.arrays import Array, Floats, Integers
from hushtab.outcomes.scores import CONFIDENCE

_UPPER = (1 + CONFIDENCE) / 2
_NEGLIGIBLE = 1e-24  # a variance that is only rounding
_LARGEST_EXPONENT = 700
_FEWEST_UNITS = 10  # for a variance worth building an interval on
_RANKS_A_CASE = 3.0  # a rank that is uniform has a third of a fair coin's variance


class Metric(NamedTuple):
    """None where the rows cannot give it."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


class Statistic(NamedTuple):
    value: float  # NaN if it is undefined
    influence: Floats  # [rows]: how much each row moves it; they sum to 0

    def over(self, other: "Statistic") -> "Statistic":
        if not other.value > 0:
            return self.undefined()
        ratio = self.value / other.value
        return Statistic(ratio, (self.influence - ratio * other.influence) / other.value)

    def undefined(self) -> "Statistic":
        return Statistic(math.nan, self.influence)


def average(statistics: Sequence[Statistic]) -> Statistic:
    """Of those that are defined."""
    if not (defined := [each for each in statistics if math.isfinite(each.value)]):
        return statistics[0]
    value = float(np.mean([each.value for each in defined]))
    return Statistic(
        value, sum((each.influence for each in defined[1:]), defined[0].influence) / len(defined)
    )


@dataclass(frozen=True)
class Sample:
    """How some rows were drawn."""

    weights: Floats  # [rows]
    persons: Integers | None = None  # [rows], numbered from 0

    def __len__(self) -> int:
        return len(self.weights)

    def take(self, rows: Array) -> "Sample":
        persons = None if self.persons is None else np.unique(self.persons[rows], return_inverse=True)[1]
        return Sample(self.weights[rows], persons)

    def times(self, factors: Array) -> "Sample":
        return Sample(self.weights * factors, self.persons)

    def mean(self, values: Array) -> Statistic:
        if not (total := self.weights.sum()) > 0:
            return Statistic(math.nan, self.weights)
        mean = float(self.weights @ values / total)
        return Statistic(mean, (values - mean) * (self.weights / total))

    def interval(self, statistic: Statistic, unseen: float = 0.0) -> Metric:
        """For any statistic. A mean's also allows for one row of the size `unseen`, which may be too rare to
        have shown up."""
        value, margin = statistic.value, self._margin(statistic)
        if unseen and math.isfinite(value):
            margin = math.hypot(margin, float(ndtri(_UPPER)) * unseen / self.effective_size())
        return _metric(value, value - margin, value + margin)

    def positive(self, statistic: Statistic) -> Metric:
        """For a loss or a ratio: symmetric in its logarithm."""
        if not (value := statistic.value) > 0:
            return _metric(value)
        factor = math.exp(min(self._margin(statistic) / value, _LARGEST_EXPONENT))
        return _metric(value, value / factor, value * factor)

    def share(self, statistic: Statistic) -> Metric:
        """Wilson's interval, for as many independent rows as would give this variance."""
        value, variance = statistic.value, float((self._by_unit(statistic.influence) ** 2).sum())
        if math.isnan(value):
            return Metric()
        value = min(max(value, 0.0), 1.0)
        is_telling = variance > _NEGLIGIBLE and 0 < value < 1
        return _wilson(value, value * (1 - value) / variance if is_telling else self.effective_size())

    def ranking(self, statistic: Statistic, fewest: float) -> Metric:
        """For an AUC or a concordance: symmetric in its logit. `fewest` counts the units of the rarer side.

        A handful of cases that happen to rank alike would give a variance near zero. So the interval always
        takes in Wilson's for that many, scaled to the variance that an AUC has under a shift in the scores.
        """
        value, margin = min(max(statistic.value, 0.0), 1.0), self._margin(statistic)
        if math.isnan(statistic.value):
            return Metric()
        _, low, high = _wilson(value, fewest * _RANKS_A_CASE)
        assert low is not None
        assert high is not None
        if 0 < value < 1 and math.isfinite(margin):
            ends = expit(logit(value) + np.array([-1, 1]) * margin / (value * (1 - value)))
            low, high = min(low, ends[0]), max(high, ends[1])
        return _metric(value, low, high)

    def effective_size(self) -> float:
        """Kish's: the number of equally weighted units that are worth as much."""
        weights = self._by_unit(self.weights)
        return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0

    def _by_unit(self, values: Floats) -> Floats:
        return values if self.persons is None else np.asarray(np.bincount(self.persons, values), np.float64)

    def _margin(self, statistic: Statistic) -> float:
        """Student's, with Satterthwaite's degrees of freedom: few, if few units make up the variance."""
        squares = self._by_unit(statistic.influence) ** 2
        units, variance = len(squares), float(squares.sum())
        if units < _FEWEST_UNITS or not math.isfinite(variance):
            return math.nan
        if not variance:
            return 0.0
        unevenness = float(((squares / variance) ** 2).sum()) - 1 / units
        freedom = 2 / max(unevenness, 2 / (units - 1))
        return float(stdtrit(freedom, _UPPER)) * math.sqrt(variance * units / (units - 1))


def _wilson(share: float, size: float) -> Metric:
    pull = float(ndtri(_UPPER)) ** 2 / size
    centre, margin = share + pull / 2, math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    low, high = (centre - margin) / (1 + pull), (centre + margin) / (1 + pull)
    return _metric(share, min(max(low, 0), share), max(min(high, 1), share))


def _metric(value: float, low: float = math.nan, high: float = math.nan) -> Metric:
    if not math.isfinite(value):
        return Metric()
    has_ends = math.isfinite(low) and math.isfinite(high)
    return Metric(float(value), float(low), float(high)) if has_ends else Metric(float(value))
