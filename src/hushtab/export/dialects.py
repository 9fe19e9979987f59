"""What SQLite, DuckDB and PostgreSQL each write differently. SQLGlot quotes every name and every text."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from sqlglot import exp

from hushtab.errors import InputError
from hushtab.export.columns import NUMERAL, SPACES
from hushtab.tables.parse.dates import date_text

_LARGEST = "1.7976931348623157e308"


class Dialect(ABC):
    """A method takes SQL expressions, or values where its types say so, and gives an expression."""

    name: ClassVar[str]  # SQLGlot's
    title: ClassVar[str]
    most_columns: ClassVar[int]  # in one step of a query
    most_name_bytes: ClassVar[int] = 2**30
    ignores_case: ClassVar[bool] = True  # of quoted names, in ASCII
    hashes: ClassVar[bool] = True
    searches_in_steps: ClassVar[bool] = False  # for a number's bin, and not in nested CASEs
    advice: ClassVar[str] = ""
    # Ends a step. Without it the planner would copy the step's expressions into every later use of them.
    fence: ClassVar[str] = ""
    constants: ClassVar[dict[str, str]] = {}  # columns that `element` reads
    least, greatest = "LEAST", "GREATEST"
    widest, words_an_element = "BIGINT", 1  # the widest integer, and the 64-bit words that it has

    def identifier(self, name: str) -> str:
        return exp.to_identifier(_without_nul(name), quoted=True).sql(self.name)

    def text(self, value: str) -> str:
        return exp.Literal.string(_without_nul(value)).sql(self.name)

    def real(self, value: float) -> str:
        """Exactly this double. Without an exponent, DuckDB would read a decimal."""
        written = repr(float(value))
        return written if "e" in written else f"{written}e0"

    def date(self, seconds: float) -> str:
        return f"CAST('{date_text(seconds)}' AS TIMESTAMP)"

    def as_real(self, value: str) -> str:
        return f"CAST({value} AS DOUBLE PRECISION)"

    def number(self, cell: str) -> str:
        """NULL unless it is finite."""
        return f"CASE WHEN abs({self.as_real(cell)}) <= {_LARGEST} THEN {self.as_real(cell)} END"

    def seconds(self, cell: str) -> str:
        return self.number(f"EXTRACT(EPOCH FROM {cell})")

    def as_text(self, cell: str) -> str:
        return f"CAST({cell} AS TEXT)"

    def tidy(self, text: str) -> str:
        spaces = " || ".join(f"chr({ord(space)})" for space in SPACES)
        return f"trim(regexp_replace({text}, '[ ' || {spaces} || ']+', ' ', 'g'))"

    def folding(self, folds: Mapping[str, str]) -> list[tuple[str, str, str]]:
        """The calls that apply them: each a function, and its two texts."""
        return [("replace", old, new) for old, new in folds.items()]

    def numeral(self, key: str) -> str:
        return rf"regexp_replace({key}, '{NUMERAL}', '\1\2\3')"

    @abstractmethod
    def array(self, values: Sequence[int], width: int) -> str:
        """A constant. No value takes more than `width` characters."""

    def element(self, array: str, index: str, width: int) -> str:
        """Counted from 1."""
        return f"({array})[{index}]"

    def wrapped(self, total: str, size: int) -> str:
        """The index of element `total` modulo `size`, counted from 0, in an array of that power of two."""
        return f"({total} & {size - 1}) + 1"

    def type_for(self, largest: int) -> str:
        return self.widest if largest >= 2**62 else "BIGINT"

    def bucket(self, key: str, buckets: int) -> str:
        """As `bucket_of`. The hash's first 64 bits come in two halves, since integers are signed."""
        high, low = (self._hash_word(key, start) for start in (1, 9))
        return f"(({high} % {buckets}) * {2**32 % buckets} + {low}) % {buckets}"

    def _hash_word(self, key: str, start: int) -> str:
        raise NotImplementedError


class DuckDB(Dialect):
    name, title, most_columns = "duckdb", "DuckDB", 100_000
    widest, words_an_element = "HUGEINT", 2

    def folding(self, folds: Mapping[str, str]) -> list[tuple[str, str, str]]:
        """Its lower() knows every alphabet."""
        return super().folding({old: new for old, new in folds.items() if len(new) > 1 or old.lower() != new})

    def array(self, values: Sequence[int], width: int) -> str:
        return f"CAST('{json.dumps(values, separators=(',', ':'))}' AS {self.type_for(max(values))}[])"

    def wrapped(self, total: str, size: int) -> str:
        """Counted from the end, which saves an addition."""
        return f"{total} | ({-size})"

    def _hash_word(self, key: str, start: int) -> str:
        return f"CAST('0x' || substr(sha256({key}), {start}, 8) AS BIGINT)"


