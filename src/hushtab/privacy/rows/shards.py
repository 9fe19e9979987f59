"""Deals the units into secret shards, and stores each shard's rows in blocks of their own.

A unit's shard is a uniform draw of its own, which no row's contents affect. A person's was drawn with their
other draws (units.py). A lone row's is drawn here, by its place among all the stored rows, so that the same
secret gives the same shards however the table was chunked or partitioned.

`in_shards` goes by each row's own draw. So the storage only saves time: the guarantee does not rest on it.
"""

import hashlib
import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hushtab.privacy.parts import run_starts
from hushtab.privacy.queries import SHARDS
from hushtab.privacy.rows.blocks import Block, batches, block_rows, joined_arrays

_PAGE_ROWS = 2**16  # drawn at once
_LONGEST = 2  # in usual blocks: only a person with very many rows makes a shard's run longer


@dataclass(frozen=True)
class ShardDealer:
    secret: bytes = field(default_factory=lambda: secrets.token_bytes(32), repr=False)

    def deal(self, blocks: Iterable[Block], first_row: int = 0) -> Iterator[Block]:
        """Takes encoded blocks in the table's order, which follow `first_row` other rows."""
        for batch in batches(blocks, lambda block: block.size, _rows_for_every_shard):
            arrays, grouped = joined_arrays(batch), all(block.grouped for block in batch)
            units, longest = arrays["units"], _LONGEST * block_rows(arrays["x"].shape[1])
            if "part" not in (units.dtype.names or ()):
                units["shard"] = self._draws(first_row, len(units))
            first_row += len(units)
            order = np.argsort(units["shard"], kind="stable")  # so each part of a person stays one run
            for rows in np.split(order, run_starts(units["shard"][order].astype(np.int64))[1:]):
                starts = run_starts(units["part"][rows]) if grouped else np.arange(len(rows))
                for cut in np.split(rows, starts[run_starts(starts // longest)][1:]):
                    yield Block(
                        {name: each.take(cut, axis=0) for name, each in arrays.items()}, grouped=grouped
                    )

    def _draws(self, start: int, count: int) -> NDArray[np.uint8]:
        pages = range(start // _PAGE_ROWS, (start + count) // _PAGE_ROWS + 1)
        stream = b"".join(hashlib.shake_256(self.secret + b"%d" % page).digest(_PAGE_ROWS) for page in pages)
        return np.frombuffer(stream, np.uint8, count, start % _PAGE_ROWS) % np.uint8(SHARDS)


def in_shards(shards: range, block: Block) -> list[Block]:
    """The block's rows in these consecutive shards. A whole block is shared, and so are its cached views."""
    lowest, highest = block.shard_span
    if highest < shards.start or lowest >= shards.stop:
        return []
    if lowest in shards and highest in shards:
        return [block]
    return [block.where(np.isin(block.open().units["shard"], shards))]


def _rows_for_every_shard(block: Block) -> int:
    return SHARDS * block_rows(block.open().x.shape[1])
