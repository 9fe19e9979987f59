"""Read dates as whole seconds since 1970, UTC. `parse_dates` is `parse_date`, vectorised."""

import datetime as dt
import math
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hushtab.tables.parse.kernels import apply_to_distinct, matches
from hushtab.tables.parse.notation import DateOrder
from hushtab.tables.parse.numerals import finite
from hushtab.tables.parse.spelling import fold

_EPOCH = dt.datetime(1970, 1, 1)
FIRST_SECOND = (dt.datetime.min - _EPOCH) // dt.timedelta(seconds=1)
LAST_SECOND = (dt.datetime.max - _EPOCH) // dt.timedelta(seconds=1)
_CENTURY_TURNS_AT = 69  # as in POSIX: 68 is 2068, and 69 is 1969

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for spelling in (name, name[:3], name[:4])
}
_WEEKDAYS = "mon|tue|wed|thu|fri|sat|sun"
_weekday = re.compile(rf"^(?:{_WEEKDAYS})[a-z]*[.,]* ")
_clock = re.compile(
    r"(?:t|,? |:)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,][0-9]+)?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt)?"
    r"(?:(?P<sign>[+-])(?P<hours>[0-9]{2})(?::?(?P<minutes>[0-9]{2}))?)?$"
)
_numeric = re.compile(r"([0-9]{1,4})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{1,4})")
_compact = re.compile(r"((?:19|20)[0-9]{2})([0-9]{2})([0-9]{2})")
_year_month = re.compile(r"([0-9]{4})-([0-9]{2})")
_DAY, _MONTH = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})"
_GAP = r"[-/., ]"
_named = [
    re.compile(pattern)
    for pattern in (
        rf"{_DAY}{_GAP}*{_MONTH}{_GAP}*(?P<year>[0-9]{{4}}|[0-9]{{2}})",
        rf"{_MONTH}{_GAP}*{_DAY}{_GAP}+(?P<year>[0-9]{{4}}|[0-9]{{2}})",
        rf"(?P<year>[0-9]{{4}}){_GAP}+{_MONTH}{_GAP}+{_DAY}",
        rf"{_MONTH}{_GAP}+(?P<year>[0-9]{{4}})(?P<day>)",
    )
]
# These spare IDs, notes and numbers the per-cell rule.
_WORDS_OR_NUMBER = r"[A-Za-z][ -~]*|-?[0-9]*[.,]?[0-9]*"
_DATE_WORDS_OR_NUMBER = (
    rf"(?i:{_WEEKDAYS}|{'|'.join(name[:3] for name in _MONTH_NAMES.split())}).*|(?:19|20)[0-9]{{6}}"
)
# ISO dates that exist in every year, so that Arrow's cast cannot fail.
_SURE_ISO = (
    r"[12][0-9]{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])"
    r"|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    r"(?:[T ](?:[01][0-9]|2[0-3]):[0-5][0-9](?::[0-5][0-9])?)?"
)


def parse_date(text: str, order: DateOrder | None = None) -> float:
    """Read one cell; NaN unless it has exactly one reading. 01/02/2024 needs an `order`."""
    readings = date_readings(text, order)
    return readings.pop() if len(readings) == 1 else math.nan


def date_readings(text: str, order: DateOrder | None = None) -> set[float]:
    """Return every moment that a cell could mean."""
    text = _weekday.sub("", fold(text).removeprefix("'"))
    seconds: int | None = 0
    if clock := _clock.search(text):
        text, seconds = text[: clock.start()], _seconds_after_midnight(clock)
    readings: set[float] = set()
    if seconds is None:
        return readings
    for year, month, day in _calendar_readings(text, order):
        try:
            midnight = dt.datetime(_full_year(year), int(month), int(day))
        except ValueError:
            continue
        moment = (midnight - _EPOCH).total_seconds() + seconds
        if FIRST_SECOND <= moment <= LAST_SECOND:
            readings.add(moment)
    return readings


def parse_dates(texts: pa.Array, order: DateOrder | None) -> NDArray[np.float64]:
    """Read every cell as `parse_date` does."""
    sure = matches(texts, _SURE_ISO)
    values = np.full(len(texts), np.nan)
    values[sure] = finite(pc.cast(texts.filter(sure), pa.timestamp("s")).cast(pa.int64()))
    unsure = ~sure & (~matches(texts, _WORDS_OR_NUMBER) | matches(texts, _DATE_WORDS_OR_NUMBER))
    values[unsure] = finite(
        apply_to_distinct(texts.filter(unsure), lambda text: parse_date(text, order), pa.float64())
    )
    return values


def date_text(seconds: float) -> str:
    """Write a moment as ISO text, kept within the years 1 to 9999."""
    moment = _EPOCH + dt.timedelta(seconds=int(min(max(seconds, FIRST_SECOND), LAST_SECOND)))
    return moment.isoformat().removesuffix("T00:00:00")


def _calendar_readings(text: str, order: DateOrder | None) -> list[tuple[str, str, str]]:
    if found := _numeric.fullmatch(text):
        first, mark, second, third = found.groups()
        if len(first) > 2 or (order == "ymd" and len(third) <= 2):
            return [(first, second, third)]
        day_first, month_first = (third, second, first), (third, first, second)
        if order == "mdy":
            return [month_first]
        # With dots and a full year, the day comes first wherever dates are written so.
        if order == "dmy" or (mark == "." and len(third) == 4):
            return [day_first]
        year_first = [(first, second, third)] if len(third) == 2 else []
        return [day_first, month_first, *year_first]
    if found := _compact.fullmatch(text):
        return [(found[1], found[2], found[3])]
    if found := _year_month.fullmatch(text):
        return [(found[1], found[2], "1")]
    for pattern in _named:
        if (found := pattern.fullmatch(text)) and found["month"] in _MONTHS:
            return [(found["year"], str(_MONTHS[found["month"]]), found["day"] or "1")]
    return []


def _full_year(digits: str) -> int:
    if len(digits) == 2:
        return int(digits) + (2000 if int(digits) < _CENTURY_TURNS_AT else 1900)
    return int(digits) if len(digits) == 4 else 0  # there is no year 0


def _seconds_after_midnight(clock: re.Match[str]) -> int | None:
    hour, minute, second = int(clock["hour"]), int(clock["minute"]), int(clock["second"] or 0)
    if hour > (12 if clock["half"] else 23) or minute > 59 or second > 60:
        return None
    if clock["half"]:
        hour = hour % 12 + (12 if clock["half"] == "pm" else 0)
    ahead = 3600 * int(clock["hours"] or 0) + 60 * int(clock["minutes"] or 0)
    return 3600 * hour + 60 * minute + second + (ahead if clock["sign"] == "-" else -ahead)
