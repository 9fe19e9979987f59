"""Encoded rows whose effects are known, for each kind of outcome, and quick fits of them."""

import numpy as np
from scipy.special import softmax

from hushtab import Schema
from hushtab.methods.steered.method import Steered
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.encode import layout_of

COLUMNS = {
    "smokes": {"values": ["no", "yes"]},
    "ward": {"values": ["a", "b", "c"]},
    "age": {"min": 0, "max": 120},
}
OUTCOMES = {
    "two classes": {"classes": ["no", "yes"]},
    "three classes": {"classes": ["low", "middle", "high"]},
    "number": {"outcome": {"type": "number", "min": -100, "max": 100}},
    "cost": {"outcome": {"type": "number", "min": 0, "max": 1e5, "link": "log"}},
    "count": {"outcome": {"type": "count", "max": 100, "exposure": "years", "max_exposure": 5}},
    "survival": {"outcome": {"type": "survival", "event": "died", "max": 5000}},
}
_EFFECTS = {"no": 0, "yes": 0.8, "a": 0, "b": -0.5, "c": 0.3}
_BY_CLASS = {"low": -1, "middle": 0, "high": 1}


def schema_for(kind, **columns):
    return Schema(target="y", columns=COLUMNS | columns, **OUTCOMES[kind])


def true_effect(record):
    """On the scale of the record: a ratio, or a difference."""
    value, reference = (
        _EFFECTS[v] if isinstance(v, str) else v / 30 for v in (record["value"], record["reference"])
    )
    linear = (value - reference) * _BY_CLASS.get(record["outcome"], 1)
    return linear if record["measure"] == "difference" else np.exp(linear)


def draw(kind, rows, seed, level=0.0):
    """x and y. The `level` is added to every row's linear predictor."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.random(rows) < 0.35, rng.integers(3, size=rows), rng.normal(55, 12, rows)])
    linear = level + 0.8 * x[:, 0] + np.array([0, -0.5, 0.3])[x[:, 1].astype(int)] + (x[:, 2] - 60) / 30
    years, censoring, event = (
        rng.uniform(0.5, 3, rows),
        rng.uniform(200, 3000, rows),
        rng.exponential(1500, rows),
    )
    event, chances = event * np.exp(-linear), softmax(np.outer(linear, [-1, 0, 1]), axis=1)
    return x, {
        "two classes": (linear + rng.logistic(size=rows) > 0).astype(int),
        "three classes": (chances.cumsum(axis=1)[:, :2] < rng.random((rows, 1))).sum(axis=1),
        "number": rng.normal(linear, 1.5)[:, None],
        "cost": rng.gamma(1.5, 300 * np.exp(linear))[:, None],
        "count": np.column_stack([rng.poisson(0.6 * years * np.exp(linear)), years]),
        "survival": np.column_stack([np.minimum(event, censoring), event <= censoring]),
    }[kind]


def quick_fit(x, y, schema, mu, seed, **options):
    curator = SimulatedCurator(x, y, mu, np.random.default_rng([seed, 1]).standard_normal)
    return Steered(**options).fit(curator, layout_of(schema))
