"""The paper's own private preprocessing, for comparison: z-scores from noisy moments within the bounds.

The paper's tables have no gaps. Here a missing value stands at the middle of its column's bounds, and a
category is its code.
"""

from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Floats, Integers, Tensors, stored
from hushtab.methods.privtab.located import LARGEST_INPUT
from hushtab.preprocess.counts import RowCount
from hushtab.privacy.queries import Asker, Rows, VectorSum
from hushtab.tables.layout import Layout, Range

_COUNT_SHARE = 0.01  # the paper's row count is public; ours is not
# Of what is left: scaling takes 0.6 of mu, which the two moments split as 1/2 and sqrt(3)/2.
_MOMENT_SHARES = {1: 0.6**2 / 4, 2: 0.6**2 * 3 / 4}
_NEGLIGIBLE = 1e-6


def _bounds(layout: Layout) -> tuple[Floats, Floats]:
    """Each column's lowest value and its width."""
    pairs = [(c.low, c.high) if isinstance(c, Range) else (0, c.count - 1) for c in layout.columns]
    low, high = np.array(pairs, np.float64).T
    return low, high - low


def _positions(x: Floats, layout: Layout) -> Floats:
    """Each cell's place within its bounds, from 0 to 1."""
    low, width = _bounds(layout)
    return np.nan_to_num(np.clip((x - low) / np.maximum(width, _NEGLIGIBLE), 0, 1), nan=0.5)


@dataclass(frozen=True)
class Moment(VectorSum):
    """Bound: each of a row's d terms is a power of a position, less 1/2. So sqrt(d) / 2.

    Replacing a row then moves the sum by sqrt(d), as in the paper.
    """

    layout: Layout
    power: int  # 1 or 2
    stage = "scaling"

    @property
    def bound(self) -> float:
        return float(len(self.layout.columns) ** 0.5 / 2)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.layout.columns),)

    def vectors(self, rows: Rows) -> Floats:
        positions = _positions(rows.x, self.layout)
        return (positions if self.power == 1 else positions * positions) - 0.5


@dataclass(frozen=True, eq=False)
class ZScores:
    layout: Layout
    means: Floats
    scales: Floats  # one over the deviation; 0 for a column that seems constant

    def features(self, x: Floats) -> Floats:
        """Arithmetic on single cells, so no row affects another."""
        return np.clip((_positions(x, self.layout) - self.means) * self.scales, -LARGEST_INPUT, LARGEST_INPUT)

    def prepare(self, x: Floats, y: Integers) -> tuple[Floats, Integers]:
        return self.features(x), y

    def probabilities(self, by_label: Floats) -> Floats:
        return by_label

    def tensors(self) -> Tensors:
        return {"means": self.means, "scales": self.scales}

    @classmethod
    def restore(cls, layout: Layout, tensors: Tensors) -> "ZScores":
        return cls(
            layout, *(stored(tensors, name, "f8", (len(layout.columns),)) for name in ("means", "scales"))
        )

    @property
    def width(self) -> int:
        return len(self.means)


def fit_zscores(curator: Asker, layout: Layout) -> tuple[ZScores, float]:
    """Returns the inputs and the noisy row count."""
    left = curator.remaining * (1 - _COUNT_SHARE)
    count, *moments = curator.ask_together(
        (RowCount(), curator.remaining * _COUNT_SHARE),
        *((Moment(layout, power), left * share) for power, share in _MOMENT_SHARES.items()),
    )
    rows = max(float(count.value[0]), 1.0)
    means, squares = (0.5 + moment.value / rows for moment in moments)
    variance = squares - means * means
    usable = (variance >= _NEGLIGIBLE) & (_bounds(layout)[1] >= _NEGLIGIBLE)
    return ZScores(layout, means, usable / np.sqrt(np.maximum(variance, _NEGLIGIBLE))), rows
