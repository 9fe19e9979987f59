"""Turns a block's contributions into exact integer sums, with the bound enforced on every unit.

A unit of m rows has each row weighted 1 / m and clipped to floor(bound / m). By the triangle inequality
the unit stays within the bound wherever its rows lie, and m depends on that unit alone. A row's own weight
multiplies its contribution before that clip, so no weight can loosen the bound.
"""

import math

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.privacy.clipping import LARGEST, clip_rows, left_limits, squared_norms, to_integers
from hushtab.privacy.queries import OuterSum, Rows, SparseSum, Sum, VectorSum
from hushtab.privacy.rowwise import ScaledVectors

VECTOR_BOUND = LARGEST  # the integer that a vector query's bound is scaled to
OUTER_BOUND = 2**31
MAX_BLOCK_ROWS = 2**22  # a block's sums stay exact in float64
MAX_ROWS = 2**31 - 1  # a table's sums, and the sum of two entries, fit in 64 bits
_RIGHT_UNIT = 2**16


def integer_bound(query: Sum) -> int:
    return OUTER_BOUND if isinstance(query, OuterSum) else VECTOR_BOUND


def clipped_sum(query: Sum, rows: Rows, unit_sizes: Integers) -> Integers:
    """The block's sum, in units of query.bound / integer_bound(query)."""
    if not 0 < query.bound < math.inf or len(rows) > MAX_BLOCK_ROWS:
        raise ValueError("A query needs a positive, finite bound, and a block of limited size.")
    if len(rows) == 0:
        return np.zeros(query.shape, np.int64)
    with np.errstate(all="ignore"):  # a warning would tell of one row
        if isinstance(query, VectorSum):
            total = (
                _bounded(query.vectors(rows), query.bound, unit_sizes, rows.weights)
                .sum(axis=0)
                .astype(np.int64)
            )
        elif isinstance(query, SparseSum):
            total = _sparse_total(query, rows, unit_sizes)
        elif isinstance(query, OuterSum):
            total = _outer_total(query, rows, unit_sizes)
        else:
            raise TypeError(f"{type(query).__name__} is no kind of sum that the curator knows.")
    return np.asarray(total).reshape(query.shape)


def _scaled(values: Floats, scale: Floats, weights: Floats | None) -> Floats:
    if values.ndim != 2 or len(values) != len(scale):
        raise ValueError("A query must give exactly one vector for each row.")
    return np.multiply(values, (scale if weights is None else scale * weights)[:, None], dtype=np.float64)


def _bounded(vectors: Floats, bound: float, unit_sizes: Integers, weights: Floats | None) -> Floats:
    integers = to_integers(_scaled(vectors, VECTOR_BOUND / bound / unit_sizes, weights))
    return clip_rows(integers, VECTOR_BOUND // unit_sizes)


def _sparse_total(query: SparseSum, rows: Rows, unit_sizes: Integers) -> Integers:
    positions, values = query.entries(rows)
    integers, size = _bounded(values, query.bound, unit_sizes, rows.weights), math.prod(query.shape)
    # The values' norm is the contribution's only if no position repeats.
    increasing = (positions[:, 1:] > positions[:, :-1]).all(axis=1)
    valid = increasing & (positions[:, 0] >= 0) & (positions[:, -1] < size)
    if not valid.all():
        positions, integers = positions[valid], integers[valid]
    return np.bincount(positions.ravel(), integers.ravel(), size).astype(np.int64)


def _outer_total(query: OuterSum, rows: Rows, unit_sizes: Integers) -> Integers:
    left, right = query.factors(rows)
    if isinstance(right, ScaledVectors):
        if not right.vectors.exact:
            raise TypeError("The curator sums NumPy arrays only.")
        unit, squared = right.unit, right.squared_norms_in_units
        integers, scale = right.vectors.in_units, right.factors.astype(np.int64)
    else:
        unit, scale = _RIGHT_UNIT, np.int64(1)
        integers = to_integers(np.multiply(right, unit, dtype=np.float64), nearest=True)
        squared = squared_norms(integers)
    left = _scaled(left, OUTER_BOUND / (unit * query.bound) / unit_sizes, rows.weights)
    left = to_integers(left, nearest=True)
    left = clip_rows(left, left_limits(OUTER_BOUND // unit_sizes, squared))
    return (left.T @ integers).astype(np.int64) * scale  # type: ignore[no-any-return]
