"""Plain queries and curators, for tests of the curator itself."""

from dataclasses import dataclass

import numpy as np

from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.one_hot import OneHot
from hushtab.privacy.queries import OuterSum, SparseSum, VectorSum
from hushtab.privacy.rows.sources import LocalRows


@dataclass(frozen=True)
class Raw(VectorSum):
    """Makes no effort to keep its bound."""

    size: int
    bound: float = 1.0

    @property
    def shape(self):
        return (self.size,)

    def vectors(self, rows):
        return rows.x


@dataclass(frozen=True)
class RawOuter(OuterSum):
    """The first half of a row times the second."""

    size: int
    bound: float = 1.0

    @property
    def shape(self):
        return (self.size // 2, self.size // 2)

    def factors(self, rows):
        return rows.x[:, : self.size // 2], rows.x[:, self.size // 2 :]


class RawMeans(RawOuter):
    """A row may be three times as long as a person's mean."""

    @property
    def row_bound(self):
        return 3 * self.bound


class RawOneHot(RawOuter):
    """The second half of a row gives a code, which may stray, in each of three groups."""

    @property
    def shape(self):
        return (self.size // 2, 6)

    def factors(self, rows):
        left, right = super().factors(rows)
        return left, OneHot(np.clip(np.nan_to_num(right), -2, 5).astype(np.int64), np.array([1, 3, 2]))


class RawSymmetric(RawOuter):
    symmetric = True


@dataclass(frozen=True)
class RawSparse(SparseSum):
    """The first half of a row gives the positions, which may repeat or stray, and the second the values."""

    size: int
    bound: float = 1.0
    shape = (4,)

    def entries(self, rows):
        positions = np.clip(np.nan_to_num(rows.x[:, : self.size // 2]), -2, 5).astype(np.int64)
        return positions, rows.x[:, self.size // 2 :]


def curator_of(x, y=None, persons=None, **budget):
    y = np.zeros(len(x), int) if y is None else y
    return Curator(LocalRows.of_arrays(x, y, persons), Guarantee.request(**(budget or {"mu": 1.0})))


def squared_norm(integers):
    return sum(int(entry) ** 2 for entry in np.ravel(integers))
