"""Brings each person's encoded rows together, by an external sort that holds few of them at once.

The rows are dealt into piles by their part (see parts.py), each pile is sorted, and blocks are cut between
parts. So every part lies whole in one block, however the table was ordered, chunked or partitioned. Which
pile or block that is depends on the other rows, but changes no sum.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from hushtab.privacy.parts import run_starts
from hushtab.privacy.rows.blocks import Block, batches, grouped_block_rows, joined_arrays

_PILE_BYTES = 64 * 2**20  # about what is sorted at once
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def grouped_blocks(blocks: Sequence[Block]) -> Iterator[Block]:
    """`blocks` must hold every row of each part that they touch."""
    count = math.ceil(sum(block.nbytes for block in blocks) / _PILE_BYTES)
    piles = dealt(blocks, count) if count > 1 else [list(blocks)]
    while piles:
        yield from _sorted(piles.pop())


def dealt(blocks: Sequence[Block], count: int, salt: int = 0) -> list[list[Block]]:
    """So many piles. A row's follows from its part alone. Another `salt` gives an unrelated deal."""
    piles: list[list[Block]] = [[] for _ in range(count)]
    for arrays in map(joined_arrays, batches(blocks, lambda block: block.nbytes, lambda _: _PILE_BYTES)):
        piled = (_hashed(arrays["units"]["part"], salt) % np.uint64(count)).astype(np.int64)
        order = np.argsort(piled, kind="stable")
        for rows in np.split(order, run_starts(piled[order])[1:]):
            piles[piled[rows[0]]].append(Block({name: array[rows] for name, array in arrays.items()}))
    return piles


def _hashed(parts: NDArray[np.int32], salt: int) -> NDArray[np.uint64]:
    """Keeps the piles even, whatever the pattern of the parts' sizes."""
    mixed = (parts.astype(np.uint64) + np.uint64(salt << 32)) * _MULTIPLIER
    return np.asarray(((mixed ^ (mixed >> np.uint64(32))) * _MULTIPLIER) >> np.uint64(32))


def _sorted(pile: list[Block]) -> Iterator[Block]:
    if not any(block.size for block in pile):
        return
    arrays = joined_arrays(pile)
    order = np.argsort(arrays["units"]["part"], kind="stable")
    starts = run_starts(arrays["units"]["part"][order])
    cuts = starts[run_starts(starts // grouped_block_rows(arrays["x"], arrays["y"]))]
    for rows in np.split(order, cuts[1:]):
        yield Block({name: array[rows] for name, array in arrays.items()}, grouped=True)
