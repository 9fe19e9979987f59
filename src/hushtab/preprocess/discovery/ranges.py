"""Loose bounds from a column's noisy histogram: always round, public numbers, and never a true extreme.

They need only hold the bulk of the values. Locating finds where that lies within them.
"""

from collections.abc import Mapping

import numpy as np

from hushtab.arrays import Floats
from hushtab.preprocess.discovery import budget
from hushtab.preprocess.discovery.histograms import (
    ERAS,
    FIRST_YEAR,
    LAST_YEAR,
    POWERS,
    STRAY_SHARE,
    Bin,
    NoisyHistogram,
    new_year,
    noisy_histograms,
)
from hushtab.privacy.queries import Asker
from hushtab.tables.kinds import FALLBACK_TOP, with_forms
from hushtab.tables.schema import Column

_LOG_PRIOR = -np.minimum(0.5 * np.abs(POWERS - 1.5), 5)  # most numbers lie between 1 and 1,000
_CONVINCING = 4.0  # a log score that noise alone seldom reaches
_LOG_PRIOR_OF_NEGATIVES = -1.5  # most columns have none, and a false lower bound wastes half the range
_CLEAR_SIGMAS = 4.2  # noise reaches this in one of a side's bins about once in a thousand
YEARS = FIRST_YEAR - 50, LAST_YEAR + 50
_YEARS_SHARE = 0.6  # of the values, for a column to be taken as years
_UNEXPLAINED_SIGMAS = 3  # of the values that are neither years nor zeros: more than this are other numbers
# What surveys and registers write for a year that is unknown, or has not come.
_NO_YEAR = (*range(-9, 0), -99, -999, -9999, 9, 99, 999, 7777, 8888, *range(9995, 10_000), 99_999)


def number_column(declared: Column, seen: NoisyHistogram) -> Column:
    """A feature's bounds."""
    if _holds_years_alone(seen):
        return _completed(declared, *YEARS)
    return by_magnitude(declared, seen)


def by_magnitude(declared: Column, seen: NoisyHistogram) -> Column:
    """Bounds that take nothing for a year. An outcome needs these: its tail matters, however faint."""
    high, low = _extent(seen, Bin.POSITIVE, 0.0), 0.0 - _extent(seen, Bin.NEGATIVE, _LOG_PRIOR_OF_NEGATIVES)
    return _completed(declared, low, high if high or low else FALLBACK_TOP)


def coded_years(
    curator: Asker, declared: Mapping[str, Column], seen: Mapping[str, NoisyHistogram], rows: float
) -> dict[str, Column]:
    """The columns whose only other numbers are codes such as 9999, by a second look without those.

    Bounds that held the codes would squeeze the years together.
    """
    doubtful = {
        name: with_forms(column).model_copy(update={"missing": [*(column.missing or ()), *_NO_YEAR]})
        for name, column in declared.items()
        if _holds_mostly_years(seen[name]) and not _holds_years_alone(seen[name])
    }
    again = noisy_histograms(curator, doubtful, rows, budget.RANGES)
    return {
        name: number_column(declared[name], each) for name, each in again.items() if _holds_years_alone(each)
    }


def date_column(declared: Column, seen: NoisyHistogram) -> Column:
    """Any date that is likely to be recorded, and any other era that shows."""
    years = [FIRST_YEAR, LAST_YEAR, *(year for era, ends in ERAS.items() if seen.sure(era) for year in ends)]
    return _completed(
        declared.model_copy(update={"type": "date"}), new_year(min(years)), new_year(max(years))
    )


def has_numbers_beyond_flags(seen: NoisyHistogram, log_score: float = _CONVINCING) -> bool:
    """Whether anything but 0 and 1 shows."""
    others = (seen.counts[side : side + len(POWERS)] for side in (Bin.POSITIVE, Bin.NEGATIVE))
    return any(_bulk(counts / seen.sigma)[0] > log_score for counts in others)


def surely_has_numbers(seen: NoisyHistogram) -> bool:
    return has_numbers_beyond_flags(seen, 2 * _CONVINCING) or seen.sure(Bin.YEAR) > 0


def shows_a_range(seen: NoisyHistogram) -> bool:
    """Whether `by_magnitude` has more to go on than its fallback."""
    return any(_extent(seen, side, 0.0) for side in (Bin.POSITIVE, Bin.NEGATIVE))


def _holds_mostly_years(seen: NoisyHistogram) -> bool:
    return seen[Bin.YEAR] > max(_YEARS_SHARE * seen.present, 3 * seen.sigma)


def _holds_years_alone(seen: NoisyHistogram) -> bool:
    """An amount may often be 2000 too. Its other values show in a bin or, if thinly spread, in their total.

    Zeros may stand beside years, for "never": once clipped, they are still a value of their own.
    """
    others = seen.present - seen[Bin.YEAR] - seen.clear(Bin.ZERO) - seen.clear(Bin.TEXT)
    sigma = (seen.rows_sigma**2 + 2 * seen.sigma**2) ** 0.5  # from the rows, the blanks and the years
    too_many = others > max(_UNEXPLAINED_SIGMAS * sigma, STRAY_SHARE * seen.rows)
    return _holds_mostly_years(seen) and not (too_many or has_numbers_beyond_flags(seen))


def _bulk(z: Floats) -> tuple[float, int]:
    """The run of up to three bins that best explains the counts: its log score, and its last bin."""
    best = (-np.inf, 0)
    for width in (1, 2, 3):
        sums = np.maximum(np.convolve(z, np.ones(width))[: len(z)], 0)
        scores = sums**2 / (2 * width) + _LOG_PRIOR
        best = max(best, (float(scores.max()), int(scores.argmax())))
    return best


def _extent(seen: NoisyHistogram, side: Bin, log_prior: float) -> float:
    """How far from zero the values reach on one side, with room for an unseen tail; 0 if none shows."""
    counts = seen.magnitudes(side)
    score, last = _bulk(counts / seen.sigma)
    if score + log_prior < _CONVINCING:
        return 0.0
    clear = np.flatnonzero(counts > max(_CLEAR_SIGMAS * seen.sigma, STRAY_SHARE * seen.present))
    return float(4.0 ** (POWERS[max([last, *clear])] + 2))


def _completed(declared: Column, low: float, high: float) -> Column:
    """Declared bounds stand. If the discovered one falls on the wrong side, it moves to the right one."""
    width = high - low
    if declared.low is not None:
        low, high = (
            declared.low,
            high if high > declared.low else declared.low + max(width, abs(declared.low)),
        )
    if declared.high is not None:
        low, high = (
            low if low < declared.high else declared.high - max(width, abs(declared.high)),
            declared.high,
        )
    return declared.within(low, high)
