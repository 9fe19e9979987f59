"""Draws waves at random, and fits their weights by a few steps of accelerated, noisy gradient descent."""

import numpy as np

from hushtab.arrays import Floats, blend
from hushtab.methods.steered.grids import column_chances, ranks
from hushtab.methods.steered.questions import Fitting, smooth_clip
from hushtab.methods.steered.refining_questions import MeanWave, ResidualGradient
from hushtab.methods.steered.state import State
from hushtab.methods.steered.steps import Logits, WaveStep
from hushtab.methods.steered.waves import TURN, Phases, Waves
from hushtab.preprocess.basis import Basis
from hushtab.privacy.queries import Asker
from hushtab.privacy.rowwise import FEATURE_UNIT

_MOST_COLUMNS = 16
_FREQUENCY = 18  # radians over the whole range of ranks, at a signal of 800
_BETWEEN_LEVELS = 0.15  # the deviation of a category's random places, in ranks
_BREADTH = 0.8  # the prior deviation of the correction
_BOLDNESS, _CROWDING_PART = 0.85, 0.03


def draw_phases(
    basis: Basis, state: State, strength: Floats, count: int, signal: float, rng: np.random.Generator
) -> Phases:
    """A wave runs across up to 4 columns, drawn by their strength, and a little along the fitted logits."""
    chances, picks = column_chances(strength, _MOST_COLUMNS, 1.4), rng.integers(2, 5, count)
    directions = np.sqrt(rng.multinomial(picks, chances) / picks[:, None])  # [waves, columns]
    directions *= rng.standard_normal(directions.shape)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True) ** 0.3  # long waves repeat the terms
    frequencies = directions * _FREQUENCY * (min(signal, 1e5) / 800) ** 0.1
    along_logits = (
        0.5 * state.axes.curvatures[:, None] ** 0.5 * rng.standard_normal((state.classes - 1, count))
    )
    columns, tables = tuple(np.flatnonzero(chances).tolist()), []
    for column in columns:
        effects = basis.lookup.tables[column] / FEATURE_UNIT @ state.average[state.terms.column == column]
        places = _BETWEEN_LEVELS * rng.standard_normal((len(effects), count))  # [slots, waves]
        if basis.lookup.binning.is_number(column):
            places[:-1] = ranks(basis, column)[:, None] - 0.5
            places[-1] *= basis.marginals[column].missing > 0
        angles = places * frequencies[:, column] + effects @ along_logits
        tables.append((np.rint(angles / (2 * np.pi) * TURN) % TURN).astype(np.uint8))
    return Phases(basis.lookup.binning, columns, tuple(tables))


def fit_waves(
    curator: Asker, state: State, logits: Logits, phases: Phases, steps: int, share: float
) -> WaveStep:
    """A ridge fit on top of the logits, shrunk as far as the noise and the sample call for."""
    axes, rows, size = state.axes, state.rows, 2 * len(phases)
    impurity, curvature = state.impurity_to_refine  # the curvature is that of all the waves together
    axis_focus = axes.spreads**0.25 / np.sqrt(axes.spreads**0.5 @ curvature / impurity)
    corners, breadth = axis_focus[:, None] * axes.directions.T, _BREADTH * axes.spreads**0.25
    clip = 1.15 * impurity**0.5 * min(rows * curator.mu / 1000, 100) ** 0.1
    unit = rows * axis_focus * smooth_clip(blend(0.9, 0.5, _BOLDNESS) / clip**2)
    ridge = (clip / (curator.mu * share**0.5 * unit) + 1 / (rows * breadth)) / breadth
    crowding = _measure_crowding(curator, MeanWave(logits, phases, impurity), rows, _CROWDING_PART * share)
    steepest = 1.1 * crowding * curvature + ridge
    momentum = (steepest**0.5 - ridge**0.5) / (steepest**0.5 + ridge**0.5)

    focus = phases.focus
    weights = ahead = average = np.zeros((size, state.classes - 1))  # of the focused waves
    for step in range(steps):
        fitting = Fitting(phases, state.by_class(ahead) * focus[0], focus, corners, clip, _BOLDNESS, logits)
        seen, _ = curator.ask(ResidualGradient(fitting), (1 - _CROWDING_PART) * share / steps)
        moved = ahead + (seen.T / unit - ridge * ahead) / steepest
        weights, ahead = moved, moved + momentum * (moved - weights)
        average = blend(average, weights, 3 / (step + 3))

    # The degrees of freedom. Unrelated waves would have the most, and real ones have about 0.6 of that.
    freedom = 0.6 * size * curvature / (curvature + size * (ridge + steepest / steps**2))
    leverage = freedom / np.maximum(rows - freedom, rows / 2) / curvature
    waves = Waves(phases, state.by_class(average) * focus[0])
    return WaveStep(waves, axes.directions * leverage @ axes.directions.T)


def _measure_crowding(curator: Asker, query: MeanWave, rows: float, share: float) -> float:
    """How alike two rows' waves are: about the part of the curvature that the steepest direction has."""
    seen, sigma = curator.ask(query, share)
    energy, error = (seen**2).sum() - seen.size * sigma**2, sigma**2 * (2 * seen.size) ** 0.5
    return float(min((max(energy, 0) + error) / (rows * query.usual_weight) ** 2 + 2 / seen.size, 1))
