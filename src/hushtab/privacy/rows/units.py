"""What the curator knows of each row's unit: the row itself, or its person."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Integers
from hushtab.privacy.parts import PART_ROWS
from hushtab.privacy.queries import SHARDS

Units = NDArray[Any]
UNIT = np.dtype(
    [
        ("size", "i4"),  # the unit's number of rows; 0 for a row that belongs to nobody
        ("speaks", "?"),  # true on exactly one of its rows, drawn at random
        ("side", "u4"),  # uniform, and the same on all its rows: decides the holdout
        ("lot", "u4"),  # likewise and independent: decides its teacher
        ("shard", "u1"),  # likewise, below SHARDS; a lone row's is drawn only if it is needed: see shards.py
    ]
)
PERSON_UNIT = np.dtype([*UNIT.descr, ("part", "i4")])  # numbered through the whole table: see parts.py


def row_units(count: int, secret: bytes, label: str) -> Units:
    """Each row is a unit. The same secret and label give the same draws, so a retry changes nothing."""
    units = np.ones(count, UNIT)
    units["side"], units["lot"] = _draws(secret, label, count, 2)
    return units


def person_units(persons: Integers, secret: bytes) -> Units:
    """From the whole table's person codes, [rows], which run from 0 up; -1 marks a row with no person."""
    units, known = np.zeros(len(persons), PERSON_UNIT), persons >= 0
    (units[known],) = chunked_person_units([persons[known]], secret)
    return units


def chunked_person_units(chunks: Sequence[Integers], secret: bytes) -> Iterator[Units]:
    """Likewise, a chunk at a time, where every row has a person. Where chunks end changes nothing."""
    sizes = np.zeros(max((int(codes.max(initial=-1)) for codes in chunks), default=-1) + 1, np.int32)
    for codes in chunks:
        np.add.at(sizes, codes, np.int32(1))
    side, lot, pick = _draws(secret, "persons", len(sizes), 3)
    shard = (_draws(secret, "shards", len(sizes), 1)[0] % SHARDS).astype(np.uint8)
    parts, seen = -(-sizes // PART_ROWS), np.zeros_like(sizes)
    first_part = np.cumsum(parts, dtype=np.int32) - parts
    for codes in chunks:
        order, rank = np.argsort(codes, kind="stable"), seen[codes]  # a row's place among its person's
        rank[order] += np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
        np.add.at(seen, codes, np.int32(1))
        units = np.empty(len(codes), PERSON_UNIT)
        units["size"], units["side"], units["lot"] = sizes[codes], side[codes], lot[codes]
        units["shard"] = shard[codes]
        units["speaks"] = rank == pick[codes] % sizes[codes]
        units["part"] = first_part[codes] + rank % parts[codes]  # in turn, so that each is like the whole
        yield units


def _draws(secret: bytes, label: str, count: int, each: int) -> NDArray[np.uint32]:
    stream = hashlib.shake_256(secret + label.encode()).digest(4 * count * each)
    return np.frombuffer(stream, "<u4").reshape(count, each).T
