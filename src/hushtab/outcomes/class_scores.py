"""The holdout score of classes: the AUC, the log loss and the calibration, from noisy sums."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import Field
from scipy.special import expit

from hushtab.arrays import Floats, Integers
from hushtab.outcomes.scores import CONFIDENCE, DRAWS, Estimate, Figure, Score, Share, Stored
from hushtab.preprocess.counts import FEWEST_ROWS, RowCount
from hushtab.preprocess.locating import locate
from hushtab.privacy.queries import Answer, Asker, Rows, SparseSum, VectorSum
from hushtab.tables.layout import Range

# A row's score for a class is its logit plus this. Locating handles values either side of zero poorly.
_EVEN_ODDS = 16
_COUNT_SHARE, _HISTOGRAM_SHARE_OF_REST = 0.1, 0.75
_LOSS_CAP = 5  # with two classes: a higher one shows more overconfidence, through more noise
_MOST_BINS, _MOST_CALIBRATION_POINTS = 100, 8


class CalibrationPoint(Stored):
    """Of the rows given a probability from `start` to `end` for a class, the share that have the class."""

    label: int = Field(ge=0)  # an index into the classes
    start: Share
    typical: Share
    end: Share
    observed: Estimate


class ClassScore(Score):
    auc: Estimate  # one class against the rest, averaged over classes
    log_loss: Estimate
    loss_cap: float  # no row's loss counts for more
    calibration: list[CalibrationPoint] = Field(max_length=10_000)

    def figures(self) -> list[Figure]:
        capped = f"lower is better; a row counts {self.loss_cap:.2g} at most"
        return [
            Figure("AUC", "0.5 is guessing, 1 is perfect", self.auc, 0.5),
            Figure("log loss", capped, self.log_loss, self.loss_cap - _LOSS_CAP + math.log(2)),  # ln(classes)
        ]


@dataclass(frozen=True)
class ScoreHistograms(SparseSum):
    """For each curve, the scores of rows without its class and with it.

    Bound: a row adds `weights[1]` on its own class's curve and `weights[0]` on each other. Their
    squares add up to 1.
    """

    labels: list[int]  # each curve's class
    edges: Floats  # [curves, bins - 1]
    stage = "score"
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.labels), 2, self.edges.shape[1] + 1)

    @property
    def weights(self) -> Floats:
        others = len(self.labels) - 1
        if not others:
            return np.ones(2)
        own = others**0.5 / (1 + others**0.5)  # a class has fewer rows than the rest, so it gets less noise
        return np.sqrt([(1 - own) / others, own])

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        has_class = (rows.y[:, None] == self.labels).astype(np.int64)
        bins = [np.searchsorted(e, rows.x[:, k]) for k, e in zip(self.labels, self.edges, strict=True)]
        histogram = 2 * np.arange(len(self.labels)) + has_class
        return histogram * self.shape[2] + np.array(bins).T, self.weights[has_class]


@dataclass(frozen=True)
class Losses(VectorSum):
    """Bound: a row adds (u, 1 - u^2) with u in [-1, 1], and u^2 + (1 - u^2)^2 is at most 1."""

    cap: float
    stage = "score"
    bound = 1.0
    shape = (2,)

    def vectors(self, rows: Rows) -> Floats:
        u = 2 * np.minimum(rows.x[:, -1] / self.cap, 1) - 1
        return np.column_stack([u, 1 - u * u])


def row_scores(probabilities: Floats, y: Integers) -> Floats:
    """Each row's score for each class, then its loss. By table, since `log` may vary within a batch."""
    logits = np.linspace(-_EVEN_ODDS, _EVEN_ODDS, 2**15 + 1)
    steps = np.searchsorted(expit(logits[:-1]), probabilities)
    losses = np.logaddexp(0, -logits)[steps[np.arange(len(y)), y]]
    return np.column_stack([logits[steps] + _EVEN_ODDS, losses])


def score_classes(curator: Asker, classes: int) -> ClassScore:
    count = curator.ask(RowCount(), _COUNT_SHARE)
    units = max(float(count.value[0]), FEWEST_ROWS)
    labels = [1] if classes == 2 else list(range(classes))
    quantiles = locate(curator, dict.fromkeys(labels, Range(0, 2 * _EVEN_ODDS)), units)
    bins = _bin_count(np.array(list(quantiles.values())), units, curator.mu)
    marks = np.array([_balanced_quantiles(quantiles[label], 2 * bins) for label in labels])

    histograms, cap = ScoreHistograms(labels, marks[:, 1::2]), _LOSS_CAP + math.log(classes / 2)
    seen = curator.ask(histograms, _HISTOGRAM_SHARE_OF_REST * curator.remaining)
    losses = curator.ask(Losses(cap), curator.remaining)

    counts, sigmas = seen.value / histograms.weights[:, None], seen.sigma / histograms.weights
    curves = zip(labels, counts, _probability(marks), strict=True)
    return ClassScore(
        confidence=CONFIDENCE,
        units=max(float(count.value[0]), 0.0),
        auc=_estimate_auc(counts, sigmas),
        log_loss=_estimate_log_loss(count, losses, cap),
        loss_cap=cap,
        calibration=[p for k, curve, marked in curves for p in _calibration(k, curve, sigmas, marked)],
    )


