"""Open a table, whatever holds it."""

import os
from collections.abc import Sequence

from hushtab.errors import InputError
from hushtab.tables.read.delimited import DelimitedTable
from hushtab.tables.read.frames import open_frame
from hushtab.tables.read.options import ReadOptions
from hushtab.tables.read.streams import ByteSource
from hushtab.tables.read.table import Table

__all__ = ["ReadOptions", "Table", "open_table"]

_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file. Save it as xlsx, with no password",
    b"\xfd7zXZ\0": "compressed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
    b"ARROW1\0": "an Arrow file. Save it as Parquet",
    b"%PDF-": "a PDF. Export the table as CSV",
}


def open_table(data: object, options: ReadOptions | None = None, *, expect: Sequence[str] = ()) -> Table:
    """Open a path, "-" for standard input, a pandas, Polars or Arrow table, an array or a list of rows.

    A file's kind follows from its first bytes. `expect` holds the column names that the caller
    knows of; they tell the header from title rows, and the right sheet from the others.
    """
    options = options or ReadOptions()
    if isinstance(data, Table):
        return data
    if not isinstance(data, str | os.PathLike):
        return open_frame(data, options.notation())
    source = ByteSource(os.fsdecode(data))
    table = _open_file(source, options, expect)
    table.sources = [source]
    return table


def _open_file(source: ByteSource, options: ReadOptions, expect: Sequence[str]) -> Table:
    start = source.start(8)
    for signature, kind in _UNSUPPORTED.items():
        if start.startswith(signature):
            raise InputError(f"{source.name} is {kind}.")
    is_workbook = start.startswith(b"PK\x03\x04")
    is_parquet = start.startswith(b"PAR1\x15")  # a column may be called PAR1, but no name holds this byte
    if (is_workbook or is_parquet) and source.is_gzipped():
        raise InputError(f"{source.name} is a gzipped workbook or Parquet file. Unpack it first.")
    if is_workbook:
        from hushtab.tables.read.workbook import open_workbook

        return open_workbook(source, options, expect)
    if options.sheet is not None:
        raise InputError(f"{source.name} is not a workbook. Leave out --sheet.")
    if is_parquet:
        from hushtab.tables.read.parquet import ParquetTable

        return ParquetTable(source, options.notation())
    return DelimitedTable(source, options, expect)
