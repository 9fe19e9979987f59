"""Cut bytes into lines, then decode each line, so that no line can disturb another."""

import codecs
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hushtab.tables.limits import MAX_LINE_BYTES
from hushtab.tables.spelling import decode

OVERLONG = b"\xff\n"  # stands for a line past the limit; no UTF-8 text holds this byte
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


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
    def line_ends(self) -> list[bytes]:
        """The bytes at which lines are cut."""
        return [end.encode(self.codec or "ascii") for end in ("\n\r" if self.returns_end_lines else "\n")]

    def to_utf8(self, block: bytes) -> bytes:
        """Recode whole lines, and end each with a line feed."""
        if not self._is_sound(block):
            parts = re.split(b"(" + b"|".join(self.line_ends) + b")", block)
            block = "".join(map(self._decode, parts)).encode(errors="replace")
        elif self.codec is not None:
            block = block.decode(self.codec).encode()
        if b"\r" not in block:
            return block
        if self.returns_end_lines:
            return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return block.replace(b"\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b" ")

    def _decode(self, part: bytes) -> str:
        return decode(part) if self.codec is None else part.decode(self.codec, errors="replace")

    def _is_sound(self, block: bytes) -> bool:
        """Say whether decoding the block at once gives what decoding each line would."""
        if self.codec is None and block.isascii():
            return True
        try:
            text = block.decode(self.codec or "utf-8")
        except UnicodeDecodeError:
            return False
        codec = self.codec
        return codec is None or all(
            block.count(end) == text.count(end.decode(codec)) for end in self.line_ends
        )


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
    for raw in _whole_lines(blocks, encoding):
        records = Records.of_lines(OVERLONG if raw is None else encoding.to_utf8(raw), line)
        line += len(records)
        yield records


def _whole_lines(blocks: Iterable[bytes], encoding: Encoding) -> Iterator[bytes | None]:
    """Cut blocks at line ends. None stands for an overlong line."""
    ends, size = encoding.line_ends, len(encoding.line_ends[0])
    pending, dropped, unread_mark = b"", 0, len(encoding.mark)
    for block in blocks:
        pending, unread_mark = pending + block[unread_mark:], max(0, unread_mark - len(block))
        first = min((place for end in ends if (place := pending.find(end)) >= 0), default=None)
        if first is None:
            if dropped + len(pending) > MAX_LINE_BYTES + size:  # keep what may start a line end
                pending, dropped = pending[-size:], dropped + len(pending) - size
            continue
        if dropped + first > MAX_LINE_BYTES:
            pending, dropped = pending[first + size :], 0
            yield None
        if (last := max(pending.rfind(end) for end in ends)) >= 0:
            yield pending[: last + size]
            pending = pending[last + size :]
    if pending:
        yield None if dropped + len(pending) > MAX_LINE_BYTES else pending + ends[0]
