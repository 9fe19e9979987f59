"""Measurements that are more than a number: `<5`, `70 kg`, `9:30 pm`, `1h 30m`. Each cell is read alone."""

import enum
import math
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hushtab.tables.parse.kernels import apply_to_distinct, matches
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.numerals import finite, parse_number
from hushtab.tables.parse.spelling import fold

TIME = "time"  # the unit of times of day and of durations, which are read as seconds

_BELOW, _ABOVE = "<=?|=<|\u2264|less than|under|below", ">=?|=>|\u2265|more than|greater than|over|above"
_ABOUT = "~|\u2248|approx[.]?|about|ca[.]"
# Only these may stand before a number. Any other word there makes a code, as in "ward 12".
_CURRENCIES = r"kr|nok|sek|dkk|aud|cad|nzd|jpy|cny|rmb|inr|rs|brl|mxn|zar|pln|czk|huf|(?:us|nz|hk|[acrs])\$"
_UNIT = (
    r"(?!(?:st|nd|rd|th)$)(?:[^\W\d_]{1,12}[23]?\.?(?: [a-z]{1,3})?|\u00b0 ?[cf]?|\u2030)(?:/\S{1,20})?"
    r"|(?:[x\u00d7*] ?10[\^*e]?[0-9]+)?/[^\W\d_]\S{0,20}"
)
_written = re.compile(
    rf"(?:(?P<below>{_BELOW})|(?P<above>{_ABOVE})|(?P<about>{_ABOUT}))? ?"
    rf"(?:(?P<currency>{_CURRENCIES})\.? ?)?"
    r"(?P<number>[-+]?[$\u20ac\u00a3]?[0-9.,' ]{0,30}[0-9](?:e[-+]?[0-9]+)?(?: ?[%$\u20ac\u00a3])?)"
    rf"(?P<plus>\+| or (?:more|older|over))? ?(?P<unit>{_UNIT})?(?P<note>\*{{1,3}})?"
)
_clock = re.compile(
    r"(?:(?P<days>-?[0-9]{1,6}) days?,? \+?)?(?P<minus>-)?(?P<hours>[0-9]{1,6})"
    r"(?::(?P<minutes>[0-5][0-9])(?::(?P<seconds>[0-5][0-9])(?:[.,][0-9]+)?)?|(?= ?[ap]))"
    r" ?(?:(?P<half>[ap])\.?m\.?)?"
)
_AMOUNT = r"([0-9]{1,9}(?:\.[0-9]+)?) ?"
_spelt_out = re.compile(  # also as ISO 8601 writes durations: P1DT2H
    rf"(?:p(?=[0-9.]+[dw]|t))?(?:{_AMOUNT}y(?:ears?|rs?)?,? ?)?(?:{_AMOUNT}mo(?:nths?|s)?,? ?)?"
    rf"(?:{_AMOUNT}w(?:eeks?|ks?)?,? ?)?(?:{_AMOUNT}d(?:ays?)?,? ?)?t?(?:{_AMOUNT}h(?:ours?|rs?)?,? ?)?"
    rf"(?:{_AMOUNT}m(?:inutes?|ins?)?,? ?)?(?:{_AMOUNT}s(?:econds?|ecs?)?)?"
)
_SECONDS = (31_557_600, 2_629_800, 604_800, 86_400, 3600, 60, 1)  # a year is 365.25 days, or twelve months
_stopwatch = re.compile(r"([0-9]{1,4}):([0-5][0-9]\.[0-9]{1,6})")  # only seconds have a fraction
# Spares words, notes and most IDs the per-cell rule. All that is not ASCII goes through it.
_MAY_BE = rf"(?is)[^a-z]*(?:{_BELOW}|{_ABOVE}|{_ABOUT}|{_CURRENCIES}|pt?)?[^a-z]*[0-9].{{0,60}}|.*[^ -~].*"


class Form(enum.IntEnum):
    """What a cell holds, if not a plain number."""

    OTHER = 0
    BELOW = 1  # a limit, with or without a unit
    ABOVE = 2
    UNIT = 3
    TIME = 4
    ABOUT = 5  # ~12, or 12* with a footnote


class Measurement(NamedTuple):
    form: Form
    value: float = math.nan
    unit: str | None = None


