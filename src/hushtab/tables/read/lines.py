"""Cut bytes into lines, then decode each line, so that no line can disturb another."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hushtab.tables.limits import MAX_LINE_BYTES
from hushtab.tables.parse.spelling import decode

OVERLONG = b"\xff\n"  # stands for a line past the limit; no UTF-8 text holds this byte
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_WIDE = frozenset(_MARKS.values()) - {"utf-8"}


@dataclass(frozen=True)
class Encoding:
    """How a file spells its characters and its line ends."""

    codec: str | None  # None: each line is UTF-8 if it can be, and otherwise Windows-1252
    mark: bytes
    returns_end_lines: bool

    @classmethod
    def of(cls, start: bytes, declared: str | None) -> "Encoding":
        """Decide from the byte-order mark, the flag and the first line, in that order."""
        mark = next((mark for mark in _MARKS if start.startswith(mark)), b"")
        codec = _MARKS.get(mark) or (codecs.lookup(declared).name if declared else None)
        if codec in (None, "utf-16") and b"\0" in start[:2]:
            codec = "utf-16-be" if start[0] == 0 else "utf-16-le"
        if codec in ("utf-16", "utf-32"):
            codec += "-be" if start.startswith(b"\0") else "-le"
        if codec in ("utf-8", "utf-8-sig"):
            codec = None
        first_end = re.search(r"\r*\n|\r", start.decode(codec or "latin-1", errors="replace"))
        return cls(codec, mark, returns_end_lines=first_end is not None and first_end[0] == "\r")

    @property
    def line_ends(self) -> bytes:
        """The bytes at which lines are cut."""
        return b"\n\r" if self.returns_end_lines else b"\n"

    def narrowed(self, blocks: Iterable[bytes]) -> Iterator[bytes]:
        """Drop the byte-order mark, and recode UTF-16 and UTF-32 as UTF-8.

        In those two, the bytes of a line end can also arise where two other characters meet.
        Their units have a fixed size, so a bad one spoils only itself.
        """
        decoder = codecs.getincrementaldecoder(str(self.codec))("replace") if self.codec in _WIDE else None
        unread_mark = len(self.mark)
        for block in blocks:
            block, unread_mark = block[unread_mark:], max(0, unread_mark - len(block))
            yield block if decoder is None else decoder.decode(block).encode()

    def to_utf8(self, block: bytes) -> bytes:
        """Recode whole lines from `narrowed`, and end each with a line feed."""
        codec = None if self.codec in _WIDE else self.codec
        try:
            if codec is not None or not block.isascii():
                block = block.decode(codec or "utf-8").encode()
        except UnicodeDecodeError:
            parts = re.split(b"([" + self.line_ends + b"])", block)
            texts = (part.decode(codec, errors="replace") if codec else decode(part) for part in parts)
            block = "".join(texts).encode(errors="replace")
        if b"\r" not in block:
            return block
        if self.returns_end_lines:
            return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return block.replace(b"\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b" ")


@dataclass(frozen=True)
class Records:
    """UTF-8 text, cut into records that each end with a line feed."""

    text: bytes
    offsets: NDArray[np.int64]  # [records + 1]
    lines: NDArray[np.int64]  # [records + 1], the number of the line at each offset

    @classmethod
    def of_lines(cls, text: bytes, first_line: int) -> "Records":
        """Make each line a record."""
        offsets = np.append(0, np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1)
        return cls(text, offsets, first_line + np.arange(len(offsets)))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> bytes:
        return self.text[self.offsets[index] : self.offsets[index + 1]]

    def part(self, start: int, stop: int) -> "Records":
        """Return the records from `start` up to `stop`."""
        offsets = self.offsets[start : stop + 1]
        return Records(
            self.text[offsets[0] : offsets[-1]], offsets - offsets[0], self.lines[start : stop + 1]
        )

    def first_bytes(self) -> NDArray[np.uint8]:
        """Return the first byte of each record."""
        return np.frombuffer(self.text, np.uint8)[self.offsets[:-1]]

    def array(self) -> pa.Array:
        """Return the records as Arrow bytes, without a copy."""
        buffers = [None, pa.py_buffer(self.offsets), pa.py_buffer(self.text)]
        return pa.Array.from_buffers(pa.large_binary(), len(self), buffers)


def read_lines(blocks: Iterable[bytes], encoding: Encoding) -> Iterator[Records]:
    """Stream a file's lines. A block must be shorter than the limit on a line."""
    line = 1
    for raw in _whole_lines(encoding.narrowed(blocks), encoding.line_ends):
        records = Records.of_lines(OVERLONG if raw is None else encoding.to_utf8(raw), line)
        line += len(records)
        yield records


def _whole_lines(blocks: Iterable[bytes], ends: bytes) -> Iterator[bytes | None]:
    """Cut blocks at line ends. None stands for an overlong line."""
    pending, dropped = b"", 0
    for block in blocks:
        pending += block
        first = min((place for end in ends if (place := pending.find(end)) >= 0), default=None)
        if first is None:
            if dropped + len(pending) > MAX_LINE_BYTES:
                pending, dropped = b"", dropped + len(pending)
            continue
        if dropped + first > MAX_LINE_BYTES:
            pending, dropped = pending[first + 1 :], 0
            yield None
        if (last := max(pending.rfind(end) for end in ends)) >= 0:
            yield pending[: last + 1]
            pending = pending[last + 1 :]
    if pending or dropped:
        yield None if dropped + len(pending) > MAX_LINE_BYTES else pending + b"\n"
