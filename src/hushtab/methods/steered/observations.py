"""What the steerer is shown each round: scale-free summaries of the noisy answers so far."""

import numpy as np

from hushtab.arrays import Floats, Integers, to_numpy
from hushtab.methods.steered.state import Reading, State, sizes


def observe_terms(state: State, reading: Reading) -> Floats:
    """[terms, FEATURE_INPUTS]"""
    gradient, noise, focus = map(to_numpy, reading)
    weights, belief, doubt, step = map(to_numpy, (state.weights, state.belief, state.doubt, state.step))
    variance, usual = state.terms.variance, state.base_stiffness.mean()
    surprise, gain, spread = gradient - belief, doubt / (doubt + noise), np.sqrt(doubt + noise)
    error = np.sqrt(gain * noise + variance * usual / min(state.rows, 1e4))  # of noise and of sampling
    pull = variance[:, None] * weights * to_numpy(state.stiffness) + belief + gain[:, None] * surprise
    evidence = sizes(pull)  # the gradient that the term would have at a weight of zero
    towards_rare, skew = pull @ state.rarity / state.classes / error, state.terms.skew
    observed = [
        3 * sizes(weights),
        evidence / error,
        10 * evidence / np.sqrt(usual),
        sizes(surprise) / spread,
        (surprise * step).mean(1) / sizes(step) / spread,
        (gradient * weights).mean(1) / sizes(weights) / spread,
        np.log(30 * error),
        np.log(focus) + 2,
        2 * gain,
        np.log(np.maximum(state.shape.diagonal() / variance, 1e-3)),
        skew,
        towards_rare,
        _common_lean(state.terms.kind, towards_rare, np.ones(len(skew))),
        _common_lean(np.zeros(len(skew), np.int64), towards_rare, np.tanh(skew)) * np.tanh(skew),
    ]
    return np.column_stack([state.terms.description, np.arcsinh(observed).T])


def _common_lean(groups: Integers, scores: Floats, weights: Floats) -> Floats:
    """How clearly the terms of each one's group point the same way, as a z-score."""
    total = np.bincount(groups, np.clip(scores, -3, 3) * weights)
    return np.asarray((total / np.sqrt(1 + np.bincount(groups, weights**2)))[groups])


def observe_table(state: State, reading: Reading, number: int) -> Floats:
    """[TABLE_INPUTS]. Sizes are capped near the largest seen in pretraining."""
    step, slopes = to_numpy(state.step), to_numpy(state.weights) * (state.terms.kind > 0)[:, None]
    surprise = to_numpy(reading.gradient) - to_numpy(state.belief)
    length = (state.shape @ step * to_numpy(state.stiffness) * step).sum()
    error = np.sqrt((to_numpy(reading.noise)[:, None] * step**2).sum() + 1e-12)
    fixed = [
        min(state.rows, 10_000) / 1000,
        min(state.signal, 6e4) / 500,
        min(state.terms.column.max() + 1, 200) / 15,
        min(state.classes, 16) / 2,
        state.base_stiffness.mean(),
    ]
    moving = [
        (surprise * step).sum() / (length + error),
        length / error,
        (state.shape @ slopes * slopes).sum() / state.classes,
        np.log(state.curve),
        3 * number / state.rounds - 1,
        state.classes == 2,
        np.log2(state.rounds / 12),
        2 / (number + 1),
    ]
    return np.concatenate([np.log(fixed) / 2, np.arcsinh(moving)])
