"""The three sources of the Hessian's Gram matrix, and the Newton step that it gives. See `Hessian`."""

import numpy as np

from hushtab.arrays import Array, Floats, constant, namespace, to_numpy
from hushtab.methods.steered.features import strongest
from hushtab.methods.steered.queries import PROBE_KNEE, Probe, WeightedGram
from hushtab.methods.steered.state import State
from hushtab.privacy.queries import Asker

GRAM_SHARE, _FULL_SIZE = 0.04, 18  # each measurement's share; a smaller matrix takes less
_SIGNAL_FOR_GRAM, _SIGNAL_A_FEATURE = 250, 15  # with less, it covers too few of the features to pay
_LEAST_LEFT_FOR_GRAM = 4 * GRAM_SHARE
_LARGE_MU, _GRAM_SIZES, _SMALL_GRAM_SIZES = 0.5, (64, 112), (36, 56)  # each entry is a slow draw of noise
_FEW_COLUMNS, _NARROW_GRAM_SIZES = 16, (24, 40)  # so few have few strong features: more would gain nothing
_TOLERATED_NOISE = 0.5  # about the spectral norm of the noise, beside an identity: it limits the size
_LEAST_TRACE, _NOISE_THRESHOLD = 0.15, 3  # of the rows; and the noise variances at which an entry is halved
_EIGENVALUE_FLOOR, _NOISE_MARGIN = 0.05, 0.5  # no direction may look flatter than it is, at a cost in speed
_BFGS_DAMPING = 0.6  # the most of the curvature along a step that one update may take away
_PROBE_REACH, _MOST_REACH = 0.05, 20  # per unit of signal: with more, it sees a few rows that move very far
_PROBE_BIAS, _PROBE_SATURATION = 0.875, 0.85  # the first lets a step as long as expected go unshortened
_DIRECT_SOLVE_WORK, _SOLVER_ROUNDS = 1e8, 40  # beyond this work, an approximate step is much quicker


def plan_grams(state: State, mu: float, remaining: float) -> dict[int, int]:
    """The rounds that measure the matrix, before and after products join, and the most features in it."""
    # A tight clip on persons leaves the matrix as noisy, but there is more to gain from knowing it.
    for_features = _SIGNAL_A_FEATURE * len(state.features) / state.person_gain**0.5
    if state.problem.signal < max(_SIGNAL_FOR_GRAM, for_features):
        return {}
    if remaining < _LEAST_LEFT_FOR_GRAM:
        return {}
    small = _SMALL_GRAM_SIZES if len(state.problem.basis.marginals) > _FEW_COLUMNS else _NARROW_GRAM_SIZES
    first, second = _GRAM_SIZES if mu > _LARGE_MU else small
    return {1: first, 4 if state.problem.rounds < 11 else 5: second}


def measure_gram(curator: Asker, state: State, most: int) -> Floats:
    """Asks for the Gram matrix of as many features as the noise allows; the others count as uncorrelated."""
    affordable = (_TOLERATED_NOISE * state.rows * curator.mu * GRAM_SHARE**0.5) ** (2 / 3)
    chosen = np.append(0, strongest(state.importance, int(min(affordable, most)) - 1))
    count, deviation = len(chosen), np.sqrt(state.features.variance[chosen])
    weights, scale = constant(state.to_raw(state.iterate.weights)), 1 / (deviation * count**0.5)
    query = WeightedGram(state.outcome, state.features.design, weights, chosen, scale, state.mean_curvature)
    seen, sigma = map(to_numpy, curator.ask(query, GRAM_SHARE * min(1, (count / _FULL_SIZE) ** 0.5)))
    unit = max(seen.trace() / count, _LEAST_TRACE * state.rows / count)
    excess, sigma = seen / unit - np.eye(count), sigma / unit
    values, vectors = np.linalg.eigh(np.eye(count) + excess**3 / (excess**2 + _NOISE_THRESHOLD * sigma**2))
    values = np.maximum(values, 0) + _EIGENVALUE_FLOOR + _NOISE_MARGIN * sigma * count**0.5
    gram = np.diag(state.features.variance)
    gram[np.ix_(chosen, chosen)] = (vectors * values) @ vectors.T * deviation * deviation[:, None]
    return gram


def bfgs(gram: Floats, step: Floats, correction: Floats) -> Floats:
    """A damped BFGS update. The last step changed the gradient by `gram @ step + correction`."""
    expected = gram @ step
    length, extra = (expected * step).sum() + 1e-9, (correction * step).sum()
    seen = expected + correction * (_BFGS_DAMPING * length / max(-extra, _BFGS_DAMPING * length))
    weighted = np.hstack([seen / ((seen * step).sum() + 1e-9), -expected / length])
    return np.asarray(gram + weighted @ np.hstack([seen, expected]).T)  # both terms in one product


def probe(curator: Asker, state: State, step: Array, share: float) -> tuple[float, Floats]:
    """The true curvature along a step over the assumed one, at least 1, and the matrix corrected for it.

    Without this, near copies of a column would all take the same full step, and the fit would diverge.
    """
    gram, step = state.hessian.gram, state.to_raw(step)
    along = gram @ to_numpy(step)
    expected = max(float((along * to_numpy(step)).sum()), 1e-9)
    reach = float(np.clip(_PROBE_REACH * state.rows * curator.mu * share**0.5, 1, _MOST_REACH))
    seen, sigma = map(to_numpy, curator.ask(Probe(state.features.design, step, reach * expected), share))
    level = float(np.clip(0.5 + (seen[0] - sigma) / state.rows, 0.0, _PROBE_SATURATION))
    overshoot = max(1.0, (PROBE_KNEE * reach - _PROBE_BIAS) * level / (1 - level) ** 2)
    return overshoot, gram + (overshoot - 1) / expected * along @ along.T if overshoot > 1 else gram


def newton_step(gram: Array, curvatures: Array, ridge: Array, gradient: Array) -> Array:
    """Solves (curvatures[k] gram + diag(ridge[:, k])) step[:, k] = gradient[:, k] for each axis k."""
    xp, (features, axes) = namespace(gradient), gradient.shape
    if axes * features**3 > _DIRECT_SOLVE_WORK:
        return _conjugate_gradients(gram, curvatures, ridge, gradient)
    systems, diagonal = curvatures[:, None, None] * gram, xp.arange(features, device=gradient.device)
    systems[:, diagonal, diagonal] += ridge.T
    return xp.linalg.solve(systems, gradient.T[:, :, None])[:, :, 0].T


def _conjugate_gradients(gram: Array, curvatures: Array, ridge: Array, gradient: Array) -> Array:
    diagonal = gram.diagonal()[:, None] * curvatures + ridge
    step, residual, direction = 0 * gradient, gradient, gradient / diagonal
    size = first_size = (residual * direction).sum(0)
    for _ in range(_SOLVER_ROUNDS):
        if (size <= 1e-8 * first_size).all():
            break
        response = gram @ direction * curvatures + ridge * direction
        length = size / ((direction * response).sum(0) + 1e-30)
        step, residual = step + length * direction, residual - length * response
        size, last_size = (residual * residual / diagonal).sum(0), size
        direction = residual / diagonal + size / (last_size + 1e-30) * direction
    return step
