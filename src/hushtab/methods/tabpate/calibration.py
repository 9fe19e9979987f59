"""Makes the student's probabilities mean something.

Its labels are winners of rebalanced votes, so left alone it is overconfident and misjudges the class
shares. Running it on private rows would let them affect each other's last bits. So one noisy sum calibrates
the regression of `pooling` instead, which is exact row by row, and the student is then matched to that.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from hushtab.arrays import Floats
from hushtab.outcomes.classes import NoisyCounts
from hushtab.preprocess.binning import Lookup
from hushtab.privacy.queries import Asker, Rows, VectorSum
from hushtab.privacy.rowwise import RowVectors, snap

_CLIP = 1.7  # in deviations of the score over the queries
_MINOR = 0.5  # the weight of the mean and the spread, which matter less than the agreement


@dataclass(frozen=True)
class LinearScore:
    """A row's regression score for each class, within the unit ball. Exact, so no row affects another."""

    lookup: Lookup
    weights: Floats  # [features with the constant, classes]

    @classmethod
    def scaled_on(cls, queries: Floats, lookup: Lookup, weights: Floats) -> "LinearScore":
        raw = lookup.features(queries)[:, 1:] @ weights
        spread = np.sqrt(raw.var(axis=0).sum()) + 1e-12
        return cls(lookup, np.vstack([-raw.mean(axis=0), weights]) / (_CLIP * spread))

    def of(self, x: Floats) -> Floats:
        raw = RowVectors(self.lookup.packed(self.lookup.binning.of(x))).times(self.weights).T
        raw = snap(np.clip(raw, -16, 16), 2**16)
        return np.asarray(snap(raw / np.sqrt(np.maximum((raw * raw).sum(axis=1, keepdims=True), 1))))


@dataclass(frozen=True)
class ScoreMoments(VectorSum):
    """With |u| <= 1, a row adds u . (label - shares) / sqrt(2), then u and |u|^2 - 1/2, each times _MINOR.

    Bound: |label - shares| <= sqrt(2), so the squared norm is at most 1 + (1 + 1/4) _MINOR^2.
    """

    score: LinearScore
    shares: Floats
    stage = "calibration"
    bound = (1 + 1.25 * _MINOR**2) ** 0.5

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.shares) + 2,)

    def vectors(self, rows: Rows) -> Floats:
        scores = self.score.of(rows.x)
        surprise = (rows.y[:, None] == np.arange(len(self.shares))) - snap(self.shares)
        agreement, size = (scores * surprise).sum(axis=1), (scores * scores).sum(axis=1)
        return np.column_stack([agreement / 2**0.5, _MINOR * scores, _MINOR * (size - 0.5)])


def calibrate_score(
    curator: Asker, score: LinearScore, queries: Floats, counts: NoisyCounts
) -> tuple[float, Floats]:
    """Spends what is left. Returns the slope and offsets that turn the score into logits on real rows."""
    shares = counts.class_shares
    total, sigma = curator.ask(ScoreMoments(score, shares), curator.remaining)
    measured, error = total / counts.rows, sigma / counts.rows

    # Stand-ins for the real rows' scores: the queries', moved to the measured mean and spread.
    scores = score.of(queries)
    scores = scores - scores.mean(axis=0)
    variance = float(scores.var(axis=0).sum()) + 1e-9
    mean = _blend(measured[1:-1] / _MINOR, error / _MINOR, 0.0, 0.3 / len(shares) ** 0.5)
    mean = mean - mean.mean()
    real_variance = _blend(measured[-1] / _MINOR + 0.5 - mean @ mean, error / _MINOR, variance, 0.15)
    scores = mean + scores * np.sqrt(np.clip(real_variance, 0.02, 1) / variance)

    # The covariance of score and label lies between 0 and that of labels which the score decides.
    descending = -np.sort(mean - scores, axis=0)
    claimed = np.clip(shares * len(scores) - np.arange(len(scores))[:, None], 0, 1)
    most = float((claimed * descending).sum() / len(scores))
    covariance = np.clip(
        _blend(measured[0] * 2**0.5, error * 2**0.5, 0.3 * most, 0.25 * most), 0, 0.88 * most
    )
    return fit_slope(scores, covariance + shares @ mean, shares)


def fit_slope(scores: Floats, true_score: float, shares: Floats) -> tuple[float, Floats]:
    """The logits slope * scores + offsets that give these class shares and this mean score of the label."""
    centre = scores.mean(axis=0)
    spread = float(np.sqrt(scores.var(axis=0).mean())) + 1e-9
    standard, wanted = (scores - centre) / spread, np.append((true_score - shares @ centre) / spread, shares)

    def loss(parameters: Floats) -> tuple[float, Floats]:
        logits = parameters[0] * standard + parameters[1:]
        log_chances = log_softmax(logits, axis=1)
        chances = np.exp(log_chances)
        expected = np.append((chances * standard).sum(axis=1).mean(), chances.mean(axis=0))
        return (logits - log_chances).mean() - parameters @ wanted, expected - wanted

    limits = [(0, 10), *[(-50, 50)] * len(shares)]
    found = minimize(loss, np.append(0, np.log(shares)), jac=True, bounds=limits, method="L-BFGS-B").x
    slope = float(found[0] / spread)
    return slope, found[1:] - slope * centre


def _blend(measured: Floats, error: float, expected: float, doubt: float) -> Floats:
    """The posterior mean, given a Gaussian prior."""
    return expected + (measured - expected) * doubt**2 / (doubt**2 + error**2)
