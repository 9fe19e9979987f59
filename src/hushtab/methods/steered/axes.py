"""Axes in the space of raw predictions that diagonalise both the loss's Hessian and the weights' prior.

Classes often differ mainly in one way, as grades of severity do. Along such an axis the weights are large and
the loss is flat, so it deserves longer steps, less shrinkage and more of each query.
"""

from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Array, Floats, like, namespace
from hushtab.outcomes.interface import Outcome, Start

_SYNTHETIC_ROWS = 128  # with normal raw predictions, to stand in for the rows: their Hessian costs no privacy
_SYNTHETIC_PART = 0.75  # of the Hessian: it follows the fit, and the rest, from the start, steadies it
_IDENTITY_PART = 0.02  # of the Hessian, so that no axis looks flat enough for an endless step
_ISOTROPY = 2  # the pull towards equal prior variances, in degrees of freedom


@dataclass(frozen=True)
class Axes:
    """One for each of the outcome's dimensions. The one that matters most comes first."""

    directions: Floats  # [width, axes], each of length 1: weights @ directions.T weigh the raw predictions
    duals: Floats  # [width, axes]: the way back
    curvatures: Floats  # [axes], over the mean curvature of all directions
    prior_variances: Floats  # [axes], of the weights, over their mean

    @classmethod
    def at_start(cls, start: Start) -> "Axes":
        outcome = start.outcome
        return cls._diagonalising(outcome, _hessian(outcome, start.raw[None]), np.eye(outcome.width))

    def log_scale(self, on_variance: Array, on_flatness: Array, template: Array) -> Array:
        """[axes], within 1 of 0: favours each by these powers of its prior variance and its flatness."""
        variance, flatness = like(np.log([self.prior_variances, 1 / self.curvatures]), template)
        wanted = 0.5 * (on_variance * variance + on_flatness * flatness)
        return namespace(wanted).tanh(wanted - wanted.mean())

    def refitted(self, start: Start, weights: Floats, gram: Floats, prior: Floats, freedom: Floats) -> "Axes":
        """For weights [features, axes], their `prior` variances, and each axis's degrees of `freedom`."""
        slopes, outcome = weights[1:], start.outcome
        values, vectors = np.linalg.eigh(slopes.T @ gram[1:, 1:] @ slopes)
        half = np.random.default_rng(0).standard_normal((_SYNTHETIC_ROWS // 2, len(values)))
        synthetic = weights[0] + np.vstack([half, -half]) @ (vectors * np.abs(values) ** 0.5 @ vectors.T)
        hessian = _SYNTHETIC_PART * _hessian(outcome, synthetic @ self.directions.T)
        hessian += (1 - _SYNTHETIC_PART) * _hessian(outcome, start.raw[None])
        # MacKay's estimate of a prior variance, as a matrix, drawn towards equal variances.
        seen = slopes.T @ (slopes / prior[1:, None])
        seen *= freedom @ self.prior_variances / (seen.trace() + 1e-12)
        root = np.sqrt(freedom + _ISOTROPY)
        covariance = (seen + _ISOTROPY * self.duals.T @ self.duals) / root / root[:, None]
        return self._diagonalising(outcome, hessian, self.directions @ covariance @ self.directions.T)

    @classmethod
    def _diagonalising(cls, outcome: Outcome, hessian: Floats, prior: Floats) -> "Axes":
        """The generalised eigenvectors of two [width, width] matrices."""
        basis = outcome.contrasts
        hessian, root = basis @ hessian @ basis.T, np.linalg.cholesky(basis @ prior @ basis.T)
        values, vectors = np.linalg.eigh(root.T @ hessian @ root)
        directions = root @ vectors[:, ::-1]
        squares = (directions * directions).sum(axis=0)
        directions /= np.sqrt(squares)
        duals = np.linalg.inv(directions).T
        return cls(basis.T @ directions, basis.T @ duals, values[::-1] / squares, squares / squares.mean())


def _hessian(outcome: Outcome, raw: Floats) -> Floats:
    """The loss's mean Hessian at raw predictions [rows, width], scaled so that its eigenvalues average 1."""
    hessian = outcome.mean_hessian(raw)
    scaled = (1 - _IDENTITY_PART) * hessian * outcome.dimensions / hessian.trace()
    return np.asarray(scaled + _IDENTITY_PART * np.eye(outcome.width))
