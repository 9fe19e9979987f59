"""Stata, SPSS and SAS files, through pyreadstat. A file is held in memory, and a row is one of its cases.

pyreadstat stops at one cell that it cannot decode, or turn into a date. So it hands over bytes and plain
numbers, and each cell is finished here by itself.
"""

import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hushtab.errors import InputError, require
from hushtab.tables.limits import MAX_FILE_COLUMNS, MAX_SHEET_CELLS
from hushtab.tables.parse.columns import from_objects
from hushtab.tables.parse.dates import FIRST_SECOND, LAST_SECOND, parse_date
from hushtab.tables.parse.spelling import decode, tidy
from hushtab.tables.read.frames import FrameTable
from hushtab.tables.read.options import ReadOptions
from hushtab.tables.read.streams import ByteSource, check_expansion

_BYTES = "ISO-8859-1"  # which keeps every byte as it is
_DAY = 86_400


class _Package(NamedTuple):
    epoch: str
    ticks: dict[str, float]  # a pattern of display formats, and the seconds in one of their units
    times: str = "$^"  # the formats of a time of day in milliseconds


_STATA = _Package("1960-01-01", {r"%-?t?d.*": _DAY, r"%-?t[cC].*": 0.001}, r"%-?t[cC][^CYyNnDd]+")
_SPSS = _Package("1582-10-14", {r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)[0-9.]*": 1})
_SAS = _Package(
    "1960-01-01",
    {
        r"(DATETIME|DATEAMPM|MDYAMPM|NLDATM|(B|E|IS)8601D[TZ])[0-9.]*": 1,
        r"(DATE|NLDATE|WEEKDAT[EX]|WORDDAT[EX]|MONYY|JULIAN|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|(B|E|IS)8601DA)"
        r"[0-9.]*": _DAY,
    },
)
_PACKAGES = {"dta": _STATA, "sav": _SPSS, "xport": _SAS, "sas7bdat": _SAS}


def open_statistical(source: ByteSource, kind: str, options: ReadOptions) -> FrameTable:
    """Read a file of a kind that pyreadstat names, such as "dta". Its missing codes are missing."""
    pyreadstat = require("pyreadstat", "stats")
    read = getattr(pyreadstat, f"read_{kind}")
    try:
        with source.open() as stored:
            _, outline = read(stored, metadataonly=True, output_format="dict", encoding=_BYTES)
            most_rows = _most_rows(outline, source.name, stored.seek(0, io.SEEK_END))
        with source.open() as stored:
            data, details = read(
                stored,
                output_format="dict",
                encoding=_BYTES,
                disable_datetime_conversion=True,
                row_limit=min(outline.number_rows or most_rows, most_rows) + 1,
            )
        if max(map(len, data.values()), default=0) > most_rows:
            raise _too_large(source.name)
        catalog = _catalog_beside(source.name) if kind == "sas7bdat" else None
        label_sets = (
            pyreadstat.read_sas7bcat(catalog, encoding=_BYTES)[1] if catalog else details
        ).value_labels
        text = _decoder(options.encoding or _declared_encoding(read, source))
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError):
        raise InputError(f"{source.name} is a damaged or truncated {kind} file. Export it again.") from None

    columns, codes = [], {}
    for name in details.column_names:
        labels = (
            {} if options.value_labels is False else label_sets.get(details.variable_to_label.get(name), {})
        )
        if hidden := {text(label): code for code, label in labels.items() if isinstance(code, int | float)}:
            codes[tidy(text(name))] = hidden
        values = data.pop(name)
        moments = _moments(values, _PACKAGES[kind], details.original_variable_types.get(name) or "")
        labelled = (labels.get(value) or value for value in values)
        cells = (text(cell) if isinstance(cell, str) else cell for cell in labelled)
        columns.append(from_objects(cells, options.notation()) if moments is None else moments)
    table = FrameTable(list(map(text, details.column_names)), columns, options.notation())
    table.codes = codes
    if catalog and options.value_labels is not False:
        table.remark(f"Value labels are taken from {catalog.name} (--no-value-labels reads the codes).")
    return table


def _most_rows(outline: Any, name: str, packed: int) -> int:
    columns, rows = max(outline.number_columns, 1), outline.number_rows or 0
    if columns > MAX_FILE_COLUMNS or rows * columns > MAX_SHEET_CELLS:
        raise _too_large(name)
    check_expansion(name, packed, rows * sum(outline.variable_storage_width.values()))
    return int(MAX_SHEET_CELLS // columns)


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name} holds more than the limit of {MAX_SHEET_CELLS:,} cells, or of {MAX_FILE_COLUMNS:,} columns. "
        "Keep fewer variables, or save it as CSV, which is streamed."
    )


def _catalog_beside(path: str) -> Path | None:
    """SAS keeps value labels in a file of their own."""
    candidates = Path(path).with_suffix(".sas7bcat"), Path(path).with_name("formats.sas7bcat")
    return next((each for each in candidates if each.is_file()), None) if Path(path).is_file() else None


def _declared_encoding(read: Callable[..., Any], source: ByteSource) -> str | None:
    with source.open() as stored:
        try:
            declared: str | None = read(stored, metadataonly=True, output_format="dict")[1].file_encoding
            return ReadOptions(encoding=declared).encoding
        except (UnicodeError, InputError):  # a label is in another encoding, or Python lacks this one
            return None


def _decoder(encoding: str | None) -> Callable[[str], str]:
    def text(raw: str) -> str:
        stored = raw.encode(_BYTES)
        return decode(stored) if encoding is None else stored.decode(encoding, errors="replace")

    return text


def _moments(values: list[Any], package: _Package, display: str) -> pa.Array | None:
    """The column as dates, or as seconds if it holds times of day. None if its format is neither."""
    tick = next((tick for shown, tick in package.ticks.items() if re.fullmatch(shown, display)), None)
    if tick is None:
        return None
    numbers = np.array([value if isinstance(value, int | float) else np.nan for value in values], np.float64)
    seconds = np.floor(np.round(np.clip(numbers, -1e18, 1e18) * tick, 3))
    if re.fullmatch(package.times, display):
        return pa.array(seconds % _DAY, from_pandas=True)
    seconds += parse_date(package.epoch)
    known = (seconds >= FIRST_SECOND) & (seconds <= LAST_SECOND)
    return pa.array(np.where(known, seconds, 0).astype(np.int64), pa.timestamp("s"), mask=~known)
