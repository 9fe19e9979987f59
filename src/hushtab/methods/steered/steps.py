"""Refining's steps, and the logits that they add up to, as a row that is in the table must see them.

A step has been fitted to the row's own label too. That part is left out, so that the row's residual stays
like a new row's. Every factor here is on a lattice, so no row's result depends on another, to the last bit.
"""

from dataclasses import dataclass, replace

import numpy as np

from hushtab.arrays import Floats
from hushtab.methods.steered.corrections import bounded_shifts
from hushtab.methods.steered.patches import Grids, Patch
from hushtab.methods.steered.questions import Design, smooth_clip
from hushtab.methods.steered.waves import Waves
from hushtab.preprocess.binning import Binning
from hushtab.privacy.queries import Rows, View
from hushtab.privacy.rowwise import snap, softmax

_LONGEST_RESIDUAL = 2**0.5


def clip_for(grids: Grids) -> float:
    """Clipping biases a cell's sum. It pays only in neighbourhoods, whose few rows would drown in noise."""
    return 0.85 if len(grids) > 1 else _LONGEST_RESIDUAL


@dataclass(frozen=True, eq=False)
class Logits(View[Floats]):
    """[classes, rows]"""

    design: Design
    weights: Floats
    earlier: "Logits | None" = None
    step: "Step | None" = None  # on top of the earlier logits
    lasting = True

    @property
    def slots(self) -> Binning:
        return self.design.packed.lookup.binning

    def plus(self, step: "Step") -> "Logits":
        return Logits(self.design, self.weights, self, step)

    def compute(self, rows: Rows) -> Floats:
        if self.earlier is None or self.step is None:
            return np.asarray(rows.derived(self.design).times(self.weights))
        return rows.derived(self.earlier) + self.step.shifts(self.earlier, rows)

    def own_parts(self, rows: Rows, grids: Grids) -> Floats:
        """What each row adds to its cells, [classes + 1, rows]: its residual, then its curvature."""
        p = softmax(rows.derived(self))
        residual = _residuals(p, rows)
        if (clip := clip_for(grids)) < _LONGEST_RESIDUAL:
            residual = snap(residual * smooth_clip((residual * residual).sum(0) / clip**2))
        return np.vstack([residual, (1 - (p * p).sum(0)) / (len(p) - 1)])


@dataclass(frozen=True)
class PatchStep:
    patches: tuple[Patch, ...]  # all measured by one query

    def shifts(self, logits: Logits, rows: Rows) -> Floats:
        own, slots = logits.own_parts(rows, self.patches[0].grids), rows.derived(logits.slots)
        return np.asarray(np.sum([patch.shifts(slots, own) for patch in self.patches], axis=0))

    def weighted(self, weight: float) -> "PatchStep":
        return PatchStep(tuple(replace(patch, weight=weight) for patch in self.patches))


@dataclass(frozen=True)
class WaveStep:
    waves: Waves
    leverage: Floats  # [classes, classes]: about how far a row's own residual moved its logits

    def shifts(self, logits: Logits, rows: Rows) -> Floats:
        shifts = self.waves.shifts(rows.derived(logits.slots))
        residual = _residuals(softmax(rows.derived(logits) + shifts), rows)
        return bounded_shifts(shifts - bounded_shifts(self.leverage) @ residual)

    def weighted(self, weight: float) -> "WaveStep":
        return WaveStep(Waves(self.waves.phases, weight * self.waves.weights), weight * self.leverage)


Step = PatchStep | WaveStep


def _residuals(p: Floats, rows: Rows) -> Floats:
    return np.asarray((np.arange(len(p))[:, None] == rows.y) - p)
