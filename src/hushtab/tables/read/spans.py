"""Measure a zipped workbook beforehand, since the reader fills the rectangle around a sheet's cells."""

import io
import re
import zipfile
from typing import IO, NamedTuple
from xml.parsers import expat

from hushtab.errors import InputError
from hushtab.tables.limits import MAX_SHEET_CELLS, MAX_SPARSENESS, SPAN_ALLOWANCE
from hushtab.tables.read.streams import check_expansion

# Only within a cell's or a row's tag, so that no cell's text can pass for a position.
_cell_column = re.compile(rb"""<(?:\w+:)?c\b[^<]*?\sr\s*=\s*["']([A-Za-z]+)[0-9]""")
_cell_row = re.compile(rb"""<(?:\w+:)?(?:c|row)\b[^<]*?\sr\s*=\s*["'][A-Za-z]*0*([0-9]{1,12})""")


class _Span(NamedTuple):
    area: int
    stored: int  # the cells that the file spells out


def check_span(stored: IO[bytes], name: str) -> None:
    """Refuse an xlsx or ods file that would take far more memory than its table needs."""
    packed = stored.seek(0, io.SEEK_END)
    with zipfile.ZipFile(stored) as archive:
        members = archive.namelist()
        if any(member.endswith("workbook.bin") for member in members):
            raise InputError(f"{name} is a binary (xlsb) workbook. Save it as xlsx or CSV.")
        if not any(member.endswith(".xml") for member in members):
            raise zipfile.BadZipFile
        check_expansion(name, packed, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as part:
                is_ods = member.filename.lower() == "content.xml"
                span = _OdsSpan().of(part) if is_ods else _xlsx_span(part)
            limit = min(MAX_SHEET_CELLS, max(SPAN_ALLOWANCE, MAX_SPARSENESS * span.stored))
            if span.area > limit:
                raise InputError(
                    f"A sheet of {name} spans more than the limit of {MAX_SHEET_CELLS:,} cells, or of "
                    f"{SPAN_ALLOWANCE:,} if nearly all are empty. Delete stray cells far from the table, or "
                    "save it as CSV."
                )


def _xlsx_span(part: IO[bytes]) -> _Span:
    rows, columns, cells, tail = 0, 0, 0, b""
    while block := part.read(2**20):
        # A cell that is only formatted closes at once, and takes no room.
        text = re.sub(rb"<(?:\w+:)?c\s[^<>]*/>|<(?:\w+:)?row\s[^<>]*/>", b"", tail + block)
        cut = text.rfind(b">") + 1 or len(text)
        text, tail = text[:cut], text[cut:]
        letters = _cell_column.findall(text)
        rows = max([rows, *map(int, set(_cell_row.findall(text)))])
        columns, cells = max([columns, *map(_column_number, set(letters))]), cells + len(letters)
    return _Span(rows * columns, cells)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters.upper()[:-9:-1]))


class _OdsSpan:
    """Of all the sheets together, which are read at once. Rows and cells give their place by repeating."""

    def __init__(self) -> None:
        self._areas, self._stored = [0], 0
        self._row = self._column = self._width = 0

    def of(self, part: IO[bytes]) -> _Span:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        try:
            parser.ParseFile(part)
        except (expat.ExpatError, ValueError):
            raise zipfile.BadZipFile from None
        return _Span(sum(self._areas), self._stored)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self._areas.append(0)
            self._row = self._width = 0
        elif tag == "table:table-row":
            self._row, self._column = self._row + abs(int(attributes.get("table:number-rows-repeated", 1))), 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            self._column += abs(int(attributes.get("table:number-columns-repeated", 1)))
            if any(key.startswith("office:") or key == "table:formula" for key in attributes):
                self._stored, self._width = self._stored + 1, max(self._width, self._column)
                self._areas[-1] = self._row * self._width
