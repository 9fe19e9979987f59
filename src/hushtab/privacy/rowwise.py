"""Per-row arithmetic whose every bit is independent of the other rows.

A floating-point matrix product or sum gives a row different last bits in different company, and one
changed bit can change its integers. Here values sit on a lattice, so that products and sums are exact.
Addition, multiplication, division and square roots of single numbers are always safe.
On PyTorch tensors, which only a simulated curator sees, the same calls are plain and differentiable.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Array, Bools, Floats, Integers, is_numpy

Selection = slice | Bools  # of a block's rows
ALL_ROWS = slice(None)

FEATURE_UNIT = 2**8
SCALE_UNIT = 2**10
AXIS_UNIT, LARGEST_AXIS = 2**16, 16  # of the axes that a residual is projected on
MAX_FEATURES = 2**14  # 15 bits of feature, 24 of weight and 14 of count make 53
_WEIGHT_UNIT, _LARGEST_WEIGHT = 2**16, 2**8
_CELLS_IN_CACHE = 2**18
_LOGIT_UNIT, _LOGIT_RANGE = 2**10, 16
_DECAY = np.rint(np.exp(-np.arange(_LOGIT_RANGE * _LOGIT_UNIT + 1) / _LOGIT_UNIT) * 2**30)


def snap(values: Array, unit: int = 2**20) -> Array:
    """The nearest multiples of 1 / unit. By default, sums of products of such values below 1 are exact."""
    return np.rint(values * unit) / unit if is_numpy(values) else values


def snap_scale(scale: Array) -> Array:
    """The feature scale that `RowVectors.scaled_by` really applies."""
    if not is_numpy(scale):
        return scale
    return snap(_within(scale, 1 / SCALE_UNIT, 16), SCALE_UNIT)


def snap_weights(weights: Floats) -> Floats:
    """The weights that `RowVectors.times` really applies."""
    return np.asarray(snap(_within(weights, -_LARGEST_WEIGHT, _LARGEST_WEIGHT), _WEIGHT_UNIT))


def _within(values: Floats, low: float, high: float) -> Floats:
    """NaN counts as 0. On short vectors, this is about twice as fast as `nan_to_num` and `clip`."""
    return np.asarray(np.minimum(np.maximum(np.where(np.isnan(values), 0, values), low), high))


def pack(features: Floats) -> NDArray[np.int16]:
    """Finite features as 16-bit multiples of 1 / FEATURE_UNIT."""
    return np.rint(np.clip(features, -127, 127) * FEATURE_UNIT).astype(np.int16)


def softmax(logits: Array) -> Array:
    """Over the first axis of finite [classes, rows]. By table, since `exp` may vary with memory layout."""
    if not is_numpy(logits):
        return logits.softmax(0)
    gaps = np.minimum(logits.max(axis=0) - logits, _LOGIT_RANGE)
    weights = _DECAY[np.rint(gaps * _LOGIT_UNIT).astype(np.intp)]
    return snap(weights / weights.sum(axis=0))


def exp(values: Array) -> Array:
    """Of finite values, held within 16 of zero. By table, as `softmax` is."""
    values = values.clip(-_LOGIT_RANGE, _LOGIT_RANGE)
    if not is_numpy(values):
        return values.exp()
    decay = _DECAY[np.rint(np.abs(values) * _LOGIT_UNIT).astype(np.intp)] / 2**30
    return np.where(values > 0, 1 / decay, decay)


class RowVectors:
    """One vector a row, [rows, size]: from `pack`, or a PyTorch tensor."""

    def __init__(self, vectors: Any) -> None:
        self.exact = is_numpy(vectors)
        if self.exact and (vectors.dtype != np.int16 or vectors.shape[1] > MAX_FEATURES):
            raise ValueError(f"Row vectors come from pack(), and have at most {MAX_FEATURES} entries.")
        self.unit = FEATURE_UNIT if self.exact else 1
        self._vectors = vectors
        is_small = self.exact and vectors.size <= _CELLS_IN_CACHE
        self._floats = vectors.astype(np.float64) if is_small else None

    @property
    def in_units(self) -> Floats:
        """The values times `unit`, written out."""
        if self._floats is None:
            self._floats = self._vectors.astype(np.float64)
        return np.asarray(self._floats)

    @cached_property
    def _squares(self) -> Array:
        return self._vectors * self._vectors

    def weighted_squares(self, weights: Array) -> Array:
        """[rows]: the squares of `in_units`, times [size]."""
        if not self.exact:
            return self._squares @ weights
        return np.concatenate([np.square(piece) @ weights for _, piece in self._pieces()])

    def weighted_sum(self, left: Array, rows: Selection = ALL_ROWS) -> Array:
        """Of some rows of `in_units`, by their part of [rows, outputs]: [outputs, size]."""
        if not self.exact:
            return left[rows].T @ self._vectors[rows]
        left = left[rows]
        return sum(left[some].T @ piece for some, piece in self._pieces(rows))

    def columns(self, chosen: Integers) -> Array:
        """Some columns of `in_units`."""
        return self._vectors.take(chosen, axis=1) if self.exact else self._vectors[:, chosen]

    def times(self, weights: Array) -> Array:
        """The product with [size, outputs], as [outputs, rows]."""
        if not self.exact:
            return weights.T @ self._vectors.T
        exact = snap_weights(weights) / FEATURE_UNIT
        if exact.shape[1] == 2 and np.array_equal(
            exact[:, 0], -exact[:, 1]
        ):  # one product serves both classes
            return np.outer([1, -1], self._dot(exact[:, 0]))
        return self._dot(exact)

    def _dot(self, weights: Floats) -> Floats:
        return np.concatenate([weights.T @ piece.T for _, piece in self._pieces()], axis=-1)

    def _pieces(self, rows: Selection = ALL_ROWS) -> Iterator[tuple[slice, Floats]]:
        """Some rows of `in_units`, in runs that stay in the processor's cache. There is at least one."""
        if self._floats is not None:
            yield ALL_ROWS, self._floats[rows]
            return
        vectors, step = self._vectors[rows], _CELLS_IN_CACHE // self._vectors.shape[1]
        for start in range(0, max(len(vectors), 1), step):
            yield slice(start, start + step), vectors[start : start + step].astype(np.float64)

    def scaled_by(self, scale: Array) -> "ScaledVectors":
        factors = snap_scale(scale) * (SCALE_UNIT if self.exact else 1)
        squared = self.weighted_squares(factors * factors)
        return ScaledVectors(self, factors, np.minimum(squared, 2.0**53) if self.exact else squared)


@dataclass(frozen=True)
class ScaledVectors:
    """Row vectors with each entry multiplied by a public factor. The product is never materialised."""

    vectors: RowVectors
    factors: Array  # [size]; whole numbers from 1 up when exact
    # [rows], times unit squared. Exact below 2^53, and held there, as no term is negative.
    squared_norms_in_units: Array

    @property
    def unit(self) -> int:
        return FEATURE_UNIT * SCALE_UNIT if self.vectors.exact else 1

    @property
    def squared_norms(self) -> Array:
        return self.squared_norms_in_units / self.unit**2
