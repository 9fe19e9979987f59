"""What patches and waves share: both correct the logits from integers that are looked up column by column."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats, stored
from hushtab.errors import InputError
from hushtab.methods.interface import Tensors
from hushtab.preprocess.binning import Binning, Bins
from hushtab.privacy.rowwise import snap

_SHIFT_UNIT, _LARGEST_SHIFT = 2**10, 8.0  # of any correction to the logits, so that sums of them are exact


def summed_lookups(columns: Sequence[int], tables: Sequence[NDArray[Any]], slots: Bins) -> NDArray[Any]:
    """From a [slots, size] table for each column to [rows, size]. Sums wrap round in the tables' type."""
    total = tables[0].take(slots[columns[0]], axis=0)
    for column, table in zip(columns[1:], tables[1:], strict=True):
        total += table.take(slots[column], axis=0)
    return np.asarray(total)


def bounded_shifts(shifts: Floats) -> Floats:
    """Finite and on a lattice, even if given NaN."""
    return np.asarray(snap(np.fmin(np.fmax(shifts, -_LARGEST_SHIFT), _LARGEST_SHIFT), _SHIFT_UNIT))


def stored_columns(tensors: Tensors, name: str, slots: Binning) -> tuple[int, ...]:
    """The columns that a part of an untrusted file looks at."""
    columns = stored(tensors, f"{name}/columns", "i8", (None,)).tolist()
    if not columns or columns != sorted(set(columns)) or columns[0] < 0 or columns[-1] >= len(slots.columns):
        raise InputError(f"the columns of its {name} are out of range")
    return tuple(columns)
