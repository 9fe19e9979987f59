"""Runs the fits that the store lacks."""

import itertools
import time
from collections import Counter
from typing import NamedTuple

import joblib
import numpy as np

from hushtab.bench.contenders import find_contender
from hushtab.bench.grid import BenchPlan
from hushtab.bench.scoring import scoring_of
from hushtab.bench.store import Cell, Result, Store
from hushtab.bench.tables import BenchTable
from hushtab.errors import InputError
from hushtab.privacy.guarantee import Guarantee
from hushtab.progress import inform


class _PendingFit(NamedTuple):
    cell: Cell
    draw: int
    table: BenchTable
    guarantee: Guarantee


def run_bench(plan: BenchPlan, tables: list[BenchTable], store: Store, jobs: int = 1) -> dict[Cell, str]:
    """Returns the cells that a method refused, with its reason. They are not stored."""
    fits, refusals = _waiting(plan, tables, store), {}
    left = Counter((fit.cell.method, fit.cell.digest, fit.cell.split) for fit in fits)
    workers = joblib.Parallel(jobs, return_as="generator_unordered", max_nbytes=None, batch_size=1)
    for done, (index, result) in enumerate(workers(map(joblib.delayed(_run), itertools.count(), fits)), 1):
        cell, draw, table, _ = fits[index]
        if isinstance(result, str):
            refusals[cell] = result
        else:
            store.add(cell, draw, result)
        left[cell[:3]] -= 1
        if not left[cell[:3]]:
            inform(f"{done:,} of {len(fits):,} fits: {cell.method} on {table.name}, split {cell.split}.")
    return refusals


def _waiting(plan: BenchPlan, tables: list[BenchTable], store: Store) -> list[_PendingFit]:
    """Split by split, so that a run that is stopped early has whole splits to report."""
    fits = {}
    for split, method, table in itertools.product(range(plan.splits), plan.contenders, tables):
        for budget, guarantee in plan.guarantees.items():
            cell = plan.cell(method, table, split, budget)
            wanted = range(plan.draws if plan.is_private(method) else 1)
            for draw in sorted(set(wanted) - store.draws(cell).keys()):
                fits[cell, draw] = _PendingFit(cell, draw, table, guarantee)
    return list(fits.values())


def _run(index: int, fit: _PendingFit) -> tuple[int, Result | str]:
    # On a Dask worker, scikit-learn would otherwise send each of a forest's trees back to the cluster.
    with joblib.parallel_config(backend="threading", n_jobs=1):
        return index, _fit_and_score(fit)


def _fit_and_score(fit: _PendingFit) -> Result | str:
    contender, (train, test) = find_contender(fit.cell.method), fit.table.split(fit.cell.split)
    start = time.process_time()
    try:
        predict = contender.fit(train, fit.guarantee)
    except InputError as refusal:
        return str(refusal)
    seconds = time.process_time() - start
    scoring, predictions = scoring_of(fit.table), np.asarray(predict(test), np.float64)
    shape = scoring.guess(train, test).shape
    if predictions.shape != shape or not np.isfinite(predictions).all():
        raise InputError(
            f"On {fit.table.name!r}, {fit.cell.method} did not give finite {scoring.predicts} of shape "
            f"{shape}. Mend the method, or leave it out."
        )
    return (*scoring.score(test, predictions), seconds)