def split_measurement(text: str, notation: Notation) -> Measurement:
    """Take a cell apart. A limit's value is the limit itself."""
    text = fold(text)
    found = _written.fullmatch(text)
    unit = unit_key(found["unit"] or found["currency"] or "") if found else None
    # With one part, "90 min" is a number and its unit, and "5 m" may well be metres.
    if (not found or unit in ("am", "pm")) and not math.isnan(seconds := parse_time(text)):
        return Measurement(Form.TIME, seconds, TIME)
    if not found or math.isnan(value := parse_number(found["number"], notation)):
        return Measurement(Form.OTHER)
    if found["below"] or found["above"] or found["plus"]:
        return Measurement(Form.BELOW if found["below"] else Form.ABOVE, value, unit)
    if found["about"] or found["note"]:
        return Measurement(Form.ABOUT, value, unit)
    return Measurement(Form.UNIT, value, unit) if unit else Measurement(Form.OTHER)


def unit_key(unit: str) -> str | None:
    """Return a unit's canonical spelling: "Years" and "year." give "year". It is never `TIME`."""
    first, slash, per = fold(unit).replace(" ", "").partition("/")
    key = first.replace(".", "") + slash + per.rstrip(".")
    if len(key) > 2 and not slash and not key.endswith("ss"):  # so that a key is its own key
        key = key.removesuffix("es" if key.endswith("sses") else "s")
    return "times" if key == TIME else key or None


def is_unit(unit: str) -> bool:
    """Say whether a cell could be written in this unit."""
    cells = (f"1 {unit}", f"{unit} 1")
    return any(split_measurement(cell, Notation())[::2] == (Form.UNIT, unit_key(unit)) for cell in cells)


def parse_time(text: str) -> float:
    """Read a time of day or a duration as seconds; NaN for anything else. 12:30 is hours and minutes."""
    text = fold(text)
    if clock := _clock.fullmatch(text):
        days, hours, minutes, seconds = (int(clock[n] or 0) for n in ("days", "hours", "minutes", "seconds"))
        if clock["half"] and hours > 12:
            return math.nan
        hours = hours % 12 + 12 * (clock["half"] == "p") if clock["half"] else hours
        return 86_400.0 * days + (-1 if clock["minus"] else 1) * (3600 * hours + 60 * minutes + seconds)
    if lap := _stopwatch.fullmatch(text):
        return 60 * int(lap[1]) + float(lap[2])
    if (parts := _spelt_out.fullmatch(text)) and any(parts.groups()):
        return sum(float(part or 0) * size for part, size in zip(parts.groups(), _SECONDS, strict=True))
    return math.nan


def parse_measurements(
    texts: pa.Array, notation: Notation, unit: str | None, censored: bool
) -> NDArray[np.float64]:
    """Read the cells that are in this unit or in none, and limits if `censored`. NaN for the rest."""
    units = (None, unit_key(unit or ""))

    def value_of(text: str) -> float:
        if unit == TIME:
            return parse_time(text)
        found = split_measurement(text, notation)
        return found.value if found.unit in units and (censored or found.form == Form.UNIT) else math.nan

    return finite(apply_to_distinct(_candidates(texts), value_of, pa.float64()))


def forms_of(texts: pa.Array, notation: Notation) -> NDArray[np.int64]:
    """Return each cell's `Form`."""
    forms = apply_to_distinct(
        _candidates(texts), lambda text: split_measurement(text, notation).form, pa.int64()
    )
    return np.asarray(forms.fill_null(Form.OTHER))


def units_of(texts: pa.Array, notation: Notation) -> pa.Array:
    """Return each cell's unit; null if it has none that a schema could name, and then read it by."""
    units = apply_to_distinct(
        _candidates(texts), lambda text: split_measurement(text, notation).unit, pa.string()
    )
    return apply_to_distinct(units, lambda unit: unit if _can_be_named(unit) else None, pa.string())


def _can_be_named(unit: str) -> bool:
    return unit == TIME or (unit_key(unit) == unit and is_unit(unit))


def _candidates(texts: pa.Array) -> pa.Array:
    return texts.take(pa.array(np.arange(len(texts)), mask=~matches(texts, _MAY_BE)))
