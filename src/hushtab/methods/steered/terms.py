"""The model's terms: the basis features and, from a later round on, products of pairs of them."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.preprocess.basis import Basis, Kind
from hushtab.preprocess.lookup import Packed
from hushtab.privacy.rowwise import FEATURE_UNIT

_MOST_PAIRED = 14
_TAME = int(2.5 * FEATURE_UNIT)  # factors are held within this, so that a rare level cannot dominate


@dataclass(frozen=True)
class Terms:
    """Public facts about each term; all are [terms] but `pairs`."""

    kind: Integers
    column: Integers  # -1 for the constant, -2 for a pair
    variance: Floats
    support: Floats
    skew: Floats
    pairs: Integers  # [2, pairs]: the basis features multiplied

    @classmethod
    def of(cls, basis: Basis) -> "Terms":
        no_pairs = np.zeros((2, 0), np.int64)
        return cls(basis.kind, basis.column, basis.variance + 0.01, basis.support, basis.skew, no_pairs)

    def __len__(self) -> int:
        return len(self.kind)

    def with_pairs(self, importance: Floats, signal: float) -> "Terms":
        """Adds the products of the most important features: the more signal, the more of them."""
        count = int(np.clip(2 * np.log2(signal / 40), 0, _MOST_PAIRED))
        candidates = itertools.combinations(strongest(importance, count), 2)
        across = [(a, b) for a, b in candidates if self.column[a] != self.column[b]]
        pairs = np.array(across, np.int64).reshape(-1, 2).T
        return replace(
            self,
            kind=np.append(self.kind, np.full(len(across), Kind.PAIR)),
            column=np.append(self.column, np.full(len(across), -2)),
            variance=np.append(self.variance, np.maximum(0.8 * self.variance[pairs].prod(0), 0.05)),
            support=np.append(self.support, self.support[pairs].prod(0)),
            skew=np.append(self.skew, np.zeros(len(across))),
            pairs=pairs,
        )

    @cached_property
    def same_column(self) -> Floats:
        """[terms, terms]: averages over the terms of each column."""
        same = self.column == self.column[:, None]
        return np.asarray(same / same.sum(1))

    @cached_property
    def description(self) -> Floats:
        """What the steerer is told of each term, whatever the round."""
        sizes = [self.variance, self.support + 1e-3, 1 / self.same_column.diagonal()]
        return np.column_stack([np.eye(len(Kind))[self.kind], np.log(sizes).T / 2])


def strongest(importance: Floats, count: int) -> Integers:
    """The most important terms, leaving out the constant."""
    return np.argsort(-importance[1:], kind="stable")[:count] + 1


def with_products(features: Packed, pairs: Integers) -> Packed:
    """[rows, features] to [rows, features + pairs]."""
    return np.concatenate([features, products(features, pairs)], axis=1)


def products(features: Packed, pairs: Integers) -> Packed:
    """[rows, features] to [rows, pairs], in integer arithmetic."""
    used, places = np.unique(pairs, return_inverse=True)
    first, second = places.reshape(pairs.shape)
    tame = np.ascontiguousarray(np.clip(features[:, used], -_TAME, _TAME).T, np.int32)
    return np.asarray((tame[first] * tame[second] + FEATURE_UNIT // 2) // FEATURE_UNIT, np.int16).T
