"""Performance on numbers and counts. Outcomes are taken as they are, even past the release's bounds."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from hushtab.analysis.evaluation import recalibration
from hushtab.analysis.evaluation.intervals import Metric, Sample
from hushtab.analysis.evaluation.recalibration import POISSON
from hushtab.analysis.evaluation.result import CalibrationBin, Performance
from hushtab.analysis.evaluation.risks import similar_rows
from hushtab.arrays import Floats

_LEAST_RATE = 1e-300


@dataclass(frozen=True)
class NumberJudge:
    is_count: bool
    interval: Callable[[Floats], tuple[Floats, Floats]]  # the model's own, around expected outcomes

    def __call__(self, sample: Sample, y: Floats, predictions: Floats) -> Performance:
        """`y` is [rows, 2]: outcomes and exposures. A prediction is for an exposure of 1."""
        (values, exposures), rates = y.T, predictions[:, 0]
        expected = rates * exposures
        errors, observed, (low, high) = values - expected, sample.mean(values), self.interval(expected)
        squared, variance = sample.mean(errors**2), sample.mean((values - observed.value) ** 2)
        unexplained = sample.positive(squared.over(variance)) if np.ptp(values) else Metric()
        metrics = {
            "r2": _each(
                lambda share: 1 - share, Metric(unexplained.value, unexplained.high, unexplained.low)
            ),
            "rmse": _each(math.sqrt, sample.positive(squared)),
            "mae": sample.positive(sample.mean(np.abs(errors))),
        }
        if self.is_count:
            metrics |= _of_counts(sample, values, np.maximum(rates, _LEAST_RATE), exposures)
        else:
            metrics["calibration_slope"] = sample.interval(
                recalibration.linear_slope(sample, values, expected)
            )
            metrics["calibration_intercept"] = sample.interval(sample.mean(errors))
        metrics |= {"observed": _mean(sample, values), "predicted": _mean(sample, expected)}
        metrics["interval_coverage"] = sample.share(sample.mean((low <= values) & (values <= high)))
        parts = ((rows, sample.take(rows)) for rows in similar_rows(expected))
        calibration = [
            CalibrationBin(len(rows), part.mean(expected[rows]).value, _mean(part, values[rows]))
            for rows, part in parts
        ]
        return Performance(len(y), None, metrics, calibration)


def _of_counts(sample: Sample, counts: Floats, rates: Floats, exposures: Floats) -> dict[str, Metric]:
    """By Poisson regression. The intervals do not assume Poisson's variance."""
    linear, offset, expected = np.log(rates), np.log(exposures), rates * exposures
    deviances = 2 * (xlogy(counts, counts) - counts * (linear + offset) - counts + expected)
    ratio = sample.positive(sample.mean(counts).over(sample.mean(expected)))
    return {
        "poisson_deviance": sample.positive(sample.mean(deviances)),
        "calibration_slope": sample.interval(recalibration.slope(sample, POISSON, counts, linear, offset)),
        "calibration_intercept": sample.interval(
            recalibration.intercept(sample, POISSON, counts, linear + offset)
        ),
        "observed_over_expected": ratio,
    }


def _mean(sample: Sample, values: Floats) -> Metric:
    """What cannot be negative is often skewed, as costs are, and its mean's interval should be too."""
    return (sample.positive if values.min() >= 0 else sample.interval)(sample.mean(values))


def _each(change: Callable[[float], float], metric: Metric) -> Metric:
    return Metric(*(None if figure is None else change(figure) for figure in metric))
