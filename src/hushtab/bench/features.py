"""Encoded rows as inputs for linear models and networks: scaled numbers, and an indicator for each level."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats
from hushtab.tables.layout import Layout, Levels, Range

Singles = NDArray[np.float32]
Scaler = Callable[[Floats], Singles]

SCALING_SHARE = 0.36  # of mu squared, as in the PrivTab paper's case studies
_MOST_INDICATORS = 128  # for one column: further levels share them
_MOST_DEVIATIONS = 10


def scaled_freely(x: Floats, layout: Layout) -> Scaler:
    """By exact means and deviations, which nobody pays for. Indicators are centred, and constants dropped."""
    numbers, indicators = np.ma.masked_invalid(_within_bounds(x, layout)), _indicators(x, layout)
    mean, deviation = numbers.mean(axis=0).filled(0), numbers.std(axis=0).filled(0)
    varies = np.r_[deviation > 0, indicators.any(axis=0) & ~indicators.all(axis=0)]
    varies[0] |= not varies.any()
    features = _features(layout, mean, np.where(deviation > 0, deviation, 1), indicators.mean(axis=0))
    return lambda rows: np.ascontiguousarray(features(rows)[:, varies])


def scaled_by_bounds(layout: Layout) -> Scaler:
    """Numbers run from -1 to 1. No row is read."""
    return _features(layout, 0.0, 1.0, 0.0)


def scaled_privately(x: Floats, layout: Layout, mu: float, random: np.random.Generator) -> Scaler:
    """By noisy sums and sums of squares, at `mu` for adding or removing a row. The row count is given free.

    Bound: a row adds at most 1 to each column's sum, and its square less a half to the sum of squares.
    Where noise swamps a variance the paper zeroes the column; here the variance stops at the noise's level.
    """
    numbers = np.nan_to_num(_within_bounds(x, layout), nan=0.0)
    rows, count = numbers.shape
    mean_noise, square_noise = math.sqrt(count) / (mu * rows) * np.array([2, 1 / math.sqrt(3)])
    mean = np.clip(numbers.mean(axis=0) + mean_noise * random.standard_normal(count), -1, 1)
    square = (numbers**2).mean(axis=0) + square_noise * random.standard_normal(count)
    least = np.hypot(square_noise, 2 * mean * mean_noise)
    return _features(layout, mean, np.sqrt(np.minimum(np.maximum(square - mean**2, least), 1)), 0.0)


def has_numbers(layout: Layout) -> bool:
    return any(isinstance(column, Range) for column in layout.columns)


def _features(
    layout: Layout, mean: Floats | float, deviation: Floats | float, usual: Floats | float
) -> Scaler:
    def features(x: Floats) -> Singles:
        scaled = np.nan_to_num((_within_bounds(x, layout) - mean) / deviation)  # missing becomes the mean
        parts = [scaled.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS), _indicators(x, layout) - usual]
        return np.hstack(parts, dtype=np.float32)

    return features


def _within_bounds(x: Floats, layout: Layout) -> Floats:
    ranges = {index: column for index, column in enumerate(layout.columns) if isinstance(column, Range)}
    low, high = np.array([(column.low, column.high) for column in ranges.values()]).reshape(-1, 2).T
    return np.asarray(2 * (x[:, list(ranges)] - low) / (high - low) - 1)


def _indicators(x: Floats, layout: Layout) -> NDArray[np.bool_]:
    parts = [np.empty((len(x), 0), np.bool_)]
    for codes, column in zip(x.T, layout.columns, strict=True):
        if isinstance(column, Levels):
            count = 1 if column.count == 2 else min(column.count, _MOST_INDICATORS)
            parts.append(codes[:, None] % _MOST_INDICATORS == np.arange(count))
    return np.hstack(parts)
