"""Draws random Fourier features, and fits their weights by accelerated, noisy gradient descent."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from hushtab.arrays import Floats, blend
from hushtab.methods.steered.histograms import column_chances
from hushtab.methods.steered.queries import ClippedGradients, ResidualGradient, guess_clip_factor
from hushtab.methods.steered.refining_queries import FourierMatrix, FourierMean, FourierStep, RawPredictions
from hushtab.methods.steered.sampling import Sample
from hushtab.methods.steered.state import State
from hushtab.models.terms import TURN, FourierFeatures
from hushtab.privacy.queries import Splittable
from hushtab.privacy.rowwise import FEATURE_UNIT

_MOST_COLUMNS, _STRENGTH_POWER = 16, 1.4  # more columns, or a lower power, spread the features more thinly
_BANDWIDTH, _AT_SIGNAL, _MOST_SIGNAL = 18, 800, 1e5  # radians across a column's ranks: more is finer, noisier
_GROWTH = 0.1  # the power of the signal by which the bandwidth and the clip norm grow
_EQUALISING = 0.3  # the power by which frequencies are drawn to one length: low ones repeat the main effects
_ALONG_FIT = 0.5  # radians for each unit of a column's fitted effect
_BETWEEN_LEVELS = 0.15  # the deviation of a category's random places, in ranks
_PRIOR_DEVIATION = 0.8  # of the term's effect
_CLIP_NORM, _CLIP_AT_SIGNAL, _MOST_CLIP_GROWTH = 1.15, 1000, 100  # in typical residuals: bias against noise
_CLIP_BLEND, _TYPICAL_OWN_RESIDUAL = 0.85, 0.5  # see `ClippedGradients`; the second is squared
_EIGENVALUE_PART, _STEP_MARGIN = 0.03, 1.1  # of the share, to find a safe step size; and its margin
_LEAST_CURVATURE_CAP, _UNCAPPED_PART = 0.3, 0.85  # of the rows' weights in that query, and what it leaves
_FREEDOM = 0.6  # the degrees of freedom that real features have, beside unrelated ones


def draw_fourier(state: State, strength: Floats, size: int, signal: float, rng: Generator) -> FourierFeatures:
    """A frequency runs across up to 4 columns, drawn by their strength, and a little along the fit."""
    basis, axes, dimensions = state.problem.basis, state.axes, state.outcome.dimensions
    chances, picks = column_chances(strength, _MOST_COLUMNS, _STRENGTH_POWER), rng.integers(2, 5, size)
    directions = np.sqrt(rng.multinomial(picks, chances) / picks[:, None])  # [frequencies, columns]
    directions *= rng.standard_normal(directions.shape)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) ** _EQUALISING
    frequencies = directions * _BANDWIDTH * (min(signal, _MOST_SIGNAL) / _AT_SIGNAL) ** _GROWTH
    along_fit = _ALONG_FIT * axes.curvatures[:, None] ** 0.5 * rng.standard_normal((dimensions, size))
    columns, phases = tuple(np.flatnonzero(chances).tolist()), []
    for column in columns:
        weights = state.iterate.average[state.features.column == column]
        effects = basis.lookup.tables[column] / FEATURE_UNIT @ weights
        places = _BETWEEN_LEVELS * rng.standard_normal((len(effects), size))  # [bins, frequencies]
        if basis.lookup.binning.is_number(column):
            places[:-1] = basis.marginals[column].ranks[:, None] - 0.5
            places[-1] *= basis.marginals[column].missing > 0
        angles = places * frequencies[:, column] + effects @ along_fit
        phases.append((np.rint(angles / (2 * np.pi) * TURN) % TURN).astype(np.uint8))
    return FourierFeatures(columns, tuple(phases), np.zeros((2 * size, state.outcome.width)))


def fit_fourier(
    curator: Splittable, state: State, raw: RawPredictions, term: FourierFeatures, steps: int, share: float
) -> FourierStep:
    """A ridge fit on top of the raw predictions, shrunk as far as the noise and the sample call for."""
    axes, rows, size, matrix = state.axes, state.rows, len(term.weights), FourierMatrix(raw.binning, term)
    trace, curvature = state.floored_curvature  # that of all the features together
    axis_scale = axes.prior_variances**0.25 / np.sqrt(axes.prior_variances**0.5 @ curvature / trace)
    scaled_axes = axis_scale[:, None] * axes.directions.T
    prior = _PRIOR_DEVIATION * axes.prior_variances**0.25
    clip = _CLIP_NORM * trace**0.5 * min(rows * curator.mu / _CLIP_AT_SIGNAL, _MOST_CLIP_GROWTH) ** _GROWTH
    unit = rows * axis_scale * guess_clip_factor(_TYPICAL_OWN_RESIDUAL, _CLIP_BLEND, clip)
    unit = unit * state.person_factor
    bound = clip * (state.person_ratio or 1)
    ridge = (bound / (curator.mu * share**0.5 * unit) + 1 / (rows * prior)) / prior
    mean = FourierMean(raw, matrix, max(2 * trace, _LEAST_CURVATURE_CAP))
    first = state.sampler.one(curator, _EIGENVALUE_PART * share, "refining")
    steepest = _STEP_MARGIN * _top_eigenvalue(first, mean, trace, rows) * curvature + ridge
    momentum = (steepest**0.5 - ridge**0.5) / (steepest**0.5 + ridge**0.5)

    scale = matrix.scale
    weights = ahead = average = np.zeros((size, state.outcome.dimensions))  # of the scaled features
    samples = state.sampler.several(curator, (1 - _EIGENVALUE_PART) * share, "refining", steps)
    for step, sample in enumerate(samples):
        at = state.to_raw(ahead) * scale[0]
        each = ClippedGradients(state.outcome, matrix, at, scale, scaled_axes, clip, _CLIP_BLEND, raw)
        seen = sample.ask(ResidualGradient(each, state.person_ratio)).value / sample.fraction
        moved = ahead + (seen.T / unit - ridge * ahead) / steepest
        weights, ahead = moved, moved + momentum * (moved - weights)
        average = blend(average, weights, 3 / (step + 3))

    freedom = _FREEDOM * size * curvature / (curvature + size * (ridge + steepest / steps**2))
    leverage = freedom / np.maximum(rows - freedom, rows / 2) / curvature
    fitted = replace(term, weights=state.to_raw(average) * scale[0])
    return FourierStep((fitted,), axes.directions * leverage @ axes.directions.T)


def _top_eigenvalue(sample: Sample, query: FourierMean, trace: float, rows: float) -> float:
    """Of the features' Hessian, over its trace. It is estimated by the squared length of their mean."""
    seen, sigma = sample.ask(query)
    squared, error = (seen**2).sum() - seen.size * sigma**2, sigma**2 * (2 * seen.size) ** 0.5
    total_weight = rows * sample.fraction * (_UNCAPPED_PART * trace / query.curvature_cap)
    return float(min((max(squared, 0) + error) / total_weight**2 + 2 / seen.size, 1))
