"""Records that name their own values: JSON Lines files, and lists of dicts.

The first record stands for the header. Other records add only the names that the caller expects, so none
of them can bring a column, or its name, into a release. Arrow's JSON reader is not used because it infers
each column's type from all the rows, and stops at the first that differs.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hushtab.errors import InputError
from hushtab.tables.parse.cells import Cells, Fault, Origin
from hushtab.tables.parse.columns import from_objects
from hushtab.tables.parse.spelling import fold, text_of
from hushtab.tables.read.lines import Encoding, read_lines
from hushtab.tables.read.options import ReadOptions
from hushtab.tables.read.streams import ByteSource
from hushtab.tables.read.table import Table, chunk_rows

_BLOCK_BYTES = 2**20
_MOST_STRAYS = 100


def record_keys(records: Iterable[Mapping[Any, object]], expect: Sequence[str]) -> list[Any]:
    """Return the keys that make columns. They are sorted, since their order is the first record's own."""
    keys: set[Any] = set()
    wanted = set(map(fold, expect))
    for record in records:
        fresh = {key for key in record.keys() - keys if not keys or fold(name_of(key)) in wanted}
        keys |= fresh
        wanted -= {fold(name_of(key)) for key in fresh}
        if keys and not wanted:
            break
    return sorted(keys, key=name_of)


def stray_names(records: Iterable[Mapping[Any, object]], keys: Sequence[Any]) -> set[str]:
    """Return some of the names that make no column."""
    return set(sorted(map(name_of, set[Any]().union(*records) - set(keys)))[:_MOST_STRAYS])


def name_of(key: object) -> str:
    """Return the name that a frame's label or a record's key gives its column."""
    return text_of(key) or str(key)


class JsonLinesTable(Table):
    """A file with one JSON object on each line, read afresh each time."""

    def __init__(self, source: ByteSource, options: ReadOptions, expect: Sequence[str]) -> None:
        self._source, self._encoding = source, Encoding.of(source.start(_BLOCK_BYTES), options.encoding)
        self._keys = record_keys((each or {} for block in self._blocks() for each in block.values()), expect)
        if not self._keys:
            raise InputError(f"{source.name} is JSON, but not JSON Lines. Write one object on each line.")
        super().__init__(list(map(name_of, self._keys)), options.notation())

    def _read(self, positions: list[int], names: list[str]) -> Iterator[Cells]:
        keys, step = [self._keys[position] for position in positions], chunk_rows(len(names))
        for block in self._blocks():
            lines, records = np.array(list(block), np.int64), [record or {} for record in block.values()]
            faults = np.array([Fault.DAMAGED * (record is None) for record in block.values()], np.uint8)
            if len(self.stray_names) < _MOST_STRAYS:
                self.stray_names.update(stray_names(records, self._keys))
            for start in range(0, len(records), step):
                rows = slice(start, start + step)
                columns = [
                    from_objects((each.get(key) for each in records[rows]), self.notation) for key in keys
                ]
                origin = Origin(lines[rows], lines[rows], faults[rows])
                yield Cells(pa.RecordBatch.from_arrays(columns, names), self.notation, origin)

    def _blocks(self) -> Iterator[dict[int, dict[str, object] | None]]:
        """Each line's record, by its number; None if it is damaged."""
        for block in read_lines(self._source.blocks(_BLOCK_BYTES), self._encoding):
            lines = enumerate(block.text.split(b"\n"), int(block.lines[0]))
            yield {number: _record(line) for number, line in lines if line.strip()}


def _record(line: bytes) -> dict[str, object] | None:
    try:
        record = json.loads(line.decode("utf-8-sig"), strict=False)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None
