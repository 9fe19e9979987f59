"""One noisy histogram per column, over fixed public bins, that shows its type and its order of magnitude."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import IntEnum

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtab.arrays import Floats, Integers
from hushtab.preprocess.discovery import budget
from hushtab.privacy.queries import Asker, Rows, SparseSum
from hushtab.tables.encode import read_values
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
    LIMIT = 8  # <5
    UNIT = 9  # 70 kg
    TIME = 10  # 9:30
    ABOUT = 11  # ~12
    EARLY_DATE = 12  # the three eras beside DATE's
    LATE_DATE = 13
    FAR_DATE = 14
    POSITIVE = 15  # the first of len(POWERS)
    NEGATIVE = 15 + len(POWERS)


# Studies shift their dates by centuries to hide them, and some calendars count from another year. A date
# outside these eras, such as 9999-12-31, stands for "never": it counts as an ordinary one, and is clipped.
ERAS = {
    Bin.EARLY_DATE: (1000, FIRST_YEAR),
    Bin.LATE_DATE: (LAST_YEAR, 2400),
    Bin.FAR_DATE: (2400, 9000),
}
_FORMS = np.array([Bin.TEXT, Bin.LIMIT, Bin.LIMIT, Bin.UNIT, Bin.TIME, Bin.ABOUT])  # by `Form`
SURE_SIGMAS = 4  # noise alone passes this in one bin of 30,000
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
        bins = np.array([_bins(rows.cells, name, column) for name, column in self.columns.items()]).T
        return bins + np.arange(len(self.columns)) * _BINS, np.ones(bins.shape)


def _bins(cells: Cells, name: str, column: Column) -> Integers:
    keys, declared = cells.keys(name), column.type
    present = mask(keys.is_valid())
    bins = np.where(present, Bin.TEXT, Bin.MISSING)
    if declared == "category":
        return bins
    if declared == "date":
        return _date_bins(read_values(cells, name, column), bins)
    numbers = read_values(cells, name, column)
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
        bins[maybe] = _date_bins(cells.only(name, maybe).dates(name), bins[maybe])
    is_text = bins == Bin.TEXT
    bins[is_text] = _FORMS[cells.only(name, is_text).forms(name)]
    return bins


def _date_bins(seconds: Floats, others: Integers) -> Integers:
    within = [(seconds >= new_year(first)) & (seconds < new_year(last)) for first, last in ERAS.values()]
    return np.select([*within, np.isfinite(seconds)], [*ERAS, Bin.DATE], others)


def new_year(year: int) -> float:
    """In seconds since 1970."""
    return datetime(year, 1, 1, tzinfo=UTC).timestamp()


@dataclass(frozen=True)
class NoisyHistogram:
    """One column's counts as the curator answered them: noisy, and so safe to publish."""

    counts: Floats  # [bins]
    sigma: float
    rows: float
    rows_sigma: float = 0.0

    def __getitem__(self, where: Bin) -> float:
        return float(self.counts[where])

    def clear(self, where: Bin) -> float:
        """The count, or 0 if it may well be noise or a few stray cells."""
        return self[where] if self[where] > max(2 * self.sigma, STRAY_SHARE * self.rows) else 0.0

    def sure(self, where: Bin) -> float:
        """As `clear`, for the decisions that noise alone should hardly ever make."""
        return self.clear(where) if self[where] > SURE_SIGMAS * self.sigma else 0.0

    @property
    def answers(self) -> float:
        """The cells that say yes or no in words."""
        return self.clear(Bin.NO) + self.clear(Bin.YES)

    @property
    def marked(self) -> float:
        """The cells that hold a limit, a unit or a time."""
        return self.clear(Bin.LIMIT) + self.clear(Bin.UNIT) + self.clear(Bin.TIME) + self.sure(Bin.ABOUT)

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


def noisy_histograms(
    curator: Asker, columns: dict[str, Column], rows: float, price: budget.Price = budget.TYPES
) -> dict[str, NoisyHistogram]:
    if not columns:
        return {}
    query = TypeCounts(columns)
    seen, sigma = curator.ask(query, price.share(query.bound, rows, curator.mu))
    rows_sigma = 1 / (curator.mu * budget.COUNT_SHARE**0.5)
    return {
        name: NoisyHistogram(counts, sigma, rows, rows_sigma)
        for name, counts in zip(columns, seen, strict=True)
    }
