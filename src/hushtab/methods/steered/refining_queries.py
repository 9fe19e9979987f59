"""The sums that refining asks for, and the raw predictions so far, as a row that is in the table sees them.

A correction has been fitted to the row's own outcome too. That part is left out, so that the row's residual
stays like a new row's. With persons, all of the person's rows are left out, as for a new person.
Every factor is on a lattice, so no row's result depends on another unit's rows, to the last bit.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.methods.steered.features import DesignMatrix, Products
from hushtab.methods.steered.queries import smooth_clip
from hushtab.methods.steered.sampling import Sample
from hushtab.models.terms import FourierFeatures, Grids, ResidualHistogram, bounded_effect
from hushtab.outcomes.interface import MAX_RESIDUAL, Derivatives, Outcome
from hushtab.preprocess.binning import Binning
from hushtab.privacy.one_hot import OneHot
from hushtab.privacy.parts import Parts
from hushtab.privacy.queries import OuterSum, Rows, VectorSum, View
from hushtab.privacy.rowwise import FEATURE_UNIT, RowVectors, ScaledVectors, snap, snap_scale

_RANDOM_GRIDS_CLIP = 0.85  # it biases a cell's sum, which pays only where few rows would drown in noise
_CURVATURE_PART = 0.1  # of a cell's squared bound, at the residuals' expense
_TRIAL_WEIGHT = 0.75  # a correction's likely weight, from which one Newton step finds the best
_CURVATURE_FLOOR = 0.5  # of that step, in deviations of the noise: more makes it more timid
_OWN_UNIT = 2**10  # a residual's lattice, coarse enough that a person's sums of products stay exact


@dataclass(frozen=True, eq=False)
class RawPredictions(View[Floats]):
    """[width, rows]"""

    outcome: Outcome
    design: DesignMatrix
    weights: Floats
    earlier: "RawPredictions | None" = None
    step: "Step | None" = None  # on top of the earlier ones
    lasting = True

    @property
    def binning(self) -> Binning:
        return self.design.lookup.binning

    def compute(self, rows: Rows) -> Floats:
        if self.earlier is None or self.step is None:
            return np.asarray(rows.derived(self.design).times(self.weights))
        return rows.derived(self.earlier) + self.step.left_out_effect(self.earlier, rows)

    def derivatives(self, rows: Rows, shift: Floats | float = 0.0) -> Derivatives:
        return self.outcome.derivatives(rows.derived(self) + shift, rows.y)

    def own_parts(self, rows: Rows, grids: Grids) -> Floats:
        """What each row adds to its cells, [width + 1, rows]: its residual, then its mean curvature."""
        loss = self.derivatives(rows)
        residual = loss.residual
        if (clip := _clip_for(grids)) < MAX_RESIDUAL:
            residual = snap(residual * smooth_clip((residual * residual).sum(0) / clip**2))
        return np.vstack([residual, loss.curvature / self.outcome.dimensions])


def _weighted(own: Floats, rows: Rows) -> Floats:
    """A row's part in a sum, as the curator took it."""
    return own if rows.weights is None else own * rows.weights


def _in_shared_cells(own: Floats, cells: Integers, parts: Parts) -> Floats:
    """What each row's person added to its `cells`, [rows, grids], on average over the grids: as `own`."""
    _, shared = np.unique((parts.of_row[:, None] * (cells.max() + 1) + cells).ravel(), return_inverse=True)
    grids = cells.shape[1]
    sums = [np.bincount(shared, each.repeat(grids))[shared].reshape(-1, grids).sum(1) for each in snap(own)]
    return np.asarray(np.array(sums) / (grids * parts.sizes[parts.of_row]))


def _by_likeness(residual: Floats, features: RowVectors, parts: Parts) -> Floats:
    """[width, rows]: the mean of the person's residuals, each times its Fourier kernel with this row."""
    in_units = features.in_units
    sums = parts.outer_sums(snap(residual, _OWN_UNIT).T, in_units)  # [parts, width, features]
    along = [np.einsum("ij,ij->i", each[parts.of_row], in_units) for each in sums.swapaxes(0, 1)]
    squared_length = in_units.shape[1] // 2 * FEATURE_UNIT**2
    return np.asarray(snap(np.array(along) / (squared_length * parts.sizes[parts.of_row])))


def _clip_for(grids: Grids) -> float:
    return _RANDOM_GRIDS_CLIP if len(grids) > 1 else MAX_RESIDUAL


@dataclass(frozen=True)
class HistogramStep:
    terms: tuple[ResidualHistogram, ...]  # all measured by one query

    def left_out_effect(self, raw: RawPredictions, rows: Rows) -> Floats:
        own, bins = _weighted(raw.own_parts(rows, self.terms[0].grids), rows), rows.derived(raw.binning)
        effects = [
            term.effect(
                bins, _in_shared_cells(own, term.grids.cells(bins), rows.parts) if rows.parts else own
            )
            for term in self.terms
        ]
        return np.asarray(np.sum(effects, axis=0))

    def weighted(self, weight: float) -> "HistogramStep":
        return HistogramStep(tuple(replace(term, weight=weight) for term in self.terms))


