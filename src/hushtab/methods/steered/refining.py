"""Where there is signal to spare, patches catch what the smooth terms miss.

First come fine effects of single columns, then pairs, then neighbourhoods. A patch is kept only as far as
it helps rows that are left out of it. Every choice follows from noisy answers.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hushtab.arrays import Floats
from hushtab.methods.steered.grids import product_grid, random_grids
from hushtab.methods.steered.patch_questions import TRIAL_WEIGHT, CellSums, Logits, Trial
from hushtab.methods.steered.patches import Grids, Patch
from hushtab.methods.steered.questions import contrasts
from hushtab.methods.steered.state import State, sizes
from hushtab.preprocess.basis import Basis
from hushtab.preprocess.slots import STEPS
from hushtab.privacy.curator import Curator
from hushtab.privacy.queries import Asker

_MU_FOR_SMALL_CELLS = 0.5  # below this, a cell needs dozens of rows to show through the noise
_LEAST_SIGNAL, _SIGNAL_A_COLUMN, _SIGNAL_A_COLUMN_FOR_LARGE_CELLS = 500, 90, 400
_SIGNAL_FOR_TWO_NEIGHBOURHOODS, _SIGNAL_FOR_COLUMNS, _SIGNAL_FOR_PAIRS = 1500, 12_000, 20_000
_MOST_IN_NEIGHBOURHOOD, _NEIGHBOURHOOD_BREADTH = 12, 0.5
_MOST_CLASSES = 10
_BREADTHS = np.array([0.003, 0.01, 0.03, 0.1, 0.3, 1, 3])
_CONVINCING, _MOST_KEPT = 3.0, 4


def _signal(curator: Asker, basis: Basis) -> float:
    return basis.census.rows * min(curator.mu, 4.0)  # past that, the sample is the limit, not the noise


def share_for_refining(curator: Asker, basis: Basis) -> float:
    """Nothing, unless the smooth terms can spare it."""
    if isinstance(curator, Curator) and curator.guarantee.unit == "person":
        return 0.0  # a row cannot leave out its person's other rows, so a patch could not be tried fairly
    a_column = _SIGNAL_A_COLUMN if curator.mu > _MU_FOR_SMALL_CELLS else _SIGNAL_A_COLUMN_FOR_LARGE_CELLS
    spare = _signal(curator, basis) / max(_LEAST_SIGNAL, a_column * len(basis.marginals))
    if spare < 1 or len(basis.census.class_shares) > _MOST_CLASSES:
        return 0.0
    return min(0.28 + 0.07 * float(np.log2(spare)), 0.5) * curator.remaining


def refine(curator: Asker, basis: Basis, state: State) -> tuple[Patch, ...]:
    """Spends the rest of the budget."""
    refining = _Refining(curator, basis, Logits(state.design, state.average))
    signal, strength = _signal(curator, basis), _column_strengths(basis, state)
    strongest = np.argsort(-strength).tolist()
    if signal > _SIGNAL_FOR_COLUMNS:
        numbers = [(column,) for column in strongest if basis.lookup.slots.is_number(column)]
        refining.add_best_of(numbers[:24], STEPS, STEPS)
    if signal > _SIGNAL_FOR_PAIRS:
        paired = sorted(strongest[: int(np.clip(signal**0.5 / 16, 6, 16))])
        refining.add_best_of(list(itertools.combinations(paired, 2)), 8, 16)
    if signal > _SIGNAL_FOR_TWO_NEIGHBOURHOODS and curator.mu > _MU_FOR_SMALL_CELLS:
        refining.add_neighbourhood(strength, rows_in_cell=2, part=0.5)
    refining.add_neighbourhood(strength, rows_in_cell=0.5, part=1.0)
    return refining.patches


def _column_strengths(basis: Basis, state: State) -> Floats:
    """The spread of the logits that each column accounts for, alone and in pairs."""
    energy, alone = sizes(state.average) ** 2 * state.terms.variance, len(basis.column)
    columns = np.concatenate([basis.column[1:], *basis.column[state.terms.pairs]])
    shared = np.concatenate([energy[1:alone], energy[alone:] / 2, energy[alone:] / 2])
    return np.sqrt(np.bincount(columns, shared, len(basis.marginals)))


class _Refining:
    def __init__(self, curator: Asker, basis: Basis, logits: Logits) -> None:
        self.curator, self.basis, self.logits = curator, basis, logits
        self.patches: tuple[Patch, ...] = ()
        self.rng = np.random.default_rng(0)  # grids are public: only the noise must be unpredictable

    def add_best_of(self, candidates: Sequence[tuple[int, ...]], coarse: int, fine: int) -> None:
        """Screens groups of columns on coarse grids, then measures the few that stand out on fine ones."""
        if not candidates:
            return
        screened = self._measure([product_grid(self.basis, group, coarse) for group in candidates], 0.22)
        ranked = sorted(map(_with_likeliest_breadth, screened), key=lambda each: -each[0])[:_MOST_KEPT]
        if chosen := [patch.grids.columns for evidence, patch in ranked if evidence > _CONVINCING]:
            measured = self._measure([product_grid(self.basis, group, fine) for group in chosen], 0.25)
            found = [patch for evidence, patch in map(_with_likeliest_breadth, measured) if evidence > 0]
            self._try(found, 0.04)

    def add_neighbourhood(self, strength: Floats, rows_in_cell: float, part: float) -> None:
        """Spends this part of what is left. The stronger a column, the more finely the grids cut it."""
        is_strong = strength >= np.sort(strength)[-_MOST_IN_NEIGHBOURHOOD:][0]
        chances = is_strong * (strength + 0.03 * strength.max()) ** 0.8
        rows, mu = self.basis.census.rows, self.curator.mu
        depth = int(np.clip(np.round(np.log2(rows * min(mu / 1.5, 1) / rows_in_cell)), 4, 16))
        # Enough grids and cells that their randomness is small beside the noise, and no more: noise is slow.
        count = int(np.clip(60 * mu, 32, 80))
        size = 2 ** int(np.clip(np.ceil(np.log2(rows * mu**2 / (2 * count))), 5, 8))
        grids = random_grids(self.basis, chances / chances.sum(), count, depth, size, self.rng)
        (patch,) = self._measure([grids], 0.92 * part)
        by_grid = patch.sums.reshape(len(patch.sums), count, size)
        sums = by_grid - by_grid.mean(axis=2, keepdims=True)  # less what hashing adds to a cell on average
        patch = replace(patch, sums=sums.reshape(patch.sums.shape), breadth=_NEIGHBOURHOOD_BREADTH)
        self._try([patch], 0.08 * part / (1 - 0.92 * part) if part < 1 else 1.0)

    def _measure(self, grids: list[Grids], part: float) -> list[Patch]:
        query = CellSums(self.logits, tuple(grids))
        seen, sigma = self.curator.ask(query, part * self.curator.remaining)
        residuals = contrasts(query.classes).T @ seen[:, :-1].T / query.scales[0]
        parts = np.split(np.vstack([residuals, seen[:, -1] / query.scales[1]]), query.starts[1:-1], axis=1)
        noise = float(sigma / query.scales[0]) ** 2
        return [Patch(each, sums, noise / len(each), 1.0) for each, sums in zip(grids, parts, strict=True)]

    def _try(self, patches: list[Patch], part: float) -> None:
        """Adds the patches at the weight that suits left-out rows best, unless that is next to nothing."""
        if not patches:
            return
        (slope, curvature), sigma = self.curator.ask(
            Trial(self.logits, tuple(patches)), part * self.curator.remaining
        )
        curvature = max(curvature, 0) + 0.5 * sigma
        doubt = (curvature + sigma**2) / curvature**2  # the variance of the Newton estimate below
        weight = min((TRIAL_WEIGHT + slope / curvature) / (1 + doubt), 2.0)
        if weight > 0.15:
            weighted = tuple(replace(patch, weight=float(weight)) for patch in patches)
            self.patches, self.logits = self.patches + weighted, self.logits.plus(weighted)


def _with_likeliest_breadth(patch: Patch) -> tuple[float, Patch]:
    """Empirical Bayes for one grid. Also gives the log likelihood ratio against there being no effect."""
    curvature = patch.floored(patch.sums[-1])
    variances = curvature + patch.noise + np.append(0, _BREADTHS)[:, None] * curvature**2
    energy, freedom = (patch.sums[:-1] ** 2).sum(axis=0), len(patch.sums) - 2
    likelihoods = -0.5 * (energy / variances + freedom * np.log(variances)).sum(axis=1)
    best = int(likelihoods[1:].argmax())
    return float(likelihoods[1 + best] - likelihoods[0]), replace(patch, breadth=float(_BREADTHS[best]))