class Postgres(Dialect):
    name, title, most_columns, most_name_bytes, ignores_case = "postgres", "PostgreSQL", 1664, 63, False
    advice = "On a large table, run SET jit = off first: compiling so long a query is slow."
    fence = " OFFSET 0"

    def folding(self, folds: Mapping[str, str]) -> list[tuple[str, str, str]]:
        single = {old: new for old, new in folds.items() if len(new) == 1}
        longer = super().folding({old: new for old, new in folds.items() if old not in single})
        return [("translate", "".join(single), "".join(single.values()))] * bool(single) + longer

    def array(self, values: Sequence[int], width: int) -> str:
        return f"CAST('{{{','.join(map(str, values))}}}' AS BIGINT[])"

    def _hash_word(self, key: str, start: int) -> str:
        digits = f"substr(encode(sha256(convert_to({key}, 'UTF8')), 'hex'), {start}, 8)"
        return f"CAST(CAST('x' || {digits} AS BIT(32)) AS BIGINT)"


class SQLite(Dialect):
    name, title, most_columns, hashes = "sqlite", "SQLite", 2000, False
    advice = "It needs SQLite 3.38 or later, with the math functions, and dates as ISO text."
    fence = " LIMIT -1 OFFSET 0"
    constants: ClassVar[dict[str, str]] = {"char_bytes": "length(CAST('0' AS BLOB))"}  # 2 in UTF-16
    least, greatest = "min", "max"
    searches_in_steps = True  # it takes quadratic time to prepare a query with many distinct constants

    def real(self, value: float) -> str:
        """SQLite can read a decimal one bit off, which would move a value on a bin's edge."""
        numerator, denominator = float(value).as_integer_ratio()
        if denominator == 1 and abs(numerator) <= 2**53:
            return f"{numerator}.0"
        if 1 < denominator <= 2**62:
            return f"({numerator} * 1.0 / {denominator})"
        twos = (numerator & -numerator).bit_length() - 1
        return f"({numerator >> twos} * pow(2, {twos + 1 - denominator.bit_length()}))"

    def date(self, seconds: float) -> str:
        return f"'{date_text(seconds)}'"

    def number(self, cell: str) -> str:
        """Any column may hold text, and a cast makes 0 of "NA". The comparison holds only for numerals."""
        numeral = f"WHEN {cell} = CAST({cell} AS NUMERIC) THEN {super().number(cell)}"
        flag = f"WHEN lower({cell}) IN ('true', 'false') THEN lower({cell}) = 'true'"
        return self._read(cell, f"{numeral} {flag}", "a plain number")

    def seconds(self, cell: str) -> str:
        """Only of ISO text: SQLite would take a number for a Julian day, and "now" for now."""
        seconds = self.as_real(f"strftime('%s', {cell})")
        return self._read(
            cell, f"WHEN {cell} GLOB '????-*' AND {seconds} NOTNULL THEN {seconds}", "an ISO date"
        )

    def _read(self, cell: str, readings: str, wanted: str) -> str:
        """A word is missing, but `predict` might read "70 kg". A bad JSON path is the only way to raise."""
        error = f"json_extract('{{}}', 'not {wanted}: ' || {cell})"
        return f"CASE {readings} WHEN {cell} GLOB '*[0-9]*' THEN {error} END"

    def tidy(self, text: str) -> str:
        for space in SPACES:
            text = f"replace({text}, char({ord(space)}), ' ')"
        # With no regular expressions: a space becomes a pair of marks, and pairs that touch are merged.
        merged = f"replace(replace({text}, ' ', char(9, 10)), char(10, 9), '')"
        return f"trim(replace({merged}, char(9, 10), ' '))"

    def numeral(self, key: str) -> str:
        number = f"CAST({key} AS NUMERIC)"
        return f"CASE WHEN {key} = {number} THEN CAST({number} AS TEXT) ELSE {key} END"

    def array(self, values: Sequence[int], width: int) -> str:
        """There are no arrays. A blob of padded numerals can be cut anywhere without reading up to there."""
        return f"CAST('{''.join(f'{value:{width}}' for value in [0, *values])}' AS BLOB)"

    def element(self, array: str, index: str, width: int) -> str:
        size = f"{width} * char_bytes"
        return f"CAST(substr({array}, {index} * {size} + 1, {size}) AS INTEGER)"


DIALECTS = {dialect.name: dialect for dialect in (SQLite(), DuckDB(), Postgres())}


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise InputError(f"SQL cannot hold the NUL character in {text!r}. Export to json, onnx or html.")
    return text
