"""Open a table, whatever holds it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from hushtab.errors import InputError
from hushtab.tables.read.delimited import DelimitedTable
from hushtab.tables.read.frames import open_frame
from hushtab.tables.read.options import ReadOptions
from hushtab.tables.read.records import JsonLinesTable
from hushtab.tables.read.streams import ByteSource
from hushtab.tables.read.table import Table

__all__ = ["ReadOptions", "Table", "open_table", "rereadable"]

_UNSUPPORTED = {
    b"\xfd7zXZ\0": "compressed with xz. Unpack it, or use gzip",
    b"\x28\xb5\x2f\xfd": "compressed with Zstandard. Unpack it, or use gzip",
    b"BZh91AY": "compressed with bzip2. Unpack it, or use gzip",
    b"ARROW1\0": "an Arrow file. Save it as Parquet",
    b"%PDF-": "a PDF. Export the table as CSV",
    b"**COMPRESSED**": "a SAS CPORT file. Write it with the XPORT engine, or as sas7bdat",
    b"RDX3\n": "an R data file. Export the table as CSV or Parquet",
    b"X\n\0\0\0": "an R data file. Export the table as CSV or Parquet",
    b"SQLite format 3": "a database. Export the table as CSV",
    b'[{"': "a JSON array. Write one object on each line, as JSON Lines",
}
_KINDS = {
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1\x15",  # a column may be called PAR1, but no name holds this byte
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sav": rb"\$FL[23]@\(#\)",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
    "JSON Lines": rb'(\xef\xbb\xbf)?\s*\{\s*["}]|\xff\xfe\{\x00',
}


def open_table(data: object, options: ReadOptions | None = None, *, expect: Sequence[str] = ()) -> Table:
    """Open a path, "-" for standard input, a data frame, an array, or a list of rows or records.

    A file's kind follows from its first bytes. `expect` holds the column names that the caller
    knows of; they tell the header from title rows, and the right sheet from the others. Records
    are matched to them, so a release must list every name that its schema and flags give.
    """
    options = options or ReadOptions()
    if isinstance(data := rereadable(data), Table):
        return data
    table: Table
    if isinstance(data, ByteSource):
        table = _open_file(data, options, expect)
        table.sources = [data]
    elif isinstance(data, Path):
        from hushtab.tables.read.parquet import open_parts

        table = open_parts(data, options.notation(), expect)
    else:
        table = open_frame(data, options.notation(), expect)
    if not isinstance(table, DelimitedTable):
        table.options = options
    return table


def rereadable(data: object) -> object:
    """Return what `open_table` can open any number of times, even if `data` names a pipe."""
    if not isinstance(data, str | os.PathLike):
        return data
    path = os.fsdecode(data)
    return Path(path) if path not in ("-", "") and Path(path).is_dir() else ByteSource(path)


def _open_file(source: ByteSource, options: ReadOptions, expect: Sequence[str]) -> Table:
    start = source.start(32)
    for signature, advice in _UNSUPPORTED.items():
        if start.startswith(signature):
            raise InputError(f"{source.name} is {advice}.")
    kind = next((kind for kind, signature in _KINDS.items() if re.match(signature, start)), None)
    if kind not in (None, "JSON Lines") and source.is_gzipped():
        raise InputError(f"{source.name} is a gzipped {kind} file. Unpack it first.")
    if kind == "workbook":
        from hushtab.tables.read.workbook import open_workbook

        return open_workbook(source, options, expect)
    if options.sheet is not None:
        raise InputError(f"{source.name} is not a workbook. Leave out --sheet.")
    if kind is None:
        return DelimitedTable(source, options, expect)
    if kind == "JSON Lines":
        return JsonLinesTable(source, options, expect)
    if kind == "Parquet":
        from hushtab.tables.read.parquet import ParquetTable

        return ParquetTable([source], options.notation())
    from hushtab.tables.read.statistical import open_statistical

    return open_statistical(source, kind, options)
