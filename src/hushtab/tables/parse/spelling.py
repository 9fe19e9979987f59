"""The text of one cell: how values are written, tidied and recognised as missing."""

import datetime as dt
import math
import numbers
import unicodedata
from decimal import Decimal

import numpy as np

from hushtab.tables.limits import MAX_CELL_CHARACTERS

MISSING = frozenset(
    {"", "-", "--", "---", "\u2013", "\u2014", ".", "..", "?", "\\n", "(blank)", "(null)"}
    | {"na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "nat", "null", "none", "nil"}
    | {"missing", "unknown", "not available", "#na", "#n/a", "#null!", "#div/0!", "#value!"}
    | {"#ref!", "#name?", "#num!"}
)
TRUE = frozenset({"true", "t", "yes", "y", "1", "wahr", "vrai", "verdadero", "ja", "oui"})
FALSE = frozenset({"false", "f", "no", "n", "0", "falsch", "faux", "falso", "nein", "non"})

_INVISIBLE = dict.fromkeys([0x00, 0x1A, 0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])
_STRAIGHT = {0x2018: "'", 0x2019: "'", 0x201C: '"', 0x201D: '"', 0x2013: "-", 0x2212: "-"}
_STRAIGHT |= {wide: chr(wide - 0xFEE0) for wide in range(0xFF01, 0xFF5F)}  # full-width ASCII


def tidy(text: str) -> str:
    """Drop stray spaces, invisible characters and a spreadsheet's ="text" wrapper."""
    if len(text) > MAX_CELL_CHARACTERS:
        return ""
    text = " ".join((text if text.isascii() and text.isprintable() else text.translate(_INVISIBLE)).split())
    if len(text) > 2 and text.startswith('="') and text.endswith('"'):
        text = text[2:-1].strip()
    return unicodedata.normalize("NFC", text)


def fold(text: str) -> str:
    """Return `tidy(text)` without letter case, full-width forms or typographic quotes and dashes."""
    folded = tidy(text).casefold()
    return folded if folded.isascii() else unicodedata.normalize("NFC", folded).translate(_STRAIGHT)


def decode(raw: bytes) -> str:
    """Read bytes as UTF-8 or, if they are not that, as Windows-1252."""
    try:
        return raw.decode()
    except UnicodeDecodeError:
        return raw.decode("cp1252", errors="replace")


def text_of(value: object) -> str | None:
    """Write a Python value as a cell; None if it is missing, or not a single value.

    Equal values are written alike whatever their type (1, 1.0, NumPy's int8), because one
    odd row can change the type that pandas gives to a whole column.
    """
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, float | np.floating):
        return _float_text(float(value))
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, np.timedelta64):  # NumPy calls it an integer, in a unit that varies
        return None if np.isnat(value) else _duration_text(value)
    if isinstance(value, numbers.Integral):
        return str(value) if int(value).bit_length() < 3 * MAX_CELL_CHARACTERS else None
    if type(value).__name__ in ("StringScalar", "LargeStringScalar"):  # as Arrow reads them among strings
        return text_of(value.as_py())  # type: ignore[attr-defined]
    if isinstance(value, Decimal):
        return None if value.is_nan() else str(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return decode(bytes(value))
    return _time_text(value)


def _float_text(value: float) -> str | None:
    if math.isnan(value):
        return None
    return str(int(value)) if value.is_integer() and abs(value) < 2.0**64 else repr(value)


def _duration_text(value: np.timedelta64) -> str | None:
    if np.datetime_data(value.dtype)[0] in ("Y", "M", "as"):  # NumPy cannot convert these to seconds
        return None
    return str(value.astype("timedelta64[s]").astype(np.int64))


def _time_text(value: object) -> str | None:
    if isinstance(value, np.datetime64):
        if np.datetime_data(value.dtype)[0] == "as":
            return None
        value = value.astype("datetime64[s]").item()
    if isinstance(value, dt.date) and value != value:  # pandas' NaT
        return None
    if isinstance(value, dt.datetime):
        try:
            moment = value.replace(tzinfo=None) - (value.utcoffset() or dt.timedelta())
        except (OverflowError, ValueError):
            return None
        return moment.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    if isinstance(value, dt.date):
        return value.isoformat()
    if isinstance(value, dt.time):
        return value.replace(tzinfo=None).isoformat("seconds")
    if isinstance(value, dt.timedelta):
        return str(value.days * 86_400 + value.seconds)
    # Labels that are objects: what pandas.cut and to_period make, and identifiers.
    if type(value).__name__ in ("Interval", "Period", "UUID"):
        return str(value)
    return None
