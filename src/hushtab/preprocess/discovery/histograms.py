"""One noisy histogram per column, over fixed public bins, that shows its type and its order of magnitude."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtab.arrays import Floats, Integers
from hushtab.preprocess.discovery import budget
from hushtab.privacy.queries import Asker, Rows, SparseSum
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.kernels import mask
from hushtab.tables.parse.spelling import FALSE, TRUE
from hushtab.tables.schema import Column

POWERS = np.arange(-33, 33)  # a number's bin is its sign and the k with 4^k <= |number| < 4^(k + 1)
FIRST_YEAR, LAST_YEAR = 1900, 2100
STRAY_SHARE = 0.002  # of the rows: so few cells are typing errors, and decide nothing


class Bin(IntEnum):
    MISSING = 0
    TEXT = 1
    DATE = 2
    ZERO = 3
    ONE = 4
    YEAR = 5
    NO = 6  # in words
    YES = 7
    POSITIVE = 8  # the first of len(POWERS)
    NEGATIVE = 8 + len(POWERS)


_BINS = Bin.NEGATIVE + len(POWERS)
_WORDS = {Bin.NO: pa.array(sorted(FALSE - {"0"})), Bin.YES: pa.array(sorted(TRUE - {"1"}))}


@dataclass(frozen=True)
class TypeCounts(SparseSum):
    """Bound: a row adds 1 to one bin in each column, so sqrt(columns)."""

    columns: dict[str, Column]
    stage = "discovery"

    @property
    def bound(self) -> float:
        return float(len(self.columns) ** 0.5)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.columns), _BINS)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        bins = np.array([_bins(rows.cells, name, column.type) for name, column in self.columns.items()]).T
        return bins + np.arange(len(self.columns)) * _BINS, np.ones(bins.shape)


def _bins(cells: Cells, name: str, declared: str | None) -> Integers:
    keys = cells.keys(name)
    present = mask(keys.is_valid())
    bins = np.where(present, Bin.TEXT, Bin.MISSING)
    if declared == "category":
        return bins
    numbers = cells.numbers(name)
    power = np.clip((np.frexp(numbers)[1] - 1) // 2 - POWERS[0], 0, len(POWERS) - 1)
    is_year = (numbers >= FIRST_YEAR) & (numbers <= LAST_YEAR) & (numbers == np.floor(numbers))
    bins = np.select(
        [numbers == 0, numbers == 1, is_year, numbers > 0, numbers < 0],
        [Bin.ZERO, Bin.ONE, Bin.YEAR, Bin.POSITIVE + power, Bin.NEGATIVE + power],
        bins,
    )
    if declared is None:
        for answer, words in _WORDS.items():
            bins[mask(pc.is_in(keys, words))] = answer
        # 20240131 is a number too, and counts as a date; no smaller number is one
        maybe = present & ~(np.abs(numbers) < 1e7)
        bins[np.flatnonzero(maybe)[~np.isnan(cells.only(name, maybe).dates(name))]] = Bin.DATE
    return bins


@dataclass(frozen=True)
class NoisyHistogram:
    """One column's counts as the curator answered them: noisy, and so safe to publish."""

    counts: Floats  # [bins]
    sigma: float
    rows: float

    def __getitem__(self, where: Bin) -> float:
        return float(self.counts[where])

    def clear(self, where: Bin) -> float:
        """The count, or 0 if it may well be noise or a few stray cells."""
        return self[where] if self[where] > max(2 * self.sigma, STRAY_SHARE * self.rows) else 0.0

    @property
    def present(self) -> float:
        """The rows that have a value, at least a twentieth."""
        return max(self.rows - self.clear(Bin.MISSING), 0.05 * self.rows)

    def magnitudes(self, side: Bin) -> Floats:
        """[POWERS]: all the positive numbers, or all the negative ones."""
        counts = self.counts[side : side + len(POWERS)].copy()
        if side == Bin.POSITIVE:
            for special, power in ((Bin.ONE, 0), (Bin.YEAR, 5)):
                counts[power - POWERS[0]] += self.clear(special)
        return counts


def noisy_histograms(curator: Asker, columns: dict[str, Column], rows: float) -> dict[str, NoisyHistogram]:
    if not columns:
        return {}
    query = TypeCounts(columns)
    seen, sigma = curator.ask(query, budget.TYPES.share(query.bound, rows, curator.mu))
    return {name: NoisyHistogram(counts, sigma, rows) for name, counts in zip(columns, seen, strict=True)}
