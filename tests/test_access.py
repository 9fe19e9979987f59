import pytest

from hushtab import BudgetError, InputError
from hushtab.access import PrivacyTerms, open_private
from hushtab.privacy.ledger import Ledger
from hushtab.tables.read.source import open_table
from support.patients import SCHEMA, patient_files, patients


def opened(table=None, **terms):
    table = table or open_table(patients())
    return open_private(table, SCHEMA, PrivacyTerms(**{"mu": 1} | terms), "a test")


@pytest.fixture
def ledger(tmp_path):
    return Ledger.create(tmp_path / "ledger", mu=1)


def test_without_a_ledger_one_line_says_so(ledger, caplog):
    with opened() as table:
        (line,) = caplog.messages
        assert (table.recorded, "not recorded" in line) == (False, True)
    with opened(ledger=ledger) as table:
        assert (table.recorded, caplog.messages) == (True, [line])
        assert [entry["method"] for entry in ledger.statement()["entries"]] == ["a test"]


def test_an_internal_use_is_not_charged(ledger, monkeypatch):
    monkeypatch.setenv("HUSHTAB_LEDGER", str(ledger.path))
    with opened(internal=True) as table:
        assert (table.recorded, ledger.statement()["entries"]) == (False, [])


def test_a_ledger_without_room_refuses_before_a_row_is_read(ledger):
    table = open_table(patients())
    table.chunks = None
    with pytest.raises(BudgetError, match="past its cap"), opened(table, ledger=ledger, mu=2):
        pass


@pytest.mark.parametrize("check", [True, False])
def test_a_file_that_changes_after_it_is_opened_costs_nothing(ledger, tmp_path, check):
    path, _ = patient_files(tmp_path)
    table = open_table(path)
    patients(301).iloc[:, ::-1].to_csv(path, index=False)
    with pytest.raises(InputError, match="changed"), opened(table, ledger=ledger, check=check):
        pass
    assert ledger.statement()["entries"] == []


@pytest.mark.parametrize("kind", [InputError, MemoryError])
def test_a_failure_after_the_charge_says_so(kind):
    with pytest.raises(kind, match="had been spent"), opened():
        raise kind("It failed.")
