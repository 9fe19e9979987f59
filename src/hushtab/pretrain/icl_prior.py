"""Synthetic tasks for the in-context model, with each row's true class probabilities.

Training on those probabilities, not on drawn labels, takes most of the noise out of the gradient.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, softmax

from hushtab.arrays import Floats, Integers
from hushtab.tables.layout import Layout, Levels, Range


class InContextTask(NamedTuple):
    x: Floats
    y: Integers
    probabilities: Floats  # [rows, classes]
    layout: Layout


class _Causes(NamedTuple):
    """What the labels may depend on."""

    views: Floats  # [rows, columns]: each column on the scale on which it acts
    factors: Floats  # [rows, factors]: hidden causes that the columns measure
    cluster: Integers
    importance: Floats  # [columns], summing to one


def between(rng: Generator, low: float, high: float) -> float:
    """A draw that is uniform in the logarithm."""
    return float(low * (high / low) ** rng.random())


def draw_task(rng: Generator, rows: int, columns: int, classes: int) -> InContextTask:
    factors, cluster, latent = _draw_latents(rng, rows, columns)
    categorical = rng.random(columns) < rng.choice(
        [0, 0, 0.2, 0.5, 0.8, 1], p=[0.2, 0.1, 0.25, 0.25, 0.15, 0.05]
    )
    binary = rng.choice([0.3, 0.6, 0.97])
    x, views, specs = np.empty_like(latent), np.empty_like(latent), list[Range | Levels]()
    for j, values in enumerate(latent.T):
        if categorical[j]:
            count = 2 if rng.random() < binary else int(between(rng, 3, 12 if rng.random() < 0.8 else 50))
            x[:, j], views[:, j] = _as_category(rng, values, count)
            specs.append(Levels(count))
        else:
            x[:, j], views[:, j] = _as_number(rng, values)
            specs.append(Range(x[:, j].min() - 1, x[:, j].max() + 1))
    importance = rng.permutation(np.arange(1, columns + 1) ** -rng.uniform(0.2, 2.0))
    importance *= np.where(categorical, between(rng, 0.3, 1.3), 1)
    causes = _Causes(_z_scores(views).clip(-6, 6), factors, cluster, importance / importance.sum())
    probabilities = _draw_probabilities(rng, causes, classes)
    y = (probabilities.cumsum(1)[:, :-1] < rng.random((rows, 1))).sum(1)
    if rng.random() < 0.3:
        odds = between(rng, 0.02, 0.6) * rng.lognormal(0, 1, columns) * (rng.random(columns) < rng.random())
        pull = np.exp(factors[:, :1] * rng.normal(0, 0.7))  # gaps can be informative
        draws = rng.logistic(size=(rows, columns if rng.random() < 0.7 else 1))
        x[draws < np.log(odds * pull + 1e-12)] = np.nan
    return InContextTask(x, y, probabilities, Layout(tuple(specs), classes))


def _z_scores(values: Floats) -> Floats:
    centred: Floats = values - values.mean(0)
    return np.asarray(centred / (centred.std(0) + 1e-9))


def _draw_latents(rng: Generator, rows: int, columns: int) -> tuple[Floats, Integers, Floats]:
    count = int(between(rng, 1, columns + 1))
    clusters = int(between(rng, 2, 40)) if rng.random() < 0.45 else 1
    cluster = rng.choice(clusters, rows, p=rng.dirichlet(np.full(clusters, 2.0)))
    spreads = rng.lognormal(0, 0.4, (clusters, count)) * between(rng, 0.15, 1.5)
    factors = rng.normal(size=(clusters, count))[cluster] + spreads[cluster] * rng.normal(size=(rows, count))
    factors = _z_scores(factors)
    loadings = rng.normal(size=(count, columns)) * (rng.random((count, columns)) < rng.uniform(0.15, 1))
    shared = factors @ loadings
    if rng.random() < 0.25:
        shared += np.abs(factors + rng.normal(size=count)) @ rng.permuted(loadings, axis=0)
    own = rng.normal(size=(rows, columns)) * between(rng, 0.15, 3) * rng.lognormal(0, 0.7, columns)
    return factors, cluster, _z_scores(_z_scores(shared) + own)


def _as_category(rng: Generator, latent: Floats, count: int) -> tuple[Floats, Floats]:
    edges = rng.dirichlet(np.full(count, between(rng, 0.4, 4))).cumsum()[:-1]
    rank = np.searchsorted(edges, ndtr(latent))
    effects = np.linspace(-1.5, 1.5, count) + rng.normal(size=count) * between(rng, 0.1, 3)
    return rng.permutation(count)[rank].astype(float), effects[rank]


def _as_number(rng: Generator, latent: Floats) -> tuple[Floats, Floats]:
    shape = rng.random()
    if shape < 0.35:
        view = value = latent if rng.random() < 0.7 else ndtr(latent)
    elif shape < 0.6:
        view, value = latent, np.exp(latent * rng.uniform(0.2, 1.6))
    elif shape < 0.75:  # mostly zero
        view = np.maximum(latent - rng.uniform(-0.7, 1.7), 0)
        value = np.expm1(view * rng.uniform(0.3, 1.5))
    else:  # a count or a rating
        view = value = np.round(np.maximum(latent + rng.uniform(-0.3, 3), 0) * between(rng, 0.5, 4))
    return value * (-1 if rng.random() < 0.2 else 1), view if rng.random() < 0.65 else value


def _draw_probabilities(rng: Generator, causes: _Causes, classes: int) -> Floats:
    mechanisms = [_linear, _hidden, _contrasts, _curves, _trees, _network, _bumps, _clusters]
    used = rng.random(len(mechanisms)) < [0.7, 0.3, 0.12, 0.5, 0.45, 0.3, 0.25, 0.3]
    used[rng.choice([0, 4, 5])] |= not used[:-1].any()
    scores = np.zeros((len(causes.views), classes))
    for index in np.flatnonzero(used):
        scores += rng.lognormal(0, 0.7) * _z_scores(mechanisms[index](rng, causes, classes))
    scores = _z_scores(scores)
    order = 1.0 if classes == 2 else rng.random() ** 0.5 * (rng.random() < 0.5)
    graded = scores[:, :1] * rng.permutation(np.linspace(-0.5, 0.5, classes)) * (classes / 2) ** 0.7
    strength = between(rng, 0.7, 4) if rng.random() < 0.65 else between(rng, 3, 16)
    logits = strength * (order * graded + (1 - order) * scores)
    shares = 0.93 * rng.dirichlet(np.full(classes, between(rng, 0.6, 8))) + 0.07 / classes
    for _ in range(8):
        logits += np.log(shares / (softmax(logits[:400], 1).mean(0) + 1e-4)) * (0.7 + 0.1 * strength)
    mislabelled = between(rng, 0.003, 0.15) * (rng.random() < 0.3)
    probabilities: Floats = (1 - mislabelled) * softmax(logits, 1) + mislabelled * shares
    return probabilities


def _weights(rng: Generator, causes: _Causes, outputs: int) -> Floats:
    return rng.normal(size=(len(causes.importance), outputs)) * causes.importance[:, None]


def _linear(rng: Generator, causes: _Causes, classes: int) -> Floats:
    return causes.views @ _weights(rng, causes, classes)


def _hidden(rng: Generator, causes: _Causes, classes: int) -> Floats:
    return causes.factors @ rng.normal(size=(causes.factors.shape[1], classes))


def _contrasts(rng: Generator, causes: _Causes, classes: int) -> Floats:
    """Differences between correlated columns, which no single column reveals."""
    views = causes.views[:, np.argsort(-causes.importance)[:6]]
    spreads, axes = np.linalg.eigh(views.T @ views / len(views))
    whitened: Floats = views @ axes / np.sqrt(np.abs(spreads) + 0.01)
    return whitened @ rng.normal(size=(len(spreads), classes))


def _curves(rng: Generator, causes: _Causes, classes: int) -> Floats:
    shifted = causes.views - rng.normal(0, 0.8, len(causes.importance))
    steepness = rng.lognormal(0.5, 0.8, len(causes.importance))
    bends = [np.tanh(shifted * steepness), np.abs(shifted), np.cos(shifted * steepness.clip(0, 2.5))]
    chosen = np.choose(rng.choice(3, len(steepness), p=[0.5, 0.3, 0.2]), bends)
    return _z_scores(chosen) @ _weights(rng, causes, classes)


def _trees(rng: Generator, causes: _Causes, classes: int) -> Floats:
    rows, columns = causes.views.shape
    scores = np.zeros((rows, classes))
    for _ in range(int(between(rng, 1, 7))):
        node, decay = np.zeros(rows, int), rng.uniform(0.6, 1.1)
        for depth in range(rng.integers(2, 7)):
            column = rng.choice(columns, 2**depth, p=causes.importance)
            cut = causes.views[rng.integers(rows, size=2**depth), column]
            node = 2 * node + (causes.views[np.arange(rows), column[node]] > cut[node])
            scores += decay**depth * rng.normal(size=(2 ** (depth + 1), classes))[node]
    return scores


def _network(rng: Generator, causes: _Causes, classes: int) -> Floats:
    width = int(between(rng, 2, 16))
    hidden = causes.views @ _weights(rng, causes, width)
    for outputs in [width] * int(rng.integers(2)) + [classes]:
        hidden = _z_scores(hidden) * between(rng, 0.7, 2) + rng.normal(size=width)
        activations = np.tanh(hidden) if rng.random() < 0.5 else hidden.clip(0)
        hidden = activations @ rng.normal(size=(width, outputs))
    return hidden


def _bumps(rng: Generator, causes: _Causes, classes: int) -> Floats:
    """A random smooth surface over the few most important columns."""
    views = causes.views[:, np.argsort(-causes.importance)[: rng.integers(2, 7)]]
    frequencies = rng.normal(size=(views.shape[1], 32)) * rng.lognormal(0, 0.5, 32)
    phases = views @ frequencies * between(rng, 0.8, 3.5) / views.shape[1] ** 0.5 + rng.uniform(0, 7, 32)
    return np.asarray(np.cos(phases, dtype=np.float32) @ rng.normal(size=(32, classes)))


def _clusters(rng: Generator, causes: _Causes, classes: int) -> Floats:
    return rng.normal(size=(causes.cluster.max() + 1, classes))[causes.cluster]
