"""Second looks at whole numbers: counts that pass for flags, and serial numbers that pass for quantities."""

from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Floats
from hushtab.preprocess.discovery import budget
from hushtab.preprocess.discovery.histograms import POWERS, STRAY_SHARE, Bin, NoisyHistogram
from hushtab.privacy.curator import Curator
from hushtab.privacy.distinct_counts import DistinctCounts
from hushtab.privacy.queries import Rows, VectorSum
from hushtab.tables.kinds import fills_its_runs

_COUNT_SIGMAS = 3  # a flag that is taken for a count loses little, so this can be low
# A serial never repeats, and fills its runs. Values drawn so densely at random would repeat: with half of
# each run filled, only 72% of them are distinct.
_DISTINCT_SHARE = 0.9


@dataclass(frozen=True)
class BeyondFlags(VectorSum):
    """Bound: 1. A row marks the k columns where it holds a number other than 0 and 1, each by 1 / sqrt(k).

    True flags add nothing, so many columns can be asked about for the price of one.
    """

    columns: list[str]
    stage = "discovery"
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.columns),)

    def vectors(self, rows: Rows) -> Floats:
        numbers = np.array([rows.cells.numbers(name) for name in self.columns]).T  # [rows, columns]
        beyond = np.isfinite(numbers) & (numbers != 0) & (numbers != 1)
        return np.asarray(beyond / np.sqrt(np.maximum(beyond.sum(axis=1, keepdims=True), 1)))


def counts_among(curator: Curator, flags: list[str], rows: float) -> list[str]:
    """The columns that are mostly 0 or 1, but go higher."""
    if not flags or (share := budget.COUNTS.share(1, rows, curator.mu)) is None:
        return []
    seen, sigma = curator.ask(BeyondFlags(flags), share)
    least = max(_COUNT_SIGMAS * sigma, STRAY_SHARE * rows)
    return [name for name, count in zip(flags, seen, strict=True) if count > least]


def serials_among(curator: Curator, numbers: dict[str, NoisyHistogram], rows: float) -> list[str]:
    """The columns that number their rows, in any order. Distinct values alone are no sign of it."""
    query = DistinctCounts(tuple(name for name, seen in numbers.items() if _has_room_for_a_serial(seen)))
    if not query.columns or (share := budget.SERIALS.share(query.bound, rows, curator.mu)) is None:
        return []
    return [
        name
        for name, (distinct, runs) in zip(query.columns, curator.run(query, share), strict=True)
        if distinct > _DISTINCT_SHARE * numbers[name].present and fills_its_runs(distinct, runs)
    ]


def _has_room_for_a_serial(seen: NoisyHistogram) -> bool:
    """Of n distinct whole numbers from zero up, three quarters reach n / 4."""
    counts = seen.magnitudes(Bin.POSITIVE)[seen.present / 4 < 4.0 ** (POWERS + 1)]
    return bool(counts[counts > 2 * seen.sigma].sum() > seen.present / 2)
