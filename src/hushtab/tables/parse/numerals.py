"""Read numbers. `parse_number` is the rule; `parse_numbers` is the same rule, vectorised."""

import contextlib
import math
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hushtab.tables.parse.kernels import NO_TEXT, apply_to_distinct, matches, without_overlong
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.spelling import MISSING, fold

# 1,234 and 1.234 are a thousand and more in one country, and a little over one in the next.
TWO_WAYS = r"[1-9][0-9]{0,2}[.,][0-9]{3}"
_EXPONENT = r"(?:[eE][+-]?[0-9]+)?"
_UNSIGNED = rf"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT}"
_two_ways = re.compile(TWO_WAYS)
_ungrouped = re.compile(_UNSIGNED)
_grouped = re.compile(
    r"(?P<whole>[1-9][0-9]{0,2}(?P<group>[., '_])(?:[0-9]{2,3}(?P=group))*[0-9]{3})"
    r"(?:(?!(?P=group))[.,](?P<fraction>[0-9]*))?"
)
_duration = re.compile(r"(-?[0-9]{1,6}) days?,? \+?([0-9]{1,2}):([0-9]{2}):([0-9]{2})(?:\.[0-9]{1,9})?")
_CURRENCY_CODES = "usd|eur|gbp|chf"
_UNIT = rf"(?:[$\u20ac\u00a3\u00a5\u20b9%]|{_CURRENCY_CODES})"
_unit = re.compile(rf"^([+(-]?) ?{_UNIT} ?| ?{_UNIT}(?=[)-]?$)")
_USUAL_MISSING = pa.array(
    sorted({case(word) for word in MISSING for case in (str.lower, str.upper, str.title)})
)
# These spare IDs, notes and dates the per-cell rule.
_WORDS_OR_DATE = r"[A-Za-z][ -~]*|[0-9]+[-/][0-9]+[-/][0-9][ -~]*"
_NUMBER_WORDS = rf"(?i:true|false|{_CURRENCY_CODES}).*"
_PROBE_ROWS = 256


def plain_numeral(folded: str, notation: Notation) -> str | None:
    """Respell a number as Python writes it; None if `folded` is not a number."""
    sign = "-" if folded.startswith("-") else ""
    digits = folded[1:] if folded.startswith(("+", "-")) else folded
    if _two_ways.fullmatch(digits):
        mark = digits[-4]
        return sign + digits.replace(mark, "." if notation.is_decimal(mark) else "")
    if _ungrouped.fullmatch(pointed := digits.replace(",", ".")):
        return sign + pointed
    if found := _grouped.fullmatch(digits):
        return f"{sign}{found['whole'].replace(found['group'], '')}.{found['fraction'] or 0}"
    return None


def undecorated(text: str) -> str:
    """Drop a currency or per cent sign, and move an accountant's minus to the front."""
    text = _unit.sub(r"\1", fold(text).removeprefix("'"), count=1)
    if text.startswith("(") and text.endswith(")"):
        return "-" + text[1:-1].strip()
    return "-" + text[:-1] if text.endswith("-") else text


def parse_number(text: str, notation: Notation) -> float:
    """Read one cell. The result is finite, or NaN for anything else, infinity included."""
    if stay := _duration.fullmatch(text):  # as a frame's duration is read, so is the text that it is saved as
        return float(np.dot([int(part) for part in stay.groups()], (86_400, 3600, 60, 1)))
    text = undecorated(text)
    numeral = {"true": "1", "false": "0"}.get(text) or plain_numeral(text, notation)
    value = math.nan if numeral is None else float(numeral)
    return value + 0.0 if math.isfinite(value) else math.nan


def parse_numbers(texts: pa.Array, notation: Notation) -> NDArray[np.float64]:
    """Read every cell as `parse_number` does. Arrow and Python both round correctly."""
    texts = without_overlong(texts)
    if notation.is_decimal(".") and (cast := _cast_all(texts, notation)) is not None:
        return finite(cast)
    pointed = pc.replace_substring(pc.ascii_trim(texts, " "), ",", ".")
    simple = matches(pointed, rf"[+-]?{_UNSIGNED}")
    for mark in ".,":
        if not notation.is_decimal(mark):
            simple &= ~matches(texts, rf" *[+-]?{TWO_WAYS.replace('.,', mark)} *")
    values = np.full(len(texts), np.nan)
    values[simple] = finite(pc.cast(pointed.filter(simple), pa.float64()))
    unsure = ~simple & (~matches(texts, _WORDS_OR_DATE) | matches(texts, _NUMBER_WORDS))
    values[unsure] = finite(
        apply_to_distinct(texts.filter(unsure), lambda text: parse_number(text, notation), pa.float64())
    )
    return values


def _cast_all(texts: pa.Array, notation: Notation) -> pa.Array | None:
    """Let Arrow read a column of plain numbers and missing values; None if it holds more."""
    if notation.is_decimal(","):
        texts = pc.replace_substring(texts, ",", ".")
    for blanks_missing in (False, True):
        if blanks_missing:
            texts = pc.if_else(pc.is_in(texts, _USUAL_MISSING), NO_TEXT, texts)
        with contextlib.suppress(pa.ArrowInvalid):
            pc.cast(texts[:_PROBE_ROWS], pa.float64())  # failing is slow, so fail early
            return pc.cast(texts, pa.float64())
    return None


def finite(numbers: pa.Array) -> NDArray[np.float64]:
    """Return a new array with NaN for nulls and infinities, and one kind of zero."""
    values = np.array(numbers.to_numpy(zero_copy_only=False), dtype=np.float64)
    values[~np.isfinite(values)] = np.nan
    values += 0.0
    return values
