"""Axes in the space of logits along which both the curvature and the weights' prior come apart.

Classes often differ mainly in one way, as grades of severity do. Along such an axis the weights are large and
the loss is flat, so it deserves longer steps, less shrinkage and more of each question.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from hushtab.arrays import Floats
from hushtab.privacy.rowwise import snap

_IMAGINED_ROWS = 128  # with normal logits, to stand in for the rows: their curvature then costs no privacy
_WORTH_OF_EQUAL_SPREADS = 2  # in terms settled by the data


def contrasts(classes: int) -> Floats:
    """An orthonormal basis, [classes - 1, classes], of vectors that sum to 0, as every residual does."""
    size = np.arange(1, classes)[:, None]
    helmert = np.tri(classes - 1, classes) - size * np.eye(classes - 1, classes, 1)
    return np.asarray(snap(helmert / np.sqrt(size * (size + 1))))


@dataclass(frozen=True)
class Axes:
    """There is one fewer than there are classes. The one that matters most comes first."""

    directions: Floats  # [classes, axes], each of length 1: weights @ directions.T are the classes' weights
    duals: Floats  # [classes, axes]: the classes' weights @ duals are the weights
    curvatures: Floats  # [axes], over the mean curvature of all directions
    spreads: Floats  # [axes]: the weights' prior variance, over its mean

    @classmethod
    def at_base_rate(cls, logits: Floats) -> "Axes":
        return cls._separating(_curvature(logits[None]), np.eye(len(logits)))

    def refitted(
        self, base_logits: Floats, weights: Floats, shape: Floats, breadth: Floats, measured: Floats
    ) -> "Axes":
        """For the present weights, [terms, axes], of which the data settled `measured` along each axis."""
        slopes = weights[1:]
        values, vectors = np.linalg.eigh(slopes.T @ shape[1:, 1:] @ slopes)
        imagined = weights[0] + _normal_rows(len(values)) @ (vectors * np.abs(values) ** 0.5 @ vectors.T)
        curvature = 0.75 * _curvature(imagined @ self.directions.T) + 0.25 * _curvature(base_logits[None])
        # MacKay's estimate of a prior variance, as a matrix, drawn towards equal variances.
        seen = slopes.T @ (slopes / breadth[1:, None])
        seen *= measured @ self.spreads / (seen.trace() + 1e-12)
        root = np.sqrt(measured + _WORTH_OF_EQUAL_SPREADS)
        prior = (seen + _WORTH_OF_EQUAL_SPREADS * self.duals.T @ self.duals) / root / root[:, None]
        return self._separating(curvature, self.directions @ prior @ self.directions.T)

    @classmethod
    def _separating(cls, curvature: Floats, prior: Floats) -> "Axes":
        """The generalised eigenvectors of two [classes, classes] matrices."""
        basis = contrasts(len(prior))
        curvature, root = basis @ curvature @ basis.T, np.linalg.cholesky(basis @ prior @ basis.T)
        values, vectors = np.linalg.eigh(root.T @ curvature @ root)
        directions = root @ vectors[:, ::-1]
        spreads = (directions * directions).sum(axis=0)
        directions /= np.sqrt(spreads)
        duals = np.linalg.inv(directions).T
        return cls(basis.T @ directions, basis.T @ duals, values[::-1] / spreads, spreads / spreads.mean())


def _curvature(logits: Floats) -> Floats:
    """The log loss's mean Hessian at [rows, classes] logits, scaled so that its eigenvalues average 1."""
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -20))
    p = odds / odds.sum(axis=1, keepdims=True)
    hessian, classes = np.diag(p.sum(axis=0)) - p.T @ p, p.shape[1]
    return np.asarray(0.98 * hessian * (classes - 1) / hessian.trace() + 0.02 * np.eye(classes))


@cache
def _normal_rows(size: int) -> Floats:
    half = np.random.default_rng(0).standard_normal((_IMAGINED_ROWS // 2, size))
    return np.vstack([half, -half])
