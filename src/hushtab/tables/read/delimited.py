"""CSV and TSV files.

A line is cut, decoded and split by its own bytes alone. Arrow parses the regular lines; any other
is first rewritten as a regular one.
"""

import codecs
import contextlib
import copy
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from hushtab.errors import InputError
from hushtab.tables.limits import MAX_TITLE_ROWS
from hushtab.tables.parse.cells import Cells, Fault, Origin
from hushtab.tables.parse.kernels import mask, matches
from hushtab.tables.read.dialect import Dialect
from hushtab.tables.read.header import Candidate, find_header, totals_remark
from hushtab.tables.read.lines import OVERLONG, Encoding, Records, read_lines
from hushtab.tables.read.multiline import join_lines
from hushtab.tables.read.options import ReadOptions
from hushtab.tables.read.streams import ByteSource
from hushtab.tables.read.table import Table, chunk_rows

BLOCK_BYTES = 4 * 2**20
_START_BYTES = 2**20
_SEPARATORS = "\t;,|"
_NO_SEPARATOR = "\x1f"  # for a file of one column
_ADVICE = "If the header is misread, give --header-row, --separator or --encoding."


class DelimitedTable(Table):
    """A text file, read afresh each time."""

    def __init__(self, source: ByteSource, options: ReadOptions, expect: Sequence[str]) -> None:
        self._source, self.multiline = source, options.multiline
        self._encoding = Encoding.of(source.start(_START_BYTES), options.encoding)
        header = self._find_header(options, expect)
        super().__init__(header.fields, options.notation(header.separator), _ADVICE)
        self._dialect, self._first_line = Dialect(header.separator), header.last_row + 1
        self._fields, self.options = header.fields, replace(options, separator=header.separator)
        self.header_is_guessed = header.is_guess
        if header.row > 1 and options.header_row is None:
            self.remark(f"Line {header.row} is taken as the header (--header-row changes that).")

    def with_lines_joined(self) -> "DelimitedTable":
        """Return the table as it reads if quoted line breaks are recognised. Never for a release."""
        table = copy.copy(self)
        table.multiline, table.remarks = None, []
        return table

    def _read(self, positions: list[int], names: list[str]) -> Iterator[Cells]:
        width, blocks = len(self._fields), self._lines_from(self._first_line, BLOCK_BYTES)
        if self.multiline is not False:
            blocks = join_lines(blocks, self._dialect, width, trusted=bool(self.multiline))
        step, empty_rows, last_row = chunk_rows(width), 0, b""
        for block in blocks:
            for start in range(0, len(block), step):
                records = block.part(start, min(start + step, len(block)))
                is_empty = self._is_empty(records)
                is_row = ~(is_empty | self._is_header_again(records))
                # With several columns, a bare line end cannot be a row of missing values.
                empty_rows += int((is_empty & (np.diff(records.offsets) >= width)).sum())
                last_row = records[int(np.flatnonzero(is_row)[-1])] if is_row.any() else last_row
                batch, origin = self._parse(records, is_row, positions)
                yield Cells(batch.rename_columns(names), self.notation, origin)
        if empty_rows:
            self.remark(f"Rows in which every cell is blank are skipped: {empty_rows:,} here.")
        if text := totals_remark(self._dialect.split(last_row.decode(errors="replace"), width)[0]):
            self.remark(text)

    def _lines_from(self, first_line: int, block_bytes: int) -> Iterator[Records]:
        for block in read_lines(self._source.blocks(block_bytes), self._encoding):
            if (skipped := max(0, first_line - int(block.lines[0]))) < len(block):
                yield block.part(skipped, len(block))

    def _parse(
        self, records: Records, is_row: NDArray[np.bool_], positions: list[int]
    ) -> tuple[pa.RecordBatch, Origin]:
        array = records.array()
        is_odd = records.first_bytes() == OVERLONG[0]
        if b'"' in records.text:
            is_odd |= ~matches(array, self._dialect.regular_record)
        faults, batch = np.zeros(len(records), np.uint8), None
        if is_row.all() and not is_odd.any():
            with contextlib.suppress(pa.ArrowInvalid):  # some record has the wrong number of fields
                batch = self._parse_regular(records.text, positions)
        if batch is None:
            is_odd = (is_odd | self._has_wrong_width(array)) & is_row
            mended = []
            for index in np.flatnonzero(is_odd):
                record, faults[index] = self._mend(records[int(index)])
                mended.append(record)
            array = pc.replace_with_mask(array, pa.array(is_odd), pa.array(mended, array.type)).filter(is_row)
            batch = self._parse_regular(b"".join(array.to_pylist()), positions)
        faults = faults[is_row]
        fragments = faults == Fault.STRAY_QUOTE if self.multiline is False else None
        return batch, Origin(records.lines[:-1][is_row], records.lines[1:][is_row] - 1, faults, fragments)

    def _is_empty(self, records: Records) -> NDArray[np.bool_]:
        # With one column, "" is how a row with a missing value is told from an empty line.
        blanks = " \t\n\0\x1a" + ("" if len(self._fields) == 1 else f'"{self._dialect.separator}')
        is_empty = np.isin(records.first_bytes(), list(blanks.encode()))
        if is_empty.any():
            rest = pc.ascii_ltrim(records.array().view(pa.large_string()), blanks)
            is_empty = mask(pc.equal(pc.binary_length(rest), 0))
        return is_empty

    def _is_header_again(self, records: Records) -> NDArray[np.bool_]:
        """Find where files were joined end to end, unless a true row could look the same."""
        if len(self._fields) == 1 or any(field.strip().isdigit() for field in self._fields):
            return np.zeros(len(records), np.bool_)
        headers = [
            (self._dialect.separator.join(self._fields) + "\n").encode(),
            self._dialect.join(self._fields),
        ]
        headers += [codecs.BOM_UTF8 + header for header in headers]
        return mask(pc.is_in(records.array(), pa.array(headers, pa.large_binary())))

    def _has_wrong_width(self, array: pa.Array) -> NDArray[np.bool_]:
        unquoted = pc.replace_substring_regex(array, '"[^"]*"', "")
        return np.asarray(
            np.array(pc.count_substring(unquoted, self._dialect.separator)) != len(self._fields) - 1
        )

    def _mend(self, record: bytes) -> tuple[bytes, Fault]:
        width = len(self._fields)
        if record == OVERLONG:
            return self._dialect.join([""] * width), Fault.DAMAGED
        fields, fault = self._dialect.row(record[:-1].decode(), width)
        return self._dialect.join(fields), fault

    def _parse_regular(self, text: bytes, positions: list[int]) -> pa.RecordBatch:
        names = [str(position) for position in range(len(self._fields))]
        wanted = [names[position] for position in positions]
        # Arrow drops a byte-order mark that starts its input, so it starts with a row of ours.
        # Some versions miss a quote that follows a NUL, and then swallow the rows below.
        text = self._dialect.join([""] * len(names)) + text.replace(b"\0", b"\x1a")  # `tidy` drops both
        table = csv.read_csv(
            pa.BufferReader(text),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1),
            csv.ParseOptions(
                delimiter=self._dialect.separator, newlines_in_values=self.multiline is not False
            ),
            csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(wanted, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                include_columns=wanted,
            ),
        )
        return table.combine_chunks().to_batches()[0].slice(1)

    def _find_header(self, options: ReadOptions, expect: Sequence[str]) -> Candidate:
        first_line, name = options.header_row or 1, self._source.name
        blocks = self._lines_from(first_line, _START_BYTES // 16)
        every_line = (block[index] for block in blocks for index in range(len(block)))
        lines: list[bytes] = []
        for line in itertools.islice(every_line, MAX_TITLE_ROWS + 1):
            lines.append(line)
            if line == OVERLONG or sum(map(len, lines)) > _START_BYTES:
                break
        separators = options.separator or _SEPARATORS
        if lines and (hint := re.fullmatch(rb'"?sep=([\t!#-~])"?[,;\t ]*\n', lines[0], re.IGNORECASE)):
            separators, lines[0] = options.separator or hint[1].decode(), b"\n"
        dialects = [Dialect(separator) for separator in separators]
        candidates = [
            max(
                (self._candidate(lines[index:], first_line + index, dialect) for dialect in dialects),
                key=lambda candidate: (candidate.hits(expect), len(candidate.fields)),
            )
            for index in range(len(lines[:1] if options.header_row else lines))
        ]
        header = find_header(candidates, expect)
        if header is None:
            where = f"on line {first_line}" if options.header_row else "or is empty"
            raise InputError(f"{name} has no header {where}. A line must name the columns.")
        if any(re.search("[\0-\x08]", field) for field in header.fields):
            raise InputError(
                f"{name} is not a CSV or other table file. Save it as one, or give its --encoding."
            )
        if any(field.lstrip().startswith('"') and field.count('"') == 1 for field in header.fields):
            raise InputError(
                f"The header of {name} has a quote that is not closed on its line. "
                "If a column's name holds a line break, pass --multiline."
            )
        if len(header.fields) == 1 and options.separator is None:
            return replace(header, separator=_NO_SEPARATOR)
        return header

    def _candidate(self, lines: list[bytes], line: int, dialect: Dialect) -> Candidate:
        record = lines[0]
        if self.multiline is not False and (found := dialect.whole_record.match(b"".join(lines))):
            record = found[0]
        fields, _ = dialect.split(record[:-1].decode(errors="replace"))
        return Candidate(line, fields, dialect.separator, line + record.count(b"\n") - 1)
