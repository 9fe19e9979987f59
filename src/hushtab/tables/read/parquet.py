"""Parquet files, and folders of Parquet parts."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import parquet

from hushtab.errors import InputError
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.columns import from_objects, plain_column
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.spelling import fold
from hushtab.tables.read.streams import ByteSource, check_expansion
from hushtab.tables.read.table import BorrowedNames, Table, chunk_rows

_BUFFER_BYTES = 2**16
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class ParquetTable(Table):
    """Parquet parts, read afresh each time. Each is read by its own types, so none changes another."""

    def __init__(self, parts: Sequence[ByteSource], notation: Notation, folder: Path | None = None) -> None:
        self.sources = parts
        self._partitions = [_partition_of(part, folder) for part in parts]
        headers, packed, unpacked = [], 0, 0
        for part, partition in zip(parts, self._partitions, strict=True):
            with _opened(part) as file, part.open() as stored:
                names = file.schema_arrow.names
                headers.append([*names, *(name for name in partition if name not in names)])
                groups = map(file.metadata.row_group, range(file.num_row_groups))
                unpacked += sum(max(group.total_byte_size, group.num_rows) for group in groups)
                packed += stored.seek(0, io.SEEK_END)
            if sorted(headers[-1]) != sorted(headers[0]):
                raise InputError(f"{part.name} and {parts[0].name} have different columns. Move one away.")
        check_expansion(str(folder or parts[0].name), packed, unpacked)
        self._stored_names = headers[0]
        super().__init__(self._stored_names, notation)
        self.moved = {
            name for each in headers for name, usual in zip(each, headers[0], strict=True) if name != usual
        }

    def _read(self, positions: list[int], names: list[str]) -> Iterator[Cells]:
        wanted = [self._stored_names[position] for position in positions]
        for part, partition in zip(self.sources, self._partitions, strict=True):
            with _opened(part) as file:
                stored = sorted(set(wanted) & set(file.schema_arrow.names))
                # One group at a time, or Arrow keeps what it has read until the end of the file.
                for group in range(file.num_row_groups):
                    for batch in file.iter_batches(
                        chunk_rows(len(names)), [group], stored, use_threads=False
                    ):
                        columns = {name: plain_column(batch.column(name), self.notation) for name in stored}
                        for name in set(wanted) - set(stored):
                            columns[name] = pa.repeat(
                                from_objects([partition[name]], self.notation)[0], len(batch)
                            )
                        yield Cells(pa.record_batch([columns[name] for name in wanted], names), self.notation)


def open_parts(folder: Path, notation: Notation, expect: Sequence[str]) -> ParquetTable:
    """Open a folder as Spark, Dask and pandas write one. Names that start with . or _ are not parts."""
    from pyarrow import dataset

    if (
        (folder / "_delta_log").exists()
        or (folder / ".hoodie").exists()
        or any(folder.glob("metadata/*.avro"))
    ):
        raise InputError(f"{folder} is a versioned table, and holds deleted rows too. Export it as Parquet.")
    # With a schema given, Arrow only lists the parts.
    parts = [ByteSource(path) for path in sorted(dataset.dataset(folder.absolute(), pa.schema([])).files)]
    if not parts or not all(part.start(4) == b"PAR1" for part in parts):
        raise InputError(f"Cannot read the folder {folder}: it must hold Parquet parts alone. Name one file.")
    table, expected = ParquetTable(parts, notation, folder), set(map(fold, expect))
    # The columns' order is the first part's, and a part may be one unit's.
    others = frozenset(name for name in table.names if fold(name) not in expected)
    table.borrowed = BorrowedNames(others, "Parquet parts", table.moved)
    return table


def _partition_of(part: ByteSource, folder: Path | None) -> dict[str, str | None]:
    """The columns that the part's place gives, as in site=north/part-0.parquet."""
    steps = Path(part.name).parent.resolve().parts[len(folder.resolve().parts) :] if folder else ()
    pairs = (map(unquote, step.split("=", 1)) for step in steps if "=" in step)
    return {name: None if value == _NO_VALUE else value for name, value in pairs}


@contextmanager
def _opened(part: ByteSource) -> Iterator[parquet.ParquetFile]:
    with part.open() as stored:
        try:
            yield parquet.ParquetFile(stored, buffer_size=_BUFFER_BYTES, pre_buffer=False)
        except (pa.ArrowException, OSError, UnicodeDecodeError, KeyError):
            raise InputError(
                f"{part.name} is a damaged, truncated or encrypted Parquet file. Export it again."
            ) from None
