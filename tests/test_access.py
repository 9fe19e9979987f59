import pyarrow as pa
import pytest

from hushtab import BudgetError, InputError, PrivateClassifier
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


@pytest.mark.parametrize(
    ("labels", "method", "message"),
    [
        ([], "steered", "unlikely to be discovered"),
        ([None] * 500, "steered", "missing in every row"),
        (["no"] * 490 + ["yes"] * 10, "steered", "unlikely to be discovered"),
        ([f"ward {row % 12}" for row in range(6000)], "privtab", "classes"),
    ],
)
def test_classes_that_discovery_cannot_use_are_refused_before_the_charge(ledger, labels, method, message):
    table = pa.table({"age": pa.array(range(len(labels)), pa.float64()), "y": pa.array(labels, pa.string())})
    schema = {"target": "y", "columns": {"age": {"min": 0, "max": 6000}}}
    with pytest.raises(InputError, match=message):
        PrivateClassifier(mu=1, schema=schema, ledger=ledger, method=method).fit(table)
    assert ledger.statement()["entries"] == []


def test_a_fit_in_python_logs_no_cell(caplog):
    table = patients().astype(object)
    table.loc[0, ["age", SCHEMA.target]], table.loc[1, "age"] = "MARKED", "MARKED too"
    table["who"] = ["MARKED", "marked", *range(len(table) - 2)]
    PrivateClassifier(schema=SCHEMA, person="who").fit(table)
    assert "2 cells" in caplog.text
    assert "MARKED" not in caplog.text.upper()


def test_with_persons_it_is_people_who_must_be_enough_to_discover_classes():
    table = {"who": [row // 40 for row in range(2400)], "age": [row % 70 for row in range(2400)]}
    with pytest.raises(InputError, match="Nothing was spent"):
        PrivateClassifier(person="who").fit(table, ["no", "yes"] * 1200)
    table["who"] = [*range(2000), *[2000 + row // 40 for row in range(400)]]  # the ill come more often
    with pytest.raises(InputError, match="Nothing was spent"):
        PrivateClassifier(person="who").fit(table, ["no"] * 2000 + ["yes"] * 400)
