"""Where there is signal to spare, further terms correct what the smooth ones miss.

First come fine effects of single columns, then pairs, then Fourier features, then random grids. Each is kept
only as far as it helps rows that are left out of it. Every choice follows from noisy answers.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hushtab.arrays import Floats
from hushtab.methods.steered import histograms
from hushtab.methods.steered.features import Products
from hushtab.methods.steered.fourier import draw_fourier, fit_fourier
from hushtab.methods.steered.queries import ClippedGradients, ResidualGradient
from hushtab.methods.steered.refining_queries import ProductMatrix, RawPredictions, Step, best_weight
from hushtab.methods.steered.sampling import Sample
from hushtab.methods.steered.state import State, magnitudes
from hushtab.models.terms import Correction, FourierFeatures
from hushtab.preprocess.basis import Kind
from hushtab.privacy.queries import Splittable
from hushtab.privacy.rowwise import snap_scale

# When each correction pays for the budget that it takes from the rounds. Signal is rows times mu.
_MOST_DIMENSIONS, _MOST_USEFUL_MU = 9, 4.0  # past the first it is slow; past the second, the sample limits it
_MU_FOR_SMALL_CELLS = 0.5  # below this, a cell needs dozens of rows to show through the noise
_SIGNAL_FOR_HISTOGRAMS, _SIGNAL_FOR_FOURIER = (500, 90), (190, 30)  # in all, and for each column
_SIGNAL_FOR_COARSE_GRIDS, _SIGNAL_FOR_COLUMNS, _SIGNAL_FOR_PAIRS = 1500, 12_000, 20_000
_LEAST_FREE = 0.3  # of the columns: with more of them directed, few interactions are left to find
_LEAST_EVIDENCE, _PLENTY_TO_SPARE = 1.5, 4  # short of both, random grids are unlikely to find anything
_NONLINEAR = (Kind.QUADRATIC, Kind.CUBIC, Kind.QUARTIC, Kind.PAIR)
_CLEARLY_NONLINEAR, _NONLINEAR_AT_SIGNAL = 0.055, 2000  # what they explain; it rises with the signal
# The part of the budget that is reserved: it grows as the signal doubles, and if the fit is nonlinear.
_RESERVED, _PER_DOUBLING, _MOST_RESERVED, _IF_NONLINEAR, _FOR_FOURIER_ALONE = 0.3, 0.07, 0.5, 0.2, 0.4
# Parts of what is left. The Fourier features' falls as mu grows, since random grids gain more from that.
_SCREENING_PART, _FOURIER_PART, _FOURIER_PARTS, _COARSE_GRIDS_PART = 0.08, 0.32, (0.15, 0.5), 0.5
_GRIDS_SEARCH_PART, _FOURIER_SPLIT, _RANDOM_GRIDS_SPLIT = 0.04, (0.95, 0.05), (0.93, 0.07)  # to fit, to weigh
_FEW_FREQUENCIES, _MANY_FREQUENCIES, _SLOW_ROWS = (96, 8), (192, 10), 200_000  # and the steps to fit them
_FAINT_SIGNAL, _FAINT_STEPS = 500, 5  # for each axis: with less, further steps would mostly fit the noise
_ROWS_IN_COARSE_CELL, _ROWS_IN_FINE_CELL = 2, 0.5
# Screening more columns misses less, but each is then seen through more noise.
_MOST_NUMBERS, _MOST_SCREENED, _PAIRED, _ROOT_SIGNAL_A_COLUMN, _ALWAYS_PAIRED = 24, 32, (6, 15), 16, 3
_SCREENING_CLIP, _SCREENING_BLEND, _CONVINCING, _MOST_FOUND = 1.5, 0.5, 4.5, 3  # the third is a z-score
_SEARCH_SIZE = 2  # of the line search on a large table, in usual samples
_LEAST_WEIGHT, _MOST_WEIGHT = 0.15, 2.0  # of a correction: one with less is not worth its size


class Refining:
    def __init__(self, curator: Splittable, state: State) -> None:
        self._curator, self._state, self._basis = curator, state, state.problem.basis
        self._whole, self._signal = curator.remaining, state.rows * min(curator.mu, _MOST_USEFUL_MU)
        self._spare = self._signal_over(*_SIGNAL_FOR_HISTOGRAMS)
        cells_show = curator.mu > _MU_FOR_SMALL_CELLS or self._signal > _SIGNAL_FOR_COLUMNS
        self._affords_histograms = cells_show and self._spare >= 1
        self._rng = np.random.default_rng(0)  # grids and frequencies are public: only the noise is secret
        self._terms: list[Correction] = []
        self._is_free = self._basis.directions == 0  # a column with a direction joins no interaction

    def wanted_share(self) -> float:
        """What the rounds should reserve. A fit that is nonlinear so far is a sign of more to find."""
        state = self._state
        if state.simple:
            return 0.0
        if state.outcome.dimensions > _MOST_DIMENSIONS:
            return 0.0
        if self._is_free.sum() < _LEAST_FREE * len(self._is_free):
            return 0.0
        explained = _explained(state)[np.isin(state.features.kind, _NONLINEAR)].sum() * state.mean_curvature
        is_nonlinear = explained > _CLEARLY_NONLINEAR * max(self._signal / _NONLINEAR_AT_SIGNAL, 1) ** 0.25
        if self._affords_histograms:
            part = min(_RESERVED + _PER_DOUBLING * np.log2(self._spare), _MOST_RESERVED)
            return float(part + _IF_NONLINEAR * is_nonlinear) * self._whole
        affords_fourier = self._signal_over(*_SIGNAL_FOR_FOURIER) >= 1
        return _FOR_FOURIER_ALONE * self._whole if is_nonlinear and affords_fourier else 0.0

    def run(self) -> tuple[Correction, ...] | None:
        """Spends what is left and returns the terms, or gives up early, leaves budget and returns None."""
        state, mu, strengths = self._state, self._curator.mu, _column_strengths(self._state)
        strength = np.where(self._is_free, strengths, np.nan)  # see `column_chances`
        self._raw = RawPredictions(state.outcome, state.features.design, state.fitted_weights)
        if not self._affords_histograms:
            count, steps = _FEW_FREQUENCIES
            is_faint = self._signal < _FAINT_SIGNAL * state.outcome.dimensions
            self._add_fourier(strength, count, _FAINT_STEPS if is_faint else steps, part=1.0)
            return tuple(self._terms)
        self._add_columns_and_pairs(np.argsort(-strengths).tolist())
        count, steps = _MANY_FREQUENCIES if state.rows < _SLOW_ROWS else _FEW_FREQUENCIES
        part = float(np.clip(_FOURIER_PART / mu**0.5, *_FOURIER_PARTS))
        found_grids, evidence = bool(self._terms), self._add_fourier(strength, count, steps, part)
        if evidence < _LEAST_EVIDENCE and self._spare < _PLENTY_TO_SPARE and not found_grids:
            return None
        if self._signal > _SIGNAL_FOR_COARSE_GRIDS and mu > _MU_FOR_SMALL_CELLS:
            self._add_random_grids(strength, _ROWS_IN_COARSE_CELL, _COARSE_GRIDS_PART)
        self._add_random_grids(strength, _ROWS_IN_FINE_CELL, part=1.0)
        return tuple(sorted(self._terms, key=lambda term: isinstance(term, FourierFeatures)))

    @property
    def raw(self) -> RawPredictions:
        """After `run`: each row's, with its own part left out of the terms."""
        return self._raw

    def _signal_over(self, in_all: float, for_each_column: float) -> float:
        return self._signal / max(in_all, for_each_column * len(self._basis.marginals))

    def _add_columns_and_pairs(self, strongest: list[int]) -> None:
        if self._signal > _SIGNAL_FOR_COLUMNS:
            numbers = [(column,) for column in strongest if self._basis.lookup.binning.is_number(column)]
            self._add_best_grids(numbers[:_MOST_NUMBERS], histograms.FOR_COLUMNS)
        if self._signal > _SIGNAL_FOR_PAIRS:
            strongest = [column for column in strongest if self._is_free[column]]
            first = [term.columns[0] for term in self._terms if term.columns[0] in strongest]
            most = int(np.clip(self._signal**0.5 / _ROOT_SIGNAL_A_COLUMN, *_PAIRED))
            if len(strongest) > most:
                first = self._interacting_columns(strongest[:_MOST_SCREENED]) + first
            paired = [*dict.fromkeys(strongest[:_ALWAYS_PAIRED] + first + strongest)][:most]
            self._add_best_grids(list(itertools.combinations(sorted(paired), 2)), histograms.FOR_PAIRS)

    def _interacting_columns(self, columns: list[int]) -> list[int]:
        """Those in the few pairs whose product clearly goes with the residuals, even with no effect alone.

        One gradient covers the products of many pairs, far more cheaply than a grid for each would.
        """
        state, features = self._state, self._state.features
        preference = np.where(features.kind == Kind.LINEAR, np.inf, state.importance + features.variance)
        leading = [int(np.where(features.column == column, preference, -1).argmax()) for column in columns]
        pairs = np.array(list(itertools.combinations(leading, 2))).T
        variances, (trace, curvature) = features.variance[pairs].prod(0), state.floored_curvature
        scale = snap_scale(np.full(len(variances), variances.sum() ** -0.5))
        matrix, axes = ProductMatrix(Products(self._basis.lookup, pairs)), state.axes.directions.T
        zeros, clip = np.zeros((len(scale), state.outcome.width)), _SCREENING_CLIP * trace**0.5
        each = ClippedGradients(state.outcome, matrix, zeros, scale, axes, clip, _SCREENING_BLEND, self._raw)
        query = ResidualGradient(each, state.person_ratio)
        sample = self._sample(_SCREENING_PART * self._curator.remaining, histograms.SCREENING_SIZE)
        seen, sigma = sample.ask(query)
        of_sampling = state.rows * sample.fraction * curvature[:, None] * variances * scale**2
        scores = (np.abs(seen) / np.sqrt(sigma**2 + of_sampling)).max(axis=0)
        found = [pair for pair in np.argsort(-scores)[:_MOST_FOUND] if scores[pair] > _CONVINCING]
        return [int(column) for pair in found for column in features.column[pairs[:, pair]]]

    def _add_best_grids(self, candidates: Sequence[tuple[int, ...]], search: histograms.Search) -> None:
        sampler = self._state.sampler
        if step := histograms.fit_best_grids(
            self._curator, sampler, self._basis, self._raw, candidates, search
        ):
            self._try(step, _GRIDS_SEARCH_PART * self._curator.remaining)

    def _add_fourier(self, strength: Floats, count: int, steps: int, part: float) -> float:
        term = draw_fourier(self._state, strength, count, self._signal, self._rng)
        to_fit, to_weigh = (each * (part * self._curator.remaining) for each in _FOURIER_SPLIT)
        return self._try(fit_fourier(self._curator, self._state, self._raw, term, steps, to_fit), to_weigh)

    def _add_random_grids(self, strength: Floats, rows_in_cell: float, part: float) -> None:
        grids = histograms.draw_grids(self._basis, strength, self._curator.mu, rows_in_cell, self._rng)
        to_fit, to_weigh = (each * (part * self._curator.remaining) for each in _RANDOM_GRIDS_SPLIT)
        sample = self._sample(to_fit, histograms.MEASURING_SIZE)
        self._try(histograms.fit_random_grids(sample, self._raw, grids), to_weigh)

    def _sample(self, share: float, size: float) -> Sample:
        return self._state.sampler.one(self._curator, share, "refining", size)

    def _try(self, step: Step, share: float) -> float:
        """Takes the step at the weight that suits left-out rows best, unless that is next to nothing.

        Gives that weight as a z-score.
        """
        share = min(share, self._curator.remaining)  # rounding may have left a hair less
        best, variance = best_weight(self._sample(share, _SEARCH_SIZE), self._raw, step)
        weight = float(min(best / (1 + variance), _MOST_WEIGHT))
        if weight > _LEAST_WEIGHT:
            step = step.weighted(weight)
            self._raw = replace(self._raw, earlier=self._raw, step=step)
            self._terms += step.terms
        return float(best / variance**0.5)


def _explained(state: State) -> Floats:
    """The variance of the raw predictions that each feature accounts for, with flat axes counting less."""
    sizes = magnitudes(state.iterate.average * state.axes.curvatures**0.5)
    return np.asarray(sizes**2 * state.features.variance)


def _column_strengths(state: State) -> Floats:
    """The deviation of the raw predictions that each column accounts for, alone and in products."""
    basis, explained = state.problem.basis, _explained(state)
    alone = len(basis.column)
    columns = np.concatenate([basis.column[1:], *basis.column[state.features.pairs]])
    shared = np.concatenate([explained[1:alone], explained[alone:] / 2, explained[alone:] / 2])
    return np.sqrt(np.bincount(columns, shared, len(basis.marginals)))
