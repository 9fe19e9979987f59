"""Elo ratings as the PrivTab paper defines them: Bradley and Terry's model, by maximum likelihood."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from hushtab.arrays import Floats

ANCHOR_RATING = 1000
BOOTSTRAPS = 10_000
_POINTS_PER_LOGIT = 400 / math.log(10)
_PRIOR_WINS = 0.01  # for each side of each pair, so that a method that never loses has a finite rating
_BOOTSTRAPS_AT_ONCE = 1000


class Ratings(NamedTuple):
    elo: Floats  # [methods]
    resampled: Floats  # [bootstraps, methods]


def wins(errors: Sequence[Sequence[float]]) -> Floats:
    """On one task, [methods, methods]: how often a draw of one has less error than a draw of the other.

    A tie counts half. Draws are compared one with one, so that having more of them is no advantage.
    """
    every, owner = np.concatenate(errors), np.repeat(np.arange(len(errors)), [len(draws) for draws in errors])
    mean = (np.arange(len(errors))[:, None] == owner) / np.bincount(owner)[:, None]
    return np.asarray(mean @ ((1 + np.sign(every - every[:, None])) / 2) @ mean.T)


def rate(task_wins: Floats, anchor: int, bootstraps: int = BOOTSTRAPS) -> Ratings:
    """From wins [tasks, methods, methods]. The bootstrap resamples tasks."""
    tasks, random = len(task_wins), np.random.default_rng(0)
    best = _strengths(task_wins.sum(axis=0)[None], np.zeros(task_wins.shape[1]))
    found = [best]
    for start in range(0, bootstraps, _BOOTSTRAPS_AT_ONCE):
        size = min(_BOOTSTRAPS_AT_ONCE, bootstraps - start)
        counts = random.multinomial(tasks, np.full(tasks, 1 / tasks), size)
        found.append(_strengths(np.tensordot(counts.astype(np.float64), task_wins, 1), best[0]))
    strengths = np.concatenate(found)
    ratings = ANCHOR_RATING + _POINTS_PER_LOGIT * (strengths - strengths[:, [anchor]])
    return Ratings(ratings[0], ratings[1:])


def _strengths(won: Floats, start: Floats) -> Floats:
    """Damped Newton steps on many tournaments at once: [tournaments, methods, methods] to logits."""
    won, identity = won + _PRIOR_WINS, np.eye(len(start))
    games, strengths = won + won.swapaxes(1, 2), np.tile(start, (len(won), 1))
    moving = np.arange(len(won))
    for _ in range(500):
        chance = expit(strengths[moving, :, None] - strengths[moving, None, :])
        slope = (won[moving] - games[moving] * chance).sum(axis=2)
        weights = games[moving] * chance * (1 - chance)
        # Only differences matter: adding 1 to every entry fixes the sum, and makes the matrix invertible.
        curvature = identity * weights.sum(axis=2, keepdims=True) - weights + 1
        step = np.linalg.solve(curvature, slope[..., None])[..., 0]
        spread = np.ptp(step, axis=1)
        strengths[moving] += step / np.maximum(spread, 1)[:, None]
        if not (moving := moving[spread > 1e-6]).size:
            break
    return strengths
