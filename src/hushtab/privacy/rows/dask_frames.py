"""A Dask DataFrame as a table, and as partitions that its workers read for themselves."""

import hashlib
import secrets
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hushtab.errors import InputError
from hushtab.privacy.rows.blocks import Block
from hushtab.privacy.rows.cluster_rows import Cluster, Future, Partition
from hushtab.privacy.rows.intake import columns_read, row_blocks, unassigned_block, units_by_block
from hushtab.privacy.rows.sources import refuse_too_many
from hushtab.privacy.rows.spill import Fetch, cache_array
from hushtab.privacy.rows.units import Units
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.spelling import text_of
from hushtab.tables.read.frames import FrameTable
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Schema

_MISALIGNED = (
    "With a Dask DataFrame, y must be a Dask Series with the same partitions and index. "
    "Or keep the target in X, and pass its name as y."
)


def is_dask(data: object, kind: str = "DataFrame") -> bool:
    frames = sys.modules.get("dask.dataframe")  # whoever holds a frame has imported it
    return frames is not None and isinstance(data, getattr(frames, kind))


class DaskTable(Table):
    """Read through this class, as by the owner's check, the partitions come to this process one by one."""

    def __init__(self, frame: Any, header: Sequence[str] | None = None) -> None:
        if frame.columns.has_duplicates:
            raise InputError("The Dask DataFrame has two columns of the same name. Rename one.")
        super().__init__(header or [text_of(name) or str(name) for name in frame.columns], Notation())
        self._frame = frame

    def with_column(self, name: str, values: Any) -> "DaskTable":
        from dask.dataframe.utils import make_meta

        if not is_dask(values, "Series") or values.npartitions != self._frame.npartitions:
            raise InputError(_MISALIGNED)
        kept = self._places_without(name)
        frame = self._frame.iloc[:, kept]
        meta = _beside(make_meta(frame), make_meta(values))
        joined = frame.map_partitions(_beside, values, meta=meta, enforce_metadata=False)
        return DaskTable(joined, [*(self._header[place] for place in kept), name])

    def partitions(self, names: Sequence[str]) -> list[Any]:
        """Delayed pandas frames of these columns."""
        return self._delayed(self._positions(names))

    def _read(self, positions: list[int], names: list[str]) -> Iterator[Cells]:
        for part in self._delayed(positions):
            yield from _chunks(part.compute(), names)

    def _delayed(self, positions: list[int]) -> list[Any]:
        return list(self._frame.iloc[:, positions].to_delayed())


@dataclass(frozen=True, repr=False)
class _Read(Partition):
    identifiers: list[pa.Array]  # each block's person IDs, if the unit is the person
    stamp: bytes  # a hash of it all


class _Pinned(NamedTuple):
    """What a partition was when it was first read."""

    stamp: bytes
    units: Fetch | None  # if they were drawn on the coordinator


class FramePartitions:
    """Workers read and encode the frame. Only person IDs come to the coordinator, to be matched up.

    A row's secret draws follow from its place in its partition. So a partition that Dask computes again must
    be the same to the byte, or a row could change sides between passes; any other is refused.
    """

    def __init__(self, cluster: Cluster, table: DaskTable, schema: Schema, person: str | None) -> None:
        self._cluster, self._table = cluster, table
        self._reader = _Reader(schema, person, secrets.token_bytes(32))
        self._parts: list[Any] = []
        self._pinned: list[_Pinned] = []

    @property
    def count(self) -> int:
        self._parts = self._parts or self._table.partitions(self._reader.names)
        return len(self._parts)

    def send(self, indices: Sequence[int]) -> list[Future]:
        """The first call is for every partition."""
        from dask.delayed import delayed

        read = delayed(self._reader.read, pure=False)
        futures = self._cluster.track(
            self._cluster.client.compute([read(self._parts[i], i) for i in indices])
        )
        self._pinned = self._pinned or self._pin(futures)
        return [
            self._cluster.submit(_confirmed, future, stamp, units and units())
            for future, (stamp, units) in zip(futures, (self._pinned[i] for i in indices), strict=True)
        ]

    def _pin(self, futures: list[Future]) -> list[_Pinned]:
        outlines = self._cluster.client.gather([self._cluster.submit(_outline, future) for future in futures])
        stamps, sizes, identifiers = zip(*outlines, strict=True)
        refuse_too_many(sum(sizes))
        if self._reader.person is None:
            return [_Pinned(stamp, None) for stamp in stamps]
        whole = [pa.chunked_array(parts, pa.string()).combine_chunks() for parts in identifiers]
        units = units_by_block(whole, self._reader.secret)
        return [_Pinned(stamp, cache_array(part)) for stamp, part in zip(stamps, units, strict=True)]


@dataclass(frozen=True, repr=False)
class _Reader:
    schema: Schema
    person: str | None
    secret: bytes

    @property
    def names(self) -> list[str]:
        return columns_read(self.schema, self.person)

    def read(self, frame: Any, index: int) -> _Read:
        chunks, blocks, identifiers = _chunks(frame, self.names), list[Block](), []
        if self.person is None:
            blocks += row_blocks(chunks, self.schema, self.secret, f"partition {index}")
        else:
            for cells in chunks:
                block, ids = unassigned_block(cells, self.schema, self.person)
                blocks.append(block)
                identifiers.append(ids)
        stamp = hashlib.sha256()
        for block in blocks:
            for fetch in block.arrays.values():
                stamp.update(fetch().tobytes())
        return _Read(blocks, identifiers, stamp.digest())


def _outline(read: _Read) -> tuple[bytes, int, list[pa.Array]]:
    return read.stamp, sum(block.size for block in read.blocks), read.identifiers


def _confirmed(read: _Read, stamp: bytes, units: Units | None) -> Partition:
    if read.stamp != stamp:
        raise InputError(
            "A partition of the Dask DataFrame had to be computed again, and its rows or their order had "
            "changed, so nothing was released. Write the frame to Parquet, and release that."
        )
    if units is None:
        return Partition(read.blocks)
    parts = np.split(units, np.cumsum([block.size for block in read.blocks], dtype=np.int64))[:-1]
    return Partition([block.with_units(part) for block, part in zip(read.blocks, parts, strict=True)])


def _chunks(frame: Any, names: list[str]) -> Iterator[Cells]:
    return FrameTable(names, [column for _, column in frame.items()], Notation()).chunks(names)


def _beside(frame: Any, labels: Any) -> Any:
    """Columns are named by their places, so no name can clash."""
    if not frame.index.equals(labels.index):
        raise InputError(_MISALIGNED)
    names = [str(place) for place in range(frame.shape[1] + 1)]
    return frame.set_axis(names[:-1], axis=1).assign(**{names[-1]: labels.array})
