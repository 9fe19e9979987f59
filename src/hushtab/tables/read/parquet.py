"""Parquet files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
from pyarrow import parquet

from hushtab.errors import InputError
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.columns import plain_column
from hushtab.tables.parse.notation import Notation
from hushtab.tables.read.streams import ByteSource, check_expansion
from hushtab.tables.read.table import Table, chunk_rows

_BUFFER_BYTES = 2**16


class ParquetTable(Table):
    """A Parquet file, read afresh each time."""

    def __init__(self, source: ByteSource, notation: Notation) -> None:
        self._source = source
        with self._open() as file, source.open() as stored:
            self._stored_names = file.schema_arrow.names
            groups = map(file.metadata.row_group, range(file.num_row_groups))
            unpacked = sum(max(group.total_byte_size, group.num_rows) for group in groups)
            check_expansion(source.name, stored.seek(0, io.SEEK_END), unpacked)
        super().__init__(self._stored_names, notation)

    def _read(self, positions: list[int], names: list[str]) -> Iterator[Cells]:
        stored = [self._stored_names[position] for position in positions]
        with self._open() as file:
            # One group at a time, or Arrow keeps what it has read until the end of the file.
            for group in range(file.num_row_groups):
                for batch in file.iter_batches(chunk_rows(len(names)), [group], stored, use_threads=False):
                    columns = [plain_column(batch.column(name), self.notation) for name in stored]
                    yield Cells(pa.RecordBatch.from_arrays(columns, names), self.notation)

    @contextmanager
    def _open(self) -> Iterator[parquet.ParquetFile]:
        with self._source.open() as stored:
            try:
                yield parquet.ParquetFile(stored, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            except (pa.ArrowException, OSError, UnicodeDecodeError, KeyError):
                raise InputError(
                    f"{self._source.name} is a damaged, truncated or encrypted Parquet file. Export it again."
                ) from None
