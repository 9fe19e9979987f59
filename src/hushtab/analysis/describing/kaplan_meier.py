"""The Kaplan-Meier curve at a few times, from a noisy table of exits. All is post-processing."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import isotonic_regression

from hushtab.analysis.describing.distribution import Distribution, roundest
from hushtab.analysis.describing.intervals import Interval, Noisy, Z, cell
from hushtab.arrays import Floats

_PIECES, _SIGMAS_A_PIECE = (3, 20), 1.5  # more pieces show more of the shape, and each adds its noise
_LEAST_TAIL, _KNOT_REACH = 0.02, 0.35  # a knot may move this part of a piece, to be a rounder number
_TAILS_LEFT = 1.6  # so that noise seldom puts the last knot past every row
_AT_RISK_SIGMAS = 3  # with fewer left at risk, the delta method fails
_WIDEST = 0.5


def choose_knots(times: Distribution, signal: float) -> Floats:
    """From 0 to near the end of follow-up, spread partly evenly and partly as the times are.

    `signal` is a group's size over the noise on a count.
    """
    pieces = int(np.clip(signal**0.5 / _SIGMAS_A_PIECE, *_PIECES))
    tail = max(times.tail, _LEAST_TAIL)
    end = times.at(1 - _TAILS_LEFT * tail, tail / 4) or float(times.edges[-1])
    grid = np.append(times.edges[times.edges < end], end)
    places = (times.ranks[: len(grid)] / max(times.ranks[len(grid) - 1], tail) + grid / end) / 2
    wanted = np.arange(1, pieces) / pieces
    lows, highs = (np.interp(wanted + way * _KNOT_REACH / pieces, places, grid) for way in (-1, 1))
    return np.unique([0.0, *roundest(lows, highs), end])


def curve(exits: Floats, variance: float, size: Noisy) -> Iterator[tuple[Interval, Interval]]:
    """For each knot after 0: the share surviving it, and the number still followed after it.

    `exits` is one group's answer to `ExitTable`, each with this variance. Within a piece, a censored row is
    at risk for the part of it that it was followed. The intervals are by the delta method.
    """
    entries, starts = np.arange(len(exits)), np.arange(0, len(exits) - 1, 3)[:, None]
    table = exits + (size.value - exits.sum()) / len(exits)
    covariance = variance * (np.eye(len(exits)) - 1 / len(exits)) + size.variance / len(exits) ** 2

    def deviations(weights: Floats) -> Floats:
        return np.asarray(np.sqrt(((weights @ covariance) * weights).sum(axis=1)))

    surviving = (entries >= starts + 2).astype(float)  # [pieces, entries]
    at_risk = surviving + (entries == starts)
    least = _AT_RISK_SIGMAS * deviations(at_risk)
    is_known = np.logical_and.accumulate(at_risk @ table > least)
    risked = np.maximum(at_risk @ table, least)
    steps = surviving @ table / risked
    slopes = (surviving - steps[:, None] * at_risk) / risked[:, None]  # of each step, in each entry
    values, gradients = np.cumprod(steps), slopes.copy()
    for piece in range(1, len(steps)):
        gradients[piece] = gradients[piece - 1] * steps[piece] + values[piece - 1] * slopes[piece]
    margins, values = Z * deviations(gradients), np.clip(values, 0, 1)
    falling = values.copy()
    if is_known.any():
        falling[is_known] = isotonic_regression(values[is_known], increasing=False).x
    for piece, (value, margin) in enumerate(zip(values.tolist(), margins.tolist(), strict=True)):
        shown = float(falling[piece])
        low, high = min(max(value - margin, 0.0), shown), max(min(value + margin, 1.0), shown)
        survival = Interval(shown, low, high) if is_known[piece] else Interval(None, 0.0, 1.0)
        followed = cell(exits, variance, size, slice(3 * piece + 3, None))[0]
        yield survival.lost_if(high - low > _WIDEST), followed
