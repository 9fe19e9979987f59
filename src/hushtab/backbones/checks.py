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
    for column, spec in zip(x.T, layout.columns, strict=True):
        if isinstance(spec, Range):
            column.clip(spec.low, spec.high, out=column)
        else:
            column[(column < 0) | (column >= spec.count) | (column != np.floor(column))] = np.nan
    return x


def check_context(
    x: NDArray[np.float64], y: NDArray[np.int64], layout: Layout
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    x, y = check_rows(x, layout), np.asarray(y)
    if not len(x):
        raise InputError("A context needs at least one row.")
    if y.shape != (len(x),) or y.dtype.kind not in "iu" or y.min() < 0 or y.max() >= layout.classes:
        raise InputError(f"A context needs one integer label from 0 to {layout.classes - 1} for each row.")
    return x, y.astype(np.int64)
