"""A count, whose rate is predicted. A row of `y` is [count, exposure], and the exposure is above zero.

The link is the logarithm and the loss is quasi-Poisson, so the counts may vary more than Poisson's do. The
inverse link gives the rate: the expected count for one unit of exposure.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from hushtab.arrays import Floats
from hushtab.outcomes.interface import Wanted
from hushtab.outcomes.measuring import SPREAD_PER_DEVIATION, Moments, clipped_mean
from hushtab.outcomes.number import Number
from hushtab.privacy.queries import Asker
from hushtab.tables.layout import Range
from hushtab.tables.schema import Schema

_OVERDISPERSED = 2.0  # times the variance of Poisson counts


@dataclass(frozen=True, eq=False)
class Count(Number):
    @property
    def ratio_of(self) -> str:
        return "rate"

    @property
    def has_long_tail(self) -> bool:
        return self.spread**2 > _OVERDISPERSED * self.mean

    def _measured(self, curator: Asker, seen: Moments, rows: float) -> Self:
        mean, exposure = max(seen.mean, seen.error), 1.0
        if most := self.response.most_exposure:
            exposure = max(clipped_mean(curator, 1, Range(0, most), rows)[:2])
        return self._on_log_scale(mean, max(SPREAD_PER_DEVIATION * seen.deviation, mean**0.5), exposure)

    def exposure(self, y: Floats) -> Floats:
        return y[:, 1]

    def _bounded(self, values: Floats) -> Floats:
        """A bound on the count is none on the rate."""
        return np.maximum(values, 0) if self.response.most_exposure else super()._bounded(values)

    def interval(self, expected: Floats, level: float) -> tuple[Floats, Floats]:
        """Whole numbers, and at least one."""
        low, high = super().interval(expected, level)
        return np.minimum(np.ceil(low), np.floor(high)), np.floor(high)

    def output_columns(self, predictions: Floats, schema: Schema, wanted: Wanted) -> dict[str, pa.Array]:
        rate = {"rate": pa.array(predictions[:, 0])} if self.response.most_exposure else {}
        return super().output_columns(predictions, schema, wanted) | rate
