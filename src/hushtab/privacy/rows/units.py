"""What the curator knows of each row's unit: the row itself, or its person."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Integers

Units = NDArray[Any]
UNIT = np.dtype(
    [
        ("size", "i4"),  # the unit's number of rows; 0 for a row that belongs to nobody
        ("speaks", "?"),  # true on exactly one of its rows, drawn at random
        ("side", "u4"),  # uniform, and the same on all its rows: decides the holdout
        ("lot", "u4"),  # likewise and independent: decides its teacher
    ]
)


def row_units(count: int, secret: bytes, label: str) -> Units:
    """Each row is a unit. The same secret and label give the same draws, so a retry changes nothing."""
    units = np.ones(count, UNIT)
    units["side"], units["lot"] = _draws(secret, label, count, 2)
    return units


def person_units(persons: Integers, secret: bytes) -> Units:
    """From the whole table's person codes, [rows], which run from 0 up; -1 marks a row with no person."""
    known = np.flatnonzero(persons >= 0)
    codes = persons[known]
    sizes = np.bincount(codes)
    side, lot, pick = _draws(secret, "persons", len(sizes), 3)
    units = np.zeros(len(persons), UNIT)
    units["size"][known], units["side"][known], units["lot"][known] = sizes[codes], side[codes], lot[codes]
    chosen = (np.cumsum(sizes) - sizes + pick % np.maximum(sizes, 1))[sizes > 0]
    units["speaks"][known[np.argsort(codes, kind="stable")[chosen]]] = True
    return units


def _draws(secret: bytes, label: str, count: int, each: int) -> NDArray[np.uint32]:
    stream = hashlib.shake_256(secret + label.encode()).digest(4 * count * each)
    return np.frombuffer(stream, "<u4").reshape(count, each).T
