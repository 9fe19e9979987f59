"""From simulated fits to an 80% range. Its allowances were tuned on real tables: see docs/methods/plan.md."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from hushtab.arrays import Floats

CONFIDENCE = 0.8
_DRAWS = 4000


class Allowance(NamedTuple):
    """For what a simulation cannot know. Both parts are lognormal factors."""

    loss_shift: float  # on the part of the strength that is lost to noise
    loss_deviation: float
    level_shift: float  # on the strength with no privacy
    level_deviation: float


# Real tables are not invented ones, and the model that the user expects a score of is not this method.
FOR_GUESSES = Allowance(0.0, 0.2, 0.0, 0.04)
FOR_PUBLIC_TABLE = Allowance(0.0, 0.1, 0.0, 0.02)


def strength_range(kept: Floats, reference: float, allowance: Allowance, error: float = 0.0) -> Floats:
    """The low end, the median and the high end, given each trial's `kept` part and the reference's error."""
    normal = np.random.default_rng(0).standard_normal((3, _DRAWS))
    lost = np.resize(1 - kept, _DRAWS)
    # Few trials show less spread than there is, and their mean is uncertain too.
    deviation = np.hypot(allowance.loss_deviation, 0.8 / len(kept) ** 0.5)
    scaled = lost * np.exp(allowance.loss_shift + deviation * normal[0])
    lost = np.minimum(scaled, np.maximum(lost, 1))  # only luck does worse than guessing
    level = reference * np.exp(allowance.level_shift + allowance.level_deviation * normal[1])
    tail = (1 - CONFIDENCE) / 2
    return np.quantile((level + error * normal[2]) * (1 - lost), [tail, 0.5, 1 - tail])


def rising(ranges: Floats) -> Floats:
    """[budgets, 3], in order of budget. A fall along it is the luck of the simulation."""
    return np.column_stack([isotonic_regression(end).x for end in ranges.T])


def first_reaching(sizes: Floats, strengths: Floats, wanted: float) -> float | None:
    """The size at which a rising curve first reaches `wanted`, interpolated in its logarithm."""
    if not (reached := strengths >= wanted).any():
        return None
    around = slice(max((first := int(reached.argmax())) - 1, 0), first + 1)
    return float(np.exp(np.interp(wanted, strengths[around], np.log(sizes[around]))))
