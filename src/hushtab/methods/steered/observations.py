"""What the steerer is shown each round: scale-free summaries of the noisy answers so far.

The numbers here bring each input to a size near 1. Changing one means training the steerer again.
"""

import numpy as np

from hushtab.arrays import Array, Floats, Integers, to_numpy
from hushtab.methods.steered.state import GradientEstimate, State, magnitudes


def observe(state: State, measured: GradientEstimate, scale: Array, number: int) -> tuple[Floats, Floats]:
    """[features, FEATURE_INPUTS] and [TABLE_INPUTS], given a gradient and its query's feature scale."""
    gradient, noise, weights = map(to_numpy, (measured.mean, measured.variance, state.iterate.weights))
    mean, variance, step = map(to_numpy, (state.gradient.mean, state.gradient.variance, state.iterate.step))
    features, axes, gram, classes = state.features, state.axes, state.hessian.gram, state.nominal_classes
    at_start, curvatures = state.problem.start.curvature, to_numpy(state.axis_curvatures)
    innovation, gain, deviation = gradient - mean, variance / (variance + noise), np.sqrt(variance + noise)
    of_sampling = features.variance[:, None] * axes.curvatures * at_start / min(state.sample_size, 1e4)
    error = np.sqrt(gain * noise + of_sampling)
    at_zero = features.variance[:, None] * weights * curvatures + mean + gain * innovation  # the gradient
    towards_rare, skew = at_zero / error @ state.rarity / classes, np.tanh(features.skew)
    by_feature = [
        3 * magnitudes(weights),
        magnitudes(innovation / deviation),
        (innovation / deviation * step).sum(1) / classes / magnitudes(step),
        (gradient / deviation * weights).sum(1) / classes / magnitudes(weights),
        np.log(to_numpy(scale)) + 2,
        2 * gain.mean(1),
        np.log(np.maximum(gram.diagonal() / features.variance, 1e-3)),
        features.skew,
        _agreement(features.kind, towards_rare, np.ones(len(features))),
        _agreement(0 * features.kind, towards_rare, skew) * skew,
        magnitudes(at_zero / error),
        10 * magnitudes(at_zero) / np.sqrt(at_start),
        np.log(30 * error).mean(1),
        towards_rare,
        np.abs(at_zero / error)[:, 0],
    ]
    length, step_error = (gram @ step * curvatures * step).sum(), np.sqrt((noise * step**2).sum() + 1e-12)
    slopes, rounds = weights * (features.kind > 0)[:, None], state.problem.rounds
    of_table = [
        (innovation * step).sum() / (length + step_error),
        length / step_error,
        (gram @ slopes * slopes).sum() / classes,
        np.log(state.hessian.curvature_ratio),
        3 * number / rounds - 1,
        classes == 2,
        np.log2(rounds / 12),
        2 / (number + 1),
        np.log(axes.prior_variances).std(),
    ]
    described = np.column_stack([features.description, np.arcsinh(by_feature).T])
    return described, np.concatenate([state.problem.outline, np.arcsinh(of_table)])


def _agreement(groups: Integers, scores: Floats, weights: Floats) -> Floats:
    """How clearly the features of each one's group point the same way, as a z-score."""
    total = np.bincount(groups, np.clip(scores, -3, 3) * weights)
    return np.asarray((total / np.sqrt(1 + np.bincount(groups, weights**2)))[groups])
