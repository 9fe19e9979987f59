"""Where there is signal to spare, waves and patches catch what the smooth terms miss.

First come fine effects of single columns, then pairs, then waves, then neighbourhoods. Each is kept only as
far as it helps rows that are left out of it. Every choice follows from noisy answers.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hushtab.arrays import Floats
from hushtab.methods.steered.axes import contrasts
from hushtab.methods.steered.grids import column_chances, product_grid, random_grids
from hushtab.methods.steered.patches import Grids, Patch
from hushtab.methods.steered.refining_questions import TRIAL_WEIGHT, CellSums, Trial
from hushtab.methods.steered.state import State, sizes
from hushtab.methods.steered.steps import Logits, PatchStep, Step, WaveStep
from hushtab.methods.steered.wave_fitting import draw_phases, fit_waves
from hushtab.methods.steered.waves import Waves
from hushtab.preprocess.basis import Basis, Kind
from hushtab.preprocess.slots import STEPS
from hushtab.privacy.queries import Asker

_MOST_CLASSES = 10
_MU_FOR_SMALL_CELLS = 0.5  # below this, a cell needs dozens of rows to show through the noise
_SIGNAL_FOR_PATCHES, _SIGNAL_FOR_WAVES = (500, 90), (190, 30)  # in all, and for each column
_SIGNAL_FOR_TWO_NEIGHBOURHOODS, _SIGNAL_FOR_COLUMNS, _SIGNAL_FOR_PAIRS = 1500, 12_000, 20_000
_BENT, _CLEARLY_BENT = (Kind.QUADRATIC, Kind.CUBIC, Kind.QUARTIC, Kind.PAIR), 0.055
_MOST_IN_NEIGHBOURHOOD, _NEIGHBOURHOOD_BREADTH = 12, 0.7
_BREADTHS = np.array([0.003, 0.01, 0.03, 0.1, 0.3, 1, 3])


class _Search(NamedTuple):
    """How to look for the groups of columns that deserve a grid."""

    coarse_bins: int
    fine_bins: int
    screening_part: float  # of what is left
    measuring_part: float
    least_evidence: float
    most_kept: int


_FOR_COLUMNS, _FOR_PAIRS = _Search(STEPS, STEPS, 0.22, 0.25, 3, 4), _Search(8, 32, 0.33, 0.5, 1.5, 8)


class Refining:
    def __init__(self, curator: Asker, basis: Basis) -> None:
        self.patches: tuple[Patch, ...] = ()
        self.waves: Waves | None = None
        self._curator, self._basis, self._whole = curator, basis, curator.remaining
        self._signal = basis.census.rows * min(curator.mu, 4.0)  # past that, the sample is the limit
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
            self._add_waves(state, strength, count=96, steps=8, part=1.0)
            return
        self._add_columns_and_pairs(np.argsort(-strength).tolist())
        part = float(np.clip(0.32 / self._curator.mu**0.5, 0.15, 0.5))
        evidence = self._add_waves(state, strength, count=192, steps=10, part=part)
        if evidence < 1.5 and self._spare < 4 and not self.patches:
            self.waves = None
            return
        if self._signal > _SIGNAL_FOR_TWO_NEIGHBOURHOODS and self._curator.mu > _MU_FOR_SMALL_CELLS:
            self._add_neighbourhood(strength, rows_in_cell=2, part=0.5)
        self._add_neighbourhood(strength, rows_in_cell=0.5, part=1.0)

    def _signal_over(self, in_all: float, for_each_column: float) -> float:
        return self._signal / max(in_all, for_each_column * len(self._basis.marginals))

    def _add_columns_and_pairs(self, strongest: list[int]) -> None:
        if self._signal > _SIGNAL_FOR_COLUMNS:
            numbers = [(column,) for column in strongest if self._basis.lookup.slots.is_number(column)]
            self._add_best_of(numbers[:24], _FOR_COLUMNS)
        if self._signal > _SIGNAL_FOR_PAIRS:
            patched = [patch.columns[0] for patch in self.patches]
            paired = [*dict.fromkeys(patched + strongest)][: int(np.clip(self._signal**0.5 / 16, 6, 16))]
            self._add_best_of(list(itertools.combinations(sorted(paired), 2)), _FOR_PAIRS)

    def _add_best_of(self, candidates: Sequence[tuple[int, ...]], search: _Search) -> None:
        """Screens groups of columns on coarse grids, then measures the few that stand out on fine ones."""
        screened = self._rank(candidates, search.coarse_bins, search.screening_part)[: search.most_kept]
        chosen = [patch.columns for evidence, patch in screened if evidence > search.least_evidence]
        measured = self._rank(chosen, search.fine_bins, search.measuring_part)
        if found := tuple(patch for evidence, patch in measured if evidence > 0):
            self._try(PatchStep(found), 0.04 * self._curator.remaining)

    def _rank(self, groups: Sequence[tuple[int, ...]], bins: int, part: float) -> list[tuple[float, Patch]]:
        grids = [product_grid(self._basis, group, bins) for group in groups]
        patches = self._measure(grids, part) if grids else []
        return sorted(map(_with_likeliest_breadth, patches), key=lambda each: -each[0])

    def _add_waves(self, state: State, strength: Floats, count: int, steps: int, part: float) -> float:
        phases = draw_phases(self._basis, state, strength, count, self._signal, self._rng)
        share = part * self._curator.remaining
        step = fit_waves(self._curator, state, self._logits, phases, steps, 0.95 * share)
        return self._try(step, 0.05 * share)

    def _add_neighbourhood(self, strength: Floats, rows_in_cell: float, part: float) -> None:
        """Spends this part of what is left. The stronger a column, the more finely the grids cut it."""
        rows, mu = self._basis.census.rows, self._curator.mu
        depth = int(np.clip(np.round(np.log2(rows * min(mu / 1.5, 1) / rows_in_cell)), 4, 16))
        # Enough grids and cells that their randomness is small beside the noise, and no more: noise is slow.
        count = int(np.clip(60 * mu, 32, 80))
        size = 2 ** int(np.clip(np.ceil(np.log2(rows * mu**2 / (2 * count))), 5, 8))
        chances = column_chances(strength, _MOST_IN_NEIGHBOURHOOD, 0.8)
        for_trial = 0.07 * part * self._curator.remaining
        grids = random_grids(self._basis, chances, count, depth, size, self._rng)
        (patch,) = self._measure([grids], 0.93 * part)
        by_grid = patch.sums.reshape(len(patch.sums), count, size)
        sums = by_grid - by_grid.mean(axis=2, keepdims=True)  # less what hashing adds to a cell on average
        patch = replace(patch, sums=sums.reshape(patch.sums.shape), breadth=_NEIGHBOURHOOD_BREADTH)
        self._try(PatchStep((patch,)), for_trial)

    def _measure(self, grids: list[Grids], part: float) -> list[Patch]:
        query = CellSums(self._logits, tuple(grids))
        seen, sigma = self._curator.ask(query, part * self._curator.remaining)
        residuals = contrasts(query.classes).T @ seen[:, :-1].T / query.scales[0]
        parts = np.split(np.vstack([residuals, seen[:, -1] / query.scales[1]]), query.starts[1:-1], axis=1)
        noise = float(sigma / query.scales[0]) ** 2
        return [Patch(each, sums, noise / len(each), 1.0) for each, sums in zip(grids, parts, strict=True)]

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


def _with_likeliest_breadth(patch: Patch) -> tuple[float, Patch]:
    """Empirical Bayes for one grid. Also gives the log likelihood ratio against there being no effect."""
    curvature = patch.floored(patch.sums[-1])
    variances = curvature + patch.noise + np.append(0, _BREADTHS)[:, None] * curvature**2
    energy, freedom = (patch.sums[:-1] ** 2).sum(axis=0), len(patch.sums) - 2
    likelihoods = -0.5 * (energy / variances + freedom * np.log(variances)).sum(axis=1)
    best = int(likelihoods[1:].argmax())
    return float(likelihoods[1 + best] - likelihoods[0]), replace(patch, breadth=float(_BREADTHS[best]))
