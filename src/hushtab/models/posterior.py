"""How far a column's true effect may lie from a model's, given `Evidence`: a Bayesian linear model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import sparse

from hushtab.arrays import Floats, Integers
from hushtab.models.additive import AdditiveModel
from hushtab.models.evidence import ColumnEvidence, Evidence
from hushtab.outcomes.interface import Outcome
from hushtab.privacy.rowwise import FEATURE_UNIT

DEGREES, MOST_LEVELS = 8, 200  # the shapes that a number's or a category's effect may take
_MOST_CURVATURE_RATIO = 1.0  # in logs: the loss weighs down the rows whose rate is far above the rest


def bin_shares(model: AdditiveModel, column: int) -> Floats:
    """Of the rows, [bins]. Without evidence they are even, over the bins that may have rows."""
    if model.evidence:
        shares = sum(site.rows * site.columns[column].shares for site in model.evidence)
    else:
        unseen = model.unseen_levels.get(column, np.zeros(model.binning.count(column) - 1, bool))
        shares = np.append(~unseen | unseen.all(), 0)
    return np.asarray(shares / np.sum(shares))


def commonest_levels(shares: Floats) -> Integers:
    """Ascending, and without the missing bin."""
    return np.sort(np.argsort(-shares[:-1], kind="stable")[:MOST_LEVELS])


def shapes_of(model: AdditiveModel, column: int) -> sparse.csr_array:
    """[bins, shapes]. The last is the indicator of missing values.

    A number has polynomials in its rank, of variance 1. A category has an indicator for each of its
    commonest levels, and one for the rest.
    """
    count = model.binning.count(column)
    if model.binning.is_number(column):
        polynomials = legvander(np.linspace(-1, 1, count - 1), DEGREES) * np.sqrt(
            2 * np.arange(DEGREES + 1) + 1
        )
        return sparse.csr_array(sparse.block_diag([polynomials[:, 1:], [[1.0]]]))
    common = commonest_levels(bin_shares(model, column))
    shape = np.full(count, len(common))
    shape[common], shape[-1] = np.arange(len(common)), len(common) + 1
    return sparse.csr_array((np.ones(count), (np.arange(count), shape)), shape=(count, len(common) + 2))


@dataclass(frozen=True)
class Likelihood:
    """Gaussian, on the weights of the shapes that the true effect has beyond the model's."""

    precision: Floats  # [width, shapes, shapes]
    pull: Floats  # [width, shapes]: the precision times the mean

    @classmethod
    def of(cls, model: AdditiveModel, column: int, shapes: sparse.csr_array) -> "Likelihood":
        """Tables are independent, so their precisions add."""
        effect = model.centred_effect(column)
        each = [
            _likelihood(site, site.columns[column], model.outcome, effect, shapes) for site in model.evidence
        ]
        return cls(*(np.sum(parts, axis=0) for parts in zip(*each, strict=True)))

    def posterior(self, deviations: Floats, means: Floats | float = 0.0) -> tuple[Floats, Floats]:
        """The mean, [width, shapes], and covariance, under independent normal priors, [width, shapes]."""
        covariance = np.linalg.inv(self.precision + np.eye(deviations.shape[1]) / deviations[:, None] ** 2)
        mean = np.einsum("wij,wj->wi", covariance, self.pull + means / deviations**2)
        return mean, np.asarray(covariance, np.float64)


def _likelihood(
    site: Evidence, seen: ColumnEvidence, outcome: Outcome, effect: Floats, shapes: sparse.csr_array
) -> tuple[Sequence[Floats], Sequence[Floats]]:
    table = seen.table / FEATURE_UNIT
    fitted, precisions, pulls = table @ seen.weights, [], []
    for k, curvature in enumerate(_relative_curvatures(outcome, site.intercept, fitted).T):
        weights = seen.shares * curvature / (seen.shares @ curvature)
        weighted = (table - weights @ table) * weights[:, None]  # the intercept takes the mean
        response = (shapes.T @ weighted).T  # of the gradient to each shape, [features, shapes]
        residual = seen.gradient[:, k] - weighted.T @ (effect - fitted)[:, k]
        error = np.diag(seen.noise[:, k]) + site.sampling[k] * weighted.T @ table
        solved = np.linalg.solve(error, response)
        precisions.append(response.T @ solved)
        pulls.append(residual @ solved)
    return precisions, pulls


def _relative_curvatures(outcome: Outcome, intercept: Floats, effects: Floats) -> Floats:
    """[bins, width], up to a factor: a bin with few events says less than its share of the rows suggests."""
    if outcome.width > 1:
        p = outcome.inverse_link((intercept + effects).T)
        return np.asarray(p * (1 - p) + 1e-6)
    if outcome.ratio_of is None:
        return np.ones_like(effects)
    return np.asarray(np.exp(np.clip(outcome.effect_scale * effects, -10, _MOST_CURVATURE_RATIO)))
