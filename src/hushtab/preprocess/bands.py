"""Coarsens a number's bins to a few bands with round ends, for a model that is to be printed in full.

It reads only edges that were located privately, so it costs no privacy.
"""

import math

import numpy as np

from hushtab.arrays import Floats
from hushtab.tables.layout import Range

MOST_BANDS = 16
_LEEWAY = 0.4  # of a band's ranks: how far a cut may move to reach a rounder number
_SPAN_FOR_WHOLE_CUTS = 7  # leaves enough bands even if the values are not whole
_FINEST_CUTS = 60  # across the usual range: keeps cuts from crowding towards a spike, such as one at zero


def banded(edges: Floats, bounds: Range) -> Floats:
    """As many edges, repeating fewer than MOST_BANDS values. So each band is one bin, near its own rank."""
    width = (len(edges) + 1) / MOST_BANDS
    places = np.arange(1, MOST_BANDS) * width - 1
    lows, cuts, highs = (
        np.interp(places + side * _LEEWAY * width, np.arange(len(edges)), edges) for side in (-1, 0, 1)
    )
    steps = _round_steps(_finest_step(cuts[-2] - cuts[1], bounds), np.abs(cuts).max())
    first = (math.floor(bounds.low / steps[-1]) + 1) * steps[-1]  # a cut at the bound would leave none below
    rounded = [_roundest(*each, steps) for each in zip(lows, cuts, highs, strict=True)]
    tidy = np.sort([float(f"{cut:.14g}") for cut in np.minimum(np.maximum(rounded, first), bounds.high)])
    return np.asarray(tidy[np.abs(np.arange(len(edges))[:, None] - places).argmin(axis=1)])


def _finest_step(span: float, bounds: Range) -> float:
    """Whole bounds suggest whole values, such as years, between which a cut would be idle."""
    seems_whole = bounds.low % 1 == bounds.high % 1 == 0 and span >= _SPAN_FOR_WHOLE_CUTS
    return max(span / _FINEST_CUTS, 1.0 if seems_whole else 1e-10 * (bounds.high - bounds.low))


def _round_steps(finest: float, largest: float) -> list[float]:
    """Descending: 1, 2 and 5 times the powers of ten, down to `finest`."""
    powers = range(math.ceil(math.log10(max(largest, finest))), math.floor(math.log10(finest)) - 1, -1)
    return [step for power in powers for digit in (5, 2, 1) if (step := digit * 10.0**power) >= finest]


def _roundest(low: float, cut: float, high: float, steps: list[float]) -> float:
    for step in steps:
        if low <= (rounded := round(cut / step) * step) <= high:
            return rounded
    return math.ceil(cut / steps[-1]) * steps[-1]
