"""Every finished fit, kept in SQLite so that a stopped benchmark resumes and methods can be added later."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from hushtab.bench.scoring import Scoring
from hushtab.errors import InputError

Result = tuple[float, ...]  # the measures of a `Scoring`, and then the CPU seconds


class Cell(NamedTuple):
    """A method on one split of one table at one budget."""

    method: str
    digest: str
    split: int
    budget: str  # empty for a method that is not private


class Store:
    """Each kind of outcome has a table of its own."""

    def __init__(self, connection: sqlite3.Connection, scoring: Scoring) -> None:
        self._connection, self._table = connection, scoring.stored_in
        measures = ", ".join(f"{name} REAL" for name in (*scoring.measures, "seconds"))
        connection.execute(
            f"CREATE TABLE IF NOT EXISTS {self._table} (method TEXT, digest TEXT, split INTEGER, "
            f"budget TEXT, draw INTEGER, {measures}, PRIMARY KEY (method, digest, split, budget, draw))"
        )

    def draws(self, cell: Cell) -> dict[int, Result]:
        query = (
            f"SELECT * FROM {self._table} WHERE (method, digest, split, budget) = (?, ?, ?, ?) ORDER BY draw"
        )
        return {row[4]: row[5:] for row in self._connection.execute(query, cell)}

    def add(self, cell: Cell, draw: int, result: Result) -> None:
        row = (*cell, draw, *result)
        self._connection.execute(
            f"INSERT OR REPLACE INTO {self._table} VALUES ({', '.join('?' * len(row))})", row
        )

    def forget(self, method: str) -> None:
        self._connection.execute(f"DELETE FROM {self._table} WHERE method = ?", (method,))


@contextmanager
def open_store(path: Path, scoring: Scoring) -> Iterator[Store]:
    try:
        with closing(sqlite3.connect(path, timeout=60, isolation_level=None)) as connection:
            connection.execute("PRAGMA synchronous = NORMAL")
            yield Store(connection, scoring)
    except sqlite3.Error as error:
        raise InputError(
            f"Cannot keep results in {path}: {error}. Remove it, or choose another folder."
        ) from None
