"""The DP-SGD baselines: scaling, the paper's private choice of a learning rate, and the final training.

Their noise is an ordinary generator's and the row count is given free, so they are for comparison only.
"""

import math
from dataclasses import replace

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.bench import features
from hushtab.bench.features import Singles
from hushtab.bench.interface import Predict
from hushtab.bench.networks import LayerWeights, SgdSettings, Trainer, Training, probabilities
from hushtab.privacy.guarantee import Guarantee, epsilon_for
from hushtab.tables.layout import Layout

_SELECTION_SHARE = 0.25  # of mu squared
_VALIDATION_SHARE = 0.16  # of the rows
_LOSS_CAP = 5.0


def fit_tuned(
    x: Floats,
    y: Integers,
    layout: Layout,
    guarantee: Guarantee,
    *,
    recipe: SgdSettings,
    free: bool,
    opacus: bool,
) -> Predict:
    from hushtab.bench import closed_form

    train: Trainer = closed_form.train
    if opacus:
        from hushtab.bench import on_opacus

        train = on_opacus.train
    random, mu = np.random.default_rng(), guarantee.mu / guarantee.steps
    if free:
        scaled = features.scaled_freely(x, layout)
    elif features.has_numbers(layout):
        scaled = features.scaled_privately(x, layout, mu * math.sqrt(features.SCALING_SHARE), random)
        mu *= math.sqrt(1 - features.SCALING_SHARE)
    else:
        scaled = features.scaled_by_bounds(layout)
    network = select_and_train(scaled(x), y, layout.classes, recipe, mu, train, random)
    return lambda rows: probabilities(network, scaled(rows))


def fit_short(x: Floats, y: Integers, layout: Layout, guarantee: Guarantee, *, free: bool) -> Predict:
    from hushtab.bench.on_opacus import train_briefly

    scaled = features.scaled_freely(x, layout) if free else features.scaled_by_bounds(layout)
    epsilon = epsilon_for(guarantee.mu / guarantee.steps, guarantee.delta)
    network = train_briefly(scaled(x), y, layout.classes, 0.2 if free else 0.4, epsilon, guarantee.delta)
    return lambda rows: probabilities(network, scaled(rows))


def select_and_train(
    x: Singles,
    y: Integers,
    classes: int,
    recipe: SgdSettings,
    mu: float,
    train: Trainer,
    random: np.random.Generator,
) -> LayerWeights:
    """Candidates are trained and scored on different rows, so both stages share one part of the budget."""
    held_out, kept = np.split(random.permutation(len(y)), [int(_VALIDATION_SHARE * len(y))])
    selection_mu, (first_seed, last_seed) = mu * math.sqrt(_SELECTION_SHARE), random.integers(2**63, size=2)
    candidates = train(Training(x[kept], y[kept], classes, recipe, selection_mu, first_seed))
    losses = [_centred_loss(network, x[held_out], y[held_out]) for network in candidates]
    noise = random.normal(0, _LOSS_CAP / 2 * math.sqrt(len(losses)) / selection_mu, len(losses))
    chosen = replace(recipe, learning_rates=(recipe.learning_rates[np.argmin(losses + noise)],))
    return train(Training(x, y, classes, chosen, mu * math.sqrt(1 - _SELECTION_SHARE), last_seed))[0]


def _centred_loss(network: LayerWeights, x: Singles, y: Integers) -> float:
    """Bound: each row adds at most half the cap, either way."""
    of_label = np.maximum(probabilities(network, x)[np.arange(len(y)), y], math.exp(-_LOSS_CAP))
    return float((-np.log(of_label) - _LOSS_CAP / 2).sum())
