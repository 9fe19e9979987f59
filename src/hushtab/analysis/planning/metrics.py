"""The score that a plan is about, for each kind of outcome, and the scale on which losses are compared."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from hushtab.arrays import Array, Floats
from hushtab.outcomes.concordance import concordance

_NEARLY_PERFECT = 0.9995


@dataclass(frozen=True)
class Metric:
    """A score, and its *strength*: 0 for guessing and unbounded above, so that noise scales it down."""

    key: str  # as `evaluate --json` names it
    name: str
    guessing: float
    usual: float  # with no privacy, if the user has no guess
    measure: Callable[[Array, Floats], float]  # of outcomes and predictions
    _forward: Callable[[Array], Array]
    score: Callable[[Array], Array]  # of a strength

    def strength(self, score: Array) -> Array:
        return self._forward(np.clip(score, 2 * self.guessing - _NEARLY_PERFECT, _NEARLY_PERFECT))


def _auc(y: Array, probabilities: Floats) -> float:
    """Each class against the rest, averaged over the classes that are present."""
    ranks = [_midranks(column) for column in probabilities.T]
    aucs = [
        (ranks[label][y == label].mean() - (count + 1) / 2) / (len(y) - count)
        for label, count in enumerate(np.bincount(y))
        if 0 < count < len(y)
    ]
    return float(np.mean(aucs)) if aucs else np.nan


def _midranks(values: Floats) -> Floats:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[places])


def _r2(y: Floats, predictions: Floats) -> float:
    expected = predictions[:, 0] * (y[:, 1] if y.shape[1] == 2 else 1)  # a count's prediction is a rate
    variance = y[:, 0].var()
    return float(1 - np.mean((y[:, 0] - expected) ** 2) / variance) if variance else np.nan


_R2 = Metric("r2", "R²", 0.0, 0.3, _r2, lambda r2: -np.log1p(-r2), lambda strength: -np.expm1(-strength))
METRICS = {
    "class": Metric("auc", "AUC", 0.5, 0.8, _auc, ndtri, ndtr),
    "number": _R2,
    "count": _R2,
    "survival": Metric(
        "concordance", "concordance", 0.5, 0.7, lambda y, risks: concordance(y, risks[:, 0]), ndtri, ndtr
    ),
}
