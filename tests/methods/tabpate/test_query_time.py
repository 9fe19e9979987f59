import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from hushtab import BudgetError, InputError, Schema
from hushtab.methods.tabpate.query_time import QueryTime
from hushtab.privacy.curator import Curator
from hushtab.privacy.ledger import Ledger
from support.seeded import seeded_secrets

SCHEMA = Schema(target="ill", classes=["no", "yes"], columns={"age": {"min": 0, "max": 100}})
AGES = np.random.default_rng(0).uniform(0, 100, 1500)
TABLE = pa.table({"id": np.arange(1500) // 2, "age": AGES, "ill": np.where(AGES > 70, "yes", "no")})


def ages(*values):
    return pa.table({"age": pa.array(values, pa.float64())})


@seeded_secrets()
def test_each_answer_is_charged_until_the_budget_runs_out(tmp_path):
    ledger = Ledger.create(tmp_path / "ledger", mu=2)
    panel = QueryTime(TABLE, SCHEMA, mu=2, max_answers=3, ledger=ledger)
    assert panel.predict(ages()) == []
    assert ledger.statement()["entries"] == []
    assert panel.predict(ages(5, 95)) == ["no", "yes"]
    with pytest.raises(BudgetError, match="1 more of its 3"):
        panel.predict(ages(5, 95))
    assert ledger.statement()["spent"]["mu"] ** 2 == pytest.approx(4 * (0.05 + 0.95 * 2 / 3))
    assert panel.predict(ages(10)) == ["no"]
    assert panel.answers_left == 0
    with pytest.raises(BudgetError):
        panel.predict(ages(10))
    assert [entry["method"] for entry in ledger.statement()["entries"]] == ["query-time"] * 2
    assert ledger.statement()["spent"]["mu"] == pytest.approx(2)


def test_the_ledger_never_lags_behind_the_curator(tmp_path, monkeypatch):
    ledger, charge, checked = Ledger.create(tmp_path / "ledger", mu=1, unit="person"), Curator._charge, []

    def watched(curator, requests):
        mus = charge(curator, requests)
        checked.append(
            0.01**2 * (1 - curator.remaining) <= ledger.statement()["spent"]["mu"] ** 2 * (1 + 1e-9)
        )
        return mus

    monkeypatch.setattr(Curator, "_charge", watched)
    panel = QueryTime(TABLE[:50], SCHEMA, mu=0.01, max_answers=3, person="id", ledger=ledger)
    for _ in range(3):
        panel.predict(ages(5))
    assert len(checked) >= 4
    assert all(checked)


def test_a_ledger_that_refuses_stops_the_answer(tmp_path):
    panel = QueryTime(TABLE, SCHEMA, mu=2, max_answers=10, ledger=Ledger.create(tmp_path / "ledger", mu=1))
    with pytest.raises(BudgetError, match="ledger"):
        panel.predict(ages(*range(5)))
    assert panel.answers_left == 10


def test_it_cannot_be_copied_to_double_its_budget():
    with pytest.raises((TypeError, pickle.PicklingError, AttributeError)):
        pickle.dumps(QueryTime(TABLE, SCHEMA, epsilon=1, max_answers=3))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_answers": 0}, "whole number"),
        ({"max_answers": None}, "whole number"),
        ({"person": "age"}, "person column"),
        ({"schema": Schema(target="ill", classes=["no", "yes"], columns={"age": {}})}, "min and max"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        QueryTime(**{"data": TABLE, "schema": SCHEMA, "epsilon": 1, "max_answers": 3} | options)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="Python cannot fork here")
@seeded_secrets()
def test_a_fork_gets_no_budget_and_charges_nothing(tmp_path):
    ledger = Ledger.create(tmp_path / "ledger", mu=9)
    panel = QueryTime(TABLE, SCHEMA, mu=2, max_answers=1, ledger=ledger)

    def ask():
        with pytest.raises(BudgetError, match="fork"):
            panel.predict(ages(95))

    child = multiprocessing.get_context("fork").Process(target=ask)
    child.start()
    child.join(60)
    assert (child.exitcode, ledger.statement()["entries"]) == (0, [])
    assert panel.predict(ages(95)) == ["yes"]


def test_threads_share_one_budget(tmp_path):
    ledger = Ledger.create(tmp_path / "ledger", mu=9)
    panel = QueryTime(TABLE, SCHEMA, mu=2, max_answers=2, ledger=ledger, teachers=4)
    with ThreadPoolExecutor(6) as pool:
        errors = [each.exception() for each in [pool.submit(panel.predict, ages(95)) for _ in range(6)]]
    assert sorted(type(error).__name__ for error in errors) == ["BudgetError"] * 4 + ["NoneType"] * 2
    assert ledger.statement()["spent"]["mu"] == pytest.approx(2)
