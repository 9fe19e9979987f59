"""A running count of odd cells or rows, with a few examples to show their owner."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from hushtab.progress import QUOTES_CELLS
from hushtab.tables.parse.cells import Cells

_EXAMPLES = 3
_EXAMPLE_CHARACTERS = 40


@dataclass
class Anomalies:
    """How often something was seen, and where first."""

    count: int = 0
    first_line: int | None = None
    examples: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return self.count > 0

    def add(self, found: NDArray[np.bool_], cells: Cells, name: str | None = None) -> None:
        """Count the rows `found`, and take examples from the column `name`."""
        if not found.any():
            return
        if not self and cells.origin is not None:
            self.first_line = int(cells.origin.first_lines[found.argmax()])
        self.count += int(found.sum())
        if name is not None and len(self.examples) < _EXAMPLES:
            fresh = cells.only(name, found).texts(name).unique()[:_EXAMPLES].to_pylist()
            shortened = [text[:_EXAMPLE_CHARACTERS] for text in fresh]
            self.examples = list(dict.fromkeys(self.examples + shortened))[:_EXAMPLES]

    def is_most_of(self, total: int) -> bool:
        """Say whether this is over half of `total`. One odd cell never is."""
        return self.count > max(1, total / 2)

    def told(self, noun: str, show_values: bool = False) -> str:
        """Return a phrase such as: 2 cells ('x', 'y'; first on line 7)."""
        shown = self.examples if show_values or QUOTES_CELLS.get() else []
        details = [", ".join(map(repr, shown))] if shown else []
        if self.first_line is not None:
            details.append(f"{'first on ' if self.count > 1 else ''}line {self.first_line:,}")
        phrase = f"{self.count:,} {noun}{'' if self.count == 1 else 's'}"
        return f"{phrase} ({'; '.join(details)})" if details else phrase


def quoted(texts: Iterable[object], most: int = _EXAMPLES) -> str:
    """Return the first few texts, shortened and safe for a terminal, if messages may quote cells."""
    if not QUOTES_CELLS.get():
        return "see hushtab check"
    return ", ".join(repr(str(text)[:_EXAMPLE_CHARACTERS]) for text in islice(texts, most))
