"""Performance on classes. Of three or more, each is also set against the rest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from hushtab.analysis.evaluation import ranking, recalibration, risks
from hushtab.analysis.evaluation.intervals import Sample, Statistic, average
from hushtab.analysis.evaluation.recalibration import BINOMIAL
from hushtab.analysis.evaluation.result import CalibrationBin, Performance
from hushtab.arrays import Bools, Floats

_LEAST_PROBABILITY = float(np.finfo(np.float64).eps)  # as in scikit-learn's log loss


@dataclass(frozen=True)
class ClassJudge:
    labels: Sequence[str]
    positive: int  # of two classes
    thresholds: Sequence[Sequence[float]]  # for each class

    def __call__(self, sample: Sample, y: Floats, probabilities: Floats) -> Performance:
        """`y` is [rows, 1]: each row's class."""
        is_class = y == np.arange(len(self.labels))  # [rows, classes]
        if len(self.labels) == 2:
            return self._against_the_rest(sample, is_class, probabilities, self.positive)[0]
        each, aucs, slopes = zip(
            *(self._against_the_rest(sample, is_class, probabilities, k) for k in range(len(self.labels))),
            strict=True,
        )
        # A mean of several classes' AUCs varies less than the rarest one's.
        sides = [side for is_case in is_class.T if (side := risks.rarer_side(sample, is_case))]
        fewest = len(sides) ** 2 / sum(1 / side for side in sides) if sides else 0
        metrics = {
            "auc": sample.ranking(average(aucs), fewest),
            "accuracy": sample.share(sample.mean(probabilities.argmax(axis=1) == y[:, 0])),
            "log_loss": sample.positive(sample.mean(-np.log(_clipped(probabilities[is_class])))),
            "brier": sample.positive(sample.mean(((probabilities - is_class) ** 2).sum(axis=1))),
            "calibration_slope": sample.interval(average(slopes)),
        }
        return Performance(len(y), None, metrics, classes=dict(zip(self.labels, each, strict=True)))

    def _against_the_rest(
        self, sample: Sample, is_class: Bools, probabilities: Floats, label: int
    ) -> tuple[Performance, Statistic, Statistic]:
        """With the AUC and the slope, to be averaged."""
        is_case, p = np.ascontiguousarray(is_class[:, label]), np.ascontiguousarray(probabilities[:, label])
        logits = logit(_clipped(p))
        auc, slope = ranking.auc(sample, is_case, p), recalibration.slope(sample, BINOMIAL, is_case, logits)
        metrics = {
            "auc": sample.ranking(auc, risks.rarer_side(sample, is_case)),
            "log_loss": sample.positive(sample.mean(-np.log(_clipped(np.where(is_case, p, 1 - p))))),
            "brier": sample.positive(sample.mean((p - is_case) ** 2)),
            "calibration_slope": sample.interval(slope),
            "calibration_intercept": sample.interval(
                recalibration.intercept(sample, BINOMIAL, is_case, logits)
            ),
            **risks.in_the_large(sample, sample.mean(is_case), p),
        }
        parts = ((rows, sample.take(rows)) for rows in risks.similar_rows(p))
        calibration = [
            CalibrationBin(len(rows), part.mean(p[rows]).value, part.share(part.mean(is_case[rows])))
            for rows, part in parts
        ]
        thresholds = risks.by_threshold(sample, sample, is_case, p, self.thresholds[label])
        roc = ranking.roc_curve(sample, is_case, p)
        return Performance(len(p), int(is_case.sum()), metrics, calibration, thresholds, roc), auc, slope


def _clipped(probabilities: Floats) -> Floats:
    return probabilities.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
