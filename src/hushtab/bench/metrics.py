"""How good predictions are."""

from typing import NamedTuple

import numpy as np
from scipy.stats import CensoredData, ecdf, rankdata

from hushtab.arrays import Floats, Integers

_LEAST_PROBABILITY = 1e-6


class Metrics(NamedTuple):
    auc: float
    log_loss: float
    balanced_accuracy: float


def score(y: Integers, probabilities: Floats) -> Metrics:
    """AUC and balanced accuracy are means over the classes that `y` holds, each against the rest."""
    classes, likeliest = np.unique(y), probabilities.argmax(axis=1)
    floored = np.clip(probabilities, _LEAST_PROBABILITY, 1)
    return Metrics(
        auc=float(np.mean([_auc(y == label, probabilities[:, label]) for label in classes])),
        log_loss=float(-np.log(floored[np.arange(len(y)), y] / floored.sum(axis=1)).mean()),
        balanced_accuracy=float(np.mean([np.mean(likeliest[y == label] == label) for label in classes])),
    )


def exposures(y: Floats) -> Floats:
    """Of counts. A number's is 1."""
    return y[:, 1] if y.shape[1] > 1 else np.ones(len(y))


def observed_risk(y: Floats, time: float) -> float:
    """Of the event by this time, by Kaplan and Meier's estimate."""
    return float(ecdf(CensoredData.right_censored(y[:, 0], y[:, 1] == 0)).cdf.evaluate(time))


def excess_risks(y: Floats, risks: Floats, time: float) -> Floats:
    """Observed less predicted risk by this time, in each third of the rows by predicted risk."""
    thirds = np.array_split(np.argsort(risks, kind="stable"), 3)
    return np.array([observed_risk(y[rows], time) - risks[rows].mean() for rows in thirds])


def _auc(is_positive: np.typing.NDArray[np.bool_], scores: Floats) -> float:
    """Mann and Whitney's form: far quicker than a curve, over thousands of fits."""
    positives = is_positive.sum()
    return float((rankdata(scores)[is_positive].mean() - (positives + 1) / 2) / (len(scores) - positives))
