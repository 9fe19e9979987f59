"""The features that the rounds weigh: the basis and, from a later round on, products of pairs of it."""

import itertools
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushtab.arrays import Array, Bools, Floats, Integers, is_numpy, like
from hushtab.models.terms import as_factors, multiply
from hushtab.preprocess.basis import VARIANCE_FLOOR, Basis, Kind
from hushtab.preprocess.binning import Lookup, Packed
from hushtab.privacy.queries import Rows, View
from hushtab.privacy.rowwise import FEATURE_UNIT, RowVectors

# Products catch interactions, but each takes a part of the clip. Two more features are paired each time
# that the signal doubles.
_SIGNAL_FOR_PRODUCTS, _MOST_PAIRED = 40, 14
MOST_PRODUCTS = _MOST_PAIRED * (_MOST_PAIRED - 1) // 2
_PRODUCT_VARIANCE, _LEAST_PRODUCT_VARIANCE = 0.8, 0.05  # the first allows for the clipping of the factors
_LOOKUP_ROWS, _LOOKUP_FEATURES_A_COLUMN = 2048, 3  # with fewer, it is quicker to write the features out


@dataclass(frozen=True, eq=False)
class Products(View[Packed]):
    """[rows, pairs], in integer arithmetic."""

    lookup: Lookup
    pairs: Integers  # [2, pairs]: the basis features multiplied
    lasting = True

    def compute(self, rows: Rows) -> Packed:
        used, places = np.unique(self.pairs, return_inverse=True)
        factors = as_factors(self.lookup.some(rows.derived(self.lookup.binning), used))
        first, second = places.reshape(self.pairs.shape)
        products = np.empty((len(first), len(rows)), np.int16)
        for shared in np.unique(first):  # a few at a time, which stay in the processor's cache
            products[first == shared] = multiply(factors[shared], factors[second[first == shared]])
        return products.T


@dataclass(frozen=True, eq=False)
class PackedFeatures(View[Packed]):
    """[rows, basis features + pairs]"""

    products: Products
    lasting = True

    def compute(self, rows: Rows) -> Packed:
        lookup = self.products.lookup
        return np.hstack([lookup.packed(rows.derived(lookup.binning)), self.products.compute(rows)])


class DesignMatrix(View[RowVectors]):
    """Each row's features, in the same library as `template`."""

    reused = True

    def __init__(self, lookup: Lookup, pairs: Integers, template: Array) -> None:
        self.lookup, self.template, self.products = lookup, template, Products(lookup, pairs)
        self._packed = PackedFeatures(self.products)
        self._has_long_tables = lookup.size >= _LOOKUP_FEATURES_A_COLUMN * len(lookup.tables)

    def compute(self, rows: Rows) -> RowVectors:
        if not is_numpy(self.template):
            return RowVectors(like(rows.derived(self._packed), self.template) / FEATURE_UNIT)
        # Both give the same bits. Persons' sums need the features written out.
        if self._has_long_tables and len(rows) >= _LOOKUP_ROWS and rows.parts is None:
            return self.lookup.vectors(rows.derived(self.lookup.binning), rows.derived(self.products))
        return RowVectors(rows.derived(self._packed))


@dataclass(frozen=True)
class FeatureSet:
    """How to compute the features, and public facts about each, [features]. See `Basis`."""

    design: DesignMatrix
    kind: Integers
    column: Integers  # -1 for the constant, -2 for a product
    variance: Floats
    support: Floats
    skew: Floats
    signs: Floats
    may_pair: Bools  # a column with a direction joins no product

    @classmethod
    def of(cls, basis: Basis, template: Array) -> "FeatureSet":
        design = DesignMatrix(basis.lookup, np.zeros((2, 0), np.int64), template)
        variance = basis.variance + VARIANCE_FLOOR
        may_pair = np.append(False, basis.directions[basis.column[1:]] == 0)
        return cls(
            design, basis.kind, basis.column, variance, basis.support, basis.skew, basis.signs, may_pair
        )

    def __len__(self) -> int:
        return len(self.kind)

    @property
    def pairs(self) -> Integers:
        return self.design.products.pairs

    def with_products(self, importance: Floats, signal: float) -> "FeatureSet":
        """Adds the products of the most important features: the more signal, the more of them."""
        count = int(np.clip(2 * np.log2(signal / _SIGNAL_FOR_PRODUCTS), 0, _MOST_PAIRED))
        ranked = strongest(importance, len(self))
        candidates = itertools.combinations(ranked[self.may_pair[ranked]][:count], 2)
        across = [(a, b) for a, b in candidates if self.column[a] != self.column[b]]
        if not across:
            return self
        pairs = np.array(across, np.int64).T
        variance = np.maximum(_PRODUCT_VARIANCE * self.variance[pairs].prod(0), _LEAST_PRODUCT_VARIANCE)
        return FeatureSet(
            DesignMatrix(self.design.lookup, pairs, self.design.template),
            kind=np.append(self.kind, np.full(len(across), Kind.PAIR)),
            column=np.append(self.column, np.full(len(across), -2)),
            variance=np.append(self.variance, variance),
            support=np.append(self.support, self.support[pairs].prod(0)),
            skew=np.append(self.skew, np.zeros(len(across))),
            signs=np.append(self.signs, np.zeros(len(across))),
            may_pair=np.append(self.may_pair, np.zeros(len(across), bool)),
        )

    @cached_property
    def same_column(self) -> Floats:
        """[features, features]: averages over the features of each column."""
        same = self.column == self.column[:, None]
        return np.asarray(same / same.sum(1))

    @cached_property
    def description(self) -> Floats:
        """What the steerer is told of each feature, whatever the round: [features, DESCRIPTION_INPUTS]."""
        sizes = [self.variance, self.support + 1e-3, 1 / self.same_column.diagonal()]
        return np.column_stack([np.eye(len(Kind))[self.kind], np.log(sizes).T / 2])


def strongest(importance: Floats, count: int) -> Integers:
    """The most important features, leaving out the constant."""
    return np.argsort(-importance[1:], kind="stable")[:count] + 1
