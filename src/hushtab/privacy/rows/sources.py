"""Where a curator's rows come from. Sums are exact, so every source gives the same integers."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats, Integers
from hushtab.errors import InputError
from hushtab.privacy.clipped_sum import MAX_ROWS
from hushtab.privacy.rows.blocks import Block, OpenBlock, Reused, encoded_blocks
from hushtab.privacy.rows.grouping import grouped_blocks
from hushtab.privacy.rows.shards import ShardDealer
from hushtab.privacy.rows.units import person_units, row_units
from hushtab.threads import on_every_core

T = TypeVar("T")
Change = Callable[[Block], Iterable[Block]]
Merge = Callable[[T, T], T]

_FEW_BLOCKS = 2  # that may keep reused views, which cannot be spilled to disk


class RowSource(Protocol):
    def gather(
        self, task: Callable[[OpenBlock], T], merge: Merge[T] | None = None, threaded: bool = False
    ) -> Iterator[T]:
        """The task's result on each block, once each and in any order. There may be no block at all.

        A source may `merge` results first, so that fewer cross a network. If `threaded`, it may run the task
        on several blocks at once.
        """

    def transform(self, change: Change) -> "RowSource":
        """The source made by replacing each block with others."""

    def grouped(self) -> "RowSource":
        """The same encoded rows, with each person's together. Itself, if they are or there are no persons."""

    def sharded(self, dealer: ShardDealer) -> "RowSource":
        """The same encoded rows, each with its unit's shard, and stored by shard."""


class LocalRows:
    """Blocks in this process. They are read at the first query, once, so a file cannot change midway."""

    def __init__(
        self, read: Callable[[], Iterable[Block]], scattered: bool = False, sharded: bool = False
    ) -> None:
        self._scattered = scattered  # the rows are persons', and not yet grouped
        self._sharded = sharded  # so the table is large, even if these are a few of its blocks
        self._read: Callable[[], Iterable[Block]] | None = read
        self._blocks: list[Block] = []
        self._reused: defaultdict[Block, Reused] = defaultdict(dict)

    @classmethod
    def of_arrays(
        cls, x: Floats, y: NDArray[Any], persons: Integers | None = None, weights: Floats | None = None
    ) -> "LocalRows":
        """Encoded rows, with a code from 0 up for each row's person if the unit is the person."""
        secret = secrets.token_bytes(32)
        units = row_units(len(y), secret, "") if persons is None else person_units(persons, secret)
        y = np.asarray(y, np.int64 if np.ndim(y) == 1 else np.float64)
        x = np.asarray(x, np.float64)
        return cls(lambda: encoded_blocks(x, y, units, weights), persons is not None).grouped()

    def gather(
        self, task: Callable[[OpenBlock], T], merge: Merge[T] | None = None, threaded: bool = False
    ) -> Iterator[T]:
        each, blocks = on_every_core if threaded else map, self.blocks()
        is_small = len(blocks) <= _FEW_BLOCKS and not self._sharded
        return each(lambda block: task(OpenBlock(block, self._reused[block] if is_small else None)), blocks)

    def transform(self, change: Change) -> "LocalRows":
        return LocalRows(
            lambda: (new for block in self.blocks() for new in change(block)), self._scattered, self._sharded
        )

    def grouped(self) -> "LocalRows":
        return LocalRows(lambda: grouped_blocks(self.blocks())) if self._scattered else self

    def sharded(self, dealer: ShardDealer) -> "LocalRows":
        return LocalRows(lambda: dealer.deal(self.blocks()), self._scattered, sharded=True)

    def blocks(self) -> list[Block]:
        if self._read:
            self._blocks = list(self._read())
            refuse_too_many(sum(block.size for block in self._blocks))
            self._read = None
        return self._blocks


def refuse_too_many(rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"A release takes at most {MAX_ROWS:,} rows. Release a sample of the table.")
