"""Partitions, and what an entry says that it paid for."""

import hashlib
import json
import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from hushtab import PrivateClassifier
from hushtab.errors import BudgetError, InputError
from hushtab.privacy import noise
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.ledger import Ledger
from hushtab.privacy.receipts import paying_for
from support.cli import hushtab
from support.patients import SCHEMA, patient_files, patients

request = Guarantee.request


@pytest.fixture
def ledger(tmp_path):
    return Ledger.create(tmp_path / "ledger", mu=5)


def charge(ledger, mu, partition=None, **named):
    return ledger.charge(request(mu=mu), "steered", partition=partition, **named)


def copied(name, folder):
    return Ledger(shutil.copyfile(Path(__file__).with_name(name), folder / name))


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_each_partition_has_the_cap_less_the_charges_with_none(ledger):
    charge(ledger, 4, "a")
    assert charge(ledger, 3).spent["mu"] == 5
    receipt = charge(ledger, 2, "b")
    assert (receipt.number, receipt.spent["mu"], receipt.partitioned) == (3, 5, True)
    for mu, partition, message in [
        (0.1, "a", "in the partition 'a'. Its budget is used up"),
        (0.1, " A", "used up"),
        (0.1, None, "counts against every partition"),
        (3.5, "b", "at most --mu 3.464"),
        (4.1, "new", "at most --mu 4 "),
    ]:
        with pytest.raises(BudgetError, match=message):
            charge(ledger, mu, partition)
    statement = ledger.statement()
    left = {name: each["remaining"]["mu"] for name, each in statement["partitions"].items()}
    assert left == pytest.approx({"a": 0, "b": 12**0.5})
    assert (statement["remaining"]["mu"], statement["new_partition"]["remaining"]["mu"]) == (0, 4)


def test_mu_and_extra_delta_may_peak_in_different_partitions(ledger):
    discovering = request(mu=0.1, delta=1e-4, discovers_keys=True)  # takes all the extra delta
    charge(ledger, 4, "a")
    ledger.charge(discovering, "steered", partition="b")
    spent = ledger.statement()["spent"]
    assert (spent["mu"], spent["extra_delta"]) == pytest.approx((4, 1e-5))
    for partition in ("b", None):
        with pytest.raises(BudgetError, match="extra delta"):
            ledger.charge(discovering, "steered", partition=partition)
    ledger.charge(discovering, "steered", partition="a")


@pytest.mark.parametrize("label", ["", " ", 2027, "x" * 20_000])
@pytest.mark.parametrize("name", ["partition", "purpose"])
def test_a_bad_label_costs_nothing(ledger, name, label):
    with pytest.raises(InputError, match=f"The {name} must be text"):
        PrivateClassifier(schema=SCHEMA, ledger=ledger, **{name: label}).fit(patients())
    assert ledger.statement()["entries"] == []


def test_an_entry_shows_the_epsilon_asked_for(ledger, tmp_path):
    ledger.charge(request(epsilon=1, delta=1e-7, discovers_keys=True), "steered")
    (entry,) = ledger.statement()["entries"]
    assert (entry["epsilon"], entry["delta"], entry["asked_epsilon"]) == (1, 1e-7, 1)
    stricter = Ledger.create(tmp_path / "stricter", mu=5, adjacency="replace-one")
    stricter.charge(request(epsilon=1), "steered")
    (entry,) = stricter.statement()["entries"]
    assert (entry["epsilon"], entry["asked_epsilon"]) == (pytest.approx(2.155, abs=1e-3), 1)


