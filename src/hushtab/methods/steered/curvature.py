"""The Hessian's shape, [terms, terms]: measured among the top terms, and learned from each step.

The Hessian along axis k is taken to be this shape times that axis's stiffness.
"""

import numpy as np

from hushtab.arrays import Array, Floats, namespace, to_numpy
from hushtab.methods.steered.questions import Design, Gram, Probe
from hushtab.methods.steered.terms import strongest
from hushtab.privacy.queries import Asker

GRAM_SHARE = 0.04
_DIRECT_SOLVE_WORK, _SOLVER_ROUNDS = 1e8, 40


def measure_shape(
    curator: Asker,
    design: Design,
    weights: Array,
    variance: Floats,
    importance: Floats,
    usual_impurity: float,
    rows: float,
    most: int,
) -> Floats:
    """Asks for the Gram matrix of as many terms as the noise allows; the others count as uncorrelated."""
    affordable = (0.5 * rows * curator.mu * GRAM_SHARE**0.5) ** (2 / 3)
    chosen = np.append(0, strongest(importance, int(min(affordable, most)) - 1))
    count, spread = len(chosen), np.sqrt(variance[chosen])
    query = Gram(design, weights, chosen, 1 / (spread * count**0.5), usual_impurity)
    seen, sigma = map(to_numpy, curator.ask(query, GRAM_SHARE * min(1, (count / 18) ** 0.5)))
    unit = max(seen.trace() / count, 0.15 * rows / count)
    excess, sigma = seen / unit - np.eye(count), sigma / unit
    values, vectors = np.linalg.eigh(np.eye(count) + excess**3 / (excess**2 + 3 * sigma**2))
    values = (
        np.maximum(values, 0) + 0.05 + 0.5 * sigma * count**0.5
    )  # no direction may look flatter than it is
    shape = np.diag(variance)
    shape[np.ix_(chosen, chosen)] = (vectors * values) @ vectors.T * spread * spread[:, None]
    return shape


def learn_shape(shape: Floats, step: Floats, correction: Floats) -> Floats:
    """A damped BFGS update: the last step bent the gradient by `shape @ step + correction`."""
    expected = shape @ step
    length, extra = (expected * step).sum() + 1e-9, (correction * step).sum()
    seen = expected + correction * (0.6 * length / max(-extra, 0.6 * length))
    return np.asarray(shape + seen @ seen.T / ((seen * step).sum() + 1e-9) - expected @ expected.T / length)


def probe_step(
    curator: Asker, design: Design, shape: Floats, step: Array, rows: float, share: float
) -> tuple[float, Floats]:
    """The true curvature along a step over the assumed one, at least 1, and the shape corrected for it.

    Without this, near copies of a column would all take the same full step, and the fit would diverge.
    """
    along = shape @ to_numpy(step)
    expected = max(float((along * to_numpy(step)).sum()), 1e-9)
    # The probe saturates. Where the noise allows, it does so later, and sees a few rows that move very far.
    reach = float(np.clip(0.05 * rows * curator.mu * share**0.5, 1, 20))
    seen, sigma = map(to_numpy, curator.ask(Probe(design, step, reach * expected), share))
    level = float(np.clip(0.5 + (seen[0] - sigma) / rows, 0.0, 0.85))
    overshoot = max(1.0, (4 * reach - 0.875) * level / (1 - level) ** 2)
    return overshoot, shape + (overshoot - 1) / expected * along @ along.T if overshoot > 1 else shape


def newton_step(shape: Array, stiffness: Array, ridge: Array, force: Array) -> Array:
    """Solves (stiffness[k] shape + diag(ridge[:, k])) step[:, k] = force[:, k] for each axis k."""
    xp, (terms, axes) = namespace(force), force.shape
    if axes * terms**3 > _DIRECT_SOLVE_WORK:
        return _conjugate_gradients(shape, stiffness, ridge, force)
    identity = xp.eye(terms, dtype=force.dtype, device=force.device)
    systems = stiffness[:, None, None] * shape + identity * ridge.T[:, None, :]
    return xp.linalg.solve(systems, force.T[:, :, None])[:, :, 0].T


def _conjugate_gradients(shape: Array, stiffness: Array, ridge: Array, force: Array) -> Array:
    diagonal = shape.diagonal()[:, None] * stiffness + ridge
    step, residual, direction = 0 * force, force, force / diagonal
    size = first_size = (residual * direction).sum(0)
    for _ in range(_SOLVER_ROUNDS):
        if (size <= 1e-8 * first_size).all():
            break
        response = shape @ direction * stiffness + ridge * direction
        length = size / ((direction * response).sum(0) + 1e-30)
        step, residual = step + length * direction, residual - length * response
        size, last_size = (residual * residual / diagonal).sum(0), size
        direction = residual / diagonal + size / (last_size + 1e-30) * direction
    return step