def _probability(scores: Floats) -> Floats:
    return np.asarray(expit(scores - _EVEN_ODDS))


def _bin_count(quantiles: Floats, units: float, mu: float) -> int:
    """Each bin adds noise, and with too few, ties pull the AUC towards a half. Rare classes need fewer."""
    shares = _probability(quantiles[:, 12:-12]).mean(axis=1)  # the outermost quantiles only span the range
    evenness = min(4 * np.mean(shares * (1 - shares)), 1 / len(quantiles))
    return int(np.clip((units * evenness * min(2 * mu, 4)) ** 0.45, 6, _MOST_BINS))


def _balanced_quantiles(quantiles: Floats, parts: int) -> Floats:
    """Cuts a class and the rest into equal parts together, if the model is calibrated: [parts - 1].

    Equal parts of all rows would put most of a rare class in one bin.
    """
    having = _probability(quantiles)
    weights = having / having.sum() + (1 - having) / (1 - having).sum()
    return np.interp(np.arange(1, parts) / parts, (np.cumsum(weights) - weights / 2) / 2, quantiles)


def _estimate_auc(counts: Floats, sigmas: Floats) -> Estimate:
    """From noisy counts [curves, without and with the class, bins] and their deviations [2]."""
    # With several curves a row is on all of them, and its effects on them go together.
    repeats = 1 if len(counts) == 1 else 2
    random = np.random.default_rng(0)
    draws = np.mean([_auc(_plausible(curve, sigmas, random, repeats)) for curve in counts], axis=0)
    return Estimate.of(draws, 1)


def _calibration(label: int, counts: Floats, sigmas: Floats, marks: Floats) -> Iterator[CalibrationPoint]:
    """From one curve's counts [2, bins], and the probabilities at its bins' middles and edges, in turn."""
    cuts, middles = np.r_[0, marks[1::2], 1], marks[::2]
    bins, random = counts.shape[1], np.random.default_rng(0)
    blur = float(sigmas.max() * bins**0.5)
    wanted = min(counts.sum() / 40, (max(counts.sum(), 0) / blur) ** 2 / 40, _MOST_CALIBRATION_POINTS, bins)
    draws = _plausible(counts, sigmas, random)
    for group in np.array_split(np.arange(bins), max(int(wanted), 2)):
        if counts[:, group].sum() > 3 * np.hypot(*sigmas) * len(group) ** 0.5 + 1:
            without, having = draws[:, :, group].sum(axis=2).T
            typical = np.average(middles[group], weights=np.maximum(counts[:, group].sum(axis=0), 1e-9))
            observed = Estimate.of(having / np.maximum(without + having, 1e-9), 1)
            start, end = cuts[group[0]], cuts[group[-1] + 1]
            yield CalibrationPoint(label=label, start=start, typical=typical, end=end, observed=observed)


def _estimate_log_loss(count: Answer, losses: Answer, cap: float) -> Estimate:
    """From the sums of u and 1 - u^2, where u is a row's loss mapped from [0, cap] to [-1, 1]."""
    normal = np.random.default_rng(0).standard_normal((4, DRAWS))
    units = np.maximum(count.value[0] + count.sigma * normal[0], 1)
    mean, slack = (losses.value[:, None] + losses.sigma * normal[1:3]) / units
    variance = np.clip(1 - slack - mean**2, 0, 1)
    return Estimate.of((mean + np.sqrt(variance / units) * normal[3] + 1) * cap / 2, cap)


def _plausible(counts: Floats, sigmas: Floats, random: np.random.Generator, repeats: int = 1) -> Floats:
    """[2, bins] to [draws, 2, bins]. The half keeps an empty sample from looking certain."""
    variances = sigmas[:, None] ** 2 + repeats * (np.maximum(counts, 0) + 0.5 / counts.shape[1])
    return np.asarray(counts + np.sqrt(variances) * random.standard_normal((DRAWS, *counts.shape)))


def _auc(counts: Floats) -> Floats:
    """[draws, 2, bins] to [draws]."""
    totals = counts.sum(axis=2, keepdims=True)
    without, having = (counts / np.maximum(totals, 1e-9)).transpose(1, 0, 2)
    auc = (having * (np.cumsum(without, axis=1) - without / 2)).sum(axis=1)
    # That counts rows in one bin as tied. If densities are linear across a bin, this is what they add.
    auc += (having[:, 1:] * without[:, :-1] - having[:, :-1] * without[:, 1:]).sum(axis=1) / 12
    # Where a class may be absent, any value is possible.
    return np.where(totals.min(axis=(1, 2)) > 0, np.clip(auc, -0.5, 1.5), np.arange(len(counts)) % 2)
