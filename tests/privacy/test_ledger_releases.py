"""The ledger as real fits meet it."""

import sqlite3
from contextlib import suppress

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.model_selection import GridSearchCV, cross_val_score

from hushtab import PrivateClassifier
from hushtab.errors import BudgetError, InputError
from hushtab.privacy import noise
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.ledger import Ledger
from hushtab.release import build
from hushtab.tables.schema import Schema
from support.cli import hushtab

X = np.random.default_rng(0).uniform(0, 100, (300, 1))
Y = (X[:, 0] > 50).astype(int)
SCHEMA = Schema(target="y", classes=[0, 1], columns={"x0": {"min": 0, "max": 100}})


@pytest.fixture
def ledger(tmp_path):
    return Ledger.create(tmp_path / "ledger", mu=10)


def charges(ledger):
    return sorted(entry["mu"] for entry in ledger.statement()["entries"])


def test_a_grid_search_is_charged_for_every_fold_and_the_refit(ledger):
    search = GridSearchCV(PrivateClassifier(schema=SCHEMA, ledger=ledger), {"mu": [1, 2]}, cv=2).fit(X, Y)
    assert charges(ledger) == sorted([1, 1, 2, 2, search.best_params_["mu"]])


def test_worker_processes_charge_the_same_file_and_stop_at_its_cap(tmp_path):
    ledger = Ledger.create(tmp_path / "ledger", mu=2)
    model = PrivateClassifier(mu=1, schema=SCHEMA, ledger=ledger.path)
    with parallel_config("loky", idle_worker_timeout=1), pytest.warns(Warning, match="BudgetError"):
        scores = cross_val_score(model, X, Y, cv=5, n_jobs=2)
    assert (np.isfinite(scores).sum(), charges(ledger)) == (4, [1] * 4)


def test_the_charge_precedes_all_noise_and_a_failed_fit_is_not_refunded(ledger, monkeypatch):
    def fail(totals, scale):
        raise MemoryError(f"charged {charges(ledger)}")

    monkeypatch.setattr(noise, "add_noise", fail)
    monkeypatch.setenv("HUSHTAB_LEDGER", str(ledger.path))
    with pytest.raises(MemoryError, match=r"charged \[1.0\]"):
        PrivateClassifier(mu=1, schema=SCHEMA).fit(X, Y)
    assert charges(ledger) == [1]


def test_a_fit_by_another_person_column_is_refused(tmp_path):
    ledger = Ledger.create(tmp_path / "ledger", mu=10, unit="person")
    table = {"x0": X[:, 0], "patient": np.arange(300) // 3, "visit": np.arange(300)}
    model = PrivateClassifier(mu=1, schema=SCHEMA, ledger=ledger, person="patient").fit(table, Y)
    with pytest.raises(BudgetError, match="'visit'"):
        model.set_params(person="visit").fit(table, Y)


@pytest.mark.parametrize(("method", "holdout"), [("privtab", None), ("tabpate", 0.2)])
def test_pytorch_on_other_machines_is_refused_before_any_charge(ledger, monkeypatch, method, holdout):
    monkeypatch.setattr(build, "scheduler_for", lambda *_: "a cluster")
    with pytest.raises(InputError, match="one machine only"):
        PrivateClassifier(mu=1, schema=SCHEMA, ledger=ledger, method=method, holdout=holdout).fit(X, Y)
    assert charges(ledger) == []


def use_up(ledger, monkeypatch):
    ledger.charge(Guarantee.request(mu=10), "steered")


def protect(ledger, monkeypatch):
    ledger.path.chmod(0o444)


def corrupt(ledger, monkeypatch):
    ledger.path.write_bytes(ledger.path.read_bytes()[:5000])


def fill_the_disk(ledger, monkeypatch):
    """SQLite treats its limit on pages as a full disk. The ledger is charged until it needs one more."""
    connect = sqlite3.connect

    def limited(*arguments, **named):
        database = connect(*arguments, **named)
        database.execute("PRAGMA max_page_count = 1")  # in effect, as many as it has
        return database

    monkeypatch.setattr(sqlite3, "connect", limited)
    for padding in (2000, 1000, 500, 250, 120, 60, 30, 7, 7, 7):
        with suppress(BudgetError):
            ledger.charge(Guarantee.request(mu=0.01), "x" * padding)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [(use_up, "used up"), (protect, "read-only"), (corrupt, "malformed"), (fill_the_disk, "disk is full")],
)
def test_a_refusal_exits_3_before_any_noise_and_leaves_no_file(ledger, tmp_path, monkeypatch, fault, reason):
    monkeypatch.chdir(tmp_path)
    np.savetxt("rows.csv", np.c_[X, Y], "%d", ",", header="x0,y", comments="")
    fault(ledger, monkeypatch)
    monkeypatch.delattr(noise, "add_noise")
    arguments = ("rows.csv", "--target", "y", "--classes", "0,1", "--mu", 1, "--ledger", "ledger")
    outcome = hushtab("release", *arguments, "-o", "m.hush")
    assert (outcome.code, reason in outcome.err) == (3, True), outcome.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ledger", "rows.csv"]
