"""95% intervals on a column's true effect, which allow for the privacy noise and for the sample."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import ndtri

from hushtab.arrays import Floats, Integers
from hushtab.models.additive import AdditiveModel
from hushtab.models.posterior import Likelihood, shapes_of
from hushtab.models.terms import ResidualHistogram
from hushtab.outcomes.interface import Outcome

CONFIDENCE = 0.95
_VAGUE = 5.0  # a prior deviation, in raw predictions, that only keeps an unmeasured effect finite
# A number's shape is taken to be smooth: each higher degree's prior deviation, over the effect's own size.
_BY_DEGREE, _LEAST_SIZE = np.array([2.5, 0.5, 0.3, 0.08, 0.06, 0.04, 0.03]), 0.15
_UNSEEN_DEVIATION = 0.6  # added for a level that never showed through the noise, so may have no rows at all
_MARGIN = 1.15  # on the standard error, for the curvature and the shares, which are themselves noisy
_RELATIVE_ERROR = 0.06  # of an effect: from clipping, and from the noise in the curvature
# Small sites all misjudge an effect's size in the same direction, so pooling does not average that away.
_SHARED_ERROR, _MOST_SHARED_ERROR = 0.1, 0.5  # of an effect, for each unit of `Evidence.noise_ratio`


@dataclass(frozen=True)
class Band:
    """The posterior of one column's true effect. Its arrays are in raw predictions, centred over classes."""

    outcome: Outcome
    effect: Floats  # [bins, width]: the model's own, which is shrunk
    shapes: sparse.csr_array  # [bins, shapes]
    mean: Floats  # [width, shapes]: what the true effect has beyond the model's
    covariance: Floats  # [width, shapes, shapes]
    own_variance: Floats  # [bins]: what each has by itself: a fine effect, or a level that may have no rows
    shared_error: float  # relative to an effect: what a pool's sites have in common

    @classmethod
    def of(cls, model: AdditiveModel, column: int) -> "Band":
        """The model must have evidence."""
        effect, shapes = model.centred_effect(column), shapes_of(model, column)
        deviations = np.full((model.outcome.width, shapes.shape[1]), _VAGUE)
        if model.binning.is_number(column):
            deviations[:, 1:-1] = np.outer(effect[:-1].std(axis=0) + _LEAST_SIZE, _BY_DEGREE)
        mean, covariance = Likelihood.of(model, column, shapes).posterior(deviations)
        bins, fine = {column: np.arange(len(effect), dtype=np.int32)}, np.zeros(len(effect))
        fine[:-1] = _UNSEEN_DEVIATION**2 * model.unseen_levels.get(column, 0)
        for term in model.parts[(column,)]:
            if isinstance(term, ResidualHistogram):
                curvature = term.floored(term.sums[-1, term.grids.cells(bins)[:, 0]])
                fine += min(term.weight, 1) / (
                    1 / term.prior_variance + curvature**2 / (curvature + term.noise)
                )
        return cls(model.outcome, effect, shapes, mean, covariance, fine, _shared_error(model, column))

    def against(self, bins: Integers, reference: Floats) -> tuple[Floats, Floats, Floats]:
        """These bins' effects less a weighted mean of all the bins', and then its interval's two ends.

        Each is [len(bins), curves], as `Outcome.effects` gives them.

        The interval is centred where the evidence points, and then stretched to hold the model's own effect.
        """
        own = self.effect[bins] - reference @ self.effect
        contrast = self.shapes[bins].toarray() - self.shapes.T @ reference
        centre = own + contrast @ self.mean.T
        variance = (contrast @ self.covariance * contrast).sum(axis=2).T.clip(min=0)
        fine = self.own_variance[bins] * (1 - 2 * reference[bins]) + self.own_variance @ reference**2
        bias = np.hypot(_RELATIVE_ERROR * own, self.shared_error * centre)
        error = np.sqrt(_MARGIN**2 * variance + fine.clip(min=0)[:, None] + bias**2)
        reach = ndtri((1 + CONFIDENCE) / 2) * error
        low, high = np.minimum(centre - reach, own), np.maximum(centre + reach, own)
        return as_curves(self.outcome, own), as_curves(self.outcome, low), as_curves(self.outcome, high)


def _shared_error(model: AdditiveModel, column: int) -> float:
    """Zero for one site, whose margin covers it, and nearly so where one site has most of the rows."""
    rows = np.array([site.rows for site in model.evidence])
    weights, ratios = rows / rows.sum(), np.array([site.noise_ratio(column) for site in model.evidence])
    return float(weights @ np.minimum(_SHARED_ERROR * ratios, _MOST_SHARED_ERROR) * (1 - weights @ weights))


def as_curves(outcome: Outcome, centred: Floats) -> Floats:
    """[rows, width] to [rows, curves], each class by itself. Of two classes, the second says all."""
    return outcome.effect_scale * (centred[:, 1:] if outcome.width == 2 else centred)
