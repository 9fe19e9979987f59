"""A chunk of a table, and the ways to read its columns.

Every cell is read by a rule of its own that cannot fail. No result depends on another row,
or on how the table was cut into chunks.
"""

import enum
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hushtab.tables.parse.dates import parse_dates
from hushtab.tables.parse.kernels import mask, matches, patched
from hushtab.tables.parse.keys import cell_keys, identifiers
from hushtab.tables.parse.measurements import forms_of, units_of
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.numerals import finite, parse_numbers
from hushtab.tables.parse.spelling import text_of

Distinct = tuple[pa.Array, NDArray[np.intp]]


class Fault(enum.IntEnum):
    """What was odd about the line that a row came from."""

    NONE = 0
    SHORT = 1  # too few fields; the last cells are missing
    STRAY_QUOTE = 2  # read as an ordinary character
    DAMAGED = 3  # its fields cannot be told apart; every cell is missing


@dataclass(frozen=True)
class Origin:
    """Where the rows of a file came from, for messages to its owner."""

    first_lines: NDArray[np.int64]  # [rows], from 1
    last_lines: NDArray[np.int64]  # [rows]
    faults: NDArray[np.uint8]  # [rows]
    fragments: NDArray[np.bool_] | None = None  # [rows]: lines that may be part of a longer record


@dataclass(frozen=True)
class Cells:
    """Some rows of some columns. A column holds strings, integers or 64-bit floats."""

    batch: pa.RecordBatch
    notation: Notation = field(default_factory=Notation)
    origin: Origin | None = None
    # What `distinct` and `distinct_keys` have found so far, by column: the owner's check asks many times.
    _distinct: dict[str, Distinct] = field(default_factory=dict, init=False, repr=False, compare=False)
    _keys: dict[str, pa.Array] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return int(self.batch.num_rows)

    def numbers(self, name: str) -> NDArray[np.float64]:
        """Return finite numbers, with NaN for what is missing, unreadable or infinite."""
        column = self.batch.column(name)
        if column.type == pa.string():
            return parse_numbers(column, self.notation)
        return finite(column)

    def dates(self, name: str) -> NDArray[np.float64]:
        """Return whole seconds since 1970, with NaN for what is missing or unreadable."""
        texts, positions = self.distinct(name)
        return np.append(parse_dates(texts, self.notation.date_order), np.nan)[positions]

    def keys(self, name: str) -> pa.Array:
        """Return each cell's canonical spelling, or null if it is missing."""
        positions = self.distinct(name)[1]
        return self.distinct_keys(name).take(pa.array(positions, mask=positions < 0))

    def filled(self, name: str, among: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Say which of the rows `among` have a key, and so are not missing."""
        column, filled = self.batch.column(name), among.copy()
        if column.type != pa.string():
            return filled & ~mask(column.is_null(nan_is_null=True))
        if column.null_count:
            filled &= mask(column.is_valid())
        if filled.any():
            filled[filled] = mask(self.only(name, filled).keys(name).is_valid())
        return filled

    def units(self, name: str) -> pa.Array:
        """Return the unit of measurement that each cell is written in, or null."""
        return units_of(self.texts(name), self.notation)

    def forms(self, name: str) -> NDArray[np.int64]:
        """Return each cell's `Form`, which tells limits, units and times from other cells."""
        return forms_of(self.texts(name), self.notation)

    def identifiers(self, name: str) -> pa.Array:
        """Return person IDs as trimmed, case-folded text; null if blank.

        Also null in what may be the tail of a quoted note, whose words would pass for another person.
        """
        found = identifiers(self.texts(name))
        fragments = self.origin and self.origin.fragments
        return found if fragments is None else pc.if_else(pa.array(fragments), None, found)

    def texts(self, name: str) -> pa.Array:
        """Return the cells as they were written."""
        return as_text(self.batch.column(name))

    def distinct(self, name: str) -> Distinct:
        """Return the distinct cells as text, and each row's position among them (-1 if null)."""
        if name not in self._distinct:
            encoded = self.batch.column(name).dictionary_encode()
            indices = encoded.indices.fill_null(-1) if encoded.null_count else encoded.indices
            positions = indices.to_numpy().astype(np.intp)
            positions.flags.writeable = False
            self._distinct[name] = as_text(encoded.dictionary), positions
        return self._distinct[name]

    def distinct_keys(self, name: str) -> pa.Array:
        """Return the key of each of the `distinct` cells."""
        if name not in self._keys:
            self._keys[name] = cell_keys(self.distinct(name)[0], self.notation)
        return self._keys[name]

    def only(self, name: str, rows: NDArray[np.bool_]) -> "Cells":
        """Return some rows of one column."""
        return Cells(self.batch.select([name]).filter(rows), self.notation)


def as_text(column: pa.Array) -> pa.Array:
    """Write every cell as `text_of` does."""
    texts = pc.cast(column, pa.string())
    if column.type != pa.float64():
        return texts
    sure = matches(texts, r"0|-?[1-9][0-9]{0,9}(?:\.[0-9]+)?|-?0\.0{0,3}[1-9][0-9]*")
    return patched(texts, sure, column, text_of)
