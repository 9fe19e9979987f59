"""Deals the units into secret shards, and stores each shard's rows in blocks of their own.

A unit's shard is a uniform draw of its own, which no row's contents affect. A person's was drawn with their
other draws (units.py). A lone row's is drawn here, by its place among all the stored rows, so that the same
secret gives the same shards however the table was chunked or partitioned.

`in_shards` goes by each row's own draw. So the storage only saves time: the guarantee does not rest on it.
"""

import hashlib
import secrets
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtab.privacy.parts import run_starts
from hushtab.privacy.queries import SHARDS
from hushtab.privacy.rows.blocks import Block, batches, block_rows, grouped_block_rows
from hushtab.threads import on_every_core

_Arrays = dict[str, NDArray[Any]]

_PAGE_ROWS = 2**16  # drawn at once
_LONGEST = 2  # in usual blocks: only a person with very many rows makes a shard's run longer


@dataclass(frozen=True)
class ShardDealer:
    secret: bytes = field(default_factory=lambda: secrets.token_bytes(32), repr=False)

    def deal(self, blocks: Iterable[Block], first_row: int = 0) -> Iterator[Block]:
        """Takes encoded blocks in the table's order, which follow `first_row` other rows."""
        for batch in batches(blocks, lambda block: block.size, lambda block: SHARDS * _usual_rows(block)):
            *starts, first_row = accumulate((block.size for block in batch), initial=first_row)
            dealt = list(on_every_core(self._by_shard, zip(batch, starts, strict=True)))
            stored = partial(_stored, all(block.grouped for block in batch), _LONGEST * _usual_rows(batch[0]))
            yield from chain.from_iterable(on_every_core(stored, zip(*dealt, strict=True)))
            del dealt  # before the next batch is dealt

    def _by_shard(self, placed: tuple[Block, int]) -> list[_Arrays]:
        block, first_row = placed
        arrays = {name: fetch() for name, fetch in block.arrays.items()}
        if "part" not in (arrays["units"].dtype.names or ()):
            arrays["units"] = arrays["units"].copy()
            arrays["units"]["shard"] = self._draws(first_row, block.size)
        shards = arrays["units"]["shard"]
        order = np.argsort(shards, kind="stable")  # so each part of a person stays one run
        arrays = {name: each.take(order, axis=0) for name, each in arrays.items()}
        runs = pairwise([0, *np.bincount(shards, minlength=SHARDS).cumsum()])
        return [{name: each[start:end] for name, each in arrays.items()} for start, end in runs]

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


def _stored(grouped: bool, longest: int, pieces: Sequence[_Arrays]) -> list[Block]:
    """One shard's rows as blocks, cut between parts."""
    arrays = {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}
    units = arrays["units"]
    starts = run_starts(units["part"]) if grouped else np.arange(len(units))
    cuts = pairwise([*starts[run_starts(starts // longest)], len(units)])
    return [Block({name: each[a:b] for name, each in arrays.items()}, grouped=grouped) for a, b in cuts]


def _usual_rows(block: Block) -> int:
    rows = block.open()
    return (grouped_block_rows if block.grouped else block_rows)(rows.x, rows.y)
