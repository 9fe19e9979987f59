"""Encoded rows as standardised numbers, for models that need them so."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats
from hushtab.tables.layout import Layout, Range

_MOST_LEVELS = 64  # per column: the commonest get an indicator each
_MOST_DEVIATIONS = 10


def standardiser(x: Floats, layout: Layout) -> Callable[[Floats], NDArray[np.float32]]:
    """Learns from `x` how to scale numbers and expand categories. A missing number becomes the mean."""
    numbers = [index for index, column in enumerate(layout.columns) if isinstance(column, Range)]
    known = np.ma.masked_invalid(x[:, numbers])
    centre = known.mean(axis=0).filled(0.0)
    spread = known.std(axis=0).filled(0.0)
    spread[spread == 0] = 1.0

    columns: list[int] = []
    levels: list[float] = []
    for index in sorted(set(range(x.shape[1])) - set(numbers)):
        codes, counts = np.unique(x[~np.isnan(x[:, index]), index], return_counts=True)
        # Of two levels, one indicator says all.
        commonest = codes[np.argsort(-counts, kind="stable")[: _MOST_LEVELS if len(codes) > 2 else 1]]
        levels += commonest.tolist() or [0.0]
        columns += [index] * (len(levels) - len(columns))

    def features(rows: Floats) -> NDArray[np.float32]:
        scaled = np.nan_to_num((rows[:, numbers] - centre) / spread).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
        return np.hstack([scaled, rows[:, columns] == np.array(levels)], dtype=np.float32)

    return features