@dataclass(frozen=True)
class FourierStep:
    terms: tuple[FourierFeatures]
    leverage: Floats  # [width, width]: about how far a row's own residual moved its raw predictions

    def left_out_effect(self, raw: RawPredictions, rows: Rows) -> Floats:
        effect = self.terms[0].effect(rows.derived(raw.binning))
        leverage, residual = bounded_effect(self.leverage), raw.derivatives(rows, effect).residual
        if rows.parts is None:
            return bounded_effect(effect - _weighted(leverage @ residual, rows))
        features = self.terms[0].features(rows.derived(raw.binning))
        return bounded_effect(
            effect - leverage @ _by_likeness(_weighted(residual, rows), features, rows.parts)
        )

    def weighted(self, weight: float) -> "FourierStep":
        (term,) = self.terms
        return FourierStep((replace(term, weights=weight * term.weights),), weight * self.leverage)


Step = HistogramStep | FourierStep


@dataclass(frozen=True, eq=False)
class FourierMatrix(View[RowVectors]):
    binning: Binning
    term: FourierFeatures

    @property
    def scale(self) -> Floats:
        """Brings each row's features to a length near 1."""
        size = len(self.term.weights)
        return np.asarray(snap_scale(np.full(size, (size // 2) ** -0.5)))

    def compute(self, rows: Rows) -> RowVectors:
        return self.term.features(rows.derived(self.binning))


@dataclass(frozen=True, eq=False)
class ProductMatrix(View[RowVectors]):
    products: Products

    def compute(self, rows: Rows) -> RowVectors:
        return RowVectors(self.products.compute(rows))


@dataclass(frozen=True)
class FourierMean(OuterSum):
    """The Fourier features, each row weighted by its curvature.

    Bound: the weight is at most 1. The scaled features are 1 long, but for their rounding and the scale's.
    """

    raw: RawPredictions
    matrix: FourierMatrix
    curvature_cap: float  # at which a row has the full weight
    stage = "refining"
    bound = 1.02

    @property
    def shape(self) -> tuple[int, ...]:
        return (1, len(self.matrix.term.weights))

    def factors(self, rows: Rows) -> tuple[Floats, ScaledVectors]:
        weight = np.clip(self.raw.derivatives(rows).curvature / self.curvature_cap, 0, 1)
        return weight[:, None], rows.derived(self.matrix).scaled_by(self.matrix.scale)


@dataclass(frozen=True)
class CellSums(OuterSum):
    """Each cell's sum of residuals, as contrasts, and of curvature: [dimensions + 1, cells].

    Bound: a row lies in one cell of each grid. There its residual is within the clip and its curvature is at
    most 1 / (dimensions + 1), and `scales` makes the two together at most 1 long. So sqrt(grids).
    """

    raw: RawPredictions
    grids: tuple[Grids, ...]
    stage = "refining"

    @property
    def bound(self) -> float:
        return float(sum(map(len, self.grids)) ** 0.5)

    @cached_property
    def starts(self) -> Integers:
        return np.cumsum([0, *(len(grids) * grids.size for grids in self.grids)])

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.raw.outcome.dimensions + 1, int(self.starts[-1]))

    @property
    def scales(self) -> tuple[float, float]:
        """What the residuals and the curvature are multiplied by."""
        return (1 - _CURVATURE_PART) ** 0.5 / _clip_for(self.grids[0]), _CURVATURE_PART**0.5 * self.shape[0]

    def factors(self, rows: Rows) -> tuple[Floats, OneHot]:
        own, bins = self.raw.own_parts(rows, self.grids[0]), rows.derived(self.raw.binning)
        vector = np.vstack([self.raw.outcome.contrasts @ own[:-1] * self.scales[0], own[-1] * self.scales[1]])
        sizes = np.concatenate([np.full(len(each), each.size) for each in self.grids])
        return vector.T, OneHot(np.hstack([each.codes(bins) for each in self.grids]), sizes)


@dataclass(frozen=True)
class LineSearch(VectorSum):
    """The log likelihood's slope and curvature in the step's weight, with each row left out of the step.

    Bound: the pair is clipped to a length below the bound.
    """

    raw: RawPredictions
    step: Step
    stage = "refining"
    bound = 0.7  # a larger one means less bias, and more noise
    shape = (2,)

    def vectors(self, rows: Rows) -> Floats:
        effect = bounded_effect(self.step.left_out_effect(self.raw, rows))  # so that its sums are exact
        slope, curvature = self.raw.derivatives(rows, _TRIAL_WEIGHT * effect).along(effect)
        size = (slope**2 + curvature**2) / self.bound**2
        return np.asarray(np.array([slope, curvature]) * smooth_clip(size)).T


def best_weight(sample: Sample, raw: RawPredictions, step: Step) -> tuple[float, float]:
    """A Newton estimate of the step's weight that suits left-out rows best, and that estimate's variance."""
    (slope, curvature), sigma = sample.ask(LineSearch(raw, step))
    curvature = max(curvature, 0) + _CURVATURE_FLOOR * sigma
    return _TRIAL_WEIGHT + slope / curvature, (curvature + sigma**2) / curvature**2
