"""The four kinds of term. Each is public data: the columns that it reads, and tables indexed by their bins.

`effect` gives what a term adds to the raw predictions, [width, rows]. Every effect is a multiple of 2^-24, so
terms may be summed in any order, and no row changes a bit of another's. `snap` and `rint` round ties to even.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats, Integers
from hushtab.preprocess.binning import Bins, Packed
from hushtab.privacy.rowwise import FEATURE_UNIT, RowVectors, pack, snap

ColumnBins = Bins | Mapping[int, Bins]  # indexed by a column, it gives that column's bins, [rows]

MOST_GRIDS, MOST_FREQUENCIES = 256, 512  # that a stored term may have
LARGEST_FACTOR = int(2.5 * FEATURE_UNIT)  # of a product, so that a rare level cannot dominate it
EFFECT_UNIT, LARGEST_EFFECT = 2**10, 8.0  # of a residual histogram or of Fourier features
SUM_UNIT, LARGEST_SUM = 2**10, 2.0**32  # keep a histogram's sums over its grids exact
CURVATURE_FLOOR = 0.15  # in deviations of the noise: more shrinks nearly empty cells less sharply
TURN = 256  # a phase is an angle in 8 bits
_PHASES_IN_CACHE = 2**17  # `take` widens its indices to 64 bits
_ANGLES = np.arange(TURN) * (2 * np.pi / TURN)
CIRCLE = pack(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]))  # [TURN, 2]


@dataclass(frozen=True)
class MainEffect:
    """Adds the values of the row's bin in one column."""

    columns: tuple[int]
    values: Floats  # [width, bins]

    def effect(self, bins: ColumnBins) -> Floats:
        return self.values.take(bins[self.columns[0]], axis=1)


@dataclass(frozen=True)
class Product:
    """Adds `weights` times the product of two looked-up factors, rounded half up to 1 / FEATURE_UNIT."""

    columns: tuple[int, int]
    factors: tuple[NDArray[np.int32], NDArray[np.int32]]  # each [bins], from `as_factors`
    weights: Floats  # [width]

    def feature(self, bins: ColumnBins) -> Floats:
        first, second = (table.take(bins[j]) for table, j in zip(self.factors, self.columns, strict=True))
        return multiply(first, second) / FEATURE_UNIT

    def effect(self, bins: ColumnBins) -> Floats:
        return np.outer(self.weights, self.feature(bins))


@dataclass(frozen=True)
class Grids:
    """Several ways to put a row into one of `size` cells: its offsets' sum, modulo 2^16 and then `size`."""

    columns: tuple[int, ...]
    offsets: tuple[NDArray[np.uint16], ...]  # for each column, [bins, grids]
    size: int

    def __len__(self) -> int:
        return int(self.offsets[0].shape[1])

    def codes(self, bins: ColumnBins) -> NDArray[np.uint16]:
        """[rows, grids]: the cell within each grid."""
        total = _summed_lookups(self.columns, self.offsets, bins)
        return np.asarray(total - total // self.size * self.size)  # quicker than %

    def cells(self, bins: ColumnBins) -> Integers:
        """[rows, grids], numbered through all the grids."""
        return np.asarray(self.codes(bins) + np.arange(len(self)) * self.size)


@dataclass(frozen=True)
class ResidualHistogram:
    """Adds a shrunken Newton step, from noisy sums of residuals and curvature in the row's cells.

    With one grid over one or two columns, it is a fine effect or an interaction. With many random grids over
    many columns, the cells' sums are averaged, as in a forest.
    """

    grids: Grids
    sums: Floats  # [width + 1, grids * size]: the residuals, then the curvature
    noise: float  # the variance of the noise on a sum of residuals, once averaged over the grids
    prior_variance: float  # of the effect
    weight: float = 1.0

    @property
    def columns(self) -> tuple[int, ...]:
        return self.grids.columns

    @cached_property
    def rounded_sums(self) -> Floats:
        return np.asarray(snap(np.clip(self.sums, -LARGEST_SUM, LARGEST_SUM), SUM_UNIT))

    def floored(self, curvature: Floats) -> Floats:
        """Noisy sums of curvature, kept above zero."""
        return np.asarray(np.maximum(curvature, 0) + CURVATURE_FLOOR * np.sqrt(self.noise))

    def effect(self, bins: ColumnBins, own: Floats | float = 0.0) -> Floats:
        """The posterior mean. A row that is in the sums leaves out its `own` part, [width + 1, rows]."""
        cells, prior = self.grids.cells(bins), self.prior_variance
        local = np.array([sums.take(cells).sum(axis=1) for sums in self.rounded_sums]) / len(self.grids) - own
        curvature = self.floored(local[-1])
        gain = prior * curvature / (curvature + self.noise + prior * curvature * curvature)
        return bounded_effect(self.weight * gain * local[:-1])


@dataclass(frozen=True)
class FourierFeatures:
    """Adds a weighted sum of random Fourier features, for smooth interactions.

    At each frequency a row's phase is the sum of its columns', modulo TURN. CIRCLE gives its cosine and sine.
    """

    columns: tuple[int, ...]
    phases: tuple[NDArray[np.uint8], ...]  # for each column, [bins, frequencies]
    weights: Floats  # [2 frequencies, width]: of each cosine, then its sine; used after `snap_weights`

    def features(self, bins: ColumnBins) -> RowVectors:
        """[rows, 2 frequencies]. Each pair is copied as one 32-bit word, which is quicker."""
        phases = _summed_lookups(self.columns, self.phases, bins)
        words, step = np.empty(phases.shape, np.int32), _PHASES_IN_CACHE // phases.shape[1]
        for rows in (slice(start, start + step) for start in range(0, len(words), step)):
            CIRCLE.view(np.int32).take(phases[rows], out=words[rows], mode="wrap")
        return RowVectors(words.view(np.int16))

    def effect(self, bins: ColumnBins) -> Floats:
        return bounded_effect(self.features(bins).times(self.weights))


Correction = ResidualHistogram | FourierFeatures
Term = MainEffect | Product | Correction


def as_factors(features: Packed) -> NDArray[np.int32]:
    """Packed features, held within LARGEST_FACTOR and wide enough to multiply."""
    return np.ascontiguousarray(np.clip(features, -LARGEST_FACTOR, LARGEST_FACTOR), np.int32)


def multiply(first: NDArray[np.int32], second: NDArray[np.int32]) -> NDArray[np.int32]:
    """Both factors and their product are in units of 1 / FEATURE_UNIT."""
    product = first * second
    product += FEATURE_UNIT // 2
    product //= FEATURE_UNIT
    return product


def bounded_effect(effect: Floats) -> Floats:
    """Finite and on a lattice, even if given NaN."""
    return np.asarray(snap(np.fmin(np.fmax(effect, -LARGEST_EFFECT), LARGEST_EFFECT), EFFECT_UNIT))


def _summed_lookups(columns: Sequence[int], tables: Sequence[NDArray[Any]], bins: ColumnBins) -> NDArray[Any]:
    """From a [bins, size] table for each column to [rows, size]. Sums wrap round in the tables' type."""
    total = tables[0].take(bins[columns[0]], axis=0)
    for column, table in zip(columns[1:], tables[1:], strict=True):
        total += table.take(bins[column], axis=0)
    return np.asarray(total)
