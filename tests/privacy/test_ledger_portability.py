"""A ledger works at any path, and with every Python and SQLite that hushtab supports."""

import sqlite3
import sys
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

from hushtab.errors import InputError
from hushtab.privacy import ledger_file
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.ledger import Ledger

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid this name")


def create_and_charge(path):
    ledger = Ledger.create(path, mu=1)
    ledger.charge(Guarantee.request(mu=0.5), "steered")
    assert ledger.statement()["spent"]["mu"] == 0.5


@pytest.mark.parametrize(
    "name",
    [
        *["two words", "a#b", "100%", "a%20b", "a&b=c", "größe 病院"],
        *(
            pytest.param(name, marks=linux_only)
            for name in ["a?mode=memory", ":memory:", "file:a", "a\\b", "latin-\udce9"]
        ),
    ],
)
def test_a_ledger_and_its_folder_may_have_any_name(name, tmp_path):
    (tmp_path / name).mkdir()
    create_and_charge(tmp_path / name / name)
    assert list(tmp_path.rglob("*")) == [tmp_path / name, tmp_path / name / name]


@linux_only
@pytest.mark.parametrize("name", [r"\\server\share\x.ledger", r"\\?\C:\x.ledger", r"C:\My data\x.ledger"])
def test_sqlite_is_given_a_windows_path_unchanged(name, tmp_path, monkeypatch):
    """To Linux such a path is one file's name, so that file opens only if SQLite gets the very same text."""
    monkeypatch.chdir(tmp_path)
    Ledger.create(name, mu=1)
    with closing(ledger_file._connect(PureWindowsPath(name))) as database:
        assert database.execute("SELECT mu FROM cap").fetchall() == [(1,)]


def test_python_315s_keywords_and_sqlite_before_336_are_enough(tmp_path, monkeypatch):
    class WithoutSerialize(sqlite3.Connection):
        serialize = deserialize = None

    real = sqlite3.connect

    def connect(database, /, **keywords):
        return real(database, factory=WithoutSerialize, **keywords)

    monkeypatch.setattr(sqlite3, "connect", connect)
    create_and_charge(tmp_path / "ledger")


def test_a_ledger_that_cannot_be_written_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(ledger_file, "_TABLES", "PRAGMA max_page_count = 2;" + ledger_file._TABLES)
    with pytest.raises(InputError, match=r"Cannot write the ledger .*full"):
        Ledger.create(tmp_path / "ledger", mu=1)
    assert not any(tmp_path.iterdir())
