"""How good predicted probabilities are."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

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


def _auc(is_positive: np.typing.NDArray[np.bool_], scores: Floats) -> float:
    """Mann and Whitney's form: far quicker than a curve, over thousands of fits."""
    positives = is_positive.sum()
    return float((rankdata(scores)[is_positive].mean() - (positives + 1) / 2) / (len(scores) - positives))
