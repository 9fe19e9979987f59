"""What every outcome's holdout score has in common.

Intervals cover the noise and the luck of the sample. They come from drawing plausible true sums around the
noisy ones, which stays valid for ratios whose denominators are themselves uncertain.
"""

from abc import abstractmethod
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from hushtab.arrays import Floats

CONFIDENCE, DRAWS = 0.95, 1000

Share = Annotated[float, Field(ge=0, le=1)]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Estimate(Stored):
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, draws: Floats, most: float, least: float = 0.0) -> "Estimate":
        tail = (1 - CONFIDENCE) / 2
        low, value, high = np.clip(np.quantile(draws, [tail, 0.5, 1 - tail]), least, most)
        return cls(value=value, low=low, high=high)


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


class Score(Stored):
    confidence: Share  # of every interval
    units: float  # the noisy number held out

    @abstractmethod
    def figures(self) -> list[Figure]:
        """The ones to headline."""
