"""Workbooks: xlsx, xls and ods. One sheet is read into memory, which a sheet's million rows allow."""

import itertools
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from hushtab.errors import InputError
from hushtab.tables.limits import MAX_SHEET_CELLS, MAX_TITLE_ROWS
from hushtab.tables.parse.cells import Cells, Fault, Origin
from hushtab.tables.parse.columns import from_objects
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.spelling import fold, text_of
from hushtab.tables.read.frames import FrameTable
from hushtab.tables.read.header import Candidate, find_header, totals_remark
from hushtab.tables.read.options import ReadOptions
from hushtab.tables.read.spans import check_span
from hushtab.tables.read.streams import ByteSource
from hushtab.tables.read.table import Table, chunk_rows

_Row = Sequence[object]
_ADVICE = "If the header is elsewhere, give --sheet or --header-row."


class _Sheet(FrameTable):
    """The rows below a header, as text."""

    def __init__(self, header: Candidate, rows: Iterator[_Row], notation: Notation) -> None:
        parts: list[list[pa.Array]] = [[] for _ in header.fields]
        numbers: list[int] = []
        faults: list[Fault] = []
        last_row: _Row = ()
        filled = (pair for pair in enumerate(rows, header.row + 1) if any(map(_is_filled, pair[1])))
        while block := list(itertools.islice(filled, chunk_rows(len(parts)) // 8 + 1)):
            numbers += [number for number, _ in block]
            faults += [Fault.DAMAGED if row[0] is None else Fault.NONE for _, row in block]
            last_row = block[-1][1]
            for column, cells in zip(parts, zip(*(row for _, row in block), strict=True), strict=True):
                column.append(from_objects((None if cell == "" else cell for cell in cells), notation))
        super().__init__(
            header.fields, [pa.chunked_array(part, pa.string()) for part in parts], notation, _ADVICE
        )
        self._numbers, self._faults = np.array(numbers, np.int64), np.array(faults, np.uint8)
        if numbers and (empty_rows := numbers[-1] - header.row - len(numbers)):
            self.remark(f"Rows in which every cell is blank are skipped: {empty_rows:,} here.")
        if text := totals_remark([text_of(cell) or "" for cell in last_row]):
            self.remark(text)

    def _read(self, positions: list[int], names: list[str]) -> Iterator[Cells]:
        start = 0
        for cells in super()._read(positions, names):
            rows, start = slice(start, start + len(cells)), start + len(cells)
            origin = Origin(self._numbers[rows], self._numbers[rows], self._faults[rows])
            yield Cells(cells.batch, cells.notation, origin)


def _is_filled(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def open_workbook(source: ByteSource, options: ReadOptions, expect: Sequence[str]) -> Table:
    """Open the named sheet, or else the one visible sheet that holds the most expected names."""
    with source.open() as stored:
        try:
            if stored.read(2) == b"PK":  # an xls sheet has no more than 65,536 rows of 256 cells
                check_span(stored, source.name)
            stored.seek(0)
            return _best_sheet(CalamineWorkbook.from_filelike(stored), options, expect)
        except BaseException as error:
            broken = (
                CalamineError,
                zipfile.BadZipFile,
                zlib.error,
                EOFError,
                RuntimeError,
                OSError,
                UnicodeError,
            )
            if not (_is_panic(error) or isinstance(error, broken)):
                raise
            raise InputError(
                f"{source.name} is a damaged or password-protected workbook, or another kind of archive. "
                "Save it as xlsx or CSV with no password, or unpack it."
            ) from None


def _best_sheet(workbook: CalamineWorkbook, options: ReadOptions, expect: Sequence[str]) -> Table:
    sheets = _sheets_to_try(workbook, options.sheet)
    best: tuple[str, Candidate, Iterator[_Row]] | None = None
    merits = {}
    for sheet in sheets:
        content = workbook.get_sheet_by_name(sheet)
        first = options.header_row or 1
        rows = itertools.islice(_rows(content), min(first - 1, MAX_SHEET_CELLS), None)
        top = list(itertools.islice(rows, 1 if options.header_row else MAX_TITLE_ROWS + 1))
        # Rows start at the leftmost cell of any row. They are judged from column A, which none can move.
        margin = content.start[1] if content.start else 0
        candidates = [
            Candidate(number, [""] * margin + [text_of(cell) or "" for cell in row])
            for number, row in enumerate(top, first)
        ]
        header = find_header(candidates, expect)
        header = header and replace(header, fields=header.fields[margin:])
        merits[sheet] = header and _merit(header, expect)
        if header and (best is None or _merit(header, expect) > _merit(best[1], expect)):
            best = sheet, header, itertools.chain(top[header.row - first + 1 :], rows)
    if best is None:
        raise InputError(f"The workbook has no header. A row must name the columns. {_ADVICE}")
    sheet, header, body = best
    if header.hits(expect) and len(rivals := [name for name in sheets if merits[name] == merits[sheet]]) > 1:
        raise InputError(
            f"The sheets {', '.join(map(repr, rivals))} could each be the table. "
            "Choose one with --sheet (sheet= in Python)."
        )
    table = _Sheet(header, body, options.notation())
    table.header_is_guessed = header.is_guess
    if len(sheets) > 1:
        table.remark(f"Only the sheet {sheet!r} is read (--sheet chooses another).")
    if header.row > 1 and options.header_row is None:
        table.remark(f"Row {header.row} is taken as the header (--header-row changes that).")
    return table


def _rows(sheet: CalamineSheet) -> Iterator[_Row]:
    if sheet.end is None:
        return
    rows = sheet.iter_rows()
    for _ in range(sheet.end[0] + 1):
        try:
            yield next(rows)
        except BaseException as error:
            # An impossible date or duration costs its own row, and no other.
            if not (_is_panic(error) or isinstance(error, OverflowError | ValueError)):
                raise
            yield (None,) * sheet.width


def _is_panic(error: BaseException) -> bool:
    # A fault in the Rust reader arrives as an exception that cannot be imported.
    return type(error).__name__ == "PanicException"


def _merit(header: Candidate, expect: Sequence[str]) -> tuple[int, bool]:
    return header.hits(expect), header.filled > 1


def _sheets_to_try(workbook: CalamineWorkbook, wanted: str | None) -> list[str]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or names
    numbered = [name for number, name in enumerate(names, start=1) if str(number) == wanted]
    if found := [name for name in names if fold(name) == fold(wanted)] or numbered:
        return found[:1]
    raise InputError(
        f"The workbook has no sheet {wanted!r}. Give --sheet one of {', '.join(map(repr, names))}."
    )
