"""The four sums that a round asks for. These are the only lines of the rounds that see a row's outcome."""

from dataclasses import dataclass
from typing import NamedTuple

from hushtab.arrays import Array, Floats, Integers, blend, like, namespace
from hushtab.outcomes.interface import Outcome
from hushtab.privacy.queries import OuterSum, Rows, VectorSum, View
from hushtab.privacy.rowwise import AXIS_UNIT, LARGEST_AXIS, RowVectors, ScaledVectors, snap

_TYPICAL_WORST_RESIDUAL = 0.9  # squared
PROBE_KNEE = 4  # times the expected squared change: later saturation sees outliers, but is noisier


def smooth_clip(squared_norm: Array) -> Array:
    """A factor f with f^2 * squared_norm < 1, which leaves short vectors nearly alone."""
    xp = namespace(squared_norm)
    return 1 / xp.sqrt(xp.sqrt(1 + squared_norm * squared_norm))


def guess_clip_factor(typical: float, clip_blend: Array, clip_norm: Array) -> Array:
    """The rows' mean, given their `typical` squared residual. See `ClippedGradients`."""
    return smooth_clip(blend(_TYPICAL_WORST_RESIDUAL, typical, clip_blend) / clip_norm**2)


class RowGradients(NamedTuple):
    """A row's clipped gradient is `clip_factor` times the outer product of its residual and its features."""

    residual: Array  # [axes, rows]
    features: ScaledVectors
    clip_factor: Array  # [rows], from 0 to 1
    curvature: Array  # [rows]


@dataclass(frozen=True, eq=False)
class ClippedGradients(View[RowGradients]):
    """Each row's gradient, clipped.

    Clipping by a row's own residual wastes the least of the bound, but favours the rows that fit. Clipping
    by the worst residual that any outcome could give it has no such bias. `clip_blend` goes from that, at 0,
    to the row's own, at 1.
    """

    outcome: Outcome
    design: View[RowVectors]
    weights: Array  # [features, width]
    feature_scale: Array  # [features]
    axes: Array  # [axes, width], scaled
    clip_norm: Array
    clip_blend: Array
    offset: View[Floats] | None = None  # raw predictions, [width, rows], that the features' are added to

    def compute(self, rows: Rows) -> RowGradients:
        design = rows.derived(self.design)
        raw = design.times(self.weights)  # [width, rows]
        raw = raw if self.offset is None else raw + rows.derived(self.offset)
        loss = self.outcome.derivatives(raw, rows.y)
        residual, worst = loss.project(snap(self.axes.clip(-LARGEST_AXIS, LARGEST_AXIS), AXIS_UNIT))
        at_least_own = blend(worst, (residual * residual).sum(0), self.clip_blend)
        features = design.scaled_by(self.feature_scale)
        clip_factor = smooth_clip(at_least_own * features.squared_norms / (self.clip_norm * self.clip_norm))
        return RowGradients(residual, features, clip_factor, loss.curvature)


@dataclass(frozen=True)
class Gradient(OuterSum):
    """Of the log likelihood. Bound: the clip factor brings |residual| |features| below the clip norm.

    With a `person_clip`, the curator clips each person's mean further, to that part of the clip norm.
    """

    gradients: ClippedGradients
    person_clip: float | None = None

    @property
    def bound(self) -> Array:
        norm = self.gradients.clip_norm
        return norm if self.person_clip is None else norm * self.person_clip

    @property
    def row_bound(self) -> float | None:
        return None if self.person_clip is None else float(self.gradients.clip_norm)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.gradients.axes), len(self.gradients.weights))

    def factors(self, rows: Rows) -> tuple[Array, ScaledVectors]:
        each = rows.derived(self.gradients)
        return (each.residual * each.clip_factor).T, each.features


class ResidualGradient(Gradient):
    """The same, with the same bound, as refining asks it of other features on top of the fit so far."""

    stage = "refining"


@dataclass(frozen=True)
class ClipFactors(VectorSum):
    """The clip factor, and that times the curvature over its most. Bound: each is from 0 to 1, so sqrt(2)."""

    gradients: ClippedGradients
    bound = 2**0.5
    shape = (2,)

    def vectors(self, rows: Rows) -> Array:
        (_, _, factor, curvature), dimensions = rows.derived(self.gradients), len(self.gradients.axes)
        return namespace(factor).stack([factor, factor * curvature * (dimensions + 1) / dimensions]).T


@dataclass(frozen=True)
class WeightedGram(OuterSum):
    """The chosen features' outer product, weighted by curvature c.

    Bound: c |z|^2 smooth_clip((c |z|^2)^2) is below 1.
    """

    outcome: Outcome
    design: View[RowVectors]
    weights: Array
    chosen: Integers
    scale: Floats  # [chosen]: brings the features z to a typical norm of 1
    mean_curvature: float
    symmetric = True
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.chosen), len(self.chosen))

    def factors(self, rows: Rows) -> tuple[Array, Array]:
        design = rows.derived(self.design)
        loss = self.outcome.derivatives(design.times(self.weights), rows.y)
        curvature = loss.curvature / self.mean_curvature
        z = snap(design.columns(self.chosen) * like(self.scale / design.unit, curvature), 2**14)
        size = curvature * (z * z).sum(1)
        return z * (curvature * smooth_clip(size * size))[:, None], z


@dataclass(frozen=True)
class Probe(VectorSum):
    """How far a step would move the raw predictions. Bound: m / (m + knee) - 1/2 lies within 1/2 of 0."""

    design: View[RowVectors]
    step: Array  # [features, width]
    expected: float
    bound = 0.5
    shape = (1,)

    def vectors(self, rows: Rows) -> Array:
        changes = rows.derived(self.design).times(self.step)
        moved: Array = sum(change * change for change in changes)  # one by one, so the order is fixed
        return (moved / (moved + PROBE_KNEE * self.expected) - 0.5)[:, None]
