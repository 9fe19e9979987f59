"""Turns a block's contributions into exact integer sums, with the bound B enforced on every unit.

A unit of m rows contributes its mean, in pieces. A piece of k rows is their sum over m, as integers, clipped
to floor(B k / m). The k add up to m at most, so by the triangle inequality the unit stays within B.

- By default each row is a piece. That holds wherever the rows lie, and cuts nothing from rows within B.
- Where persons' rows lie together, a whole part (parts.py) is a piece if the query has a `row_bound`. So a
  person's mean is clipped once, to a B that may be far below a row's length. A part is also a piece for a
  person with several parts, whose rows would each round to almost nothing.

The rule, k and m follow from the query and the unit's own rows. A part's sum is exact, and every later step
takes one entry or one exact norm at a time. So no unit changes a bit of what another adds. A row's weight
multiplies its contribution before any clip, so no weight can loosen the bound.
"""

import math
from typing import NamedTuple

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.privacy.clipping import (
    LARGEST,
    clip_rows,
    left_limits,
    part_limits,
    squared_norms,
    to_integers,
)
from hushtab.privacy.one_hot import OneHot
from hushtab.privacy.parts import PART_ROWS, Parts
from hushtab.privacy.queries import OuterSum, Rows, SparseSum, Sum, VectorSum
from hushtab.privacy.rowwise import ALL_ROWS, RowVectors, ScaledVectors, Selection

VECTOR_BOUND = LARGEST  # the integer that a vector query's bound is scaled to
OUTER_BOUND = 2**31
MAX_BLOCK_ROWS = 2**22  # a block's sums stay exact in float64
MAX_ROWS = 2**31 - 1  # a table's sums, and the sum of two entries, fit in 64 bits
_RIGHT_UNIT, _ONE_HOT_UNIT = (
    2**16,
    OUTER_BOUND // LARGEST,
)  # the integers that a right factor's 1 is scaled to


def integer_bound(query: Sum) -> int:
    return OUTER_BOUND if isinstance(query, OuterSum) else VECTOR_BOUND


def clipped_sum(query: Sum, rows: Rows, unit_sizes: Integers) -> Integers:
    """The block's sum, in units of query.bound / integer_bound(query)."""
    if not 0 < query.bound < math.inf or len(rows) > MAX_BLOCK_ROWS:
        raise ValueError("A query needs a positive, finite bound, and a block of limited size.")
    if len(rows) == 0:
        return np.zeros(query.shape, np.int64)
    with np.errstate(all="ignore"):  # a warning would tell of one row
        if rows.parts is None:
            total = _clipped_rows(query, rows, unit_sizes).total(ALL_ROWS)
        elif isinstance(query, OuterSum) and query.row_bound is not None:
            sums = part_sums(query, rows, rows.parts, query.row_bound) * (query.row_bound / query.bound)
            total = _clipped_parts(query, sums, rows.parts.sizes, rows.parts.unit_sizes)
        else:
            total = _total_with_large_persons(query, rows, rows.parts, unit_sizes)
    return total.reshape(query.shape)


def part_sums(query: OuterSum, rows: Rows, parts: Parts, row_bound: float) -> Floats:
    """[parts, size]: the exact sums of rows clipped to `row_bound`, in units of row_bound / OUTER_BOUND."""
    left, right, scale = _clipped_products(query, rows, row_bound, np.ones(len(rows), np.int64))
    return (
        parts.outer_sums(left, right if isinstance(right, np.ndarray) else right.in_units) * scale
    ).reshape(len(parts), -1)


def _clipped_parts(query: Sum, sums: Floats, sizes: Integers, unit_sizes: Integers) -> Integers:
    """The total of [parts, size] sums, each over its unit's size and clipped, as a vector would be."""
    step = integer_bound(query) // VECTOR_BOUND
    # A very long mean is shortened whole, since cutting its largest entries to fit would turn it.
    divisors = np.maximum(step * unit_sizes, np.abs(sums).max(axis=1) / LARGEST)
    means = to_integers(sums / divisors[:, None], nearest=True)
    clipped = clip_rows(means, part_limits(VECTOR_BOUND, sizes, unit_sizes))
    return np.asarray(clipped.sum(axis=0).astype(np.int64) * step)


