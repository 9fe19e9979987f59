"""From simulated fits to an 80% range. Its allowances were tuned on real tables: see docs/methods/plan.md."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from hushtab.arrays import Floats

CONFIDENCE = 0.8
_DRAWS = 4000
_LOSS_OFFSET = 0.04  # added before the logarithm, since a loss can be zero, or by luck a little less
_MOSTLY_LOST = 0.5
_UNSEEN_SPREAD = 0.6  # of the losses' logarithms, when there is only one
_SHARP_STRENGTHS = (0.8, 1.4)  # over these, a score is ever more likely to rest on sharp interactions


class Allowance(NamedTuple):
    """For what a simulation cannot know. A *loss* is the part of the strength that noise takes."""

    loss_factor: float
    spread_factor: float  # on the losses' spread: the rest is the luck of single fits
    loss_deviation: float  # of the logarithm, beyond that spread
    level_shift: float  # of the strength with no privacy, over its root
    level_deviation: float
    sharpness: float  # the mean loss to interactions that the method misses, for each unit of high strength


# Real tables are not invented ones, and the model that the user expects a score of is not this method.
FOR_GUESSES = Allowance(0.7, 0.4, 0.3, 0.012, 0.065, 0.12)
FOR_PUBLIC_TABLE = Allowance(1.0, 0.4, 0.3, 0.0, 0.02, 0.0)


def strength_range(kept: Floats, reference: float, allowance: Allowance, error: float = 0.0) -> Floats:
    """The low end, the median and the high end, given each trial's `kept` part and the reference's error."""
    rng = np.random.default_rng(0)
    normal, logs = (
        rng.standard_normal((3, _DRAWS)),
        np.log(np.maximum(1 - kept + _LOSS_OFFSET, _LOSS_OFFSET / 2)),
    )
    spread = allowance.spread_factor * (logs.std(ddof=1) if len(logs) > 1 else _UNSEEN_SPREAD)
    lost = np.exp(logs).mean() * np.exp(np.hypot(spread, allowance.loss_deviation) * normal[0]) - _LOSS_OFFSET
    # The factor corrects the invented tables' pace of learning. It gives nothing where nothing is learnt.
    lost = lost * np.interp(np.median(lost), [_MOSTLY_LOST, 1], [allowance.loss_factor, 1])
    lost = np.minimum(lost, max(1, np.median(lost)))
    level = reference + error * normal[1]
    level += abs(reference) ** 0.5 * (allowance.level_shift + allowance.level_deviation * normal[2])
    level = np.maximum(level, 0)  # or a loss above 1 would turn it into a gain
    sharp = allowance.sharpness * (np.clip(reference, *_SHARP_STRENGTHS) - _SHARP_STRENGTHS[0])
    tail = (1 - CONFIDENCE) / 2
    return np.quantile(level * (1 - lost) * np.exp(-rng.exponential(sharp, _DRAWS)), [tail, 0.5, 1 - tail])


def rising(ranges: Floats) -> Floats:
    """[budgets, 3], in order of budget. A fall along it is the luck of the simulation."""
    return np.column_stack([isotonic_regression(end).x for end in ranges.T])


def first_reaching(sizes: Floats, strengths: Floats, wanted: float) -> float | None:
    """The size at which a rising curve first reaches `wanted`, interpolated in its logarithm."""
    if not (reached := strengths >= wanted).any():
        return None
    around = slice(max((first := int(reached.argmax())) - 1, 0), first + 1)
    return float(np.exp(np.interp(wanted, strengths[around], np.log(sizes[around]))))
