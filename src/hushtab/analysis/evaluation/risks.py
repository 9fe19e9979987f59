"""What is asked of any predicted risk: of a class, or of an event by some time."""

from collections.abc import Iterator, Sequence

import numpy as np

from hushtab.analysis.evaluation.intervals import Metric, Sample, Statistic
from hushtab.analysis.evaluation.result import Threshold
from hushtab.arrays import Bools, Floats, Integers

_USUAL = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_MOST_FLAGGED = 0.95  # a threshold that flags more is not worth a line
_MOST_BINS, _FEWEST_BINS, _ROWS_A_BIN = 10, 2, 30


def usual_thresholds(risks: Floats) -> list[float]:
    """The round thresholds that part these rows."""
    return [each for each in _USUAL if 0 < np.mean(risks >= each) <= _MOST_FLAGGED] or [0.5]


def by_threshold(
    sample: Sample, known: Sample, is_case: Bools, risks: Floats, thresholds: Sequence[float]
) -> list[Threshold]:
    """`known` weighs the rows whose outcome is known so that they stand for the whole `sample`."""
    cases, controls, found = known.times(is_case), known.times(~is_case), []
    for threshold in thresholds:
        is_flagged = risks >= threshold
        flagged, passed = known.times(is_flagged), known.times(~is_flagged)
        odds = threshold / (1 - threshold)
        worth = np.where(is_case, 1, -odds)  # Vickers and Elkin (2006)
        shares = (sample, is_flagged), (cases, is_flagged), (controls, ~is_flagged), (flagged, is_case)
        found.append(
            Threshold(
                threshold,
                *(rows.share(rows.mean(holds)) for rows, holds in (*shares, (passed, ~is_case))),
                *(known.interval(known.mean(worth * acted), max(odds, 1)) for acted in (is_flagged, True)),
            )
        )
    return found


def similar_rows(predicted: Floats) -> Iterator[Integers]:
    """The rows in tenths of their predictions, or in fewer parts if there are few. Ties stay together."""
    count = int(np.clip(len(predicted) // _ROWS_A_BIN, _FEWEST_BINS, _MOST_BINS))
    bins = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
    return (np.flatnonzero(bins == each) for each in np.unique(bins))


def in_the_large(sample: Sample, observed: Statistic, risks: Floats) -> dict[str, Metric]:
    predicted = sample.mean(risks)
    return {
        "observed": sample.share(observed),
        "predicted": sample.positive(predicted),
        "observed_over_expected": sample.positive(observed.over(predicted)),
    }


def rarer_side(sample: Sample, is_case: Bools) -> float:
    return min(sample.times(side).effective_size() for side in (is_case, ~is_case))
