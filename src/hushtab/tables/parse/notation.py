"""How a table writes its numbers and dates. It never depends on a row."""

from dataclasses import dataclass
from typing import Literal

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]


@dataclass(frozen=True)
class Notation:
    """Settles the cells that can be read in two ways, such as 1,234 and 01/02/2024."""

    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    semicolons: bool = False  # the header's separator, which is usual with decimal commas

    def is_decimal(self, mark: str) -> bool:
        """Say whether `mark` is the decimal mark in a cell shaped like 1.234 or 1,234."""
        if self.decimal is not None:
            return mark == self.decimal
        return mark == "." or self.semicolons
