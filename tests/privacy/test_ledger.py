import copy
import math
import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtab.errors import BudgetError, InputError
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.ledger import Ledger, resolve_ledger

request = Guarantee.request


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ward 7 #?%20é.ledger"  # SQLite opens it by URI


def charges_until_refused(ledger, guarantee):
    for count in range(200):
        try:
            ledger.charge(guarantee, "steered")
        except BudgetError:
            return count
    pytest.fail("never refused")


@pytest.mark.parametrize("epsilon", [0.1, 1, 3, 10])
@pytest.mark.parametrize("discovers_keys", [False, True])
def test_one_release_at_the_caps_epsilon_fits(path, epsilon, discovers_keys):
    ledger = Ledger.create(path, epsilon=epsilon)
    assert charges_until_refused(ledger, request(epsilon=epsilon, discovers_keys=discovers_keys)) == 1
    assert ledger.statement()["spent"]["epsilon"] <= epsilon


@pytest.mark.parametrize(("cap", "each", "count"), [(1, 0.1, 100), (1, 0.5, 4), (0.4 * 5**0.5, 0.4, 5)])
def test_squares_of_mu_add(path, cap, each, count):
    ledger = Ledger.create(path, mu=cap)
    assert charges_until_refused(ledger, request(mu=each)) == count
    assert ledger.statement()["remaining"]["mu"] == 0


def test_the_total_agrees_with_an_independent_accountant(path):
    dp_accounting = pytest.importorskip("dp_accounting")
    ledger, oracle = Ledger.create(path, epsilon=5), dp_accounting.pld.PLDAccountant()
    for guarantee in (request(epsilon=1), request(mu=0.4), request(epsilon=0.5, delta=1e-8)):
        ledger.charge(guarantee, "steered")
        oracle.compose(dp_accounting.GaussianDpEvent(1 / guarantee.mu))
    assert ledger.statement()["spent"]["epsilon"] == pytest.approx(oracle.get_epsilon(1e-5), rel=1e-4)


@given(st.lists(st.floats(0.01, 1.2), max_size=6))
def test_a_charge_is_taken_exactly_when_it_fits(tmp_path_factory, mus):
    ledger, taken = Ledger.create(tmp_path_factory.mktemp("cap") / "ledger", mu=1), []
    for mu in mus:
        if math.hypot(*taken, mu) <= 1 + 1e-14:
            ledger.charge(request(mu=mu), "steered")
            taken.append(mu)
        elif math.hypot(*taken, mu) > 1 + 1e-12:
            with pytest.raises(BudgetError):
                ledger.charge(request(mu=mu), "steered")
    assert [entry["mu"] for entry in ledger.statement()["entries"]] == taken


def test_the_amount_that_a_refusal_suggests_fits(path):
    ledger = Ledger.create(path, mu=0.5)
    ledger.charge(request(mu=0.1), "steered")
    with pytest.raises(BudgetError, match=r"at most --mu 0\.4898 "):
        ledger.charge(request(mu=0.5), "steered")
    ledger.charge(request(mu=0.4898), "steered")


def test_extra_delta_has_a_cap_of_its_own(path):
    ledger = Ledger.create(path, epsilon=10)
    assert charges_until_refused(ledger, request(epsilon=0.1, discovers_keys=True)) == 10
    ledger.charge(request(epsilon=0.1), "steered")
    statement = ledger.statement()
    assert statement["cap"]["delta"] == statement["spent"]["delta"] == pytest.approx(2e-5)


def test_no_extra_delta_forbids_discovery(path):
    with pytest.raises(BudgetError, match="complete schema"):
        Ledger.create(path, epsilon=3, extra_delta=0).charge(request(mu=0.1, discovers_keys=True), "steered")


def test_add_remove_costs_double_under_replace_one(path):
    ledger = Ledger.create(path, mu=1, adjacency="replace-one")
    ledger.charge(request(mu=0.3), "steered")
    ledger.charge(request(mu=0.3, adjacency="replace-one"), "privtab")
    assert [entry["mu"] for entry in ledger.statement()["entries"]] == [0.6, 0.3]


