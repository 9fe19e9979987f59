"""How an export turns a typed value into a bin. docs/reference/model-json.md states the rules.

`predict` forgives more spellings than a database can. An export keeps those that occur in typed data: stray
white space, letter case, typographic marks, and zeros round a numeral.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushtab.arrays import Bools, Floats, Integers
from hushtab.tables.parse.dates import parse_date
from hushtab.tables.parse.keys import LevelMatcher, exact_spelling, key_of
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.spelling import MISSING, fold, text_of
from hushtab.tables.schema import Column

SPACES = "\t\n\r\u00a0"  # count as the ordinary one
# It means the same in Python, JavaScript, R, PostgreSQL and DuckDB. A numeral's key is its groups, joined.
NUMERAL = "^(?:[+]|(-))?0*([1-9][0-9]*|0)(?:([.][0-9]*[1-9])0*|[.]0*)?$"
BLANK_KEYS = sorted(set(map(fold, MISSING)))  # missing, and so never hashed
# Curly quotes, dashes, the micro sign, sharp s, dotted I and both sigmas: `fold` does more than lower them.
_IRREGULAR = "\u2018\u2019\u201c\u201d\u2013\u2212\u00b5\u00df\u0130\u03a3\u03c2"
_ALPHABETS = range(0xC0, 0x2000)  # Latin, Greek, Cyrillic and Armenian are among them
_SQLITE_DIGITS = 15  # that it writes of a double


@dataclass(frozen=True, eq=False)
class Measure:
    """A number, or a date as seconds since 1970. Its bin is the count of edges that are at most the value."""

    name: str
    declared: Column
    edges: Floats  # rising, and within the bounds, so that clipping would change no bin
    missing: list[float]  # codes such as -99

    @property
    def is_date(self) -> bool:
        return self.declared.type == "date"

    @property
    def missing_bin(self) -> int:
        return len(self.edges) + 1


@dataclass(frozen=True, eq=False)
class Category:
    """Its bins are the levels, then the buckets, then missing."""

    name: str
    levels: list[str]
    keys: dict[str, int]
    buckets: int
    unseen: list[int]  # the bins that had too few rows to show through the noise

    @property
    def missing_bin(self) -> int:
        return len(self.levels) + self.buckets

    @property
    def reads_numerals(self) -> bool:
        """Whether it can matter that 007 and 7.0 have the key 7."""
        return self.buckets > 1 or any(re.fullmatch(NUMERAL, key) for key in self.keys)

    @cached_property
    def folds(self) -> dict[str, str]:
        """What to replace in a value, so that an engine that lowers only ASCII still finds every key."""
        joined = " ".join(self.keys)
        capitals = {capital for each in set(joined) for capital in (each.upper(), each.title())}
        if self.buckets > 1:  # any text's key then matters
            capitals |= {each for each in map(chr, _ALPHABETS) if len(fold(each)) == 1}
        found = {each: fold(each) for each in sorted(capitals | set(_IRREGULAR)) if len(each) == 1}
        return {
            each: folded
            for each, folded in found.items()
            if not each.isascii() and folded != each and (self.buckets > 1 or folded in joined)
        }

    @property
    def spellings(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}

    @cached_property
    def exceptions(self) -> dict[str, int]:
        """The levels that their key would not find, such as "a" beside "A"."""
        return {
            level: code for level, code in self.spellings.items() if self.keys.get(self._key(level)) != code
        }

    def _key(self, level: str) -> str:
        lowered = level.translate(str.maketrans(self.folds)).encode().lower().decode()
        return re.sub(NUMERAL, r"\1\2\3", lowered)


Input = Measure | Category


def measure_of(name: str, column: Column, edges: Floats) -> tuple[Measure, Integers]:
    """Also gives the model's bin for each of its own: those that no value can fall into are left out."""
    assert column.low is not None
    assert column.high is not None
    own = np.unique(np.ceil(edges) if column.type == "date" else edges)  # a date is whole seconds
    own = own[(own > column.low) & (own <= column.high)]
    kept = np.r_[np.searchsorted(edges, np.r_[column.low, own], side="right"), len(edges) + 1]
    codes = _typed_codes(map(key_of, column.missing or ()), column.type == "date")
    return Measure(name, column, own, codes), kept


def category_of(name: str, column: Column, unseen: Bools | None, hashes: bool) -> tuple[Category, Integers]:
    """As `measure_of`. A target that cannot hash goes without the buckets, unless there is only one."""
    values = column.values or []
    matcher, buckets = LevelMatcher(values), column.buckets if hashes or column.buckets == 1 else 0
    keys = dict(sorted(matcher.by_key.items(), key=lambda entry: entry[::-1]))
    for widened in filter(None, map(_widened, list(keys))):
        if (code := matcher.code(widened, Notation())) is not None:
            keys[widened] = code
    for key in [key for key in keys if "." in key and re.fullmatch(NUMERAL, key)]:
        keys.setdefault(f"{float(key):.{_SQLITE_DIGITS}g}", keys[key])
    kept = np.r_[np.arange(len(values) + buckets), column.level_count]
    rare = [] if unseen is None else np.flatnonzero(unseen[kept[:-1]]).tolist()
    return Category(name, [*map(exact_spelling, values)], keys, buckets, rare), kept


def _widened(key: str) -> str | None:
    """How a level such as 0.1 is written once it has been held as a 32-bit float."""
    return text_of(np.float32(key)) if re.fullmatch(r"-?[0-9]{1,7}\.[0-9]+", key) else None


def _typed_codes(keys: Iterable[str], is_date: bool) -> list[float]:
    """Words such as "refused" cannot stand in a typed column."""
    if is_date:
        values = [parse_date(key) for key in keys if re.fullmatch(r"\d{4}-\d\d-\d\d( \d\d:\d\d:\d\d)?", key)]
    else:
        values = [float(key) for key in keys if re.fullmatch(NUMERAL, key)]
    return [value for value in values if np.isfinite(value)]
