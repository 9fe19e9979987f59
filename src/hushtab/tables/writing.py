"""Write CSV in which text stays text when a spreadsheet opens it, or a terminal shows it."""

import re
from collections.abc import Sequence
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc

from hushtab.tables.parse.kernels import matches

# A spreadsheet runs a cell that starts with one of these signs, or their full-width forms.
_FORMULA = r"(?s)[\t\r].*|[\s\x00\x{a0}\x{feff}]*[=+@\-\x{ff1d}\x{ff0b}\x{ff20}\x{ff0d}].+"
_NUMBER = r" *[+-](?:[0-9][0-9., ]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?%? *"
# Semicolons and tabs are quoted too, because some spreadsheets split on them.
_NEEDS_QUOTES = r'[",;\t\r\n]'
_control = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # what a terminal would obey


class CsvWriter:
    """Writes a header, and then blocks of columns, as UTF-8."""

    def __init__(self, stream: IO[bytes], header: Sequence[str]) -> None:
        self._stream = stream
        self._may_be_shown = stream.isatty() or not stream.seekable()  # a pipe often ends at a terminal
        self.write([pa.array([name], pa.string()) for name in header])

    def write(self, columns: Sequence[pa.Array]) -> None:
        """Write rows, given as columns of text or numbers. A null is an empty cell."""
        fields = [
            _safe(column) if column.type == pa.string() else column.cast(pa.string()) for column in columns
        ]
        lines = pc.binary_join_element_wise(*fields, ",", null_handling="replace")
        text = "\n".join([*lines.to_pylist(), ""])
        if self._may_be_shown:
            text = _control.sub(lambda found: f"\\x{ord(found[0]):02x}", text)
        self._stream.write(text.encode())


def _safe(texts: pa.Array) -> pa.Array:
    is_formula = matches(texts, _FORMULA) & ~matches(texts, _NUMBER)
    texts = pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(texts, _NEEDS_QUOTES), quoted, texts)
