"""Checks on the arrays that a caller hands to any backbone."""

import numpy as np
from numpy.typing import NDArray

from hushtab.errors import InputError
from hushtab.tables.layout import Layout, Range


def check_rows(x: NDArray[np.float64], layout: Layout) -> NDArray[np.float64]:
    """Returns a copy in which numbers are clipped to their range and unknown codes are missing."""
    x = np.array(x, np.float64, order="C")
    if x.ndim != 2 or x.shape[1] != len(layout.columns):
        raise InputError(
            f"Expected encoded rows of shape [rows, {len(layout.columns)}], not {list(x.shape)}."
        )
    # All columns at once, since leave-nearest-out asks in many small batches.
    is_number = np.array([isinstance(spec, Range) for spec in layout.columns], dtype=bool)
    ends = [
        (spec.low, spec.high) if isinstance(spec, Range) else (0, spec.count - 1) for spec in layout.columns
    ]
    clipped = x.clip(*np.array(ends, dtype=np.float64).reshape(-1, 2).T)
    return np.where(is_number | (x == np.floor(clipped)), clipped, np.nan)


def check_context(
    x: NDArray[np.float64], y: NDArray[np.int64], layout: Layout
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    x, y = check_rows(x, layout), np.asarray(y)
    if not len(x):
        raise InputError("A context needs at least one row.")
    if y.shape != (len(x),) or y.dtype.kind not in "iu" or y.min() < 0 or y.max() >= layout.classes:
        raise InputError(f"A context needs one integer label from 0 to {layout.classes - 1} for each row.")
    return x, y.astype(np.int64)
