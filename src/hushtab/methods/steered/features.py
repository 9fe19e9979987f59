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


@dataclass(frozen=True, eq=False)
class PackedFeatures(View[Packed]):
    """[rows, basis features + pairs]"""

    lookup: Lookup
    pairs: Integers  # [2, pairs]: the basis features multiplied
    lasting = True

    def compute(self, rows: Rows) -> Packed:
        features = self.lookup.packed(rows.derived(self.lookup.binning))
        return np.concatenate([features, products(features, self.pairs)], axis=1)


@dataclass(frozen=True, eq=False)
class DesignMatrix(View[RowVectors]):
    """Each row's features, in the same library as `template`."""

    packed: PackedFeatures
    template: Array

    def compute(self, rows: Rows) -> RowVectors:
        packed = rows.derived(self.packed)
        return RowVectors(packed if is_numpy(self.template) else like(packed, self.template) / FEATURE_UNIT)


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
        design = DesignMatrix(PackedFeatures(basis.lookup, np.zeros((2, 0), np.int64)), template)
        variance = basis.variance + VARIANCE_FLOOR
        may_pair = np.append(False, basis.directions[basis.column[1:]] == 0)
        return cls(
            design, basis.kind, basis.column, variance, basis.support, basis.skew, basis.signs, may_pair
        )

    def __len__(self) -> int:
        return len(self.kind)

    @property
    def pairs(self) -> Integers:
        return self.design.packed.pairs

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
            DesignMatrix(PackedFeatures(self.design.packed.lookup, pairs), self.design.template),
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


def products(features: Packed, pairs: Integers) -> Packed:
    """[rows, features] to [rows, pairs], in integer arithmetic."""
    used, places = np.unique(pairs, return_inverse=True)
    (first, second), factors = places.reshape(pairs.shape), as_factors(features[:, used].T)
    return multiply(factors[first], factors[second]).astype(np.int16).T
