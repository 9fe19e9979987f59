"""The authors' NPZ contexts and NPY queries. Neither may hold a pickle."""

import zipfile
import zlib
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtab.errors import InputError

_DAMAGE = (ValueError, KeyError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error)


def read_context(path: Path) -> tuple[NDArray[Any], NDArray[Any]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            return arrays["x"], arrays["y"]
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not an NPZ file of numeric arrays x and y. Write it with numpy.savez, "
            "or release a table with hushtab release --method privtab."
        ) from error


def read_queries(path: Path) -> NDArray[Any]:
    try:
        with path.open("rb") as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    except _DAMAGE as error:
        raise InputError(
            f"{path} is not an NPY file of numbers. Write it with numpy.save(path, x)."
        ) from error
