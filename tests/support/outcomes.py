"""An invented cohort with an outcome of each kind, whose truth is known."""

import numpy as np
import pandas as pd

from hushtab import Schema
from hushtab.outcomes import intervals, life_tables, measuring, number, survival, tilting
from hushtab.preprocess.discovery.outcome import WeightCounts

_OUTCOMES = {  # each one's target, what it must name, and its bounds
    "number": ("pressure", {"type": "number"}, {"min": 0, "max": 400}),
    "cost": ("cost", {"type": "number"}, {"min": 0, "max": 1e6}),
    "count": ("visits", {"type": "count", "exposure": "years"}, {"max": 100, "max_exposure": 20}),
    "survival": ("days", {"type": "survival", "event": "died"}, {"max": 7300}),
}
KINDS = list(_OUTCOMES)
QUERIES = {  # those that a fit of unweighted classes never asks
    measuring.ClippedMean,
    measuring.Distances,
    measuring.OfOutcome,
    tilting.RawSides,
    number.TiltedResiduals,
    intervals.ErrorHistograms,
    life_tables.LifeTable,
    survival.MartingaleResiduals,
    WeightCounts,
}


def effect(table):
    return ((table.age - 54) / 30 + 0.5 * (table.ward == "north")).to_numpy(float)


def true_survival(table, times):
    return np.exp(-np.outer(np.exp(effect(table)), (np.asarray(times) / 1500) ** 1.5))


def cohort(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"age": rng.uniform(18, 90, rows).round(1), "ward": rng.choice(["north", "south"], rows)}
    )
    ratio, years = np.exp(effect(table)), rng.uniform(0.2, 5, rows).round(2)
    death, censoring = 1500 * (rng.exponential(1 / ratio)) ** (1 / 1.5), rng.uniform(200, 3000, rows)
    return table.assign(
        pressure=rng.normal(120 + 12 * effect(table), 8).round(),
        cost=((rng.random(rows) < 0.4) * rng.gamma(2, 400 * ratio)).round(2),
        years=years,
        visits=rng.poisson(0.4 * ratio * years),
        days=np.minimum(death, censoring).round(),
        died=(death <= censoring).astype(int),
        share=rng.choice([1, 2, 3], rows),
        who=[f"p{row // 2}" for row in range(rows)],
    )


def schema_of(kind, declared=True, weighted=False):
    target, outcome, bounds = _OUTCOMES[kind]
    columns = {"age": {"min": 0, "max": 120}, "ward": {"values": ["north", "south"]}}
    return Schema(
        target=target,
        outcome=outcome | bounds if declared else outcome,
        weight={"column": "share", "max": 3 if declared else None} if weighted else None,
        columns=columns if declared else {"age": {}, "ward": {}},
    )