@pytest.mark.parametrize(
    ("kept", "asked", "fix"),
    [
        ({}, {"adjacency": "replace-one"}, "--adjacency add-remove"),
        ({"adjacency": "replace-one"}, {"discovers_keys": True}, "--adjacency replace-one"),
        ({}, {"unit": "person"}, "--unit person"),
        ({"unit": "person"}, {}, "--person"),
    ],
)
def test_what_cannot_be_converted_is_refused(path, kept, asked, fix):
    ledger = Ledger.create(path, mu=5, **kept)
    with pytest.raises(BudgetError, match=fix):
        ledger.charge(request(mu=0.1, **asked), "steered")
    assert ledger.statement()["entries"] == []


def test_one_ledger_counts_one_kind_of_person(path):
    ledger, each = Ledger.create(path, mu=5, unit="person"), request(mu=1, unit="person")
    for name in ("patient", " Patient"):
        ledger.charge(each, "steered", name)
    with pytest.raises(BudgetError, match="rename the column to 'patient'"):
        ledger.charge(each, "steered", "visit")
    assert [entry["person"] for entry in ledger.statement()["entries"]] == ["patient", " Patient"]


@pytest.mark.parametrize(("mu", "extra_delta"), [(-1, 0), (math.nan, 0), (math.inf, 0), (0.1, -1e-6)])
def test_no_charge_gives_budget_back(path, mu, extra_delta):
    with pytest.raises(InputError):
        Ledger.create(path, mu=1).charge(Guarantee(1, 1e-5, mu, extra_delta), "steered")


@pytest.mark.parametrize(
    "cap",
    [
        {},
        {"epsilon": 1, "mu": 1},
        {"epsilon": math.nan},
        {"epsilon": 1, "extra_delta": -1e-6},
        {"epsilon": 1, "extra_delta": math.nan},
        {"epsilon": 1, "unit": "ward"},
    ],
)
def test_a_bad_cap_leaves_no_file(path, cap):
    with pytest.raises(InputError):
        Ledger.create(path, **cap)
    assert not list(path.parent.iterdir())


def test_creating_again_cannot_reset_a_ledger(path):
    Ledger.create(path, mu=1).charge(request(mu=1), "steered")
    with pytest.raises(InputError, match="already exists"):
        Ledger.create(path, mu=9)
    assert Ledger(path).statement()["spent"]["mu"] == 1


def test_a_missing_ledger_is_not_created(path):
    with pytest.raises(InputError, match="budget init"):
        Ledger(path).charge(request(mu=1), "steered")
    assert not path.exists()


def test_copies_and_pickles_share_the_file_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ledger = Ledger.create("relative.ledger", mu=1)
    monkeypatch.chdir(tmp_path.parent)
    for twin in (copy.deepcopy(ledger), pickle.loads(pickle.dumps(ledger))):
        twin.charge(request(mu=0.1), "steered")
    assert len(ledger.statement()["entries"]) == 2


def test_the_environment_names_the_ledger_unless_one_is_given(path, monkeypatch):
    monkeypatch.setenv("HUSHTAB_LEDGER", str(path))
    assert resolve_ledger(None).path == path
    assert resolve_ledger("other").path.name == "other"
    with pytest.raises(InputError, match="path or a Ledger"):
        resolve_ledger(False)


def test_the_first_format_still_opens_and_takes_charges(path):
    shutil.copyfile(Path(__file__).with_name("format-1.ledger"), path)
    ledger = Ledger(path)
    statement = ledger.statement()
    assert (statement["cap"]["epsilon"], statement["unit"]) == (3, "row")
    assert statement["spent"]["mu"] == pytest.approx(0.5)
    assert [(e["method"], e["extra_delta"]) for e in statement["entries"]] == [
        ("steered", pytest.approx(1e-6)),
        ("privtab", 0),
    ]
    assert charges_until_refused(ledger, request(mu=0.3)) == 2


def test_a_later_format_is_refused(path):
    ledger = Ledger.create(path, mu=1)
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(BudgetError, match="Upgrade"):
        ledger.charge(request(mu=0.1), "steered")


def test_spellings_of_one_partition_share_its_budget(tmp_path):
    ledger, whole = Ledger.create(tmp_path / "ledger", mu=1), Guarantee.request(mu=1)
    for name in ("2027 Q1", "1-12", "11-2", "A+", "A-"):
        ledger.charge(whole, "a test", partition=name)
    for name in ("2027q1", "2027 - Q1", "2027_Q1", "1 12"):
        with pytest.raises(BudgetError):
            ledger.charge(whole, "a test", partition=name)
