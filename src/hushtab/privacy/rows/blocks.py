"""Blocks of private rows, raw or encoded, with their caches. Only the curator's side holds them."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hushtab.arrays import Bools, Floats
from hushtab.privacy.parts import Parts
from hushtab.privacy.queries import SHARDS, T, View
from hushtab.privacy.rows.spill import Fetch, cache_array
from hushtab.privacy.rows.units import Units

if TYPE_CHECKING:
    from hushtab.tables.parse.cells import Cells

# In smaller blocks, NumPy's operations are so short that threads spend their time passing the GIL.
_CELLS_PER_BLOCK, _BLOCK_ROWS = 3 * 2**18, (256, 2**15)
_CELLS_A_CLASS = 2  # the scratch memory that a class needs, in columns' worth
_GROUPED_DIVISOR = 4

Reused = dict[type, tuple[str, Any]]  # of each class, the last view's token and result

# Once glibc has freed a buffer this large, it reuses one block's scratch memory for the next. Otherwise it
# returns that memory to the system each time, and page faults can take a third of a large release.
np.empty(2**25 - 2**16, np.uint8)


class Block:
    """Rows at rest: named arrays in the spill cache, and the lasting views of them.

    In a `grouped` block, each part of a person's rows is whole and in one run. Only grouping.py makes that
    so, and whatever cuts blocks anew must cut between parts, or not claim it.
    """

    def __init__(self, arrays: dict[str, NDArray[Any]], notation: Any = None, grouped: bool = False) -> None:
        self.size, self.notation, self.grouped = len(arrays["units"]), notation, grouped
        self.nbytes = sum(array.nbytes for array in arrays.values())
        self.arrays = {name: cache_array(array) for name, array in arrays.items()}
        self.views: dict[type, tuple[str, Fetch]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, ({name: fetch() for name, fetch in self.arrays.items()}, self.notation, self.grouped)

    @cached_property
    def shard_span(self) -> tuple[int, int]:
        """The lowest and the highest of its rows' shards."""
        shards = self.arrays["units"]()["shard"]
        return int(shards.min(initial=SHARDS)), int(shards.max(initial=0))

    def open(self) -> "OpenBlock":
        return OpenBlock(self)

    def with_units(self, units: Units) -> "Block":
        block = Block({"units": units}, self.notation)
        block.arrays, block.nbytes = self.arrays | block.arrays, self.nbytes
        return block

    def with_x(self, x: Floats) -> "Block":
        """The same rows, with other columns."""
        others = {name: fetch() for name, fetch in self.arrays.items() if name != "x"}
        return Block({"x": x} | others, grouped=self.grouped)

    def where(self, keep: NDArray[np.bool_]) -> "Block":
        rows = self.open()
        if "cells" in self.arrays:
            return raw_block(rows.cells, rows.units, keep)
        return Block({name: fetch()[keep] for name, fetch in self.arrays.items()}, grouped=self.grouped)


class OpenBlock:
    """A block during one pass. It is what a query knows as `Rows`, plus the rows' units."""

    def __init__(self, block: Block, reused: Reused | None = None) -> None:
        self._block, self._reused = block, reused
        self._derived: dict[str, Any] = {}

    def __len__(self) -> int:
        return self._block.size

    @cached_property
    def units(self) -> Units:
        return self._block.arrays["units"]()

    @cached_property
    def parts(self) -> Parts | None:
        return Parts(self.units["part"], self.units["size"]) if self._block.grouped else None

    @cached_property
    def x(self) -> Floats:
        return self._block.arrays["x"]()

    @cached_property
    def y(self) -> NDArray[Any]:
        return self._block.arrays["y"]()

    @cached_property
    def weights(self) -> Floats | None:
        fetch = self._block.arrays.get("weights")
        return fetch() if fetch else None

    @cached_property
    def cells(self) -> "Cells":
        from hushtab.tables.parse.cells import Cells

        stream = pa.ipc.open_stream(pa.py_buffer(self._block.arrays["cells"]()))
        return Cells(stream.read_next_batch(), self._block.notation)

    def derived(self, view: View[T]) -> T:
        if view.token not in self._derived:
            self._derived[view.token] = self._lasting(view) if view.lasting else self._computed(view)
        return cast(T, self._derived[view.token])

    def _computed(self, view: View[Any]) -> Any:
        if self._reused is None or not view.reused:
            return view.compute(self)
        kept = self._reused.get(type(view))  # once only, as another thread may replace it
        if not kept or kept[0] != view.token:
            kept = self._reused[type(view)] = view.token, view.compute(self)
        return kept[1]

    def _lasting(self, view: View[Any]) -> NDArray[Any]:
        kept = self._block.views.get(type(view))
        if kept and kept[0] == view.token:
            return kept[1]()
        array: NDArray[Any] = view.compute(self)
        self._block.views[type(view)] = view.token, cache_array(array)
        return array


def raw_block(cells: "Cells", units: Units, keep: NDArray[np.bool_]) -> Block:
    batch = cells.batch if keep.all() else cells.batch.filter(pa.array(keep))
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as stream:
        stream.write_batch(batch)
    return Block({"cells": np.frombuffer(sink.getvalue(), np.uint8), "units": units[keep]}, cells.notation)


def encoded_blocks(
    x: Floats, y: NDArray[Any], units: Units, weights: Floats | None = None, usable: Bools | bool = True
) -> Iterator[Block]:
    """Leaves out rows with no outcome or no unit: they contribute nothing."""
    kept = np.flatnonzero(usable & has_outcome(y) & (units["size"] > 0))
    arrays = {"x": x, "y": y, "units": units} | ({} if weights is None else {"weights": weights})
    for rows in np.array_split(kept, math.ceil(len(kept) / block_rows(x, y))) if len(kept) else ():
        yield Block({name: array[rows] for name, array in arrays.items()})


def joined_arrays(blocks: list[Block]) -> dict[str, NDArray[Any]]:
    """Copies of some encoded blocks' arrays, end to end."""
    return {name: np.concatenate([block.arrays[name]() for block in blocks]) for name in blocks[0].arrays}


def has_outcome(y: NDArray[Any]) -> Bools:
    return np.asarray(y >= 0 if y.ndim == 1 else np.isfinite(y).all(axis=1))


def block_rows(x: Floats, y: NDArray[Any]) -> int:
    """How many such rows make a block. No sum depends on it."""
    classes = y.max(initial=0) + 1 if y.ndim == 1 else 1
    return int(np.clip(_CELLS_PER_BLOCK // (x.shape[1] + _CELLS_A_CLASS * classes), *_BLOCK_ROWS))


def grouped_block_rows(x: Floats, y: NDArray[Any]) -> int:
    """Fewer, since persons' sums write every row's features out."""
    return max(block_rows(x, y) // _GROUPED_DIVISOR, _BLOCK_ROWS[0])


def batches(
    blocks: Iterable[Block], size_of: Callable[[Block], int], enough_for: Callable[[Block], int]
) -> Iterator[list[Block]]:
    """The blocks that have rows, in runs whose sizes add up to enough, as judged from the first of them."""
    batch, held, enough = list[Block](), 0, 0
    for block in blocks:
        if block.size:
            enough = enough or enough_for(block)
            batch.append(block)
            held += size_of(block)
            if held >= enough:
                yield batch
                batch, held = [], 0
    if batch:
        yield batch
