"""What the steerer is shown each round: scale-free summaries of the noisy answers so far."""

import numpy as np

from hushtab.arrays import Floats, Integers, to_numpy
from hushtab.methods.steered.state import Reading, State, sizes


def observe_terms(state: State, reading: Reading) -> Floats:
    """[terms, FEATURE_INPUTS]"""
    gradient, noise, focus = map(to_numpy, reading)
    weights, belief, doubt, step = map(to_numpy, (state.weights, state.belief, state.doubt, state.step))
    terms, usual, classes = state.terms, state.base_stiffness, state.classes
    surprise, gain, spread = gradient - belief, doubt / (doubt + noise), np.sqrt(doubt + noise)
    of_sampling = terms.variance[:, None] * state.axes.curvatures * usual / min(state.rows, 1e4)
    error = np.sqrt(gain * noise + of_sampling)
    # The gradient that the term would have at a weight of zero.
    pull = terms.variance[:, None] * weights * to_numpy(state.stiffness) + belief + gain * surprise
    towards_rare, skew = pull / error @ state.rarity / classes, np.tanh(terms.skew)
    observed = [
        3 * sizes(weights),
        sizes(surprise / spread),
        (surprise / spread * step).sum(1) / classes / sizes(step),
        (gradient / spread * weights).sum(1) / classes / sizes(weights),
        np.log(focus) + 2,
        2 * gain.mean(1),
        np.log(np.maximum(state.shape.diagonal() / terms.variance, 1e-3)),
        terms.skew,
        _common_lean(terms.kind, towards_rare, np.ones(len(terms))),
        _common_lean(0 * terms.kind, towards_rare, skew) * skew,
        sizes(pull / error),
        10 * sizes(pull) / np.sqrt(usual),
        np.log(30 * error).mean(1),
        towards_rare,
        np.abs(pull / error)[:, 0],
    ]
    return np.column_stack([terms.description, np.arcsinh(observed).T])


def _common_lean(groups: Integers, scores: Floats, weights: Floats) -> Floats:
    """How clearly the terms of each one's group point the same way, as a z-score."""
    total = np.bincount(groups, np.clip(scores, -3, 3) * weights)
    return np.asarray((total / np.sqrt(1 + np.bincount(groups, weights**2)))[groups])


def observe_table(state: State, reading: Reading, number: int) -> Floats:
    """[TABLE_INPUTS]"""
    step, slopes = to_numpy(state.step), to_numpy(state.weights) * (state.terms.kind > 0)[:, None]
    surprise = to_numpy(reading.gradient) - to_numpy(state.belief)
    length = (state.shape @ step * to_numpy(state.stiffness) * step).sum()
    error = np.sqrt((to_numpy(reading.noise) * step**2).sum() + 1e-12)
    moving = [
        (surprise * step).sum() / (length + error),
        length / error,
        (state.shape @ slopes * slopes).sum() / state.classes,
        np.log(state.curve),
        3 * number / state.rounds - 1,
        state.classes == 2,
        np.log2(state.rounds / 12),
        2 / (number + 1),
        np.log(state.axes.spreads).std(),
    ]
    return np.concatenate([state.outline, np.arcsinh(moving)])
