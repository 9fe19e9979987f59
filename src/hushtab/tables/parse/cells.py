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
from hushtab.tables.parse.kernels import matches, patched
from hushtab.tables.parse.keys import cell_keys, identifiers
from hushtab.tables.parse.measurements import forms_of, units_of
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.numerals import finite, parse_numbers
from hushtab.tables.parse.spelling import text_of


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
        texts, positions = self.distinct(name)
        keys = cell_keys(texts, self.notation)
        return keys.take(pa.array(positions, mask=positions < 0))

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

    def distinct(self, name: str) -> tuple[pa.Array, NDArray[np.int32]]:
        """Return the distinct cells as text, and each row's position among them (-1 if null)."""
        encoded = self.batch.column(name).dictionary_encode()
        return as_text(encoded.dictionary), encoded.indices.fill_null(-1).to_numpy()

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
