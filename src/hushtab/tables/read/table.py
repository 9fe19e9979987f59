"""What every table offers, wherever its rows are."""

import abc
import copy
import difflib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from hushtab.errors import InputError
from hushtab.tables.limits import MAX_FILE_COLUMNS
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.spelling import fold, tidy
from hushtab.tables.read.options import ReadOptions
from hushtab.tables.read.streams import ByteSource

CHUNK_CELLS = 2**21
_NAMES_SHOWN = 8


@dataclass
class BorrowedNames:
    """The columns that a table with no header of its own takes from its first record, or its first part.

    They may be one unit's data. So a release that has a schema never uses them, and the owner's check lets
    any other do so only if all the `holders` agree.
    """

    names: frozenset[str]
    holders: str
    uneven: set[str] = field(default_factory=set)  # some that they disagree on, once the rows have been read
    drafted: bool = False  # whether a schema was made of them: then even their absence shows


class Table(abc.ABC):
    """Named columns whose rows can be streamed any number of times."""

    multiline: bool | None = False  # as in `ReadOptions`; only a text file has lines to join
    sources: Sequence[ByteSource] = ()  # the files that hold it
    options = ReadOptions()  # as it was opened, with the separator that was found
    borrowed: BorrowedNames | None = None
    header_is_guessed = False  # filled rows above it were passed over, on the evidence of one name or none

    def __init__(self, header: Sequence[str], notation: Notation, advice: str = "") -> None:
        if len(header) > MAX_FILE_COLUMNS:
            raise InputError(
                f"The table has {len(header):,} columns, and the limit is {MAX_FILE_COLUMNS:,}. "
                "Export only the columns that you need."
            )
        self.notation = notation
        self.remarks: list[str] = []  # for the owner only; complete once the rows have been read
        self.codes: Mapping[
            str, Mapping[str, float]
        ] = {}  # by column: the number that each value label hides
        self._header = list(header)
        self._advice = advice

    @property
    def names(self) -> list[str]:
        """The column names, tidied. A column without a name is left out."""
        return [name for name in map(tidy, self._header) if name]

    @property
    def header(self) -> list[str]:
        """Every column's name, tidied, in order. It is empty where a column has none."""
        return list(map(tidy, self._header))

    def chunks(self, names: Sequence[str]) -> Iterator[Cells]:
        """Stream the named columns, under the names asked for. No chunk is empty."""
        wanted = list(dict.fromkeys(names))
        return (cells for cells in self._read(self._positions(wanted), wanted) if len(cells))

    def resolve(self, name: str) -> str:
        """Return the entry of `names` that `name` means, or refuse it."""
        return self.resolve_all([name])[0]

    def resolve_all(self, names: Sequence[str]) -> list[str]:
        """Resolve names that must each mean a different column."""
        return [tidy(self._header[position]) for position in self._positions(names)]

    def renamed(self, names: Sequence[str]) -> Self:
        """Return the same table with its columns named by position."""
        if len(names) != len(self._header):
            raise InputError(f"The table has {len(self._header)} columns, but {len(names)} are expected.")
        table = copy.copy(self)
        table._header = list(names)
        return table

    def with_column(self, name: str, values: object) -> "Table":
        """Return an in-memory table with one more column, which replaces any of that name."""
        raise InputError(f"A file must hold its own {name!r} column; it cannot be passed apart.")

    def refuse_if_changed(self) -> None:
        """Refuse a file that has changed since it was opened. Every read does; call this before a charge."""
        for source in self.sources:
            source.refuse_if_changed()

    def remark(self, text: str) -> None:
        """Note something about the table's shape, once however often it is read."""
        if text not in self.remarks:
            self.remarks.append(text)

    def _places_without(self, name: str) -> list[int]:
        same = tidy if tidy(name) in self.names else fold
        return [place for place, other in enumerate(self._header) if same(other) != same(name)]

    @abc.abstractmethod
    def _read(self, positions: list[int], names: list[str]) -> Iterator[Cells]:
        """Stream the columns at these positions, under these names."""

    def _positions(self, names: Sequence[str]) -> list[int]:
        exact, folded = defaultdict(list), defaultdict(list)
        for position, name in enumerate(self._header):
            if tidy(name):
                exact[tidy(name)].append(position)
                folded[fold(name)].append(position)
        found = [exact.get(tidy(name)) or folded.get(fold(name), []) for name in names]
        if absent := [name for name, places in zip(names, found, strict=True) if not places]:
            raise InputError(self._absent(absent, set(map(fold, names))))
        taken: dict[int, str] = {}
        for name, places in zip(names, found, strict=True):
            if len(places) > 1:
                raise InputError(f"The table has {len(places)} columns named {name!r}. Rename one.")
            if places[0] in taken:
                raise InputError(f"{taken[places[0]]!r} and {name!r} name the same column. Leave one out.")
            taken[places[0]] = name
        return list(taken)

    def _absent(self, absent: list[str], asked: set[str]) -> str:
        listed = ", ".join(map(repr, absent[:_NAMES_SHOWN]))
        if len(absent) > _NAMES_SHOWN:
            listed += f" or {len(absent) - _NAMES_SHOWN} more"
        message = f"The table has no column named {listed}."
        spare = [name for name in self.names if fold(name) not in asked]
        if close := difflib.get_close_matches(absent[0], spare, n=1, cutoff=0.7):
            return f"{message} Is {absent[0]!r} the column {close[0]!r}? Make the names agree."
        if len(absent) == len(asked) and self._advice:
            return f"{message} {self._advice}"
        return f"{message} Add it to the table, or correct the name."


def chunk_rows(columns: int) -> int:
    """Return how many rows make a chunk of this many columns."""
    return max(1, CHUNK_CELLS // max(columns, 16))
