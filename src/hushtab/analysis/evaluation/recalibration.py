"""Calibration slopes and intercepts: small regressions of the outcome on the model's linear predictor."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hushtab.analysis.evaluation.intervals import Sample, Statistic
from hushtab.arrays import Array, Bools, Floats

_MOST_STEPS, _MOST_HALVINGS, _CONVERGED = 40, 30, 1e-8
_LEAST_SPREAD = 1e-9  # of the linear predictor, over its size: with less, it is constant but for rounding
_LARGEST_EXPONENT = 300


class Family(NamedTuple):
    """Of a generalised linear model with its canonical link. Each takes the linear predictor."""

    cumulant: Callable[[Floats], Floats]
    mean: Callable[[Floats], Floats]
    variance: Callable[[Floats], Floats]  # takes the mean


def _exp(linear: Floats) -> Floats:
    return np.asarray(np.exp(linear.clip(max=_LARGEST_EXPONENT)))


BINOMIAL = Family(lambda linear: np.logaddexp(0, linear), expit, lambda mean: mean * (1 - mean))
POISSON = Family(_exp, _exp, lambda mean: mean)

# The log likelihood, each row's weighted score [rows, coefficients], and the information.
Fit = Callable[[Floats], tuple[float, Floats, Floats]]


def intercept(sample: Sample, family: Family, y: Array, linear: Floats) -> Statistic:
    """Calibration in the large: what must be added to the linear predictor, with its slope held at 1."""
    return _last_coefficient(sample, _regression(sample, family, y, np.ones((len(y), 1)), linear), [0.0])


def slope(
    sample: Sample, family: Family, y: Array, linear: Floats, offset: Floats | float = 0.0
) -> Statistic:
    """With an intercept of its own."""
    is_separated = family is BINOMIAL and _separates(linear, y > 0)
    if _is_constant(linear) or is_separated:
        return Statistic(math.nan, sample.weights)
    centre = float(linear.mean())
    design = np.column_stack([np.ones(len(y)), linear - centre])
    return _last_coefficient(sample, _regression(sample, family, y, design, offset), [centre, 1.0])


def linear_slope(sample: Sample, y: Floats, predicted: Floats) -> Statistic:
    """By least squares."""
    if _is_constant(predicted):
        return Statistic(math.nan, sample.weights)
    centred = predicted - sample.mean(predicted).value
    squares = sample.weights * centred**2
    fitted = sample.mean(centred * (y - sample.mean(y).value)).over(sample.mean(centred**2))
    # A far-out row pulls the line towards itself, and so hides its own residual: this is HC3's correction.
    leverage = sample.weights / sample.weights.sum() + squares / squares.sum()
    return Statistic(fitted.value, fitted.influence / np.maximum(1 - leverage, _LEAST_SPREAD))


def cox_slope(sample: Sample, times: Floats, is_event: Bools, scores: Floats) -> Statistic:
    """The risk score's coefficient in a Cox model, with Breslow's rule for tied times."""
    if _is_constant(scores):
        return Statistic(math.nan, sample.weights)
    x, weights, place = scores - scores.mean(), sample.weights, np.unique(times, return_inverse=True)[1]
    events = np.bincount(place, weights * is_event)  # [distinct times]

    def fit(coefficient: Floats) -> tuple[float, Floats, Floats]:
        linear = (coefficient[0] * x).clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)
        ratio = np.exp(linear)
        at_risk, first, second = (
            np.cumsum(np.bincount(place, weights * ratio * power)[::-1])[::-1] for power in (1, x, x * x)
        )
        mean, hazard = first / at_risk, events / at_risk
        expected = ratio * (x * np.cumsum(hazard)[place] - np.cumsum(hazard * mean)[place])
        residuals = weights * (is_event * (x - mean[place]) - expected)  # Lin and Wei's
        likelihood = (weights * is_event) @ linear - events @ np.log(at_risk)
        return float(likelihood), residuals[:, None], np.array([[events @ (second / at_risk - mean**2)]])

    return _last_coefficient(sample, fit, [1.0])


def _regression(sample: Sample, family: Family, y: Array, design: Floats, offset: Floats | float) -> Fit:
    def fit(coefficients: Floats) -> tuple[float, Floats, Floats]:
        linear, weights = design @ coefficients + offset, sample.weights
        mean = family.mean(linear)
        information = design.T @ (design * (weights * family.variance(mean))[:, None])
        likelihood = weights @ (y * linear - family.cumulant(linear))
        return float(likelihood), design * (weights * (y - mean))[:, None], information

    return fit


def _last_coefficient(sample: Sample, fit: Fit, start: list[float]) -> Statistic:
    """Newton's method with step halving. Undefined if the maximum lies at infinity, as with no events."""
    coefficients, least = np.array(start), 1e-12 * sample.weights.sum()
    likelihood, scores, information = fit(coefficients)
    for _ in range(_MOST_STEPS):
        if not np.linalg.eigvalsh(information)[0] > least:
            break
        inverse = np.linalg.inv(information)
        step = inverse @ scores.sum(axis=0)
        if np.abs(step).max() < _CONVERGED:
            return Statistic(float(coefficients[-1] + step[-1]), scores @ inverse[-1])
        for _ in range(_MOST_HALVINGS):
            if (tried := fit(coefficients + step))[0] >= likelihood - least:
                break
            step /= 2
        coefficients, (likelihood, scores, information) = coefficients + step, tried
    return Statistic(math.nan, sample.weights)


def _is_constant(values: Floats) -> bool:
    return bool(np.ptp(values) <= _LEAST_SPREAD * np.abs(values).max())


def _separates(values: Floats, is_case: Bools) -> bool:
    cases, controls = values[is_case], values[~is_case]
    return (
        not (cases.size and controls.size) or cases.min() >= controls.max() or cases.max() <= controls.min()
    )
