"""The bytes of a file, a pipe or standard input, readable any number of times."""

import gzip
import io
import os
import shutil
import sys
import tempfile
import threading
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from hushtab.errors import InputError
from hushtab.tables.limits import EXPANSION_ALLOWANCE, MAX_EXPANSION

_GZIP = b"\x1f\x8b"
_STAMPED_BYTES = 2**16


class ByteSource:
    """A path, or "-" for standard input."""

    def __init__(self, path: str) -> None:
        self.name = "standard input" if path == "-" else path
        self._path = Path(path)
        self._copy: IO[bytes] | None = None
        self._lock = threading.Lock()
        self._stamp: tuple[object, ...] | None = None
        if path == "-":
            if sys.stdin is None:
                raise InputError("Standard input is closed. Pipe the table in, or give its path.")
            self._keep_copy(sys.stdin.buffer)
        elif not self._path.is_file():  # a pipe can be read only once
            with self._open_path() as pipe:
                self._keep_copy(pipe)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Open the bytes as they are stored. Refuses a file that has changed since it was first opened."""
        if self._copy is not None:
            yield io.BufferedReader(_Cursor(self._copy, self._lock))
            return
        with self._open_path() as stored:
            self._confirm(stored)
            yield stored
            self._confirm(stored)

    def refuse_if_changed(self) -> None:
        """Refuse now what `open` would refuse later."""
        with self.open():
            pass

    def start(self, size: int) -> bytes:
        """Return the first bytes, unpacked."""
        return next(self.blocks(size), b"")

    def is_gzipped(self) -> bool:
        """Say whether `blocks` differs from what `open` gives."""
        with self.open() as stored:
            return stored.read(2) == _GZIP

    def blocks(self, size: int) -> Iterator[bytes]:
        """Stream the bytes, unpacked if they are gzipped."""
        with self.open() as stored:
            packed = stored.seek(0, io.SEEK_END)
            stored.seek(0)
            stream = gzip.GzipFile(fileobj=stored, mode="rb") if self.is_gzipped() else stored
            unpacked = 0
            try:
                while block := stream.read(size):
                    unpacked += len(block)
                    if stream is not stored:
                        check_expansion(self.name, packed, unpacked)
                    yield block
            except (EOFError, zlib.error, gzip.BadGzipFile):
                raise InputError(f"{self.name} is a damaged or truncated gzip file. Copy it again.") from None

    def _open_path(self) -> IO[bytes]:
        try:
            return self._path.open("rb")
        except OSError as error:
            raise InputError(f"Cannot read {self.name}: {error.strerror}. Check the path.") from None

    def _confirm(self, stored: IO[bytes]) -> None:
        # The first bytes count too, since some file systems keep time only to the second.
        status = os.fstat(stored.fileno())
        stored.seek(0)
        stamp = (
            status.st_size,
            status.st_mtime_ns,
            status.st_ctime_ns,
            zlib.crc32(stored.read(_STAMPED_BYTES)),
        )
        stored.seek(0)
        self._stamp = self._stamp or stamp
        if stamp != self._stamp:
            raise InputError(
                f"{self.name} changed while it was being read. Run this again once nothing else is writing "
                "to it, or on a copy."
            )

    def _keep_copy(self, stream: IO[bytes]) -> None:
        # The system deletes it even if the process is killed. Only on Windows has it a name.
        self._copy = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._copy.close)
        shutil.copyfileobj(stream, self._copy)


class _Cursor(io.RawIOBase):
    """A position of its own in a shared file."""

    def __init__(self, file: IO[bytes], lock: threading.Lock) -> None:
        self._file, self._lock, self._position = file, lock, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self._lock:
            self._file.seek(self._position)
            self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._lock:
            self._file.seek(self._position)
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    """Refuse a file that unpacks to far more than any real table does."""
    if unpacked > max(EXPANSION_ALLOWANCE, MAX_EXPANSION * packed):
        raise InputError(
            f"{name} unpacks to over {MAX_EXPANSION} times its size, which is the limit on the "
            "decompression ratio. If you trust it, save it as a plain CSV file."
        )
