"""Coverage and width of the effects' intervals, on tables whose effects are known.

    python benchmarks/effects.py [--repeats 50] [--correlation 0.6] [--sites 4] [--simulated-noise]
    python benchmarks/effects.py --real TABLES [--repeats 4] [--simulated-noise]

The first simulates whole tables. The second keeps real tables' columns, and simulates two classes from them.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.special import ndtr, softmax

from hushtab import Schema
from hushtab.analysis.effects import MISSING, effects_of
from hushtab.methods.steered.method import Steered
from hushtab.methods.steered.pooling import SiteModel, pool_models
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.encode import layout_of, read_encoded
from hushtab.tables.read.source import open_table

COLUMNS = {
    "flag": {"values": [0, 1]},  # three rows in ten
    "rare flag": {"values": [0, 1]},  # one in twelve
    "category": {"values": [0, 1, 2, 3]},
    "normal": {"min": 0, "max": 120},
    "U-shaped": {"min": 0, "max": 100},
    "skewed": {"min": 0, "max": 200},
    "whole": {"min": 0, "max": 20},
    "idle": {"min": -10, "max": 10},
}
OUTCOMES = {
    "two classes": {"classes": [0, 1]},
    "rare class": {"classes": [0, 1]},
    "three classes": {"classes": [0, 1, 2]},
    "number": {"outcome": {"type": "number", "min": -100, "max": 100}},
    "cost": {"outcome": {"type": "number", "min": 0, "max": 1e5, "link": "log"}},
    "count": {"outcome": {"type": "count", "max": 100, "exposure": "years", "max_exposure": 5}},
    "survival": {"outcome": {"type": "survival", "event": "died", "max": 5000}},
}
EPSILON_AT = {2000: 1, 10_000: 3}  # by rows
MOST_REAL_ROWS = 5000


def draw_columns(rows, correlation, rng):
    """Each is a function of a normal. In a random order, each normal is correlated with the next."""
    order = rng.permutation(len(COLUMNS))
    z = rng.multivariate_normal(0 * order, correlation ** np.abs(order[:, None] - order), rows).T
    u = ndtr(z)
    category, whole = np.searchsorted([0.4, 0.7, 0.9], u[2]), np.floor(6 * u[6] ** 2)
    numbers = 55 + 12 * z[3], 20 + 60 * u[4], np.exp(2 + 0.6 * z[5]), whole, z[7]
    return np.column_stack([u[0] > 0.7, u[1] > 11 / 12, category, *numbers])


def draw_effects(rng):
    """For each column, a function of its values. The sizes are drawn anew for each table."""
    size, levels = rng.uniform(-1, 1, 7), rng.uniform(-0.6, 0.6, 4)
    return [
        lambda v: size[0] * v,
        lambda v: size[1] * v,
        lambda v: levels[np.asarray(v, int)],
        lambda v: 0.6 * size[3] * (v - 55) / 12,
        lambda v: size[4] * ((v - 50) / 30) ** 2,
        lambda v: 0.7 * size[5] * (np.log(v + 1) - 2),
        lambda v: 0.2 * size[6] * (v - 1.5),
        lambda v: 0 * v,
    ]


def draw_outcomes(kind, linear, rng):
    """From linear predictors, [rows, curves]."""
    rows, first = len(linear), linear[:, 0] - linear[:, 0].mean()
    if kind == "three classes":
        return (softmax(linear, axis=1).cumsum(axis=1)[:, :2] < rng.random((rows, 1))).sum(axis=1)
    if kind in ("two classes", "rare class"):
        return (first + rng.logistic(size=rows) > (0.5 if kind == "two classes" else 2.4)).astype(int)
    if kind == "number":
        return (10 + first + rng.normal(0, 1.5, rows))[:, None]
    if kind == "cost":
        return rng.gamma(1.5, 300 * np.exp(first))[:, None]
    if kind == "count":  # more varied than Poisson's
        years = rng.uniform(0.5, 3, rows)
        return np.column_stack([rng.poisson(0.6 * years * np.exp(first) * rng.gamma(4, 1 / 4, rows)), years])
    event, censoring = 1500 * rng.exponential(np.exp(-first)) ** 0.8, rng.uniform(200, 3000, rows)
    return np.column_stack([np.minimum(event, censoring), event <= censoring])


def simulate(kind, rows, correlation, seed):
    """Encoded rows, their schema, and the true effect of a column's values on each curve."""
    rng = np.random.default_rng([seed, list(OUTCOMES).index(kind)])
    curves = [draw_effects(rng) for _ in range(3 if kind == "three classes" else 1)]

    def truth(column, values):
        effects = np.stack([curve[column](values) for curve in curves], axis=-1)
        return effects if len(curves) == 1 else (effects - effects.mean(axis=-1, keepdims=True))

    x = draw_columns(rows, correlation, rng)
    y = draw_outcomes(kind, sum(truth(j, values) for j, values in enumerate(x.T)), rng)
    return x, y, Schema(target="y", columns=COLUMNS, **OUTCOMES[kind]), truth


