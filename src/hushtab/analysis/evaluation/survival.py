"""Performance on survival times: over all of follow-up, and of the risk by one time.

A row that is censored before that time has no known outcome. The others are weighted up to stand for it, by
the inverse of their chance of staying uncensored. That assumes that censoring says nothing about risk.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hushtab.analysis.evaluation import ranking, recalibration, risks
from hushtab.analysis.evaluation.intervals import Sample, Statistic
from hushtab.analysis.evaluation.recalibration import POISSON
from hushtab.analysis.evaluation.result import CalibrationBin, Performance
from hushtab.arrays import Bools, Floats

_LEAST_HAZARD = 1e-300


@dataclass(frozen=True)
class SurvivalJudge:
    at: float
    baseline: Callable[[Floats], Floats]  # the model's cumulative hazard for a risk score of 0
    risks: Callable[[Floats], Floats]  # by the time `at`, from risk scores
    thresholds: Sequence[float]

    def __call__(self, sample: Sample, y: Floats, predictions: Floats) -> Performance:
        """`y` is [rows, 2]: times and events."""
        times, is_event, scores = y[:, 0], y[:, 1] > 0, predictions[:, 0]
        is_case, p = is_event & (times <= self.at), self.risks(scores)
        known = sample.times(censoring_weights(sample, times, is_event, self.at))
        log_expected = scores + np.log(np.maximum(self.baseline(np.minimum(times, self.at)), _LEAST_HAZARD))
        concordance = ranking.concordance(sample, times, is_event, scores)
        metrics = {
            "concordance": sample.ranking(concordance, sample.times(is_event).effective_size()),
            "auc": known.ranking(ranking.auc(known, is_case, scores), risks.rarer_side(known, is_case)),
            "brier": known.positive(known.mean((p - is_case) ** 2)),
            "calibration_slope": sample.interval(recalibration.cox_slope(sample, times, is_event, scores)),
            "calibration_intercept": sample.interval(
                recalibration.intercept(sample, POISSON, is_case, log_expected)
            ),
            **risks.in_the_large(sample, kaplan_meier_risk(sample, times, is_event, self.at), p),
        }
        calibration = []
        for rows in risks.similar_rows(p):
            part = sample.take(rows)
            observed = part.share(kaplan_meier_risk(part, times[rows], is_event[rows], self.at))
            calibration.append(CalibrationBin(len(rows), part.mean(p[rows]).value, observed))
        thresholds = risks.by_threshold(sample, known, is_case, p, self.thresholds)
        roc = ranking.roc_curve(known, is_case, scores)
        return Performance(len(y), int(is_case.sum()), metrics, calibration, thresholds, roc)


def kaplan_meier_risk(sample: Sample, times: Floats, is_event: Bools, at: float) -> Statistic:
    """The chance of the event by the time `at`."""
    if not _reaches(times, is_event, at):
        return Statistic(math.nan, sample.weights)
    is_case, place = is_event & (times <= at), np.unique(times, return_inverse=True)[1]
    events, others = (np.bincount(place, sample.weights * side) for side in (is_case, ~is_case))
    at_risk = np.cumsum((events + others)[::-1])[::-1]
    outliving = others + np.r_[at_risk[1:], 0]
    if not outliving[-1]:
        return Statistic(1.0, 0 * sample.weights)
    survival = float(np.prod(outliving / at_risk))
    change = is_case / outliving[place] - np.cumsum(events / (at_risk * outliving))[place]
    return Statistic(1 - survival, survival * sample.weights * change)


def censoring_weights(sample: Sample, times: Floats, is_event: Bools, at: float) -> Floats:
    """0 for a row whose outcome by `at` is unknown. At one time, the events come before the censoring."""
    if not _reaches(times, is_event, at):
        return np.zeros(len(times))
    is_lost, place = ~is_event & (times < at), np.unique(times, return_inverse=True)[1]
    lost, every = np.bincount(place, sample.weights * is_lost), np.bincount(place, sample.weights)
    later = np.cumsum(every[::-1])[::-1][1:]
    uncensored = np.cumprod(np.r_[1, later / (later + lost[:-1])])  # just before each time
    return np.asarray(~is_lost / uncensored[place])


def _reaches(times: Floats, is_event: Bools, at: float) -> bool:
    """Whether someone was followed so long, or the last to be followed all had the event."""
    return bool(times.max() >= at or is_event[times == times.max()].all())
