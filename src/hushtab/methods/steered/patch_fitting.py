"""Measures patches: on the grids that stand out from a screening, or on a neighbourhood's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hushtab.arrays import Floats
from hushtab.methods.steered.axes import contrasts
from hushtab.methods.steered.grids import column_chances, product_grid, random_grids
from hushtab.methods.steered.patches import Grids, Patch
from hushtab.methods.steered.refining_questions import CellSums
from hushtab.methods.steered.steps import Logits
from hushtab.preprocess.basis import Basis
from hushtab.preprocess.binning import RANK_BINS
from hushtab.privacy.queries import Asker

_MOST_IN_NEIGHBOURHOOD, _NEIGHBOURHOOD_BREADTH = 12, 0.7
_BREADTHS = np.array([0.003, 0.01, 0.03, 0.1, 0.3, 1, 3])


class Search(NamedTuple):
    """How to look for the groups of columns that deserve a grid."""

    coarse_bins: int
    fine_bins: int
    screening_part: float  # of what is left
    measuring_part: float
    least_evidence: float
    most_kept: int


FOR_COLUMNS, FOR_PAIRS = Search(RANK_BINS, RANK_BINS, 0.22, 0.25, 3, 4), Search(8, 32, 0.33, 0.5, 1.5, 8)


def fit_best_of(
    curator: Asker, basis: Basis, logits: Logits, candidates: Sequence[tuple[int, ...]], search: Search
) -> tuple[Patch, ...]:
    """Screens groups of columns on coarse grids, then measures the few that stand out on fine ones."""

    def ranked(groups: Sequence[tuple[int, ...]], bins: int, part: float) -> list[tuple[float, Patch]]:
        grids = [product_grid(basis, group, bins) for group in groups]
        patches = _measure(curator, logits, grids, part * curator.remaining) if grids else []
        return sorted(map(_with_likeliest_breadth, patches), key=lambda each: -each[0])

    screened = ranked(candidates, search.coarse_bins, search.screening_part)[: search.most_kept]
    chosen = [patch.columns for evidence, patch in screened if evidence > search.least_evidence]
    measured = ranked(chosen, search.fine_bins, search.measuring_part)
    return tuple(patch for evidence, patch in measured if evidence > 0)


def draw_neighbourhood(
    basis: Basis, strength: Floats, mu: float, rows_in_cell: float, rng: np.random.Generator
) -> Grids:
    """The stronger a column, the more finely the grids cut it."""
    rows = basis.counts.rows
    depth = int(np.clip(np.round(np.log2(rows * min(mu / 1.5, 1) / rows_in_cell)), 4, 16))
    # Enough grids and cells that their randomness is small beside the noise, and no more: noise is slow.
    count = int(np.clip(60 * mu, 32, 80))
    size = 2 ** int(np.clip(np.ceil(np.log2(rows * mu**2 / (2 * count))), 5, 8))
    return random_grids(basis, column_chances(strength, _MOST_IN_NEIGHBOURHOOD, 0.8), count, depth, size, rng)


def fit_neighbourhood(curator: Asker, logits: Logits, grids: Grids, share: float) -> Patch:
    (patch,) = _measure(curator, logits, [grids], share)
    by_grid = patch.sums.reshape(len(patch.sums), len(grids), grids.size)
    sums = by_grid - by_grid.mean(axis=2, keepdims=True)  # less what hashing adds to a cell on average
    return replace(patch, sums=sums.reshape(patch.sums.shape), breadth=_NEIGHBOURHOOD_BREADTH)


def _measure(curator: Asker, logits: Logits, grids: list[Grids], share: float) -> list[Patch]:
    query = CellSums(logits, tuple(grids))
    seen, sigma = curator.ask(query, share)
    residuals = contrasts(query.classes).T @ seen[:, :-1].T / query.scales[0]
    parts = np.split(np.vstack([residuals, seen[:, -1] / query.scales[1]]), query.starts[1:-1], axis=1)
    noise = float(sigma / query.scales[0]) ** 2
    return [Patch(each, sums, noise / len(each), 1.0) for each, sums in zip(grids, parts, strict=True)]


def _with_likeliest_breadth(patch: Patch) -> tuple[float, Patch]:
    """Empirical Bayes for one grid. Also gives the log likelihood ratio against there being no effect."""
    curvature = patch.floored(patch.sums[-1])
    variances = curvature + patch.noise + np.append(0, _BREADTHS)[:, None] * curvature**2
    energy, freedom = (patch.sums[:-1] ** 2).sum(axis=0), len(patch.sums) - 2
    likelihoods = -0.5 * (energy / variances + freedom * np.log(variances)).sum(axis=1)
    best = int(likelihoods[1:].argmax())
    return float(likelihoods[1 + best] - likelihoods[0]), replace(patch, breadth=float(_BREADTHS[best]))
