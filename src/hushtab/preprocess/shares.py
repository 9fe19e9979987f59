"""Noisy shares to likely ones, by empirical Bayes.

A share's prior is a mixture of narrow normals over [0, 1]. Where shares are alike, as those of a table's
flags are, the mixture's weights are fitted to them all: what one column leaves open, the others suggest.
"""

import numpy as np

from hushtab.arrays import Floats, Integers

_LOWER = np.concatenate([np.geomspace(1e-5, 0.01, 7), [0.02, 0.035, 0.055, 0.08, 0.11, 0.15, 0.21, 0.3, 0.4]])
_CENTRES = np.concatenate([_LOWER, [0.5, 0.6, 0.7, 0.79, 0.87, 0.93, 0.97, 0.995]])
_EDGES = np.concatenate([[0], (_CENTRES[1:] + _CENTRES[:-1]) / 2, [1]])
_VARIANCES = (0.6 * np.diff(_EDGES)) ** 2  # wide enough that neighbours overlap
_POOLING_ROUNDS, _BALANCING_ROUNDS = 6, 3  # more pooling fits the prior closer to the noise too
_UNIFORM_PART, _LEAST_SHARE = 0.01, 1e-3  # keep any share possible; the second is in deviations of the noise
_AT_ZERO, _ELSEWHERE, _GAPS_ALPHA = 0.8, 0.2, 0.6  # the prior of a missing share: most columns have no gaps


def beta_prior(concentration: float, bins: Integers | int) -> Floats:
    """For one of so many bins, under a symmetric Dirichlet distribution: [..., components]."""
    others = concentration * (np.asarray(bins)[..., None] - 1)
    mass = np.diff(_EDGES**concentration) * (1 - _CENTRES) ** (others - 1) + 1e-12
    return np.array((1 - _UNIFORM_PART) * mass / mass.sum(-1, keepdims=True) + _UNIFORM_PART / len(_CENTRES))


MOSTLY_ZERO = _AT_ZERO * (np.arange(len(_CENTRES)) == 0) + _ELSEWHERE * beta_prior(_GAPS_ALPHA, 4)


def pooled_prior(seen: Floats, error: Floats | float, prior: Floats, worth: float) -> Floats:
    """The prior, [components], refitted to the shares seen. It counts for as much as `worth` of them."""
    likelihoods, fitted = _likelihoods(seen, error), prior
    for _ in range(_POOLING_ROUNDS):
        fitted = (_normalised(likelihoods * fitted).sum(axis=0) + worth * prior) / (len(seen) + worth)
    return fitted


def posterior(seen: Floats, error: Floats | float, prior: Floats) -> tuple[Floats, Floats]:
    """Each share's mean and variance."""
    weights = _normalised(_likelihoods(seen, error) * prior)
    gains = _VARIANCES / (_VARIANCES + np.reshape(error, (-1, 1)) ** 2)
    means = _CENTRES + gains * (seen[:, None] - _CENTRES)
    mean = (weights * means).sum(axis=1)
    return mean, (weights * ((1 - gains) * _VARIANCES + (means - mean[:, None]) ** 2)).sum(axis=1)


def balanced(seen: Floats, error: Floats, prior: Floats, column: Integers) -> Floats:
    """Positive shares that sum to 1 in each column. The least certain ones take up the most slack."""
    for _ in range(_BALANCING_ROUNDS):
        mean, variance = posterior(seen, error, prior)
        excess = (np.bincount(column, mean) - 1) / (np.bincount(column, variance) + 1e-30)
        seen = seen - np.clip(excess[column] * error, -1, 1) * error
    shares = np.maximum(posterior(seen, error, prior)[0], 0) + _LEAST_SHARE * error + 1e-9
    return np.asarray(shares / np.bincount(column, shares)[column])


def _likelihoods(seen: Floats, error: Floats | float) -> Floats:
    """[shares, components], up to a factor for each share."""
    variances = _VARIANCES + np.reshape(error, (-1, 1)) ** 2
    logs = -0.5 * ((seen[:, None] - _CENTRES) ** 2 / variances + np.log(variances))
    return np.asarray(np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -60)))


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
