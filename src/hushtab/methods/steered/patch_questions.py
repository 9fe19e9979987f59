"""The two sums that refining asks for. These are its only lines that see a row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.methods.steered.patches import Grids, Patch
from hushtab.methods.steered.questions import Design, contrasts, smooth_clip
from hushtab.preprocess.slots import Slots
from hushtab.privacy.queries import Rows, SparseSum, VectorSum, View
from hushtab.privacy.rowwise import snap, softmax

_CURVATURE_PART = 0.2  # of the squared bound
_LONGEST_RESIDUAL = 2**0.5
TRIAL_WEIGHT = 0.75


def _clip_for(grids: Grids) -> float:
    """Clipping biases a cell's sum. It pays only in neighbourhoods, whose few rows would drown in noise."""
    return 1.0 if len(grids) > 1 else _LONGEST_RESIDUAL


@dataclass(frozen=True, eq=False)
class Logits(View[Floats]):
    """[classes, rows]. Each patch leaves the row itself out, so residuals stay like those of new rows."""

    design: Design
    weights: Floats
    earlier: "Logits | None" = None
    patches: tuple[Patch, ...] = ()  # on top of the earlier logits; all measured by one query
    lasting = True

    @property
    def slots(self) -> Slots:
        return self.design.packed.lookup.slots

    def plus(self, patches: tuple[Patch, ...]) -> "Logits":
        return Logits(self.design, self.weights, self, patches)

    def compute(self, rows: Rows) -> Floats:
        if self.earlier is None:
            return np.asarray(rows.derived(self.design).times(self.weights))
        return rows.derived(self.earlier) + self.earlier.shifts(self.patches, rows)

    def own_parts(self, rows: Rows, grids: Grids) -> Floats:
        """What each row adds to its cells, [classes + 1, rows]: its residual, then its curvature."""
        p = softmax(rows.derived(self))
        residual = (np.arange(len(p))[:, None] == rows.y) - p
        if (clip := _clip_for(grids)) < _LONGEST_RESIDUAL:
            residual = snap(residual * smooth_clip((residual * residual).sum(0) / clip**2))
        return np.vstack([residual, (1 - (p * p).sum(0)) / (len(p) - 1)])

    def shifts(self, patches: tuple[Patch, ...], rows: Rows) -> Floats:
        own, slots = self.own_parts(rows, patches[0].grids), rows.derived(self.slots)
        return np.sum([patch.shifts(slots, own) for patch in patches], axis=0)  # type: ignore[no-any-return]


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
        return (1 - _CURVATURE_PART) ** 0.5 / _clip_for(self.grids[0]), _CURVATURE_PART**0.5 * self.classes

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
    """The log likelihood's slope and curvature in the patches' common weight, each row left out of them.

    Bound: the pair is clipped to a length below 1.
    """

    logits: Logits
    patches: tuple[Patch, ...]
    stage = "refining"
    bound = 1.0
    shape = (2,)

    def vectors(self, rows: Rows) -> Floats:
        shifts = self.logits.shifts(self.patches, rows)  # on a lattice, like p: the sums below are exact
        p = softmax(rows.derived(self.logits) + TRIAL_WEIGHT * shifts)
        mean = (p * shifts).sum(0)
        slope, curvature = shifts[rows.y, np.arange(len(rows))] - mean, (p * shifts**2).sum(0) - mean * mean
        return np.asarray(np.array([slope, curvature]) * smooth_clip(slope**2 + curvature**2)).T
