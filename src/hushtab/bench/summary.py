"""A benchmark's stored fits as one JSON report: means, and Elo ratings with their intervals."""

import itertools
from typing import Any

import numpy as np

from hushtab import __version__
from hushtab.audit.metrics import Json
from hushtab.bench import elo
from hushtab.bench.contenders import ELO_ANCHOR
from hushtab.bench.grid import BenchPlan
from hushtab.bench.scoring import scoring_of
from hushtab.bench.store import Cell, Result, Store
from hushtab.bench.tables import BenchTable

_Draws = dict[tuple[str, BenchTable, int, float], list[Result]]  # by method, table, split and budget

NOTICE = "These scores come from the raw test rows, without noise. They are not a private release."


def summarise(plan: BenchPlan, tables: list[BenchTable], store: Store, refusals: dict[Cell, str]) -> Json:
    """Uses every stored draw, even beyond the plan's number. A refused fit scores as a guess."""
    methods, budgets, splits = list(plan.contenders), list(plan.guarantees), range(plan.splits)
    scoring = scoring_of(*tables)
    measures = [*scoring.measures, "seconds"]
    draws: _Draws = {
        key: list(store.draws(plan.cell(*key)).values()) or [_guess(key[1], key[2])]
        for key in itertools.product(methods, tables, splits, budgets)
    }
    anchor = ELO_ANCHOR if ELO_ANCHOR in methods else methods[0]
    ratings = {budget: _ratings(plan, tables, draws, [budget], anchor) for budget in budgets}
    results = []
    for budget, method in itertools.product(budgets, methods):
        # [tables, measures]: every split counts alike, however many draws it has.
        means = np.array(
            [[np.mean(draws[method, t, s, budget], axis=0) for s in splits] for t in tables]
        ).mean(1)
        results.append(
            {
                "method": method,
                plan.measure: budget,
                **_named(measures, means.mean(axis=0)),
                "elo": ratings[budget][method],
                "draws": min(len(draws[method, t, s, budget]) for t in tables for s in splits),
                "tables": {
                    table.name: _named(measures, row) for table, row in zip(tables, means, strict=True)
                },
            }
        )
    pooled = ratings[budgets[0]] if len(budgets) == 1 else _ratings(plan, tables, draws, budgets, anchor)
    names = {table.digest: table.name for table in tables}
    return {
        "hushtab": __version__,
        "notice": NOTICE,
        "scoring": {
            "outcome": scoring.name,
            "measures": scoring.measures,
            "better": scoring.better,
            "compared_on": scoring.compared_on,
            "if_refused": scoring.guessing,
        },
        "protocol": {
            "measure": plan.measure,
            "budgets": budgets,
            "delta": plan.delta,
            "adjacency": plan.adjacency,
            "splits": plan.splits,
            "elo_anchor": anchor,
            "bootstraps": elo.BOOTSTRAPS,
        },
        "tables": {
            table.name: {
                "rows": len(table.y),
                "columns": table.x.shape[1],
                "classes": len(table.schema.classes or ()),
                "outcome": table.schema.kind,
            }
            for table in tables
        },
        "methods": {
            name: {
                "description": contender.description,
                "privacy": str(contender.privacy),
                "elo": pooled[name],
                "refused": {names[cell.digest]: why for cell, why in refusals.items() if cell.method == name},
            }
            for name, contender in plan.contenders.items()
        },
        "results": results,
    }


def _ratings(
    plan: BenchPlan, tables: list[BenchTable], draws: _Draws, budgets: list[float], anchor: str
) -> dict[str, Json]:
    """`first` is the share of bootstraps in which a private method leads the private ones."""
    methods, error = list(plan.contenders), scoring_of(*tables).error
    tasks = itertools.product(tables, range(plan.splits), budgets)
    wins = [
        elo.wins([[error(fit, task[0]) for fit in draws[name, *task]] for name in methods]) for task in tasks
    ]
    ratings = elo.rate(np.array(wins), methods.index(anchor))
    low, high = np.quantile(ratings.resampled, [0.025, 0.975], axis=0)
    rivals = np.where([plan.is_private(name) for name in methods], ratings.resampled, -np.inf)
    leads = rivals >= rivals.max(axis=1, keepdims=True) - 1e-3
    first = (leads / leads.sum(axis=1, keepdims=True)).mean(axis=0)
    return {
        name: {
            "rating": float(ratings.elo[index]),
            "low": float(low[index]),
            "high": float(high[index]),
            "first": float(first[index]) if plan.is_private(name) else None,
        }
        for index, name in enumerate(methods)
    }


def _guess(table: BenchTable, split: int) -> Result:
    scoring, (train, test) = scoring_of(table), table.split(split)
    return (*scoring.score(test, scoring.guess(train, test)), 0.0)


def _named(measures: list[str], values: Any) -> dict[str, float]:
    return dict(zip(measures, map(float, values), strict=True))
