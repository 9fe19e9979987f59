"""Every finished fit, kept in SQLite so that a stopped benchmark resumes and methods can be added later."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from hushtab.errors import InputError

_CREATE = """
CREATE TABLE IF NOT EXISTS fits (
    method TEXT, digest TEXT, split INTEGER, budget TEXT, draw INTEGER,
    auc REAL, log_loss REAL, balanced_accuracy REAL, seconds REAL,
    PRIMARY KEY (method, digest, split, budget, draw)
)"""


class Cell(NamedTuple):
    """A method on one split of one table at one budget."""

    method: str
    digest: str
    split: int
    budget: str  # empty for a method that is not private


class Result(NamedTuple):
    auc: float
    log_loss: float
    balanced_accuracy: float
    seconds: float


class Store:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def draws(self, cell: Cell) -> dict[int, Result]:
        query = "SELECT * FROM fits WHERE (method, digest, split, budget) = (?, ?, ?, ?) ORDER BY draw"
        return {row[4]: Result(*row[5:]) for row in self._connection.execute(query, cell)}

    def add(self, cell: Cell, draw: int, result: Result) -> None:
        query = "INSERT OR REPLACE INTO fits VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._connection.execute(query, (*cell, draw, *result))

    def forget(self, method: str) -> None:
        self._connection.execute("DELETE FROM fits WHERE method = ?", (method,))


@contextmanager
def open_store(path: Path) -> Iterator[Store]:
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as connection:
            connection.execute("PRAGMA synchronous = NORMAL")
            connection.execute(_CREATE)
            yield Store(connection)
    except sqlite3.Error as error:
        raise InputError(
            f"Cannot keep results in {path}: {error}. Remove it, or choose another folder."
        ) from None
