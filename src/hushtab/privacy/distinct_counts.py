"""Noisy counts of distinct whole numbers, which tell a serial number from a measurement.

Bound: one row of each unit speaks, and holds at most one number in each of m columns. Adding it adds 0 or 1
to a column's count of distinct numbers, and 0 or 1 to its count of distinct runs, whatever the other rows
hold. So this is the Gaussian mechanism at sensitivity sqrt(2 m). No number is ever named.
"""

import math
from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.privacy import noise
from hushtab.privacy.curator import Grant, Mechanism
from hushtab.privacy.rows.blocks import OpenBlock
from hushtab.privacy.rows.sources import RowSource
from hushtab.tables.kinds import SERIAL_RUN

_UNIT = 2**20


@dataclass(frozen=True)
class DistinctCounts(Mechanism[Floats]):
    """Answers [columns, 2]: how many distinct whole numbers each column holds, and in how many runs."""

    columns: tuple[str, ...]
    stage = "discovery"

    @property
    def bound(self) -> float:
        return math.sqrt(2 * len(self.columns))

    def run(self, source: RowSource, grant: Grant) -> Floats:
        scale = noise.noise_scale(self.bound * _UNIT, grant.mu)
        return np.asarray(noise.add_noise(self.exact_counts(source) * _UNIT, scale) / _UNIT)

    def exact_counts(self, source: RowSource) -> Integers:
        """Before noise."""
        counts = np.zeros((len(self.columns), 2), np.int64)
        for place, parts in enumerate(zip(*source.gather(self._whole_numbers), strict=True)):
            numbers = np.unique(np.concatenate(parts))
            counts[place] = len(numbers), len(np.unique(numbers // SERIAL_RUN))
        return counts

    def _whole_numbers(self, rows: OpenBlock) -> list[Floats]:
        columns = (rows.cells.numbers(name)[rows.units["speaks"]] for name in self.columns)
        return [np.unique(numbers[numbers == np.floor(numbers)]) for numbers in columns]
