"""Records that name their own values: JSON Lines files, and lists of dicts.

A record's keys are its own data. So each record is matched to the names that the caller expects by itself,
and no other has a say. The first record's other keys make columns too, for a table with no schema; the
owner's check lets those be used only if every record has just the same. Arrow's JSON reader is not used
because it infers each column's type from all the rows, and stops at the first that differs.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hushtab.errors import InputError
from hushtab.tables.limits import MAX_FILE_COLUMNS
from hushtab.tables.parse.cells import Cells, Fault, Origin
from hushtab.tables.parse.columns import from_objects
from hushtab.tables.parse.spelling import fold, text_of, tidy
from hushtab.tables.read.lines import Encoding, read_lines
from hushtab.tables.read.options import ReadOptions
from hushtab.tables.read.streams import ByteSource
from hushtab.tables.read.table import BorrowedNames, Table, chunk_rows

Record = Mapping[Any, object]

_BLOCK_BYTES = 2**20
_MOST_UNEVEN = 100  # names that are kept to show the owner
_SHAPES_CACHED = 1024


def name_of(key: object) -> str:
    """Return the name that a frame's label or a record's key gives its column."""
    return text_of(key) or str(key)


class RecordColumns:
    """The columns of some records: the expected names that any holds, and the first one's other keys."""

    def __init__(self, records: Iterable[Record], expect: Sequence[str]) -> None:
        self._expected = {tidy(name): name for name in expect if tidy(name)}
        self._renaming = lru_cache(_SHAPES_CACHED)(self._match)
        self._names, held = frozenset(self._expected.values()), set[str]()
        self._others: set[str] = set()
        for record in map(self.named, records):
            self._others = self._others if held or self._others else record.keys() - self._names
            held |= record.keys() & self._names
            if record and held == self._names:
                break
        others = sorted(self._others)[: max(MAX_FILE_COLUMNS - len(held), 0)]
        self.header = sorted([*held, *others])  # since the keys' order is one record's own
        self.borrowed = BorrowedNames(frozenset(map(tidy, others)), "records")

    def named(self, record: Record) -> Record:
        """Return a record with the expected names in place of its own spellings of them."""
        if set(map(type, record)) != {str}:  # 1 and True are equal as keys, but not as names
            record = {name_of(key): value for key, value in record.items()}
        keys = self._renaming(tuple(record))
        return record if keys is None else {name: record[key] for name, key in keys.items()}

    def compare(self, named: Iterable[Record]) -> None:
        """Note the names, expected ones aside, that some of these records hold and others lack."""
        uneven = self.borrowed.uneven
        for keys in {tuple(record) for record in named if record}:
            fresh = (set(keys) - self._names) ^ self._others
            uneven.update(sorted(fresh - uneven)[: _MOST_UNEVEN - len(uneven)])

    def _match(self, keys: tuple[str, ...]) -> dict[str, str] | None:
        """Each name's key; None if all are as they should be. Exact spellings go first, then sorted order."""
        spare, found = sorted(keys), dict[str, str]()
        for spelling in (str, tidy, fold):
            wanted = {spelling(name): name for name in sorted(self._names - found.keys())}
            found |= {wanted.pop(each): key for key in spare if (each := spelling(key)) in wanted}
            spare = sorted(set(spare) - set(found.values()))
        found |= {name_of(key): key for key in spare if tidy(name_of(key)) not in self._expected}
        return None if list(map(found.get, keys)) == list(keys) else found


@dataclass(frozen=True, repr=False)
class RecordField:
    """One column of records in memory. Its values are gathered a slice at a time."""

    records: Sequence[Record]
    name: str

    def __len__(self) -> int:
        return len(self.records)

    def __getitem__(self, rows: slice) -> NDArray[np.object_]:
        return np.fromiter((record.get(self.name) for record in self.records[rows]), object)


class JsonLinesTable(Table):
    """A file with one JSON object on each line, read afresh each time."""

    def __init__(self, source: ByteSource, options: ReadOptions, expect: Sequence[str]) -> None:
        # The first line is a row here, so its ending must not decide where the others are cut.
        encoding = replace(Encoding.of(source.start(_BLOCK_BYTES), options.encoding), returns_end_lines=False)
        self._source, self._encoding = source, encoding
        records = (record or {} for block in self._blocks() for record in block.values())
        self._columns = RecordColumns(records, expect)
        if not self._columns.header:
            raise InputError(f"{source.name} is JSON, but not JSON Lines. Write one object on each line.")
        super().__init__(self._columns.header, options.notation())
        self.borrowed = self._columns.borrowed

    def _read(self, positions: list[int], names: list[str]) -> Iterator[Cells]:
        keys, step = [self._columns.header[position] for position in positions], chunk_rows(len(names))
        for block in self._blocks():
            lines = np.array(list(block), np.int64)
            records = [self._columns.named(record or {}) for record in block.values()]
            faults = np.array([Fault.DAMAGED * (record is None) for record in block.values()], np.uint8)
            self._columns.compare(records)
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
