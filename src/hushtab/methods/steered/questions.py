"""The four sums that a round asks for. These are the only lines of the rounds that see a row."""

from dataclasses import dataclass
from typing import NamedTuple

from hushtab.arrays import Array, Floats, Integers, clamp, constant, is_numpy, like, namespace
from hushtab.methods.steered.terms import with_products
from hushtab.preprocess.lookup import Lookup, Packed
from hushtab.privacy.queries import OuterSum, Rows, VectorSum, View
from hushtab.privacy.rowwise import FEATURE_UNIT, RowVectors, ScaledVectors, snap, softmax

_CORNER_UNIT, _FARTHEST_CORNER = 2**16, 16


def smooth_clip(squared_norm: Array) -> Array:
    """A factor f with f^2 * squared_norm < 1, which leaves short vectors nearly alone."""
    xp = namespace(squared_norm)
    return 1 / xp.sqrt(xp.sqrt(1 + squared_norm * squared_norm))


@dataclass(frozen=True, eq=False)
class PackedTerms(View[Packed]):
    lookup: Lookup
    pairs: Integers
    lasting = True

    def compute(self, rows: Rows) -> Packed:
        return with_products(self.lookup.packed(rows.derived(self.lookup.binning)), self.pairs)


@dataclass(frozen=True, eq=False)
class Design(View[RowVectors]):
    """Each row's terms, in the same library as `model`."""

    packed: PackedTerms
    model: Array

    def compute(self, rows: Rows) -> RowVectors:
        packed = rows.derived(self.packed)
        return RowVectors(packed if is_numpy(self.model) else like(packed, self.model) / FEATURE_UNIT)


class Fit(NamedTuple):
    """How the present weights fit each row."""

    residual: Array  # [axes, rows]
    impurity: Array  # [rows]: one minus the sum of the squared probabilities
    terms: ScaledVectors
    kept: Array  # [rows]: the clip factor, from 0 to 1


@dataclass(frozen=True, eq=False)
class Fitting(View[Fit]):
    design: View[RowVectors]
    weights: Array  # [terms, classes]
    focus: Array  # [terms]
    corners: Array  # [axes, classes]: where each label lies along the focused axes
    clip: Array
    boldness: Array  # from 0 to 1
    earlier: View[Floats] | None = None  # logits, [classes, rows], that the terms are added to

    def compute(self, rows: Rows) -> Fit:
        xp, design = namespace(self.weights), rows.derived(self.design)
        logits = design.times(self.weights)  # [classes, rows]
        # All three are on lattices, and so the sums below are exact.
        p = softmax(logits if self.earlier is None else logits + rows.derived(self.earlier))
        corners = snap(clamp(self.corners, -_FARTHEST_CORNER, _FARTHEST_CORNER), _CORNER_UNIT)
        centre = snap(corners @ p, _CORNER_UNIT)  # [axes, rows]
        residual, fixed = corners[:, rows.y] - centre, constant(centre)
        # |residual|^2 = |corner|^2 - 2 corner . centre + |centre|^2. `worst` is its largest for any label.
        by_label = (corners * corners).sum(0)[:, None] - 2 * corners.T @ fixed
        own, worst = (residual * residual).sum(0), xp.max(by_label, axis=0) + (fixed * fixed).sum(0)
        at_least_own = worst + self.boldness * (own - worst)
        terms = design.scaled_by(self.focus)
        kept = smooth_clip(at_least_own * terms.squared_norms / (self.clip * self.clip))
        return Fit(residual, 1 - (constant(p) ** 2).sum(0), terms, kept)


@dataclass(frozen=True)
class Gradient(OuterSum):
    """Bound: `kept` brings |residual| |focused terms| below the clip."""

    fitting: Fitting

    @property
    def bound(self) -> Array:
        return self.fitting.clip

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.fitting.corners), len(self.fitting.weights))

    def factors(self, rows: Rows) -> tuple[Array, ScaledVectors]:
        fit = rows.derived(self.fitting)
        return (fit.residual * fit.kept).T, fit.terms


@dataclass(frozen=True)
class Scales(VectorSum):
    """The clip factor, and that times the curvature. Bound: each lies from 0 to 1, so sqrt(2)."""

    fitting: Fitting
    bound = 2**0.5
    shape = (2,)

    def vectors(self, rows: Rows) -> Array:
        fit = rows.derived(self.fitting)
        classes = len(fit.residual) + 1  # impurity is at most 1 - 1 / classes
        return namespace(fit.kept).stack([fit.kept, fit.kept * fit.impurity * classes / (classes - 1)]).T


@dataclass(frozen=True)
class Gram(OuterSum):
    """The chosen terms' outer product, weighted by curvature c.

    Bound: c |z|^2 smooth_clip((c |z|^2)^2) is below 1.
    """

    design: Design
    weights: Array
    chosen: Integers
    scale: Floats  # [chosen]: brings the terms z to a typical norm of 1
    usual_impurity: float
    symmetric = True
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.chosen), len(self.chosen))

    def factors(self, rows: Rows) -> tuple[Array, Array]:
        design = rows.derived(self.design)
        p = softmax(design.times(self.weights))
        curvature = (1 - (p * p).sum(0)) / self.usual_impurity
        z = snap(design.columns(self.chosen) * like(self.scale / design.unit, p), 2**14)
        size = curvature * (z * z).sum(1)
        return z * (curvature * smooth_clip(size * size))[:, None], z


@dataclass(frozen=True)
class Probe(VectorSum):
    """How far a step would move the logits. Bound: m / (m + 4 expected) - 1/2 lies within 1/2 of 0."""

    design: Design
    step: Array  # [terms, classes]
    expected: float
    bound = 0.5
    shape = (1,)

    def vectors(self, rows: Rows) -> Array:
        changes = rows.derived(self.design).times(self.step)
        moved: Array = sum(change * change for change in changes)  # class by class, so the order is fixed
        return (moved / (moved + 4 * self.expected) - 0.5)[:, None]