def fit(x, y, schema, epsilon, simulated):
    claim = Guarantee.request(epsilon=epsilon)
    curator = SimulatedCurator(x, y, claim.mu) if simulated else Curator(LocalRows.of_arrays(x, y), claim)
    return Steered().fit(curator, layout_of(schema))


def pooled(models, schema, epsilon):
    mu, codes = np.array([Guarantee.request(epsilon=epsilon).mu]), [None] * len(schema.columns)
    sites = [SiteModel(model.additive, np.array([model.rows]), mu, np.ones(1), codes) for model in models]
    return pool_models(sites, layout_of(schema))[0]


def simulate_on(x, schema, seed):
    """A number's effect is linear, up to 2.5 deviations from its mean. A missing value's is 0."""
    rng = np.random.default_rng(seed)
    x = x[rng.permutation(len(x))[:MOST_REAL_ROWS]]
    size = min(1, (8 / x.shape[1]) ** 0.5)
    slopes, centres, spreads = (
        size * rng.uniform(-0.6, 0.6, x.shape[1]),
        np.nanmean(x, 0),
        np.nanstd(x, 0) + 1e-9,
    )
    levels = [size * rng.uniform(-0.7, 0.7, column.level_count) for column in schema.columns.values()]

    def truth(j, values):
        known = np.nan_to_num(values)
        linear = slopes[j] * np.clip((known - centres[j]) / spreads[j], -2.5, 2.5)
        return ((levels[j][known.astype(int)] if len(levels[j]) else linear) * ~np.isnan(values))[:, None]

    y = draw_outcomes("two classes", sum(truth(j, values) for j, values in enumerate(x.T)), rng)
    return x, y, schema.changed(classes=[0, 1]), truth


def judge(model, schema, truth):
    """For each interval: its column, whether that's a category, whether it holds the truth, and its width."""
    for each in effects_of(model, schema).columns:
        j, levels = list(schema.columns).index(each.column), schema.columns[each.column].values
        codes = [
            np.nan if v == MISSING else levels.index(v) if levels else v
            for v in [each.reference, *each.values]
        ]
        present = ~np.isnan(codes[1:])  # the noise can feign missing values, whose effect is then undefined
        base, *others = truth(j, np.array(codes, float)[np.r_[True, present]])
        low, high = (end[present] for end in each.ends)
        held = (low <= np.reshape(others, low.shape) - base) & (np.reshape(others, low.shape) - base <= high)
        yield from ((j, bool(levels), *both) for both in zip(held.ravel(), (high - low).ravel(), strict=True))


def report(name, judged):
    column, is_category, held, width = np.array(judged).T
    by_kind = (
        f"{held[own].mean():.3f}" if own.any() else "  -  " for own in (is_category == 1, is_category == 0)
    )
    first = f"{held[column == 0].mean():.3f} covered, {width[column == 0].mean():.3f} wide"
    print(f"{name:34} {len(held):6} intervals, {held.mean():.3f} covered", end="")
    print("; categories {}, numbers {};".format(*by_kind), f"first column {first}", flush=True)


def real_tables(folder):
    for path in sorted(folder.glob("*.schema.json")):
        schema, name = Schema.load(path), path.name.removesuffix(".schema.json")
        yield name, schema, *read_encoded(open_table(next(folder.glob(f"{name}.csv*"))), schema)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--real", type=Path)
    parser.add_argument("--repeats", type=int, default=50)
    parser.add_argument("--correlation", type=float, default=0.0)
    parser.add_argument("--sites", type=int, default=1, help="deal the rows out, and pool the sites")
    parser.add_argument("--rows", type=int, nargs="+", default=list(EPSILON_AT), choices=EPSILON_AT)
    parser.add_argument(
        "--simulated-noise", action="store_true", help="quicker, and of the same distribution"
    )
    given = parser.parse_args()
    seeds = range(given.repeats)

    def fitted(x, y, schema, epsilon):
        count = given.sites
        models = [fit(x[k::count], y[k::count], schema, epsilon, given.simulated_noise) for k in range(count)]
        return pooled(models, schema, epsilon) if count > 1 else models[0]

    def judged(tables, epsilon):
        fits = ((fitted(x, y, s, epsilon), s, truth) for x, y, s, truth in tables)
        return [interval for each in fits for interval in judge(*each)]

    for rows in () if given.real else given.rows:
        for kind in OUTCOMES:
            tables = (simulate(kind, rows, given.correlation, seed) for seed in seeds)
            report(f"{kind}, {rows} rows, epsilon {EPSILON_AT[rows]}", judged(tables, EPSILON_AT[rows]))
    for epsilon in EPSILON_AT.values() if given.real else ():
        every = []
        for name, schema, x, _ in real_tables(given.real):
            report(name, own := judged((simulate_on(x, schema, seed) for seed in seeds), epsilon))
            every += own
        report(f"All, at epsilon {epsilon}", every)


if __name__ == "__main__":
    main()
