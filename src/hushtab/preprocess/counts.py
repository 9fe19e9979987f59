"""The noisy number of units."""

from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Floats
from hushtab.privacy.queries import Rows, VectorSum

FEWEST_ROWS = 20.0  # a noisy count is held at this or more, which keeps later divisions sane


@dataclass(frozen=True)
class RowCount(VectorSum):
    """Bound: each row adds the number 1."""

    stage = "counts"
    bound = 1.0
    shape = (1,)

    def vectors(self, rows: Rows) -> Floats:
        return np.ones((len(rows), 1))
