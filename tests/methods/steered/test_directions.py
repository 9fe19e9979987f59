import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from hushtab import InputError, PrivateClassifier, Schema, load
from hushtab.methods.steered.method import Steered
from hushtab.methods.steered.model import SteeredModel
from hushtab.models.terms import FourierFeatures, Product, ResidualHistogram
from hushtab.privacy.ledger import Ledger
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.encode import layout_of
from hushtab.tables.layout import Layout, Levels, Range, Response
from support.patients import WARDS, patients, schema_with

GRID = np.linspace(0, 1, 600)


def fit(x, y, layout, mu, seed=0):
    return Steered().fit(SimulatedCurator(x, y, mu, np.random.default_rng(seed).standard_normal), layout)


def contrary_table(kind, rows, seed):
    """Its directed columns wave and interact, against what is declared, and some cells are missing."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.random((rows, 5)), rng.integers(5, size=rows), rng.integers(2, size=rows)])
    effect = np.sin(9 * x[:, 0]) + (x[:, 0] * 20 % 2 > 1) + 4 * (x[:, 0] - 0.5) * (x[:, 2] - 0.5) + x[:, 1]
    effect += np.sin(9 * x[:, 2] * x[:, 3]) + 3 * x[:, 3] * x[:, 4] + (x[:, 5] % 2 + x[:, 6]) * x[:, 2] - 3
    effect += 2 * (x[:, 4] * 16 % 2 > 1) - 1
    x[rng.random(x.shape) < 0.03] = np.nan
    columns = (Range(0, 1, 1), Range(0, 1, -1), *[Range(0, 1)] * 3, Levels(6, -1), Levels(2, 1))
    if isinstance(kind, int):
        y = np.digitize(effect + rng.logistic(0, 0.5, rows), np.linspace(-2, 2, kind + 1)[1:-1])
        return x, y, Layout(columns, kind)
    time = rng.exponential(np.exp(-effect))
    y = {
        "number": [effect + 10 + rng.standard_normal(rows)],
        "count": [rng.poisson(np.exp(effect / 2)), np.ones(rows)],
        "survival": [np.minimum(time, 3), time < 3],
    }[kind]
    return x, np.column_stack(y).astype(float), Layout(columns, 0, Response(kind, Range(0, 30)))


def assert_directions_hold(model, x, layout):
    for place, column in enumerate(layout.columns):
        if column.direction:
            values = np.arange(column.count) if isinstance(column, Levels) else GRID
            swept = x[:15, None].repeat(len(values), axis=1)
            swept[:, :, place] = values
            predicted = model.probabilities(swept.reshape(-1, x.shape[1]))[:, -1].reshape(15, -1)
            assert (column.direction * np.diff(predicted) >= 0).all()


@pytest.mark.parametrize("kind", [2, 3, 7, "number", "count", "survival"])
@pytest.mark.parametrize(("rows", "mu"), [(400, 0.1), (2000, 1.0)])
def test_a_direction_holds_exactly_for_every_outcome(kind, rows, mu):
    x, y, layout = contrary_table(kind, rows, seed=rows)
    assert_directions_hold(fit(x, y, layout, mu), x, layout)


def test_it_holds_beside_every_kind_of_term():
    x, y, layout = contrary_table(2, 12_000, seed=0)
    model = fit(x, y, layout, 4.0)
    assert {Product, ResidualHistogram, FourierFeatures} <= set(map(type, model.additive.terms))
    assert_directions_hold(SteeredModel.restore(layout, model.state()[1]), x, layout)


@pytest.mark.parametrize("classes", [2, 5])
def test_the_other_columns_and_their_products_are_still_learned(classes):
    rng = np.random.default_rng(0)
    x = rng.random((3000, 3))
    effect = 3 * x[:, 0] + 12 * (x[:, 1] - 0.3) * (x[:, 2] - 0.3) - 2 + rng.logistic(size=3000)
    y = np.digitize(effect, np.linspace(-3, 3, classes + 1)[1:-1])
    free, directed = (
        fit(x, y, Layout((Range(0, 1, d), Range(0, 1), Range(0, 1)), classes), 0.4) for d in (0, 1)
    )
    assert log_loss(y, directed.probabilities(x)) < log_loss(y, free.probabilities(x)) + 0.01


def test_true_directions_gain_accuracy_when_the_signal_is_weak():
    rng = np.random.default_rng(0)
    x, signs = rng.random((4500, 8)), np.array([1, -1] * 4)
    y = (1.5 * (x - 0.5) @ signs > rng.logistic(size=len(x))) * 1

    def loss(directions):
        layout = Layout(tuple(Range(0, 1, direction) for direction in directions), 2)
        fits = [fit(x[:500], y[:500], layout, 0.09, seed) for seed in range(5)]
        return np.mean([log_loss(y[500:], each.probabilities(x[500:])) for each in fits])

    assert loss(signs) < loss(0 * signs) - 0.015


@pytest.mark.parametrize(
    ("details", "unit"), [({"min": 0, "max": 120}, ""), ({}, ""), ({"unit": "kg"}, " kg")]
)
def test_a_release_keeps_a_direction_against_the_rows_whatever_is_discovered(details, unit, tmp_path):
    table = patients(3000)
    table["age"] = table.age.astype(str) + unit
    schema = schema_with(age={**details, "direction": "down"}, ward={"values": WARDS, "direction": "up"})
    PrivateClassifier(epsilon=10, schema=schema).fit(table).save(tmp_path / "m.hush")
    model = load(tmp_path / "m.hush")
    rows = pd.DataFrame(
        [(f"{age}{unit}", w) for age in range(20, 90) for w in WARDS], columns=["age", "ward"]
    )
    risk = model.predict_proba(rows)[:, 1].reshape(-1, len(WARDS))
    assert model.schema_.columns["age"].direction == "down"
    assert np.diff(risk, axis=0).max() <= 0 <= np.diff(risk, axis=1).min()


@pytest.mark.parametrize("method", ["privtab", "tabpate"])
def test_other_methods_refuse_a_direction_before_any_spend(method, tmp_path):
    schema = schema_with(age={"min": 0, "max": 120, "direction": "up"})
    ledger = Ledger.create(tmp_path / "l.db", epsilon=5)
    with pytest.raises(InputError, match="cannot keep to the direction of 'age'"):
        PrivateClassifier(method=method, schema=schema, ledger=ledger).fit(patients())
    assert not ledger.statement()["entries"]


def test_a_schema_with_a_direction_asks_an_older_reader_to_upgrade():
    assert '"version": 2' in schema_with(age={"direction": "up"}).to_json()


@pytest.mark.parametrize(
    "column",
    [
        {"type": "category", "direction": "up"},
        {"values": WARDS, "buckets": 2, "direction": "up"},
        {"direction": "+"},
    ],
)
def test_a_direction_with_no_order_is_refused(column):
    with pytest.raises(InputError, match="direction"):
        schema_with(ward=column)


def test_too_many_margins_are_refused():
    columns = {f"c{j}": {"min": 0, "max": 1, "direction": "up"} for j in range(200)}
    schema = Schema(target="y", classes=list(range(50)), columns=columns)
    with pytest.raises(InputError, match="at most 163 columns"):
        Steered().check(layout_of(schema))
