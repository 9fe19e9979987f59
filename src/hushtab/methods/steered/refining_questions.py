"""The sums that refining asks for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.methods.steered.axes import contrasts
from hushtab.methods.steered.corrections import bounded_shifts
from hushtab.methods.steered.patches import Grids
from hushtab.methods.steered.questions import Gradient, smooth_clip
from hushtab.methods.steered.steps import Logits, Step, clip_for
from hushtab.methods.steered.waves import Phases
from hushtab.privacy.queries import OuterSum, Rows, SparseSum, VectorSum
from hushtab.privacy.rowwise import ScaledVectors, softmax

_CURVATURE_PART = 0.1  # of the squared bound
TRIAL_WEIGHT = 0.75


class ResidualGradient(Gradient):
    """The rounds' gradient, with the same bound, asked of waves or products on top of the fitted logits."""

    stage = "refining"


@dataclass(frozen=True)
class MeanWave(OuterSum):
    """The waves, each row weighted by its curvature.

    Bound: the weight is at most 1. The focused waves are 1 long, but for their rounding and the focus's.
    """

    logits: Logits
    phases: Phases
    usual_impurity: float
    stage = "refining"
    bound = 1.02

    @property
    def shape(self) -> tuple[int, ...]:
        return (1, 2 * len(self.phases))

    @property
    def usual_weight(self) -> float:
        return 0.85 * self.usual_impurity / self._full_impurity

    @property
    def _full_impurity(self) -> float:
        return max(2 * self.usual_impurity, 0.3)

    def factors(self, rows: Rows) -> tuple[Floats, ScaledVectors]:
        p = softmax(rows.derived(self.logits))
        weight = np.clip((1 - (p * p).sum(0)) / self._full_impurity, 0, 1)
        return weight[:, None], rows.derived(self.phases).scaled_by(self.phases.focus)


@dataclass(frozen=True)
class CellSums(SparseSum):
    """Each cell's sum of residuals, as contrasts, and of curvature: [cells, classes].

    Bound: a row lies in one cell of each grid. There its residual is within the clip and its curvature
    is at most 1 / classes, and `scales` makes the two together at most 1 long. So sqrt(grids).
    """

    logits: Logits
    grids: tuple[Grids, ...]
    stage = "refining"

    @property
    def classes(self) -> int:
        return int(self.logits.weights.shape[1])

    @property
    def bound(self) -> float:
        return float(sum(map(len, self.grids)) ** 0.5)

    @cached_property
    def starts(self) -> Integers:
        return np.cumsum([0, *(len(grids) * grids.size for grids in self.grids)])

    @property
    def shape(self) -> tuple[int, ...]:
        return (int(self.starts[-1]), self.classes)

    @property
    def scales(self) -> tuple[float, float]:
        """What the residuals and the curvature are multiplied by."""
        return (1 - _CURVATURE_PART) ** 0.5 / clip_for(self.grids[0]), _CURVATURE_PART**0.5 * self.classes

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        own, slots = self.logits.own_parts(rows, self.grids[0]), rows.derived(self.logits.slots)
        vector = np.vstack([contrasts(self.classes) @ own[:-1] * self.scales[0], own[-1] * self.scales[1]]).T
        cells = np.hstack(
            [each.cells(slots) + start for each, start in zip(self.grids, self.starts, strict=False)]
        )
        positions = (cells * self.classes).repeat(self.classes, axis=1) + np.arange(
            cells.shape[1] * self.classes
        ) % self.classes
        return positions, np.tile(vector, cells.shape[1])


@dataclass(frozen=True)
class Trial(VectorSum):
    """The log likelihood's slope and curvature in the step's weight, with each row left out of the step.

    Bound: the pair is clipped to a length below the bound.
    """

    logits: Logits
    step: Step
    stage = "refining"
    bound = 0.7
    shape = (2,)

    def vectors(self, rows: Rows) -> Floats:
        shifts = bounded_shifts(self.step.shifts(self.logits, rows))  # so that the sums below are exact
        p = softmax(rows.derived(self.logits) + TRIAL_WEIGHT * shifts)
        mean = (p * shifts).sum(0)
        slope, curvature = shifts[rows.y, np.arange(len(rows))] - mean, (p * shifts**2).sum(0) - mean * mean
        size = (slope**2 + curvature**2) / self.bound**2
        return np.asarray(np.array([slope, curvature]) * smooth_clip(size)).T
