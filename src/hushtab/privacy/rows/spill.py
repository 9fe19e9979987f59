"""Where blocks of private rows wait between passes: in memory while they fit, then on disk."""

import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from hushtab.errors import InputError

MEMORY_BYTES = 768 * 2**20  # for the whole process
_FILE_BYTES = 256 * 2**20  # small files, so that the space of replaced arrays comes back

Fetch = Callable[[], NDArray[Any]]


class _Overflow:
    """A temporary file, which the system deletes even if the process is killed.

    On Linux and macOS it has no name, and only its owner can read it. On Windows it has a name, and the
    permissions of the temporary folder.
    """

    def __init__(self) -> None:
        self.file: IO[bytes] = tempfile.TemporaryFile()  # noqa: SIM115 (closed with its last array)
        weakref.finalize(self, self.file.close)


class _SpillCache:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._held = 0
        self._overflow: Callable[[], _Overflow | None] = lambda: None

    def put(self, array: NDArray[Any]) -> Fetch:
        """Returns a function that gives the array back. Dropping the function frees the space."""
        with self._lock:
            if self._held + array.nbytes > MEMORY_BYTES:
                try:
                    return self._write(array)
                except OSError as error:
                    raise InputError(
                        f"Cannot keep rows in {tempfile.gettempdir()}: {error.strerror}. "
                        "Set TMPDIR to a folder with more room."
                    ) from error
            self._count(array.nbytes)
        array = array.view()
        array.flags.writeable = False

        def fetch() -> NDArray[Any]:
            return array

        weakref.finalize(fetch, self._count, -array.nbytes)
        return fetch

    def _count(self, size: int) -> None:
        with self._lock:
            self._held += size

    def _write(self, array: NDArray[Any]) -> Fetch:
        current = self._overflow()
        overflow = current if current and current.file.seek(0, 2) < _FILE_BYTES else _Overflow()
        self._overflow = weakref.ref(overflow)
        start, size, shape, dtype = overflow.file.seek(0, 2), array.nbytes, array.shape, array.dtype
        order: Literal["C", "F"] = "F" if np.isfortran(array) else "C"
        overflow.file.write(array.ravel(order).view(np.uint8).data)
        overflow.file.flush()  # so that a full disk shows here

        def fetch() -> NDArray[Any]:
            with self._lock:
                overflow.file.seek(start)
                return np.frombuffer(overflow.file.read(size), dtype).reshape(shape, order=order)

        return fetch


cache_array = _SpillCache().put
