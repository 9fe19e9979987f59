"""Inputs of the kinds that break private classifiers. Noise is seeded where a test judges accuracy."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss, roc_auc_score

from hushtab import InputError, PrivateClassifier, Schema
from hushtab.privacy import noise
from hushtab.privacy.ledger import Ledger
from support.cli import hushtab
from support.patients import SCHEMA, WARDS, patients, schema_with
from support.seeded import seeded_secrets

NEW = patients(2000, seed=1)


def fit(table, schema=SCHEMA, **settings):
    return PrivateClassifier(schema=schema, **settings).fit(table)


def risk(model, table=NEW):
    probabilities = model.predict_proba(table)
    assert np.isfinite(probabilities).all()
    assert probabilities.sum(axis=1) == pytest.approx(1)
    return probabilities[:, 1]


def auc(model, table=NEW):
    return roc_auc_score(table.outcome, risk(model, table))


@pytest.fixture(scope="module")
@seeded_secrets()
def model():
    return fit(patients(5000), epsilon=1)


def test_every_spelling_of_missing_is_the_same_value(model):
    rows = pd.DataFrame({"age": 50.0, "ward": pd.Series([pd.NA, None, np.nan, "north"], dtype=object)})
    first, second, third, present = risk(model, rows)
    assert first == second == third != present
    table = patients().astype({"ward": object})
    table.loc[:2, "ward"] = [pd.NA, None, np.nan]
    assert len(risk(fit(table))) == len(NEW)


@pytest.mark.parametrize("column", ["age", "ward"])
def test_a_column_that_was_always_blank_may_be_filled_later(column):
    blind = fit(patients().assign(**{column: None}))
    assert list(blind.schema_.columns) == ["age", "ward"]
    assert len(risk(blind)) == len(NEW)


@seeded_secrets()
def test_constant_features_give_the_base_rate():
    table = patients().assign(age=50, ward="north", outcome=["yes"] * 75 + ["no"] * 225)
    assert risk(fit(table, epsilon=10), table) == pytest.approx(0.25, abs=0.05)


@pytest.mark.parametrize("table", [patients(1), patients(0), patients().assign(outcome="no")])
@seeded_secrets()
def test_too_little_to_learn_from_gives_a_valid_model_that_is_flagged(table, caplog):
    assert all(len(risk(fit(table, epsilon=10))) == len(NEW) for _ in range(3))
    assert caplog.text.count("unreliable") >= 2  # the count is noisy


def test_columns_are_found_by_name(model):
    assert np.array_equal(risk(model, NEW[["ward", "age"]].assign(extra=1)), risk(model))
    with pytest.raises(InputError, match="'ward'"):
        model.predict(NEW[["age"]])


def test_an_unseen_level_counts_as_missing_with_a_warning(model):
    rows = pd.DataFrame({"age": 50.0, "ward": ["west", None, *WARDS * 3]})
    with pytest.warns(UserWarning, match="ward"):
        unseen, missing, *_ = risk(model, rows)
    assert unseen == missing


@pytest.mark.parametrize("check", [True, False])
def test_a_target_of_decimals_is_refused_without_printing_one(check):
    table = patients().assign(outcome=np.linspace(1.234, 9.876, 300))
    with pytest.raises(InputError, match="classes") as refusal:
        PrivateClassifier(check=check).fit(table, "outcome")
    assert not any(f"{value:.6f}"[:4] in str(refusal.value) for value in table.outcome)


@pytest.mark.parametrize("extreme", [np.inf, -np.inf, 1e308])
@seeded_secrets()
def test_an_extreme_cell_is_clipped_or_missing(extreme, model):
    table = patients()
    table.loc[0, "age"] = extreme
    assert auc(fit(table, epsilon=30)) > 0.62
    odd, usual = risk(
        model, pd.DataFrame({"age": [extreme, 120 if extreme == 1e308 else None] * 1, "ward": "east"})
    )
    assert odd == usual


def test_a_tiny_table_with_no_bounds_gets_round_ones():
    table = patients(40).assign(age=np.geomspace(1.37, 999_983, 40))
    column = fit(table, schema_with(age={"type": "number"}), epsilon=0.5).schema_.columns["age"]
    assert all(bound in (0, 1850, 2150) or np.log2(abs(bound)) % 1 == 0 for bound in (column.min, column.max))


@pytest.mark.parametrize(
    ("epsilon", "warning"),
    [(0.01, "uninformative"), (1e-6, "uninformative"), (50, "barely private"), (10_000, "barely private")],
)
def test_an_extreme_budget_gives_a_model_and_a_warning(epsilon, warning, caplog):
    assert len(risk(fit(patients(), epsilon=epsilon))) == len(NEW)
    assert warning in caplog.text


@pytest.mark.parametrize(
    "budget", [{"epsilon": bad} for bad in (0, -1, np.nan, np.inf)] + [{"delta": bad} for bad in (0, 1, -0.1)]
)
def test_a_senseless_budget_spends_nothing(budget, tmp_path):
    ledger = tmp_path / "ledger"
    hushtab("budget", "init", ledger, "--epsilon", 5)
    with pytest.raises(InputError):
        fit(patients(), ledger=ledger, **budget)
    assert '"entries": []' in hushtab("budget", "show", ledger, "--json").out


def test_mirrored_bounds_are_noised_alike(monkeypatch):
    scales = []
    monkeypatch.setattr(noise, "add_noise", lambda totals, scale: scales[-1].append(scale) or totals)
    for sign, bounds in ((1, {"min": 0, "max": 120}), (-1, {"min": -120, "max": 0})):
        scales.append([])
        fit(patients().assign(age=sign * patients().age), schema_with(age=bounds, ward={"values": WARDS}))
    assert len(scales[0]) > 20
    assert scales[0] == pytest.approx(scales[1], rel=1e-6)


def test_a_climbing_risk_gets_graded_probabilities(model):
    young, middle, old = risk(model, pd.DataFrame({"age": [25, 54, 83], "ward": "south"}))
    assert 0.1 < young < middle < old < 0.9
    assert log_loss(NEW.outcome, risk(model)) < np.log(2) - 0.03


def test_a_pickle_holds_no_row_and_a_clone_is_charged_for_fresh_noise(tmp_path):
    table, ledger = patients(2000), tmp_path / "ledger"
    table["age"] += 0.012345678
    hushtab("budget", "init", ledger, "--epsilon", 5)
    first = fit(table, ledger=ledger)
    stored = pickle.dumps(first)
    assert len(stored) < 30_000
    assert not any(
        age.tobytes() in stored or age.byteswap().tobytes() in stored for age in table.age.to_numpy()[:50]
    )
    again = [clone(first).fit(table), pickle.loads(stored).fit(table)]
    assert len({risk(each)[0] for each in [first, *again]}) == 3
    assert len(Ledger(ledger).statement()["entries"]) == 3


@seeded_secrets()
def test_sixty_near_copies_are_as_good_as_one():
    def copied(table, seed):
        jitter = np.random.default_rng(seed).normal(0, 0.5, (60, len(table)))
        return pd.concat([table, pd.DataFrame({f"c{j}": table.age + jitter[j] for j in range(60)})], axis=1)

    wide = fit(
        copied(patients(2000), 0),
        schema_with(**{f"c{j}": {"min": 0, "max": 120} for j in range(60)}),
        epsilon=10,
    )
    new = copied(NEW, 1)
    assert auc(wide, new) > roc_auc_score(new.outcome, new.age) - 0.02
    assert log_loss(new.outcome, risk(wide, new)) < np.log(2) - 0.03


@pytest.mark.parametrize(("centre", "spread", "low"), [(50, 0.05, 0), (50, 0.05, -5e8), (1.7e9, 8400, 1e9)])
@seeded_secrets()
def test_a_narrow_column_in_huge_bounds_is_found(centre, spread, low):
    def squeezed(table):
        return table.assign(age=centre + (table.age - 54) * spread)

    found = fit(squeezed(patients(2000)), schema_with(age={"min": low, "max": low + 1e9}), epsilon=3)
    assert auc(found, squeezed(NEW)) > 0.64


@seeded_secrets()
def test_the_strongest_of_thousands_of_levels_get_features():
    rng, levels = np.random.default_rng(0), np.array([f"code{number}" for number in range(3000)])
    codes = np.where(
        rng.random(4000) < 0.7, rng.choice([7, 1500, 2999, 42], 4000), rng.integers(3000, size=4000)
    )
    table = pd.DataFrame({"ward": levels[codes], "outcome": np.where(np.isin(codes, [7, 2999]), "yes", "no")})
    fitted = fit(table, schema_with(ward={"values": list(levels)}), epsilon=3)
    assert auc(fitted, table) > 0.98
    assert len(fitted._release.model.weights) < 400


@pytest.mark.parametrize("label", ["maybe", None])
def test_a_row_with_no_declared_label_contributes_nothing(label, monkeypatch):
    monkeypatch.setattr(noise, "add_noise", lambda totals, scale: totals)
    extra = pd.concat([patients(), patients(1, seed=2).assign(outcome=label)])
    assert np.array_equal(risk(fit(extra)), risk(fit(patients())))


@pytest.mark.parametrize(
    ("change", "entry"),
    [
        ({"classes": ["no"]}, "classes"),
        ({"classes": list(range(51))}, "limit is 50"),
        ({"columns": {}}, "columns"),
        ({"columns": {f"c{j}": {} for j in range(1001)}}, "limit is 1,000"),
        ({"columns": {"age": {"min": 5, "max": 5}}}, "columns.age"),
        ({"columns": {"age": {"min": 0, "max": 1e308}}}, "columns.age: max"),
    ],
)
def test_a_senseless_schema_is_refused_by_entry(change, entry):
    with pytest.raises(InputError, match=entry):
        fit(patients(), SCHEMA.model_dump(exclude_defaults=True) | change)


@pytest.mark.parametrize(("rows", "classes", "epsilon"), [(300, 50, 0.01), (1, 2, 1e4), (1, 50, 1e4)])
@seeded_secrets()
def test_almost_no_signal_is_no_worse_than_guessing(rows, classes, epsilon):
    schema = Schema(target="outcome", classes=range(classes), columns=SCHEMA.columns)
    table = patients(rows).assign(outcome=np.arange(rows) % classes)
    losses = [-np.log(fit(table, schema, epsilon=epsilon).predict_proba(NEW[:200])).mean() for _ in range(3)]
    assert np.median(losses) < np.log(classes) + 0.15


def test_the_largest_table_allowed_is_released():
    rng = np.random.default_rng(0)
    x, y = rng.random((200, 1000)), np.arange(200) % 3
    schema = Schema(
        target="y", classes=[0, 1, 2], columns={f"x{j}": {"min": 0, "max": 1} for j in range(1000)}
    )
    assert np.isfinite(PrivateClassifier(schema=schema).fit(x, y).predict_proba(x)).all()
