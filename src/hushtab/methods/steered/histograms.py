"""Residual histograms: lays out their grids from the noisy marginals alone, and measures them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from hushtab.arrays import Floats, Integers
from hushtab.methods.steered.refining_queries import CellSums, HistogramStep, RawPredictions
from hushtab.methods.steered.sampling import Sample, Sampler
from hushtab.models.terms import Grids, ResidualHistogram
from hushtab.preprocess.basis import Basis
from hushtab.preprocess.binning import RANK_BINS
from hushtab.privacy.queries import Splittable

_PRIOR_VARIANCES = np.array([0.003, 0.01, 0.03, 0.1, 0.3, 1, 3])  # that a single grid chooses among
_WEAK_COLUMN_FLOOR = 0.045  # of the greatest strength: gives a chance to columns with no effect alone
# Random grids. More and finer ones resolve more, but each cell is a slow draw of noise.
_MOST_COLUMNS, _STRENGTH_POWER, _RANDOM_PRIOR = 12, 0.8, 0.7
_GRIDS_PER_MU, _GRIDS, _CELL_BITS = 60, (32, 80), (5, 8)
_MU_FOR_FULL_DEPTH, _DEPTHS, _DEEPEST_COLUMN = 1.5, (4, 16), 7  # a depth is a number of halvings
_CUT_DENSITY = 0.85  # a little under 1, since a random start adds an interval
_ORDER_JITTER = 0.2  # the least factor on a level's share: less shuffles the levels more
SCREENING_SIZE, MEASURING_SIZE = 4, 32  # on a large table, in usual samples: see `Sampler`

_Weighed = tuple[float, ResidualHistogram]  # with the log likelihood ratio against there being no effect


class Search(NamedTuple):
    """How to look for the groups of columns that deserve a grid."""

    coarse_intervals: int
    fine_intervals: int
    screening_part: float  # of what is left
    measuring_part: float
    least_evidence: float  # a log likelihood ratio
    most_chosen: int


FOR_COLUMNS, FOR_PAIRS = Search(RANK_BINS, RANK_BINS, 0.22, 0.25, 3, 4), Search(8, 32, 0.33, 0.5, 1.5, 8)


def fit_best_grids(
    curator: Splittable,
    sampler: Sampler,
    basis: Basis,
    raw: RawPredictions,
    candidates: Sequence[tuple[int, ...]],
    search: Search,
) -> HistogramStep | None:
    """Screens groups of columns on coarse grids, then measures the few that stand out on fine ones."""

    def ranked(groups: Sequence[tuple[int, ...]], intervals: int, part: float, size: float) -> list[_Weighed]:
        grids = tuple(_product_grid(basis, group, intervals) for group in groups)
        if not grids:
            return []
        terms = _measure(
            sampler.one(curator, part * curator.remaining, "refining", size), CellSums(raw, grids)
        )
        return sorted((_weighed(term, raw.outcome.dimensions) for term in terms), key=lambda each: -each[0])

    screened = ranked(candidates, search.coarse_intervals, search.screening_part, SCREENING_SIZE)[
        : search.most_chosen
    ]
    chosen = [term.columns for evidence, term in screened if evidence > search.least_evidence]
    measured = ranked(chosen, search.fine_intervals, search.measuring_part, MEASURING_SIZE)
    terms = tuple(term for evidence, term in measured if evidence > 0)
    return HistogramStep(terms) if terms else None


def fit_random_grids(sample: Sample, raw: RawPredictions, grids: Grids) -> HistogramStep:
    (term,) = _measure(sample, CellSums(raw, (grids,)))
    by_grid = term.sums.reshape(len(term.sums), len(grids), grids.size)
    sums = by_grid - by_grid.mean(axis=2, keepdims=True)  # less what hashing adds to a cell on average
    return HistogramStep((replace(term, sums=sums.reshape(len(sums), -1), prior_variance=_RANDOM_PRIOR),))


def _measure(sample: Sample, query: CellSums) -> list[ResidualHistogram]:
    """A step is a ratio of a cell's sums, so a sample's need no scaling."""
    seen, sigma = sample.ask(query)
    residuals = query.raw.outcome.contrasts.T @ seen[:-1] / query.scales[0]
    parts = np.split(np.vstack([residuals, seen[-1] / query.scales[1]]), query.starts[1:-1], axis=1)
    noise = float(sigma / query.scales[0]) ** 2
    return [ResidualHistogram(g, s, noise / len(g), 1.0) for g, s in zip(query.grids, parts, strict=True)]


def _weighed(term: ResidualHistogram, dimensions: int) -> _Weighed:
    """Chooses one grid's prior variance by empirical Bayes."""
    curvature, squares = term.floored(term.sums[-1]), (term.sums[:-1] ** 2).sum(axis=0)
    variances = curvature + term.noise + np.append(0, _PRIOR_VARIANCES)[:, None] * curvature**2
    likelihoods = -0.5 * (squares / variances + dimensions * np.log(variances)).sum(axis=1)
    best = int(likelihoods[1:].argmax())
    evidence = float(likelihoods[1 + best] - likelihoods[0])
    return evidence, replace(term, prior_variance=float(_PRIOR_VARIANCES[best]))


