"""The ledger's SQLite file: its format, its lock and its checksums.

Every charge is a row of `entries`, which is all that the first hushtab reads. What a charge paid for, and its
partition, lie in `details`. So an entry whose details are unknown counts against every partition, and no
reader can count too little. A ledger is in format 1 until its first partition, and then in format 2.
"""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from typing import NamedTuple
from urllib.parse import quote

from hushtab.errors import BudgetError, InputError
from hushtab.files import whole_file

FORMAT_VERSION = 2  # the latest
_APPLICATION_ID = 0x48555348  # "HUSH"
_SECONDS_TO_WAIT_FOR_LOCK = 60
_TABLES = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = 1;
CREATE TABLE cap (epsilon REAL, delta REAL, mu REAL, extra_delta REAL, adjacency TEXT, unit TEXT,
                  checksum TEXT);
CREATE TABLE entries (id INTEGER PRIMARY KEY, time TEXT, method TEXT, mu REAL, extra_delta REAL,
                      person TEXT);
"""
_DETAIL_TABLES = (  # made by the first charge that needs them, in a ledger of any age
    "CREATE TABLE IF NOT EXISTS details (entry INTEGER PRIMARY KEY, json TEXT)",
    "CREATE TABLE IF NOT EXISTS details_checksum (id INTEGER PRIMARY KEY, checksum TEXT)",
)


class Cap(NamedTuple):
    epsilon: float
    delta: float  # (epsilon, delta) restates mu; the extra delta comes on top
    mu: float
    extra_delta: float
    adjacency: str
    unit: str


class Entry(NamedTuple):
    time: str
    method: str
    mu: float  # under the ledger's adjacency
    extra_delta: float
    person: str | None  # the name of the person column


class Details(NamedTuple):
    """What an entry paid for. None of it comes from the rows."""

    partition: str | None = None
    command: str | None = None
    purpose: str | None = None
    outputs: Mapping[str, str | None] = {}  # each file's name, and its SHA-256 once it is written
    epsilon: float | None = None  # these three are as they were asked for
    delta: float | None = None
    adjacency: str | None = None


class Books:
    """A ledger's contents, within one transaction."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        caps = database.execute(f"SELECT {', '.join(Cap._fields)}, checksum FROM cap").fetchall()
        entries = database.execute(f"SELECT {', '.join(Entry._fields)} FROM entries ORDER BY id")
        self.entries = [Entry(*entry) for entry in entries]
        if len(caps) != 1 or caps[0][-1] != _checksum(Cap(*caps[0][:-1]), self.entries):
            raise sqlite3.DatabaseError("its contents do not match its checksum")
        self.cap = Cap(*caps[0][:-1])
        self.version: int = database.execute("PRAGMA user_version").fetchone()[0]
        self._stored: dict[int, str] = {}  # by the entry's place, from 0
        if self.version > 1 or database.execute("PRAGMA table_info(details)").fetchall():
            self._stored = dict(database.execute("SELECT entry, json FROM details"))
            if database.execute("SELECT checksum FROM details_checksum").fetchall() != [(self._digest(),)]:
                raise sqlite3.DatabaseError("its details do not match their checksum")
        self.details = [Details(**json.loads(self._stored.get(at, "{}"))) for at in range(len(self.entries))]

    def append(self, entry: Entry, details: Details) -> None:
        self.entries.append(entry)
        self._database.execute("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?)", entry)
        self._database.execute("UPDATE cap SET checksum = ?", [_checksum(self.cap, self.entries)])
        self.details.append(details)
        self._store(len(self.entries) - 1)
        if details.partition is not None:  # a reader of format 1 would add up the partitions
            self._database.execute("PRAGMA user_version = 2")

    def add_output(self, place: int, name: str, sha256: str) -> None:
        details = self.details[place]
        self.details[place] = details._replace(outputs={**details.outputs, name: sha256})
        self._store(place)

    def _store(self, place: int) -> None:
        for statement in _DETAIL_TABLES:
            self._database.execute(statement)
        self._stored[place] = json.dumps(self.details[place]._asdict())
        self._database.execute("REPLACE INTO details VALUES (?, ?)", [place, self._stored[place]])
        self._database.execute("REPLACE INTO details_checksum VALUES (0, ?)", [self._digest()])

    def _digest(self) -> str:
        return _checksum(*sorted(self._stored.items()))


def create_books(path: Path, cap: Cap) -> None:
    try:
        with whole_file(path, overwrite=False) as draft, closing(_connect(draft)) as database:
            database.execute("PRAGMA journal_mode = OFF")  # a draft that fails is discarded whole
            database.executescript(_TABLES)
            database.execute("INSERT INTO cap VALUES (?, ?, ?, ?, ?, ?, ?)", [*cap, _checksum(cap, [])])
    except sqlite3.Error as error:
        raise InputError(
            f"Cannot write the ledger {path}: {error}. Choose a disk that has room, and whose locks work."
        ) from error


@contextmanager
def open_books(path: Path, *, write: bool) -> Iterator[Books]:
    """One transaction. A writer holds the lock throughout, and what it appends is on disk on exit."""
    if not path.is_file():
        raise InputError(
            f"There is no ledger at {path}. Check the path, or start one with `hushtab budget init`."
        )
    try:
        if write and not path.stat().st_mode & 0o222:  # the system would let root through
            raise sqlite3.OperationalError("it is read-only")
        # Even a reader opens it for writing where it may, to roll back a killed writer's journal.
        with closing(_connect(path)) as database:
            database.executescript("PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON;")
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            _check_format(database, path)
            yield Books(database)
            database.execute("COMMIT")
    except (sqlite3.Error, UnicodeError) as error:
        raise BudgetError(
            f"The ledger {path} cannot be {'charged' if write else 'read'}: {error}. "
            "Check that it and its folder are writable and that the disk has room. "
            "If it is damaged, restore a copy that holds every release made so far."
        ) from error


def _connect(path: PurePath) -> sqlite3.Connection:
    """Opens an existing file, and never creates one."""
    # Separators are escaped too: SQLite would take the server in a Windows share's path for a URI authority.
    address = f"file:{quote(os.fsencode(path), safe='')}?mode=rw"
    return sqlite3.connect(address, timeout=_SECONDS_TO_WAIT_FOR_LOCK, isolation_level=None, uri=True)


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    if database.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
        raise sqlite3.DatabaseError("it is not a hushtab ledger")
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if not 1 <= version <= FORMAT_VERSION:
        raise BudgetError(
            f"The ledger {path} has format {version}, and this hushtab reads up to {FORMAT_VERSION}. "
            "Upgrade hushtab."
        )
    if database.execute("PRAGMA quick_check").fetchone()[0] != "ok":
        raise sqlite3.DatabaseError("its pages are damaged")


def _checksum(*contents: object) -> str:
    """SQLite would not notice a flipped bit in a value. This finds damage, not a determined editor."""
    return hashlib.sha256(json.dumps(contents, default=repr).encode()).hexdigest()