def _total_with_large_persons(query: Sum, rows: Rows, parts: Parts, unit_sizes: Integers) -> Integers:
    by_row = unit_sizes <= PART_ROWS
    if by_row.all():
        return _clipped_rows(query, rows, unit_sizes).total(ALL_ROWS)
    clipped = _clipped_rows(query, rows, np.where(by_row, unit_sizes, 1))
    large = parts.unit_sizes > PART_ROWS
    starts, sizes = parts.starts[large], parts.sizes[large]
    sums = np.array([clipped.total(run).ravel() for run in map(slice, starts, starts + sizes)], np.float64)
    return clipped.total(by_row).ravel() + _clipped_parts(query, sums, sizes, parts.unit_sizes[large])


class _Vectors(NamedTuple):
    integers: Floats  # [rows, size]

    def total(self, rows: Selection) -> Integers:
        return np.asarray(self.integers[rows].sum(axis=0).astype(np.int64))


class _Entries(NamedTuple):
    positions: Integers  # [rows, touched]
    integers: Floats
    size: int

    def total(self, rows: Selection) -> Integers:
        positions, integers = self.positions[rows], self.integers[rows]
        # The values' norm is the contribution's only if no position repeats.
        increasing = (positions[:, 1:] > positions[:, :-1]).all(axis=1)
        valid = increasing & (positions[:, 0] >= 0) & (positions[:, -1] < self.size)
        if not valid.all():
            positions, integers = positions[valid], integers[valid]
        return np.bincount(positions.T.ravel(), integers.T.ravel(), self.size).astype(np.int64)


class _Products(NamedTuple):
    left: Floats  # [rows, shape[0]]
    right: Floats | RowVectors | OneHot  # [rows, shape[1]]
    scale: Integers  # [shape[1]] or [1]: multiplies `right`

    def total(self, rows: Selection) -> Integers:
        left, right, scale = self
        sums = left[rows].T @ right[rows] if isinstance(right, np.ndarray) else right.weighted_sum(left, rows)
        return np.asarray(sums.astype(np.int64) * scale)


def _clipped_rows(query: Sum, rows: Rows, divisors: Integers) -> _Vectors | _Entries | _Products:
    """Each row over its divisor, as integers within floor(integer_bound(query) / divisor)."""
    if isinstance(query, VectorSum):
        return _Vectors(_bounded(query.vectors(rows), query.bound, divisors, rows.weights))
    if isinstance(query, SparseSum):
        positions, values = query.entries(rows)
        return _Entries(
            positions, _bounded(values, query.bound, divisors, rows.weights), math.prod(query.shape)
        )
    if isinstance(query, OuterSum):
        return _clipped_products(query, rows, query.bound, divisors)
    raise TypeError(f"{type(query).__name__} is no kind of sum that the curator knows.")


def _scaled(values: Floats, scale: Floats, weights: Floats | None) -> Floats:
    if values.ndim != 2 or len(values) != len(scale):
        raise ValueError("A query must give exactly one vector for each row.")
    return np.multiply(values, (scale if weights is None else scale * weights)[:, None], dtype=np.float64)


def _bounded(vectors: Floats, bound: float, divisors: Integers, weights: Floats | None) -> Floats:
    integers = to_integers(_scaled(vectors, VECTOR_BOUND / bound / divisors, weights))
    return clip_rows(integers, VECTOR_BOUND // divisors)


def _clipped_products(query: OuterSum, rows: Rows, bound: float, divisors: Integers) -> _Products:
    left, right = query.factors(rows)
    integers: Floats | RowVectors | OneHot
    if isinstance(right, ScaledVectors):
        if not right.vectors.exact:
            raise TypeError("The curator sums NumPy arrays only.")
        unit, squared = right.unit, right.squared_norms_in_units
        integers, scale = right.vectors, right.factors.astype(np.int64)
    elif isinstance(right, OneHot):
        unit, squared = _ONE_HOT_UNIT, right.squared_norms * _ONE_HOT_UNIT**2
        integers, scale = right, np.array([unit])
    else:
        unit, scale = _RIGHT_UNIT, np.ones(1, np.int64)
        integers = to_integers(np.multiply(right, unit, dtype=np.float64), nearest=True)
        squared = squared_norms(integers)
    left = to_integers(_scaled(left, OUTER_BOUND / (unit * bound) / divisors, rows.weights), nearest=True)
    return _Products(clip_rows(left, left_limits(OUTER_BOUND // divisors, squared)), integers, scale)
