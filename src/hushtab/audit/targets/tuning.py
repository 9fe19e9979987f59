"""The search for an ordinary model's settings."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hushtab.arrays import Bools, Integers
from hushtab.audit.dataset import Dataset
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.splits import random_half
from hushtab.audit.targets.classical import Family, ModelSettings
from hushtab.audit.work import Job, run_jobs
from hushtab.errors import require
from hushtab.progress import progress

TRIALS = 30
FOLDS = 3


def tune(family: Family, dataset: Dataset, plan: AuditPlan) -> ModelSettings:
    """The settings with the best cross-validated accuracy, from Optuna's default sampler.

    Target and reference models share them. So they are chosen on a half of their own, and say
    nothing about any target's members.
    """
    optuna = require("optuna", "tune")
    rows = dataset.take(np.flatnonzero(random_half(dataset.y, plan.seed)))
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=plan.seed))
        tried = []
        with progress("Tuning", TRIALS * FOLDS) as advance:
            for _ in range(TRIALS):
                trial = study.ask()
                tried.append(family.suggest(trial, *rows.x.shape))
                jobs = [
                    Job(_count_correct, (family, tried[-1], rows, held, plan.seed))
                    for held in _folds(rows.y, plan.seed)
                ]
                results = run_jobs(jobs, plan, advance)
                study.tell(trial, sum(int(result["correct"]) for result in results) / len(rows))
    finally:
        optuna.logging.set_verbosity(verbosity)
    return tried[int(study.best_trial.number)]


def _folds(y: Integers, seed: int) -> Iterator[Bools]:
    order = np.lexsort((np.random.default_rng(seed).random(len(y)), y))
    for fold in range(FOLDS):
        yield np.isin(np.arange(len(y)), order[fold::FOLDS])


def _count_correct(
    family: Family, settings: ModelSettings, rows: Dataset, held: Bools, seed: int
) -> dict[str, Any]:
    model = family.fit(settings, rows.x[~held], rows.y[~held], rows.layout, seed)
    return {"correct": np.sum(model(rows.x[held]).probabilities.argmax(axis=1) == rows.y[held])}
