"""Find the header below any title rows. The search stops there, so no row has a say."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hushtab.tables.parse.spelling import fold


@dataclass(frozen=True)
class Candidate:
    """One way to read one of a file's first rows."""

    row: int  # from 1
    fields: list[str]
    separator: str = ""
    last_row: int = 0  # where it ends, if it holds line breaks
    is_guess: bool = False  # as in `Table.header_is_guessed`

    @property
    def filled(self) -> int:
        """The number of cells that are not blank."""
        return sum(bool(field.strip()) for field in self.fields)

    @property
    def width(self) -> int:
        """The filled cells, and an unnamed first column, which is how data frames save their index."""
        return self.filled + (not self.fields[0].strip())

    def hits(self, expect: Sequence[str]) -> int:
        """Count the expected names that it holds."""
        return len(set(map(fold, expect)) & set(map(fold, self.fields)))


def find_header(candidates: Sequence[Candidate], expect: Sequence[str]) -> Candidate | None:
    """Return the first row that holds half the expected names; failing that, the likeliest."""
    filled = [candidate for candidate in candidates if candidate.filled]
    header = _likeliest(filled, expect)
    return header and replace(header, is_guess=header is not filled[0] and header.hits(expect) < 2)


def _likeliest(filled: Sequence[Candidate], expect: Sequence[str]) -> Candidate | None:
    for fewest in (2, 1):  # a lone cell is a title, unless the table has just one column
        widest_title = 0
        for candidate in filled:
            hits = candidate.hits(expect)
            # A row that merely mentions a name must not displace a header as wide as itself.
            if hits and 2 * hits >= len(set(expect)) and candidate.filled >= fewest:
                if hits > 1 or candidate.width > widest_title:
                    return candidate
                break  # this may be the header all the same, and then the rows below it must have no say
            if not _is_comment(candidate):
                widest_title = max(widest_title, candidate.width)
    tabular = [candidate for candidate in filled if candidate.filled > 1 and not _is_comment(candidate)]
    return next(iter(tabular or filled), None)


def _is_comment(candidate: Candidate) -> bool:
    return candidate.fields[0].startswith(("# ", "##"))


def totals_remark(last_row: Sequence[str]) -> str | None:
    """Warn of a last row that a spreadsheet's user added."""
    first = next((fold(field) for field in last_row if field.strip()), "")
    if first.rstrip(":") not in ("total", "totals", "grand total", "sum", "average", "mean"):
        return None
    return "The last row seems to hold totals, but is read like any other. Delete it if it does."
