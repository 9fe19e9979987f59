"""A release's score, and how it follows from noisy sums. Nothing here sees a row.

Intervals cover the noise and the luck of the sample. They come from drawing plausible true sums around the
noisy ones, which stays valid for ratios whose denominators are themselves uncertain.
"""

import math
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from hushtab.arrays import Floats
from hushtab.privacy.queries import Answer

CONFIDENCE = 0.95
_DRAWS = 1000
_MOST_CALIBRATION_POINTS = 8

_Share = Annotated[float, Field(ge=0, le=1)]


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Estimate(_Stored):
    value: float
    low: float
    high: float


class Figure(NamedTuple):
    """An estimate, as the card and `inspect` show it."""

    name: str
    meaning: str
    estimate: Estimate
    span: float  # from guessing to perfect

    @property
    def is_informative(self) -> bool:
        """An interval as wide as the whole span says nothing, and its middle would mislead."""
        return self.estimate.high - self.estimate.low < self.span


class CalibrationPoint(_Stored):
    """Of the rows given a probability from `start` to `end` for a class, the share that have the class."""

    label: int = Field(ge=0)  # an index into the classes
    start: _Share
    typical: _Share
    end: _Share
    observed: Estimate


class Score(_Stored):
    confidence: _Share  # of every interval
    units: float  # the noisy number held out
    auc: Estimate  # one class against the rest, averaged over classes
    log_loss: Estimate
    loss_cap: float  # no row's loss counts for more
    calibration: list[CalibrationPoint] = Field(max_length=10_000)

    def figures(self, classes: int) -> list[Figure]:
        capped = f"lower is better; a row counts {self.loss_cap:.2g} at most"
        return [
            Figure("AUC", "0.5 is guessing, 1 is perfect", self.auc, 0.5),
            Figure("log loss", capped, self.log_loss, math.log(classes)),
        ]


def estimate_auc(counts: Floats, sigmas: Floats) -> Estimate:
    """From noisy counts [curves, without and with the class, bins] and their deviations [2]."""
    # With several curves a row is on all of them, and its effects on them go together.
    repeats = 1 if len(counts) == 1 else 2
    random = np.random.default_rng(0)
    draws = np.mean([_auc(_plausible(curve, sigmas, random, repeats)) for curve in counts], axis=0)
    return _summary(draws, 1)


def estimate_calibration(
    label: int, counts: Floats, sigmas: Floats, cuts: Floats, middles: Floats
) -> list[CalibrationPoint]:
    """From one curve's counts [2, bins], and the probabilities at its bins' ends and middles."""
    bins, random = counts.shape[1], np.random.default_rng(0)
    blur = float(sigmas.max() * bins**0.5)
    wanted = min(counts.sum() / 40, (max(counts.sum(), 0) / blur) ** 2 / 40, _MOST_CALIBRATION_POINTS, bins)
    draws, points = _plausible(counts, sigmas, random), []
    for group in np.array_split(np.arange(bins), max(int(wanted), 2)):
        if counts[:, group].sum() > 3 * np.hypot(*sigmas) * len(group) ** 0.5 + 1:
            without, having = draws[:, :, group].sum(axis=2).T
            weights = np.maximum(counts[:, group].sum(axis=0), 1e-9)
            points.append(
                CalibrationPoint(
                    label=label,
                    start=cuts[group[0]],
                    typical=np.average(middles[group], weights=weights),
                    end=cuts[group[-1] + 1],
                    observed=_summary(having / np.maximum(without + having, 1e-9), 1),
                )
            )
    return points


def estimate_log_loss(count: Answer, losses: Answer, cap: float) -> Estimate:
    """From the sums of u and 1 - u^2, where u is a row's loss mapped from [0, cap] to [-1, 1]."""
    normal = np.random.default_rng(0).standard_normal((4, _DRAWS))
    units = np.maximum(count.value[0] + count.sigma * normal[0], 1)
    mean, slack = (losses.value[:, None] + losses.sigma * normal[1:3]) / units
    variance = np.clip(1 - slack - mean**2, 0, 1)
    return _summary((mean + np.sqrt(variance / units) * normal[3] + 1) * cap / 2, cap)


def _plausible(counts: Floats, sigmas: Floats, random: np.random.Generator, repeats: int = 1) -> Floats:
    """[2, bins] to [draws, 2, bins]. The half keeps an empty sample from looking certain."""
    variances = sigmas[:, None] ** 2 + repeats * (np.maximum(counts, 0) + 0.5 / counts.shape[1])
    return np.asarray(counts + np.sqrt(variances) * random.standard_normal((_DRAWS, *counts.shape)))


def _auc(counts: Floats) -> Floats:
    """[draws, 2, bins] to [draws]."""
    totals = counts.sum(axis=2, keepdims=True)
    without, having = (counts / np.maximum(totals, 1e-9)).transpose(1, 0, 2)
    auc = (having * (np.cumsum(without, axis=1) - without / 2)).sum(axis=1)
    # That counts rows in one bin as tied. If densities are linear across a bin, this is what they add.
    auc += (having[:, 1:] * without[:, :-1] - having[:, :-1] * without[:, 1:]).sum(axis=1) / 12
    # Where a class may be absent, any value is possible.
    return np.where(totals.min(axis=(1, 2)) > 0, np.clip(auc, -0.5, 1.5), np.arange(len(counts)) % 2)


def _summary(draws: Floats, most: float) -> Estimate:
    tail = (1 - CONFIDENCE) / 2
    low, value, high = np.clip(np.quantile(draws, [tail, 0.5, 1 - tail]), 0, most)
    return Estimate(value=value, low=low, high=high)
