"""Join the lines of records whose quoted cells hold line breaks.

Here one line does change how others are read, so a release does it only when its owner vouches
for the file's quoting.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from hushtab.errors import InputError
from hushtab.tables.limits import MAX_LINE_BYTES
from hushtab.tables.parse.kernels import matches
from hushtab.tables.read.dialect import Dialect
from hushtab.tables.read.lines import OVERLONG, Records


def join_lines(
    blocks: Iterable[Records], dialect: Dialect, width: int, *, trusted: bool
) -> Iterator[Records]:
    """Stream records. If quoting is not `trusted`, lines are joined only where they need it."""
    unfinished = Records.of_lines(b"", 1)
    for block in blocks:
        if len(unfinished):
            block = Records.of_lines(unfinished.text + block.text, int(unfinished.lines[0]))
        records, unfinished = _join(block, dialect, width, trusted, is_last=False)
        yield records
    yield _join(unfinished, dialect, width, trusted, is_last=True)[0]


def _join(
    block: Records, dialect: Dialect, width: int, trusted: bool, is_last: bool
) -> tuple[Records, Records]:
    """Return the finished records, and the lines of one that the next block may finish."""
    starts_record = np.ones(len(block) + 1, np.bool_)
    stop = len(block)
    irregular = ~matches(block.array(), dialect.regular_record) if b'"' in block.text else ~starts_record
    for line in map(int, np.flatnonzero(irregular)):
        if not starts_record[line]:
            continue
        start = int(block.offsets[line])
        found = dialect.whole_record.match(block.text, start, start + MAX_LINE_BYTES)
        if found and OVERLONG not in found[0]:
            end = int(np.searchsorted(block.offsets, found.end()))
            if trusted or end == line + 1 or _is_one_record(block.part(line, end), dialect, width):
                starts_record[line + 1 : end] = False
        elif (
            not is_last
            and len(block.text) - start < MAX_LINE_BYTES
            and dialect.open_record.match(block.text, start)
        ):
            stop = line
            break
        elif trusted:
            raise InputError(
                f"Line {block.lines[line]:,} opens a quote that is not properly closed. "
                "Mend it, or leave out --multiline to read each line as a row."
            )
    done, kept = block.part(0, stop), starts_record[: stop + 1]
    return Records(done.text, done.offsets[kept], done.lines[kept]), block.part(stop, len(block))


def _is_one_record(lines: Records, dialect: Dialect, width: int) -> bool:
    def is_full(record: bytes) -> bool:
        return len(dialect.split(record[:-1].decode(), width)[0]) == width

    # Full rows between two stray quotes are not one record.
    own_lines = (lines[index] for index in range(len(lines)) if lines[index].strip())
    return is_full(lines.text) and (width == 1 or not all(map(is_full, own_lines)))