def test_the_command_line_records_what_it_paid_for(ledger, tmp_path, monkeypatch):
    (table, schema), model = patient_files(tmp_path), tmp_path / "model.hush"
    flags = table, "--schema", schema, "--epsilon", 1, "--ledger", ledger.path, "--partition", "north"
    made = hushtab("release", *flags, "--purpose", "The\x1b[2J pilot", "-o", model)
    assert "new partition, 'north'" in made.err
    monkeypatch.setattr(noise, "add_noise", None)
    with pytest.raises(TypeError):
        hushtab("release", *flags, "-o", tmp_path / "failed.hush")

    first, second = ledger.statement()["entries"]
    assert (first["command"], first["partition"]) == ("release", "north")
    assert first["outputs"] == [{"name": "model.hush", "sha256": sha256(model)}]
    assert second["outputs"] == [{"name": "failed.hush", "sha256": None}]
    shown = hushtab("budget", "show", ledger.path).out
    for text in (sha256(model), "failed.hush  no hash", "The\\x1b[2J pilot", "owner's word", "'north'"):
        assert text in shown
    assert json.loads(hushtab("inspect", model, "--json").out)["partition"] == "north"


def test_saving_an_estimator_adds_its_file(ledger, tmp_path, monkeypatch):
    monkeypatch.setenv("HUSHTAB_LEDGER", str(ledger.path))
    model = PrivateClassifier(schema=SCHEMA, partition="north", purpose="A pilot").fit(patients())
    model.save(path := tmp_path / "model.hush")
    (entry,) = ledger.statement()["entries"]
    assert (entry["command"], entry["purpose"]) == ("PrivateClassifier.fit", "A pilot")
    assert (entry["partition"], entry["outputs"]) == ("north", [{"name": path.name, "sha256": sha256(path)}])
    assert str(ledger.path).encode() not in pickle.dumps(model)


def test_a_ledger_that_cannot_take_the_hash_does_not_cost_the_output(ledger, tmp_path, caplog):
    with paying_for("a test", output := tmp_path / "output") as run:
        run.receipts.append(charge(ledger, 1))
        ledger.path.unlink()
        charge(Ledger.create(ledger.path, mu=5), 2)  # another ledger, with an entry in the same place
        output.write_text("paid for")
    assert "lacks its hash" in caplog.text
    assert ledger.statement()["entries"][0]["outputs"] == []


def as_format_1(path):
    """What a reader that knows only format 1 finds: the version, each mu, and whether its checksum holds."""
    with closing(sqlite3.connect(path)) as database:
        *cap, checksum = database.execute("SELECT * FROM cap").fetchone()
        entries = [entry[1:] for entry in database.execute("SELECT * FROM entries ORDER BY id")]
        (version,) = database.execute("PRAGMA user_version").fetchone()
    is_sound = checksum == hashlib.sha256(json.dumps([cap, entries]).encode()).hexdigest()
    return version, [entry[2] for entry in entries], is_sound


def test_an_older_reader_sees_every_charge_and_is_turned_away_by_the_first_partition(tmp_path):
    ledger = copied("format-1.ledger", tmp_path)
    before, (_, mus, _) = ledger.statement(), as_format_1(ledger.path)
    charge(ledger, 0.1, purpose="A pilot").add_output("model.hush", "0" * 64)
    assert as_format_1(ledger.path) == (1, [*mus, 0.1], True)
    charge(ledger, 0.2, "a")
    assert as_format_1(ledger.path) == (2, [*mus, 0.1, 0.2], True)
    after = ledger.statement()
    assert after["entries"][:2] == before["entries"]
    assert after["partitions"]["a"]["spent"]["mu"] == pytest.approx(0.3**0.5)


def test_the_second_format_opens_and_takes_charges(tmp_path):
    """Its first and third entries were made by a hushtab that knew only format 1."""
    ledger = copied("format-2.ledger", tmp_path)
    statement = ledger.statement()
    assert statement["format_version"] == 2
    assert [(each["mu"], each["partition"], each["purpose"]) for each in statement["entries"]] == [
        (1, None, None),
        (1, None, "A pilot"),
        (1, None, None),
        (4, "north", None),
        (1, "south", None),
    ]
    assert statement["entries"][1]["outputs"] == [{"name": "pilot.hush", "sha256": "ab" * 32}]
    with pytest.raises(BudgetError):
        charge(ledger, 4, "north")
    assert charge(ledger, 4, "south").spent["mu"] == pytest.approx(20**0.5)
