"""Sums up the rounds' noisy gradients as `Evidence`. It asks nothing, and so costs no privacy.

Each round's gradient is carried to the released weights by the Hessian. They are then averaged, each weighted
by its precision, which is lower where it was carried far.
"""

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.methods.steered.state import Measurement, State
from hushtab.models.evidence import ColumnEvidence, Evidence
from hushtab.outcomes.interface import Outcome
from hushtab.preprocess.marginals import KNOT_OF_BIN, KNOTS, Marginal

# The variance of the Hessian's error, for a feature's own distance from the released weights and the others'.
_OWN_DRIFT, _CROSS_DRIFT = 0.1, 0.02
_CLIP_POWER = 0.4  # a row's clip factor falls about as this power of its features' squared norm
_SHARE_DEVIATIONS = 1.5  # of the noise on a level's share, by which it may be too high
_MOST_CORRELATED = 250  # features: the rounds learn next to nothing of the weaker ones' correlations
_STIFFENING, _MOST_SOFTENED = 0.1, 0.4  # what the rounds add to the correlations' eigenvalues, to step safely


def evidence_of(state: State, calibrated: Outcome) -> Evidence:
    """In the raw predictions of the `calibrated` outcome, whose link may be steeper than the rounds'."""
    basis, weights = state.problem.basis, state.fitted_weights
    own = slice(1, len(basis.column))  # the products are taken as fitted
    carried = [_carried(state, each, weights) for each in state.measurements]
    gradients, variances = (np.array([each[own] for each in parts]) for parts in zip(*carried, strict=True))
    noise = 1 / (1 / variances).sum(axis=0)
    gradient = noise * (gradients / variances).sum(axis=0)
    sampling = state.axes.directions**2 @ (1 / _curvatures(state, state.axes.curvatures)) / state.rows

    # What correlated columns could account for is taken out, and their error comes in.
    main = np.argsort(-state.importance[own], kind="stable")[:_MOST_CORRELATED]
    gram, variance = state.hessian.gram[own, own][np.ix_(main, main)], state.features.variance[own][main]
    apart, inflation = _apart(gram, variance, basis.column[own][main])
    gradient[main], noise[main] = (
        apart @ gradient[main],
        apart**2 @ noise[main] + np.outer(inflation, sampling),
    )

    # A level that seems rare may be far rarer, and then less is known of it than its share suggests.
    errors = np.array([each.seen[0, 1] for each in basis.marginals])[basis.column[own]]
    doubt = (_SHARE_DEVIATIONS * errors / np.maximum(basis.support[own], errors / 2))[:, None] ** 2
    noise = noise + doubt * (noise + np.outer(basis.variance[own], sampling))
    ends = np.cumsum([table.shape[1] for table in basis.lookup.tables])[:-1]
    parts = (np.split(each, ends) for each in (weights[own], gradient, noise))
    binning = basis.lookup.binning
    shares = map(_by_bin, basis.marginals, binning.columns)
    columns = tuple(map(ColumnEvidence, basis.lookup.tables, shares, *parts))

    # Calibration's stretch made up both for shrinkage and for the rounds' bias. Only the bias applies here.
    stretch = calibrated.effect_scale / state.outcome.effect_scale
    size = (state.features.variance[own] @ weights[own] ** 2).sum() + 1e-12
    kept = size / (size + max((weights[own] * gradient).sum(), 0))
    evidence = Evidence(state.rows, weights[0], sampling, columns)
    return evidence.scaled(max(1 / stretch, kept)).as_stored(binning)


def _curvatures(state: State, relative: Floats) -> Floats:
    """[axes], as last measured: without the steerer's factor, which suits the steps."""
    return np.asarray(relative * state.mean_curvature / state.outcome.dimensions)


def _carried(state: State, seen: Measurement, weights: Floats) -> tuple[Floats, Floats]:
    """A round's gradient over its curvature, carried to `weights`, and its variance: [features, width]."""
    features, size, directions = state.features, len(seen.weights), seen.axes.directions
    variance, gram = features.variance[:size, None], state.hessian.gram
    # The rows that a rare level tells apart are longer than most, and so were clipped harder.
    extra = seen.feature_scale[:, None] ** 2 * variance * (1 / (features.support[:size, None] + 1e-3) - 1)
    unit = _curvatures(state, seen.axes.curvatures) / (1 + extra) ** _CLIP_POWER
    distance = np.pad(seen.weights @ directions.T, ((0, len(weights) - size), (0, 0))) - weights
    moved = gram @ distance
    drift = _OWN_DRIFT * moved[:size] ** 2 + _CROSS_DRIFT * variance * (moved * distance).sum(axis=0).clip(
        min=0
    )
    gradient = seen.gradient.mean / unit @ directions.T + moved[:size]
    return gradient, seen.gradient.variance / unit**2 @ directions.T**2 + drift


def _apart(gram: Floats, variance: Floats, column: Integers) -> tuple[Floats, Floats]:
    """A matrix that gives each column's gradient once the others are refitted, as if it had no correlation.

    Also what that adds to each feature's variance under the sample, as a variance inflation factor would.
    """
    deviation, is_own = np.sqrt(gram.diagonal()), column == column[:, None]
    values, vectors = np.linalg.eigh(gram / deviation / deviation[:, None])
    values = np.maximum(values - _STIFFENING, _MOST_SOFTENED * values).clip(min=1e-3)
    within = is_own * ((vectors * values) @ vectors.T)
    apart = within @ (vectors / values) @ vectors.T
    inflation = np.maximum((apart * within).sum(axis=1) / within.diagonal() - 1, 0)
    return apart * np.sqrt(variance[:, None] / variance), inflation * variance


def _by_bin(marginal: Marginal, edges: Floats | int) -> Floats:
    """A number's knots each share theirs out among the bins that count towards them, and can hold a value."""
    if isinstance(edges, int):
        return marginal.shares
    can_hold = np.r_[True, np.diff(edges) > 0, True]
    parts = np.maximum(1 - np.abs(KNOT_OF_BIN[:, None] - np.arange(KNOTS)), 1e-9) * can_hold[:, None]
    return np.append(parts / parts.sum(axis=0) @ marginal.shares[:-1], marginal.missing)
