"""Scores a fitted model on held-out units, through a curator of their own."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import expit

from hushtab.arrays import Floats, Integers
from hushtab.methods.interface import Model
from hushtab.preprocess.counts import RowCount
from hushtab.preprocess.locating import locate
from hushtab.privacy.curator import Curator
from hushtab.privacy.queries import Rows, SparseSum, VectorSum
from hushtab.privacy.rows.blocks import Block, encoded_blocks
from hushtab.release.score import CONFIDENCE, Score, estimate_auc, estimate_calibration, estimate_log_loss
from hushtab.tables.layout import Layout, Range

__all__ = ["Score", "score_holdout"]

# A row's score for a class is its logit plus this. Locating handles values either side of zero poorly.
_EVEN_ODDS = 16
_COUNT_SHARE, _HISTOGRAM_SHARE_OF_REST = 0.1, 0.75
_MOST_BINS = 100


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


def score_holdout(curator: Curator, model: Model, layout: Layout) -> Score:
    """Spends the whole budget of `curator`, whose rows are encoded and were not used to fit `model`."""
    curator.recode(partial(_scored, model, layout.classes))
    count = curator.ask(RowCount(), _COUNT_SHARE)
    units = max(float(count.value[0]), 20.0)
    labels = [1] if layout.classes == 2 else list(range(layout.classes))
    quantiles = locate(curator, dict.fromkeys(labels, Range(0, 2 * _EVEN_ODDS)), units)
    bins = _bin_count(np.array(list(quantiles.values())), units, curator.mu)
    marks = np.array([_balanced_quantiles(quantiles[label], 2 * bins) for label in labels])

    histograms, cap = ScoreHistograms(labels, marks[:, 1::2]), 5 + math.log(layout.classes / 2)
    seen = curator.ask(histograms, _HISTOGRAM_SHARE_OF_REST * curator.remaining)
    losses = curator.ask(Losses(cap), curator.remaining)

    counts, sigmas = seen.value / histograms.weights[:, None], seen.sigma / histograms.weights
    calibration = [
        point
        for label, curve, marked in zip(labels, counts, _probability(marks), strict=True)
        for point in estimate_calibration(label, curve, sigmas, np.r_[0, marked[1::2], 1], marked[::2])
    ]
    return Score(
        confidence=CONFIDENCE,
        units=max(float(count.value[0]), 0.0),
        auc=estimate_auc(counts, sigmas),
        log_loss=estimate_log_loss(count, losses, cap),
        loss_cap=cap,
        calibration=calibration,
    )


def _scored(model: Model, classes: int, block: Block) -> Iterator[Block]:
    """Replaces each row by its score for each class and its loss. Tables, since `log` may vary in a batch."""
    rows = block.open()
    if not len(rows):  # whether a block is empty is private, so no model may get the chance to fail on one
        return iter(())
    logits = np.linspace(-_EVEN_ODDS, _EVEN_ODDS, 2**15 + 1)
    steps = np.searchsorted(expit(logits[:-1]), _each_alone(model, rows.x, classes))
    losses = np.logaddexp(0, -logits)[steps[np.arange(len(rows)), rows.y]]
    return encoded_blocks(np.column_stack([logits[steps] + _EVEN_ODDS, losses]), rows.y, rows.units)


def _each_alone(model: Model, x: Floats, classes: int) -> Floats:
    """A matrix product gives a row other last bits in other company, and one bit can move it to another bin.

    So a model sees one row at a time, unless it offers arithmetic that is free of this.
    """
    with np.errstate(all="ignore"):  # a warning would tell of one row
        if rowwise := getattr(model, "rowwise_probabilities", None):
            return np.asarray(rowwise(x))
        probabilities = np.full((len(x), classes), 1 / classes)
        for place, row in enumerate(x):
            with suppress(Exception):  # a third party's backbone may fail on one row, which must not show
                probabilities[place] = model.probabilities(row[None].copy())[0]
        return probabilities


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
