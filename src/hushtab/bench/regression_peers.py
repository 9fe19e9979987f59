"""The peers for numbers and counts. Each predicts a mean, or for a count a rate."""

import math
from typing import Any

import numpy as np

from hushtab.arrays import Floats
from hushtab.bench import features
from hushtab.bench.interface import Predict
from hushtab.bench.metrics import exposures
from hushtab.bench.peers import ebm_inputs
from hushtab.errors import InputError
from hushtab.privacy.guarantee import Guarantee
from hushtab.tables.layout import Layout, Range

_PENALTIES = np.geomspace(1e-2, 1e4, 13)
# Boosted AdaSSP's settings were chosen on the development tables, at no charge to its budget.
_ROUNDS, _GRAM_SHARE, _EIGENVALUE_SHARE = 30, 0.45, 0.05  # the rounds share the rest of mu squared
_CLIP_IN_DEVIATIONS, _CLIP_IN_RANGES = 1.0, 0.05  # of a residual: with free scaling, and without
_TAIL = 1.96  # in deviations of the noise


def fit_ridge(x: Floats, y: Floats, layout: Layout, _: Guarantee) -> Predict:
    from sklearn.linear_model import RidgeCV

    return _on_features(RidgeCV(_PENALTIES), x, y, layout)


def fit_poisson(x: Floats, y: Floats, layout: Layout, _: Guarantee) -> Predict:
    from sklearn.linear_model import PoissonRegressor

    if y[:, 0].min() < 0 or not y[:, 0].any():
        raise InputError("Poisson regression needs outcomes from 0 up, and not all 0.")
    # A standard normal prior on each weight, if the variance is that of the outcomes themselves.
    penalty = y[:, 0].var() / y[:, 0].mean() / exposures(y).sum()
    return _on_features(PoissonRegressor(alpha=penalty, solver="newton-cholesky"), x, y, layout)


def fit_forest(x: Floats, y: Floats, layout: Layout, _: Guarantee) -> Predict:
    """With Breiman's settings for regression, which overfit far less than scikit-learn's defaults."""
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(200, min_samples_leaf=5, max_features=1 / 3, random_state=0)
    return _on_features(forest, x, y, layout)


def fit_ebm(x: Floats, y: Floats, layout: Layout, guarantee: Guarantee, *, free: bool) -> Predict:
    from interpret.privacy import DPExplainableBoostingRegressor

    (settings, filled), (target, bounds) = ebm_inputs(x, layout, guarantee, 1, free), _target(y, layout, free)
    model = DPExplainableBoostingRegressor(
        **settings, privacy_target_min=bounds.low, privacy_target_max=bounds.high
    ).fit(filled(x), target)
    return lambda rows: np.clip(model.predict(filled(rows)), bounds.low, bounds.high)


def fit_adassp(x: Floats, y: Floats, layout: Layout, guarantee: Guarantee, *, free: bool) -> Predict:
    """Boosted AdaSSP (Tang and others, arXiv 2303.03451): one noisy Gram matrix, many noisy gradients.

    Bound: a row's features are at most 1 long, so it moves the Gram matrix and its least eigenvalue by at
    most 1, and a gradient by at most the clip.
    """
    random, mu = np.random.default_rng(), guarantee.mu / guarantee.steps
    scaled = features.scaled_freely(x, layout) if free else features.scaled_by_bounds(layout)
    target, bounds = _target(y, layout, free)

    def design(rows: Floats) -> Floats:
        z = np.column_stack([np.ones(len(rows)), scaled(rows)]) / math.sqrt(len(layout.columns) + 1)
        return np.asarray(z / np.maximum(np.linalg.norm(z, axis=1, keepdims=True), 1))

    z, width = design(x), bounds.high - bounds.low
    start = target.mean() if free else np.clip(0, bounds.low, bounds.high)
    clip = _CLIP_IN_DEVIATIONS * target.std() if free else _CLIP_IN_RANGES * width
    gram, size = z.T @ z, z.shape[1]
    of_gram, of_eigenvalue = (1 / (mu * math.sqrt(share)) for share in (_GRAM_SHARE, _EIGENVALUE_SHARE))
    noise = np.triu(random.normal(0, of_gram, gram.shape))
    least = max(np.linalg.eigvalsh(gram)[0] + random.normal(-_TAIL * of_eigenvalue, of_eigenvalue, 1)[0], 0)
    values, vectors = np.linalg.eigh(gram + noise + np.triu(noise, 1).T)
    # The ridge alone often leaves the matrix nearly singular, so negative eigenvalues are zeroed first.
    values = np.maximum(values, 0) + max(_TAIL * of_gram * math.sqrt(size) - least, 0)
    inverse = vectors / values @ vectors.T
    of_gradient = clip / mu * math.sqrt(_ROUNDS / (1 - _GRAM_SHARE - _EIGENVALUE_SHARE))
    weights = np.zeros(size)
    for _ in range(_ROUNDS):
        gradient = np.clip(target - start - z @ weights, -clip, clip) @ z
        weights += inverse @ (gradient + random.normal(0, of_gradient, size))
    return lambda rows: np.clip(start + design(rows) @ weights, bounds.low, bounds.high)


def _target(y: Floats, layout: Layout, free: bool) -> tuple[Floats, Range]:
    """The private peers take no exposure. They are given each row's rate, clipped as a count would be."""
    assert layout.response is not None
    bounds = layout.response.bounds
    target = np.clip(y[:, 0] / exposures(y), bounds.low, bounds.high)
    return target, Range(target.min(), target.max()) if free and np.ptp(target) else bounds


def _on_features(model: Any, x: Floats, y: Floats, layout: Layout) -> Predict:
    """A rate that is weighted by its exposure gives the same fit as an offset."""
    scaled = features.scaled_freely(x, layout)
    model.fit(scaled(x).astype(np.float64), y[:, 0] / exposures(y), sample_weight=exposures(y))
    return lambda rows: model.predict(scaled(rows).astype(np.float64))
