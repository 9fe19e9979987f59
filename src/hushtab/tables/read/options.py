"""The reading flags."""

import codecs
import shlex
from dataclasses import asdict, dataclass, fields
from typing import Any, Literal, Self, TypedDict, get_args

from hushtab.errors import InputError
from hushtab.tables.parse.notation import DateOrder, DecimalMark, Notation

_MARKS = {"tab": "\t", "comma": ",", "semicolon": ";", "pipe": "|", "space": " ", "point": "."}
_MARKS |= {"dot": ".", "\\t": "\t"}


class ReadingKeywords(TypedDict, total=False):
    """The reading flags, as keyword arguments."""

    separator: str
    decimal: Literal["point", "comma", ".", ","]
    encoding: str
    date_order: DateOrder
    header_row: int
    sheet: str | int
    multiline: bool
    value_labels: bool


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. What is left out follows from its first bytes and its header.

    `multiline` says whether quoted cells hold line breaks. False makes every line a row of its
    own. True trusts the file's quoting, and refuses a file in which it is broken. None decides
    record by record, so one row can change how another is read: it is never for a release.
    """

    separator: str | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    date_order: DateOrder | None = None
    header_row: int | None = None  # from 1
    sheet: str | None = None
    multiline: bool | None = False
    value_labels: bool | None = None  # False reads a Stata, SPSS or SAS file's codes instead

    def __post_init__(self) -> None:
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark in '"\r\n\0'):
            raise InputError(f"--separator must be one character, such as ';', or tab: {mark!r}.")
        if self.decimal not in (None, *get_args(DecimalMark)):
            raise InputError(f"--decimal must be point or comma, not {self.decimal!r}.")
        if self.date_order not in (None, *get_args(DateOrder)):
            raise InputError(f"--date-order must be dmy, mdy or ymd, not {self.date_order!r}.")
        if self.header_row is not None and self.header_row < 1:
            raise InputError("--header-row counts from 1.")
        if self.encoding is not None and not _is_usable(self.encoding):
            raise InputError(
                f"--encoding {self.encoding!r} is not supported. "
                "Use a name such as utf-8, utf-16, cp1252 or shift_jis."
            )

    @classmethod
    def spelt(cls, **given: Any) -> Self:
        """Take the options as people give them, with names such as tab and comma for the marks."""
        if unknown := given.keys() - {each.name for each in fields(cls)}:
            known = ", ".join(each.name for each in fields(cls))
            raise TypeError(f"Unexpected keyword argument {min(unknown)!r}. The reading options are {known}.")
        marks: dict[str, Any] = {
            key: _MARKS.get(given[key], given[key]) for key in ("separator", "decimal") if key in given
        }
        sheet: dict[str, Any] = {} if given.get("sheet") is None else {"sheet": str(given["sheet"])}
        return cls(**given | marks | sheet)

    def flags_beyond(self, other: "ReadOptions") -> str:
        """Write the options that differ from `other`'s as flags."""
        names = {mark: name for name, mark in reversed(_MARKS.items())}
        return " ".join(
            f"--{'no-' * (value is False)}{key.replace('_', '-')}"
            + ("" if isinstance(value, bool) else f" {shlex.quote(str(names.get(value, value)))}")
            for key, value in asdict(self).items()
            if value != getattr(other, key)
        )

    def notation(self, separator: str | None = None) -> Notation:
        """Return the notation of a table whose header has this separator."""
        return Notation(self.decimal, self.date_order, semicolons=separator == ";")


def _is_usable(encoding: str) -> bool:
    try:
        name = codecs.lookup(encoding).name
        if name.startswith(("utf-8", "utf-16", "utf-32")):
            return True
        # Lines are cut before they are decoded, so ASCII must stand for itself.
        sample = b'a,;"\t\r\n+AGE-\\u0041\x1b(B~{'
        return sample.decode(name, errors="replace") == sample.decode()
    except (LookupError, ValueError):
        return False
