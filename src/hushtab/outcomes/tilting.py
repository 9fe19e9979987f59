"""Corrects a fit's level and slope: what the outcomes with one raw prediction share of that last step."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from hushtab.arrays import Floats
from hushtab.privacy.queries import Asker, Rows, VectorSum, View

_NORMAL = ndtri((np.arange(96) + 0.5) / 96)
_REACH = 3.0  # of the raw predictions: few lie beyond it
_LEAST_DEVIATION = 0.05
_PLACE_UNIT, _FARTHEST_PLACE = 1.6, 1.5  # in deviations, and then in those units
_STRETCH_DEVIATION, _STRETCHES = 0.15, (-0.5, 0.7)  # how far off a fit's slope tends to be, and the limits


@dataclass(frozen=True)
class RawDistribution:
    """The distribution of the rows' raw predictions, taken to be normal. From noisy answers."""

    centre: float = 0.0
    deviation: float = 1.0
    mean: float = 0.0

    @classmethod
    def measure(cls, curator: Asker, raw: View[Floats], rows: float, share: float) -> "RawDistribution":
        seen, sigma = curator.ask(RawSides(raw), share)
        above, below = np.clip(seen / rows, 0, 1) * _REACH
        mean = shrunk(above - below, 2**0.5 * _REACH * sigma / rows, (above + below) / 2 + _LEAST_DEVIATION)
        # A normal with mean m and deviation d has a mean absolute value near sqrt(m^2 + 2 d^2 / pi).
        deviation = np.sqrt(np.pi / 2 * max((above + below) ** 2 - mean**2, 0))
        return cls(mean, float(max(deviation, _REACH * sigma / rows, _LEAST_DEVIATION)), mean)

    @property
    def sample(self) -> Floats:
        """Evenly spaced quantiles, which stand in for the rows at no cost in privacy."""
        return np.asarray(self.mean + self.deviation * _NORMAL)

    def centred(self, weights: Floats | float) -> "RawDistribution":
        """About the sample's weighted mean, where a change of slope leaves the level alone."""
        return replace(self, centre=float(np.average(self.sample, weights=weights * np.ones(len(_NORMAL)))))

    def place(self, raw: Floats) -> Floats:
        """How high each raw prediction is among the rest: within 1.5 of 0."""
        return np.clip(
            (raw - self.centre) / (_PLACE_UNIT * self.deviation), -_FARTHEST_PLACE, _FARTHEST_PLACE
        )


def shrunk(seen: float, error: float, deviation: float, usual: float = 0.0) -> float:
    """The posterior mean of a value seen with this error, under a normal prior about `usual`."""
    return float(usual + (seen - usual) / (1 + (error / deviation) ** 2))


def slope_step(
    predictor: RawDistribution,
    growth: Floats | float,
    tilt: float,
    noise: float,
    luck: float,
    usual: float = 0.0,
) -> float:
    """By what part to stretch the raw predictions about their centre: a shrunken Newton step.

    `tilt` is the mean of residual times place, seen with this `noise`. `growth` is how fast each of the
    sample's residuals falls as its raw prediction rises, and `luck` is the variance of the mean residual.
    Where the noise hides the answer, the stretch is the `usual` one.
    """
    place = predictor.place(predictor.sample)
    response = float(np.mean(growth * place * (predictor.sample - predictor.centre)))
    error = np.sqrt(noise**2 + luck * np.mean(place**2))
    return float(np.clip(shrunk(tilt / response, error / response, _STRETCH_DEVIATION, usual), *_STRETCHES))


@dataclass(frozen=True)
class RawSides(VectorSum):
    """The raw prediction's part above zero, and its part below. Bound: one is 0, and the other at most 1."""

    raw: View[Floats]
    stage = "calibration"
    bound = 1.0
    shape = (2,)

    def vectors(self, rows: Rows) -> Floats:
        scaled = rows.derived(self.raw)[0] / _REACH
        return np.column_stack([scaled.clip(0, 1), (-scaled).clip(0, 1)])
