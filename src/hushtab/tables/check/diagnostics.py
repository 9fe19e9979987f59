"""Watch a table go by, and note whatever was not read at face value.

What a diagnostics holds is exact and private. It goes to the table's owner, and never decides how
a cell is read.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtab.tables.check.anomalies import Anomalies
from hushtab.tables.check.guessing import likely_column
from hushtab.tables.encode import is_listed_missing, read_values
from hushtab.tables.levels import NO_LEVEL, level_codes
from hushtab.tables.limits import MAX_CELL_CHARACTERS
from hushtab.tables.parse.cells import Cells, Fault
from hushtab.tables.parse.dates import date_readings
from hushtab.tables.parse.kernels import apply_to_distinct, mask, matches, most_bytes
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.numerals import TWO_WAYS
from hushtab.tables.schema import Column
from hushtab.threads import on_every_core

Tell = Callable[[Anomalies, str], str]  # words some odd cells, given a noun for them

_ENOUGH_EVIDENCE = 100
_ROWS_FOR_THREADS = 2**15  # of a chunk: with fewer, threads would mostly wait for the GIL
_TYPING_ERRORS = 0.05  # of a column's dates: more that defy the order mean that it is wrong
_MARK_NAMES = {".": "point", ",": "comma"}
_OTHER_MARK = {".": ",", ",": "."}
_AROUND = r"[^0-9.,]*"


class ColumnDiagnostics:
    """The odd cells of one column."""

    def __init__(self, name: str, column: Column) -> None:
        self.name, self.column = name, column
        self.likely = column  # with its type and forms guessed, once a chunk shows them
        self.filled = 0
        self.unreadable, self.undeclared, self.clipped = Anomalies(), Anomalies(), Anomalies()
        self.overlong, self.per_cent, self.short_years = Anomalies(), Anomalies(), Anomalies()
        self.two_way_dates, self.other_order = Anomalies(), Anomalies()
        self.fractions, self.largest = 0, 0.0  # of the numbers
        self.two_way_numbers = {".": Anomalies(), ",": Anomalies()}
        self.decimal_marks: Counter[str] = Counter()  # cells that show which mark is decimal

    def add(self, cells: Cells) -> None:
        """Take in a chunk."""
        stored = cells.batch.column(self.name)
        if stored.type == pa.string() and most_bytes(stored) > MAX_CELL_CHARACTERS:
            self.overlong.add(mask(pc.greater(pc.utf8_length(stored), MAX_CELL_CHARACTERS)), cells)
        if not self.filled:
            self.likely = likely_column(cells, self.name, self.column)
        if self.kind in ("number", "date"):
            self._add_values(cells)
        elif self.column.values is not None:
            self._add_levels(cells)
        else:
            self.filled += len(stored) - stored.null_count

    @property
    def kind(self) -> str | None:
        return self.likely.type

    @property
    def advice(self) -> str:
        """How to mend unreadable cells."""
        if self.kind == "date":
            return "Write dates like 2024-01-31; in a spreadsheet, format serial numbers as dates."
        if self.column.unit:
            return f"Write its numbers in the schema's unit, {self.column.unit!r}."
        return (
            'Write plain numbers, or say in the schema what else they hold: their "unit" ("time" for 9:30), '
            '"censored": true for limits such as <5, or the words that mean "missing".'
        )

    def notices(self, tell: Tell) -> list[str]:
        """Describe what was seen, apart from cells with two readings."""
        fate = "hashed into shared buckets" if self.column.buckets else "treated as missing"
        sentences = (
            (self.unreadable, f"cannot be read as a {self.kind}; treated as missing"),
            (self.undeclared, f"with an unknown level, not in the schema; {fate}"),
            (self.clipped, "outside the schema's range; clipped to it"),
            (self.overlong, f"over {MAX_CELL_CHARACTERS:,} characters long; treated as missing"),
            (self.per_cent, "with a per cent sign; 12% is read as 12, not 0.12"),
            (self.short_years, "with a two-digit year; read as 1969 to 2068"),
        )
        told = [f"{tell(seen, 'cell')} {what}" for seen, what in sentences if seen]
        return [f"Column {self.name!r}: {text}." for text in told]

    def _add_levels(self, cells: Cells) -> None:
        listed = level_codes(cells, self.name, self.column.values or ()) != NO_LEVEL
        unknown = cells.filled(self.name, ~listed)
        self.filled += int(np.count_nonzero(listed | unknown))
        self.undeclared.add(unknown, cells, self.name)

    def _add_values(self, cells: Cells) -> None:
        values = read_values(cells, self.name, self.likely)
        read = np.isfinite(values)
        unread = cells.filled(self.name, ~read)
        if self.likely.missing:
            unread &= ~is_listed_missing(cells, self.name, self.likely)
        self.filled += int(np.count_nonzero(read | unread))
        self.largest = float(np.fmax.reduce(np.abs(values), initial=self.largest))
        self.fractions += int(np.count_nonzero(values > np.floor(values))) if self.largest <= 1 else 0
        low, high = self.column.low, self.column.high
        outside = (values < (-np.inf if low is None else low)) | (values > (np.inf if high is None else high))
        self.clipped.add(outside, cells, self.name)
        stored = cells.batch.column(self.name)
        if stored.type == pa.string() and self.kind == "number":
            self._add_marks(stored, cells)
        elif stored.type == pa.string():
            order, unsure = cells.notation.date_order, np.zeros(len(cells), np.bool_)
            unsure[unread] = mask(
                apply_to_distinct(
                    stored.filter(unread), lambda text: len(date_readings(text, order)) > 1, pa.bool_()
                )
            )
            unread &= ~unsure
            self.two_way_dates.add(unsure, cells, self.name)
            if order is not None:
                is_other = unread.copy()
                is_other[unread] = np.isfinite(Cells(cells.only(self.name, unread).batch).dates(self.name))
                self.other_order.add(is_other, cells, self.name)
            self.short_years.add(read & ~mask(pc.match_substring_regex(stored, "[0-9]{4}")), cells, self.name)
        self.unreadable.add(unread, cells, self.name)

    def _add_marks(self, texts: pa.Array, cells: Cells) -> None:
        characters = texts.buffers()[2].to_pybytes()  # a quick way to rule things out
        if b"%" in characters:
            self.per_cent.add(matches(texts, r".*[0-9][^0-9]?%\s*"), cells, self.name)
        if cells.notation.decimal is not None:
            return
        for mark, other in _OTHER_MARK.items():
            is_settled = self.decimal_marks[mark] >= _ENOUGH_EVIDENCE and cells.notation.is_decimal(mark)
            if mark.encode() not in characters or (is_settled and other.encode() not in characters):
                continue
            two_ways = matches(texts, _AROUND + TWO_WAYS.replace(".,", mark) + _AROUND)
            self.two_way_numbers[mark].add(two_ways, cells, self.name)
            decimal = matches(texts, rf"[^{mark}]*[{mark}][0-9]+(?:[eE][+-]?[0-9]+)?{_AROUND}") & ~two_ways
            self.decimal_marks[mark] += int(decimal.sum())
            grouping = matches(texts, rf"{_AROUND}[0-9]+(?:[{mark}][0-9]{{3}}){{2,}}{_AROUND}")
            self.decimal_marks[other] += int(grouping.sum())


class Diagnostics:
    """The odd rows and cells of a table."""

    def __init__(self, columns: Mapping[str, Column], notation: Notation, show_values: bool = False) -> None:
        self.columns = [ColumnDiagnostics(name, column) for name, column in columns.items()]
        self.rows = 0
        self.faults = {fault: Anomalies() for fault in Fault if fault != Fault.NONE}
        self.joined = Anomalies()
        self._notation = notation
        self.tell: Tell = partial(Anomalies.told, show_values=show_values)

    def add(self, cells: Cells) -> None:
        """Take in a chunk."""
        self.rows += len(cells)
        each = on_every_core if len(cells) >= _ROWS_FOR_THREADS else map
        list(each(lambda column: column.add(cells), self.columns))
        if cells.origin is not None:
            self.joined.add(cells.origin.last_lines > cells.origin.first_lines, cells)
            for fault, seen in self.faults.items():
                seen.add(cells.origin.faults == fault, cells)

    def notices(self, fate_of_damaged: str) -> list[str]:
        """Describe all that was seen."""
        sentences = (
            (
                self.faults[Fault.SHORT],
                "with fewer fields than the header; the last cells are treated as missing",
            ),
            (
                self.faults[Fault.STRAY_QUOTE],
                "with a stray quote, read as an ordinary character. If it belongs to a cell that "
                "holds a line break, pass --multiline",
            ),
            (
                self.faults[Fault.DAMAGED],
                f"with too many fields, a broken quote or other damage; {fate_of_damaged}. "
                "Put quotes around cells that hold the separator",
            ),
            (self.joined, "with a line break inside quotes, read as one row each"),
        )
        notices = [f"{seen.told('row')} {what}." for seen, what in sentences if seen]
        for column in self.columns:
            notices += column.notices(self.tell)
            notices += [text for text, _ in self._two_readings(column, self.tell)]
        return notices

    def likely_misreadings(self, tell: Tell | None = None) -> list[str]:
        """Describe the cells that only a flag can settle. They stop a release and a prediction alike."""
        doubts = (doubt for column in self.columns for doubt in self._two_readings(column, tell or self.tell))
        return [text for text, is_grave in doubts if is_grave]

    def contrary_evidence(self, column: ColumnDiagnostics, mark: str) -> int:
        """Count by how many cells the table speaks against how 1.234 (or 1,234) is being read."""
        assumed = mark if self._notation.is_decimal(mark) else _OTHER_MARK[mark]
        return self._evidence(column)[_OTHER_MARK[assumed]] - self._evidence(column)[assumed]

    def _evidence(self, column: ColumnDiagnostics) -> Counter[str]:
        return +column.decimal_marks or sum((other.decimal_marks for other in self.columns), Counter())

    def _two_readings(self, column: ColumnDiagnostics, tell: Tell) -> list[tuple[str, bool]]:
        start, found = f"Column {column.name!r}:", []
        give_order = "Give --date-order dmy, mdy or ymd (date_order= in Python)."
        if column.two_way_dates:
            told = tell(column.two_way_dates, "date")
            found.append((f"{start} {told} could be read in two ways. {give_order}", True))
        if column.other_order.count > max(1, _TYPING_ERRORS * column.filled):
            told = tell(column.other_order, "date")
            found.append(
                (f"{start} {told} cannot be in the order {self._notation.date_order}. {give_order}", True)
            )
        for mark, seen in column.two_way_numbers.items():
            against = self.contrary_evidence(column, mark) if seen else -1
            is_usual = mark == "." and not self._notation.semicolons
            if against > 0 or (against == 0 and not is_usual):
                role = "a decimal mark" if self._notation.is_decimal(mark) else "a thousands separator"
                doubt = ", though other cells suggest otherwise" if against else ""
                text = (
                    f"{start} in {tell(seen, 'cell')} the {_MARK_NAMES[mark]} is taken as "
                    f"{role}{doubt}. Give --decimal point or comma (decimal= in Python)."
                )
                found.append((text, against > 0))
        return found
