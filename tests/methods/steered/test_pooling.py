from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from hushtab.analysis.effects import effects_of
from hushtab.methods.steered.pooling import SiteModel, pool_models
from hushtab.models.terms import FourierFeatures, ResidualHistogram
from hushtab.tables.encode import layout_of
from support.known_effects import OUTCOMES, draw, quick_fit, schema_for, true_effect

MU = 0.27


def pooled(models, schema, mu=MU):
    sites = [
        SiteModel(m.additive, np.array([m.rows]), np.array([mu]), np.ones(1), [None] * len(schema.columns))
        for m in models
    ]
    return pool_models(sites, layout_of(schema))


@cache
def site(kind, rows, seed, level=0.0):
    return quick_fit(*draw(kind, rows, seed, level), schema_for(kind), MU, seed)


def log_widths(records):
    ends = np.array([(r["low"], r["high"]) for r in records if r["column"] == "smokes"])
    return np.diff(ends if records[0]["measure"] == "difference" else np.log(ends)).mean()


@pytest.mark.parametrize("kind", OUTCOMES)
def test_a_pool_has_narrower_intervals_that_hold_the_truth_and_the_level_of_all_the_rows(kind):
    schema, sizes, levels = schema_for(kind), (3000, 1000, 2000), (-0.6, 0.9, 0.0)
    models = [
        site(kind, rows, seed, level) for seed, (rows, level) in enumerate(zip(sizes, levels, strict=True))
    ]
    model, _ = pooled(models, schema)
    records = [r for r in effects_of(model, schema).records() if r["value"] != "(missing)"]
    assert np.mean([r["low"] <= true_effect(r) <= r["high"] for r in records]) >= 0.85
    assert log_widths(records) < min(log_widths(effects_of(each, schema).records()) for each in models)

    fresh = [draw(kind, 3 * rows, 9, level) for rows, level in zip(sizes, levels, strict=True)]
    x, y = map(np.concatenate, zip(*fresh, strict=True))
    predicted = model.probabilities(x)
    if schema.classes:
        assert predicted.mean(axis=0) == pytest.approx(np.bincount(y) / len(y), abs=0.025)
    elif kind == "survival":  # nobody is censored this early
        assert 1 - model.outcome.survival(predicted[:, 0], np.array([190.0])).mean() == pytest.approx(
            np.mean(y[:, 0] < 190), abs=0.025
        )
    else:
        expected = predicted[:, 0] * (y[:, 1] if kind == "count" else 1)
        assert expected.mean() == pytest.approx(y[:, 0].mean(), abs=0.08 * y[:, 0].std())
        low, high = model.outcome.interval(expected, 0.8)
        assert 0.74 < np.mean((low <= y[:, 0]) & (y[:, 0] <= high)) < 0.92


@pytest.mark.parametrize("kind", ["cost", "count"])
def test_many_small_sites_do_not_average_away_the_error_that_they_share(kind):
    schema, held = schema_for(kind), []
    for first in range(0, 80, 16):
        model, _ = pooled([site(kind, 400, seed) for seed in range(first, first + 16)], schema)
        records = [r for r in effects_of(model, schema).records() if r["value"] in ("yes", "b", "c")]
        held += [r["low"] <= true_effect(r) <= r["high"] for r in records]
    assert np.mean(held) >= 0.9


def test_sites_that_shrank_strong_effects_are_less_timid_pooled_than_averaged():
    rng, gains = np.random.default_rng(0), []
    schema = schema_for("two classes").changed(columns={f"c{j}": {"min": -5, "max": 5} for j in range(8)})
    x = rng.standard_normal((8000, 8))
    y = (x.sum(axis=1) + rng.logistic(size=8000) > 2).astype(int)
    for seed, sites in enumerate(np.arange(4800).reshape(4, 4, 300)):
        models = [quick_fit(x[rows], y[rows], schema, MU, 4 * seed + k) for k, rows in enumerate(sites)]
        mean = models[0].outcome.inverse_link(np.mean([each.additive.raw(x) for each in models], axis=0))
        gains.append(
            np.log(pooled(models, schema)[0].probabilities(x) / mean)[np.arange(8000), y][4800:].mean()
        )
    assert np.mean(gains) > 0.01


def test_a_site_that_knows_nothing_changes_next_to_nothing():
    (x, _), large = draw("two classes", 500, 9), site("two classes", 3000, 0, -0.6)
    model, weights = pooled([large, site("two classes", 30, 1)], schema_for("two classes"))
    assert weights[1] < 0.01
    assert np.abs(model.probabilities(x) - large.probabilities(x)).max() < 0.03


def test_a_site_with_few_events_weighs_less():
    models = [site("survival", 2000, 2, level) for level in (0.0, -3.0)]
    assert pooled(models, schema_for("survival"))[1][1] < 0.3


def test_every_site_s_corrections_are_kept():
    x, rng, schema = draw("number", 4000, 0)[0], np.random.default_rng(0), schema_for("number")
    truth = np.sin(x[:, 2] / 3) * (2 * x[:, 0] - 1)
    models = [quick_fit(x[k::2], rng.normal(truth[k::2], 0.5)[:, None], schema, 4.0, k) for k in (0, 1)]
    model, _ = pooled(models, schema, 4.0)
    kinds = [type(term) for term in model.additive.terms]
    assert kinds.count(FourierFeatures) == 2
    assert ResidualHistogram in kinds
    errors = [np.std(each.probabilities(x)[:, 0] - truth) for each in (model, *models)]
    assert errors[0] < min(errors[1:])


@pytest.mark.parametrize("kind", ["three classes", "count"])
def test_a_direction_holds_exactly_even_against_the_rows(kind):
    schema = schema_for(kind, age={"min": 0, "max": 120, "direction": "down"})
    model, _ = pooled([quick_fit(*draw(kind, 500, seed), schema, MU, seed) for seed in (0, 1)], schema)
    raw = model.additive.raw(np.column_stack([np.ones((1000, 2)), np.linspace(0, 120, 1000)]))
    assert (np.diff(raw[-1] - raw[:-1] if schema.classes else raw) <= 0).all()


def test_sites_that_chose_different_links_are_put_on_one():
    x, y = draw("number", 6000, 0)
    schemas = [
        schema_for("cost").changed(outcome={"type": "number", "min": 0, "max": 99, "link": link})
        for link in ("log", "identity")
    ]
    models = [quick_fit(x[k::2], 20 + y[k::2], schemas[k], 1.0, k) for k in (0, 1)]
    for order in (models, [replace(models[0], rows=10.0), models[1]]):
        model, _ = pooled(order, schemas[0], 1.0)
        assert np.abs(model.probabilities(x) - models[1].probabilities(x)).mean() < 0.15
