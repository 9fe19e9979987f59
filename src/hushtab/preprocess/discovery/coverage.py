"""How much of a column its discovered details surely cover, by the noisy counts that they were chosen from.

Noise may hide a sign, a level or a whole range, or raise a bin that holds nothing. A prediction needs these
lower bounds to tell its own rows' faults from discovery's. They are post-processing, and ask nothing.
"""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from hushtab.preprocess.discovery.histograms import (
    ERAS,
    FIRST_YEAR,
    LAST_YEAR,
    POWERS,
    Bin,
    NoisyHistogram,
    new_year,
)
from hushtab.tables.check.misfits import Coverage
from hushtab.tables.schema import Column

# The details were chosen where the counts were highest, so the margin must hold for all bins at once. Noise
# passes it in one of a column's hundred or so about twice in a million.
_MARGIN_SIGMAS = 5.5
_FILLED_SIGMAS = 3  # an error here only scales a share, and makes none from nothing
_STEPS = 1000  # shares are rounded down to these
_FLAGS = {"0": Bin.ZERO, "1": Bin.ONE, "no": Bin.NO, "yes": Bin.YES}

_Spans = Mapping[int, tuple[float, float]]  # the least and the most that a bin holds
_NUMBERS: _Spans = {
    Bin.ZERO: (0, 0),
    Bin.ONE: (1, 1),
    Bin.YEAR: (FIRST_YEAR, LAST_YEAR),
    **{Bin.POSITIVE + k: (4.0**power, 4.0 ** (power + 1)) for k, power in enumerate(POWERS)},
    **{Bin.NEGATIVE + k: (-(4.0 ** (power + 1)), -(4.0**power)) for k, power in enumerate(POWERS)},
}
_DATES: _Spans = {
    era: (new_year(first), new_year(last))
    for era, (first, last) in (ERAS | {Bin.DATE: (FIRST_YEAR, LAST_YEAR)}).items()
}
# The lowest positive bin from 1 up lacks 1 itself, but its negative twin holds -1.
_BEYOND_ONE = [where for where, (least, most) in _NUMBERS.items() if (least >= 1 and most > 1) or most < -1]


def of_range(column: Column, declared: Column, seen: NoisyHistogram) -> Coverage:
    """A declared bound is the owner's word, so only a discovered one excludes a bin."""
    low = -math.inf if column.low is None or declared.low is not None else column.low
    high = math.inf if column.high is None or declared.high is not None else column.high
    spans = _DATES if column.type == "date" else _NUMBERS
    inside = [where for where, (least, most) in spans.items() if low <= least and most <= high]
    return Coverage(
        fitting=_sure_share(seen.counts[inside], seen.sigma, seen),
        beyond_one=_sure_share(seen.counts[_BEYOND_ONE], seen.sigma, seen),
    )


def of_levels(column: Column, counts: Mapping[str, float], sigma: float, seen: NoisyHistogram) -> Coverage:
    return Coverage(fitting=_sure_share([counts[str(key)] for key in column.values or ()], sigma, seen))


def of_flag(column: Column, seen: NoisyHistogram) -> Coverage:
    return of_levels(column, {level: seen[where] for level, where in _FLAGS.items()}, seen.sigma, seen)


def _sure_share(counts: Iterable[float], sigma: float, seen: NoisyHistogram) -> float:
    """A lower bound on these counts' total, over an upper bound on the filled cells."""
    least = sum(max(count - _MARGIN_SIGMAS * sigma, 0.0) for count in counts)
    filled = seen.present + _FILLED_SIGMAS * math.hypot(seen.rows_sigma, seen.sigma)
    return float(np.floor(min(least / filled, 1.0) * _STEPS) / _STEPS)
