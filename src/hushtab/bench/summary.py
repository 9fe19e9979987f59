"""A benchmark's stored fits as one JSON report: means, and Elo ratings with their intervals."""

import itertools
from typing import Any

import numpy as np

from hushtab import __version__
from hushtab.audit.metrics import Json
from hushtab.bench import elo
from hushtab.bench.contenders import ELO_ANCHOR
from hushtab.bench.grid import BenchPlan
from hushtab.bench.metrics import score
from hushtab.bench.store import Cell, Result, Store
from hushtab.bench.tables import BenchTable

_Draws = dict[tuple[str, BenchTable, int, float], list[Result]]  # by method, table, split and budget

NOTICE = "These scores come from the raw test rows, without noise. They are not a private release."


def summarise(plan: BenchPlan, tables: list[BenchTable], store: Store, refusals: dict[Cell, str]) -> Json:
    """Uses every stored draw, even beyond the plan's number. A refused fit scores as a uniform guess."""
    methods, budgets, splits = list(plan.contenders), list(plan.guarantees), range(plan.splits)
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
                **_named(means.mean(axis=0)),
                "elo": ratings[budget][method],
                "draws": min(len(draws[method, t, s, budget]) for t in tables for s in splits),
                "tables": {table.name: _named(row) for table, row in zip(tables, means, strict=True)},
            }
        )
    pooled = ratings[budgets[0]] if len(budgets) == 1 else _ratings(plan, tables, draws, budgets, anchor)
    names = {table.digest: table.name for table in tables}
    return {
        "hushtab": __version__,
        "notice": NOTICE,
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
            table.name: {"rows": len(table.y), "columns": table.x.shape[1], "classes": _classes(table)}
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
    methods = list(plan.contenders)
    tasks = itertools.product(tables, range(plan.splits), budgets)
    wins = [
        elo.wins([[_error(fit, task[0]) for fit in draws[name, *task]] for name in methods]) for task in tasks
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


def _error(result: Result, table: BenchTable) -> float:
    return 1 - result.auc if _classes(table) == 2 else result.log_loss


def _guess(table: BenchTable, split: int) -> Result:
    y = table.split(split)[1].y
    return Result(*score(y, np.full((len(y), _classes(table)), 1 / _classes(table))), seconds=0.0)


def _classes(table: BenchTable) -> int:
    return len(table.schema.classes or ())


def _named(measures: Any) -> dict[str, float]:
    return dict(zip(Result._fields, map(float, measures), strict=True))
