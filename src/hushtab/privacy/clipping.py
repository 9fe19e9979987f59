"""The clipping rule, on integers.

Integers are held in float64, where products and sums are exact below 2^53 in any order. So nothing
here depends on the other rows, on the block size, or on how a library orders a sum.
"""

import numpy as np

from hushtab.arrays import Floats, Integers

LARGEST = 2**20  # no entry, and no limit, is larger: so entry times limit is exact
_EXACT = 2.0**53


def to_integers(scaled: Floats, *, nearest: bool = False) -> Floats:
    """Rounds in place, towards zero by default. NaN becomes 0, and the rest is cut to +-LARGEST."""
    np.clip(scaled, -LARGEST, LARGEST, out=scaled)
    scaled[np.isnan(scaled)] = 0
    return np.rint(scaled, out=scaled) if nearest else np.trunc(scaled, out=scaled)


def squared_norms(integers: Floats) -> Floats:
    """[rows, size] to [rows]. Exact below 2^53; no term is negative, so a larger sum never reads as less."""
    return np.einsum("ij,ij->i", integers, integers)  # type: ignore[no-any-return]


def norms_above(squared: Floats) -> Floats:
    """The integer square root plus one, which exceeds the norm. Infinite where `squared` may be inexact."""
    root = np.floor(np.sqrt(squared))
    root -= root * root > squared  # the floating-point root may have rounded up
    return np.where(squared < _EXACT, root + 1, np.inf)


def clip_rows(integers: Floats, limits: Integers | Floats) -> Floats:
    """Brings each row of [rows, size] to norm at most its limit, in place.

    A longer row z becomes trunc(z * limit / (isqrt(|z|^2) + 1)). The divisor exceeds |z| and truncation
    only shortens, so the result is within the limit.
    """
    limits = np.minimum(limits, LARGEST).astype(np.float64)
    squared = squared_norms(integers)
    long = np.flatnonzero(squared > limits * limits)
    if long.size:
        integers[long] = np.trunc(integers[long] * limits[long, None] / norms_above(squared[long])[:, None])
    return integers


def left_limits(bounds: Integers, right_squared: Floats) -> Floats:
    """How long each left factor may be, so that |left (x) right| = |left| |right| is within its bound."""
    return np.floor(bounds / norms_above(right_squared))  # exact, as the bounds are far below 2^53


def part_limits(bound: int, sizes: Integers, unit_sizes: Integers) -> Integers:
    """How long the piece made of `sizes` of a unit's rows may be. One unit's limits add up to the bound."""
    return bound * sizes // unit_sizes
