"""Where there is signal to spare, waves and patches catch what the smooth terms miss.

First come fine effects of single columns, then pairs, then waves, then neighbourhoods. Each is kept only as
far as it helps rows that are left out of it. Every choice follows from noisy answers.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from hushtab.arrays import Floats
from hushtab.methods.steered.patch_fitting import (
    FOR_COLUMNS,
    FOR_PAIRS,
    Search,
    draw_neighbourhood,
    fit_best_of,
    fit_neighbourhood,
)
from hushtab.methods.steered.patches import Patch
from hushtab.methods.steered.refining_questions import TRIAL_WEIGHT, Trial
from hushtab.methods.steered.screening import interacting_columns
from hushtab.methods.steered.state import State, sizes
from hushtab.methods.steered.steps import Logits, PatchStep, Step, WaveStep
from hushtab.methods.steered.wave_fitting import draw_phases, fit_waves
from hushtab.methods.steered.waves import Waves
from hushtab.preprocess.basis import Basis, Kind
from hushtab.privacy.queries import Asker

_MOST_CLASSES = 10
_MU_FOR_SMALL_CELLS = 0.5  # below this, a cell needs dozens of rows to show through the noise
_SIGNAL_FOR_PATCHES, _SIGNAL_FOR_WAVES = (500, 90), (190, 30)  # in all, and for each column
_SIGNAL_FOR_TWO_NEIGHBOURHOODS, _SIGNAL_FOR_COLUMNS, _SIGNAL_FOR_PAIRS = 1500, 12_000, 20_000
_FEW_WAVES, _MANY_WAVES, _SLOW_ROWS = (96, 8), (192, 10), 200_000  # waves, and steps to fit them
_MOST_SCREENED = 32
_LEAST_EVIDENCE, _PLENTY_TO_SPARE = 1.5, 4
_BENT, _CLEARLY_BENT = (Kind.QUADRATIC, Kind.CUBIC, Kind.QUARTIC, Kind.PAIR), 0.055


class Refining:
    def __init__(self, curator: Asker, basis: Basis) -> None:
        self.patches: tuple[Patch, ...] = ()
        self.waves: Waves | None = None
        self._curator, self._basis, self._whole = curator, basis, curator.remaining
        self._signal = basis.counts.rows * min(curator.mu, 4.0)  # past that, the sample is the limit
        self._spare = self._signal_over(*_SIGNAL_FOR_PATCHES)
        cells_show = curator.mu > _MU_FOR_SMALL_CELLS or self._signal > _SIGNAL_FOR_COLUMNS
        self._affords_patches = cells_show and self._spare >= 1
        self._rng = np.random.default_rng(0)  # grids and waves are public: only the noise must be secret

    def share(self, state: State) -> float:
        """What the rounds should leave. Terms that are bent or paired are a sign of more to find."""
        # A row cannot leave out its person's other rows, so with persons nothing could be tried fairly.
        if state.classes > _MOST_CLASSES or self._curator.unit == "person":
            return 0.0
        bent = _energies(state)[np.isin(state.terms.kind, _BENT)].sum() * state.usual_impurity
        is_bent = bent > _CLEARLY_BENT * max(self._signal / 2000, 1) ** 0.25
        if self._affords_patches:
            return float(min(0.3 + 0.07 * np.log2(self._spare), 0.5) + 0.2 * is_bent) * self._whole
        return 0.4 * self._whole if is_bent and self._signal_over(*_SIGNAL_FOR_WAVES) >= 1 else 0.0

    def run(self, state: State) -> None:
        """Spends what is left, unless it finds nothing early on and the terms have more use for it."""
        self._logits, strength = Logits(state.design, state.model), _column_strengths(self._basis, state)
        if not self._affords_patches:
            self._add_waves(state, strength, *_FEW_WAVES, part=1.0)
            return
        self._add_columns_and_pairs(state, np.argsort(-strength).tolist())
        part = float(np.clip(0.32 / self._curator.mu**0.5, 0.15, 0.5))
        count, steps = _MANY_WAVES if state.rows < _SLOW_ROWS else _FEW_WAVES
        evidence = self._add_waves(state, strength, count, steps, part)
        if evidence < _LEAST_EVIDENCE and self._spare < _PLENTY_TO_SPARE and not self.patches:
            self.waves = None
            return
        if self._signal > _SIGNAL_FOR_TWO_NEIGHBOURHOODS and self._curator.mu > _MU_FOR_SMALL_CELLS:
            self._add_neighbourhood(strength, rows_in_cell=2, part=0.5)
        self._add_neighbourhood(strength, rows_in_cell=0.5, part=1.0)

    def _signal_over(self, in_all: float, for_each_column: float) -> float:
        return self._signal / max(in_all, for_each_column * len(self._basis.marginals))

    def _add_columns_and_pairs(self, state: State, strongest: list[int]) -> None:
        if self._signal > _SIGNAL_FOR_COLUMNS:
            numbers = [(column,) for column in strongest if self._basis.lookup.binning.is_number(column)]
            self._add_best_of(numbers[:24], FOR_COLUMNS)
        if self._signal > _SIGNAL_FOR_PAIRS:
            first = [patch.columns[0] for patch in self.patches]
            most = int(np.clip(self._signal**0.5 / 16, 6, 15))
            if len(strongest) > most:
                screened, share = strongest[:_MOST_SCREENED], 0.08 * self._curator.remaining
                first = interacting_columns(self._curator, state, self._logits, screened, share) + first
            paired = [*dict.fromkeys(strongest[:3] + first + strongest)][:most]
            self._add_best_of(list(itertools.combinations(sorted(paired), 2)), FOR_PAIRS)

    def _add_best_of(self, candidates: Sequence[tuple[int, ...]], search: Search) -> None:
        if found := fit_best_of(self._curator, self._basis, self._logits, candidates, search):
            self._try(PatchStep(found), 0.04 * self._curator.remaining)

    def _add_waves(self, state: State, strength: Floats, count: int, steps: int, part: float) -> float:
        phases = draw_phases(self._basis, state, strength, count, self._signal, self._rng)
        share = part * self._curator.remaining
        step = fit_waves(self._curator, state, self._logits, phases, steps, 0.95 * share)
        return self._try(step, 0.05 * share)

    def _add_neighbourhood(self, strength: Floats, rows_in_cell: float, part: float) -> None:
        grids = draw_neighbourhood(self._basis, strength, self._curator.mu, rows_in_cell, self._rng)
        share = part * self._curator.remaining
        patch = fit_neighbourhood(self._curator, self._logits, grids, 0.93 * share)
        self._try(PatchStep((patch,)), 0.07 * share)

    def _try(self, step: Step, share: float) -> float:
        """Takes the step at the weight that suits left-out rows best, unless that is next to nothing.

        Gives that weight as a z-score.
        """
        share = min(share, self._curator.remaining)  # rounding may have left a hair less
        (slope, curvature), sigma = self._curator.ask(Trial(self._logits, step), share)
        curvature = max(curvature, 0) + 0.5 * sigma
        best = TRIAL_WEIGHT + slope / curvature
        doubt = (curvature + sigma**2) / curvature**2  # the variance of that Newton estimate
        weight = float(min(best / (1 + doubt), 2.0))
        if weight > 0.15:
            step = step.weighted(weight)
            self._logits = self._logits.plus(step)
            if isinstance(step, WaveStep):
                self.waves = step.waves
            else:
                self.patches += step.patches
        return float(best / doubt**0.5)


def _energies(state: State) -> Floats:
    """The variance of the logits that each term accounts for, with flat axes counting less."""
    return np.asarray(sizes(state.average * state.axes.curvatures**0.5) ** 2 * state.terms.variance)


def _column_strengths(basis: Basis, state: State) -> Floats:
    """The spread of the logits that each column accounts for, alone and in pairs."""
    energy, alone = _energies(state), len(basis.column)
    columns = np.concatenate([basis.column[1:], *basis.column[state.terms.pairs]])
    shared = np.concatenate([energy[1:alone], energy[alone:] / 2, energy[alone:] / 2])
    return np.sqrt(np.bincount(columns, shared, len(basis.marginals)))