def _product_grid(basis: Basis, columns: tuple[int, ...], intervals: int) -> Grids:
    """One grid with a cell for each combination of the columns' intervals, or commonest levels."""
    offsets, size = [], 1
    for column in columns:
        marginal = basis.marginals[column]
        if basis.lookup.binning.is_number(column):
            if_missing = intervals if marginal.missing else intervals // 2
            groups = np.append(np.arange(RANK_BINS) * intervals // RANK_BINS, if_missing)
        else:  # rare levels share the last
            groups = np.minimum(np.argsort(np.argsort(-marginal.shares)), 2 * intervals - 1)
        offsets.append((groups[:, None] * size).astype(np.uint16))
        size *= int(groups.max()) + 1
    return Grids(columns, tuple(offsets), size)


def column_chances(strength: Floats, most: int, power: float) -> Floats:
    """For drawing among the `most` strongest columns. One whose strength is NaN is never drawn."""
    chances, strongest = (
        np.zeros(len(strength)),
        np.argsort(-strength)[: min(most, np.isfinite(strength).sum())],
    )
    chances[strongest] = (strength[strongest] + _WEAK_COLUMN_FLOOR * np.nanmax(strength) + 1e-9) ** power
    return np.asarray(chances / chances.sum())


def draw_grids(basis: Basis, strength: Floats, mu: float, rows_in_cell: float, rng: Generator) -> Grids:
    """Grids that each halve the rows many times, along columns drawn by their strength.

    Cells are hashed into a power of two, so that offsets may wrap round in 16 bits.
    """
    depth = np.round(np.log2(basis.rows * min(mu / _MU_FOR_FULL_DEPTH, 1) / rows_in_cell))
    count = int(np.clip(_GRIDS_PER_MU * mu, *_GRIDS))
    # Enough cells that the collisions are small beside the noise, and no more.
    size = 2 ** int(np.clip(np.ceil(np.log2(basis.rows * mu**2 / (2 * count))), *_CELL_BITS))
    chances = column_chances(strength, _MOST_COLUMNS, _STRENGTH_POWER)
    halvings = rng.multinomial(int(np.clip(depth, *_DEPTHS)), chances, count)  # [grids, columns]
    columns, offsets = tuple(np.flatnonzero(halvings.any(axis=0)).tolist()), []
    for column in columns:
        groups = _random_groups(basis, column, 2 ** np.minimum(halvings[:, column], _DEEPEST_COLUMN), rng)
        hashes = rng.integers(size, size=(groups.max() + 1, count), dtype=np.uint16)
        offsets.append(np.take_along_axis(hashes, groups, axis=0))
    return Grids(columns, tuple(offsets), size)


def _random_groups(basis: Basis, column: int, parts: Integers, rng: Generator) -> Integers:
    """[bins, grids]: intervals of about equal rank from a random start, or levels dealt out in turn."""
    marginal = basis.marginals[column]
    if basis.lookup.binning.is_number(column):
        groups = marginal.ranks[:, None] * (parts - 1) * _CUT_DENSITY + rng.random(len(parts))
        return np.vstack([groups.astype(np.int64), (parts > 1) * (parts + 1)])  # missing values go apart
    jitter = rng.uniform(_ORDER_JITTER, 1, (len(marginal.shares), len(parts)))
    return np.asarray(np.argsort(np.argsort(-marginal.shares[:, None] * jitter, axis=0), axis=0) % parts)
