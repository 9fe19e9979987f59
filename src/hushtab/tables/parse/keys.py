"""Canonical spellings of levels and of person IDs, and the matching of declared levels."""

import hashlib
import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtab.tables.limits import MAX_CELL_CHARACTERS
from hushtab.tables.parse.kernels import NO_TEXT, matches, patched, without_overlong
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.numerals import plain_numeral
from hushtab.tables.parse.spelling import FALSE, MISSING, TRUE, fold, text_of, tidy

Label = bool | int | float | str

_WORDS = r"(?:[A-Za-z]|[0-9][0-9A-Za-z]*-[0-9A-Za-z]+-)[!-~]*(?: [!-~]+)*"  # also dates and UUIDs
_CANONICAL_NUMBER = r"0|-?[1-9][0-9]*|-?(?:0|[1-9][0-9]*)\.[0-9]*[1-9]"
_MISSING = pa.array(sorted(MISSING))
_far_exponent = re.compile(r"e[+-]?[0-9]{3}")
_whole_with_zeros = re.compile(r"(-?[0-9]+)\.0")
_long_fraction = re.compile(r"-?[0-9]{1,7}\.[0-9]{4,30}")
_guard = re.compile(r"^'(?=[=+@-])")


def key_of(value: object) -> str:
    """Return the key of a declared level or class: "Yes " gives "yes", and 1.0 gives "1"."""
    return spelling_key(text_of(value) or "", Notation())


def spelling_key(text: str, notation: Notation) -> str:
    """Return a cell's canonical spelling. Numbers are respelt exactly, never as floats."""
    folded = _guard.sub("", fold(text))
    numeral = plain_numeral(folded, notation)
    if numeral is None or _far_exponent.search(numeral):
        return folded
    number = Decimal(numeral)
    if not number:
        return "0"
    digits = f"{number:f}"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def cell_key(text: str, notation: Notation) -> str | None:
    """Return a cell's key, or None if it is missing."""
    key = spelling_key(text, notation)
    return None if key in MISSING or len(key) > MAX_CELL_CHARACTERS else key


def cell_keys(texts: pa.Array, notation: Notation) -> pa.Array:
    """Apply `cell_key` to every cell."""
    texts = without_overlong(texts)
    numbers = _CANONICAL_NUMBER if notation.is_decimal(".") else r"0|-?[1-9][0-9]*"
    sure = matches(texts, f"{_WORDS}|{numbers}")
    keys = patched(pc.ascii_lower(texts), sure, texts, lambda text: cell_key(text, notation))
    return pc.if_else(pc.is_in(keys, _MISSING), NO_TEXT, keys)


def identifier(text: str) -> str | None:
    """Return a person's ID, or None if it is blank. 17.0 is 17, as exports often write it."""
    if len(text) > MAX_CELL_CHARACTERS:  # still one person, however long the ID
        text = " ".join(text.casefold().split())
        if len(text) > MAX_CELL_CHARACTERS:
            return hashlib.sha256(text.encode()).hexdigest()
    folded = fold(text)
    whole = _whole_with_zeros.fullmatch(folded)
    return whole[1] if whole else folded or None


def identifiers(texts: pa.Array) -> pa.Array:
    """Apply `identifier` to every cell."""
    sure = matches(texts, r"[A-Za-z0-9_@-]{1,100}")
    return patched(pc.ascii_lower(texts), sure, texts, identifier)


def bucket_of(key: str, buckets: int) -> int:
    """Hash a key. Releases depend on this function, so it must never change."""
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:8], "big") % buckets


class LevelMatcher:
    """Finds the declared level that a cell means.

    The exact spelling wins; then the key, if just one level has it; then, among levels that
    hold one word for true and one for false, any other spelling of those.
    """

    def __init__(self, levels: Sequence[Label]) -> None:
        self._exact = {exact_spelling(level): code for code, level in enumerate(levels)}
        sharing: dict[str, list[int]] = {}
        for code, level in enumerate(levels):
            sharing.setdefault(key_of(level), []).append(code)
        self.by_key = {key: codes[0] for key, codes in sharing.items() if len(codes) == 1}
        true, false = TRUE & self.by_key.keys(), FALSE & self.by_key.keys()
        are_codes = len(levels) > 2 and all(len(key) == 1 for key in true | false)
        if len(true) == len(false) == 1 and not are_codes:
            self.by_key |= dict.fromkeys(TRUE, self.by_key[min(true)])
            self.by_key |= dict.fromkeys(FALSE, self.by_key[min(false)])

    def code(self, text: str, notation: Notation) -> int | None:
        """Return the position of the level that a cell means, if there is one."""
        if (code := self._exact.get(tidy(text))) is not None:
            return code
        key = spelling_key(text, notation)
        return self.by_key.get(key if key in self.by_key else _as_typed(key))


def _as_typed(key: str) -> str:
    """Undo a 32-bit float's widening: 410.1000061035156 was typed as 410.1."""
    if not _long_fraction.fullmatch(key) or float(single := np.float32(key)) != float(key):
        return key
    return np.format_float_positional(single)


def exact_spelling(level: Label) -> str:
    """Return what tells a declared level from its neighbours: letter case counts here."""
    return tidy(text_of(level) or "")
