"""A count, whose rate is predicted. A row of `y` is [count, exposure], and the exposure is above zero.

The link is the logarithm and the loss is quasi-Poisson, so the counts may vary more than Poisson's do.
"""

from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Floats
from hushtab.outcomes.measuring import Moments, moments
from hushtab.outcomes.number import SPREAD_PER_DEVIATION, Number
from hushtab.privacy.queries import Asker
from hushtab.tables.layout import Range


@dataclass(frozen=True, eq=False)
class Count(Number):
    def _measured(self, curator: Asker, seen: Moments, rows: float) -> Number:
        mean, exposure = max(seen.mean, seen.error), 1.0
        if most := self.response.most_exposure:
            of_exposure = moments(curator, 1, Range(0, most), rows)
            exposure = max(of_exposure.mean, of_exposure.error)
        return self._on_log_scale(mean, max(SPREAD_PER_DEVIATION * seen.deviation, mean**0.5), exposure)

    def exposure(self, y: Floats) -> Floats:
        return y[:, 1]

    def inverse_link(self, raw: Floats) -> Floats:
        """The expected count for one unit of exposure."""
        return np.asarray(np.exp(self.link.linear(raw.T).clip(max=700)))
