"""Fits one model, puts the attacker's queries to it, and keeps what the attacks need."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from hushtab.arrays import Bools, Floats, Integers
from hushtab.audit.attacks.adaptive import signals_of
from hushtab.audit.attacks.indirect import PROBES
from hushtab.audit.attacks.nudges import nudge, swap_cells
from hushtab.audit.dataset import Dataset
from hushtab.audit.targets.interface import Answers, Fitted, Learner
from hushtab.audit.work import Arrays
from hushtab.errors import InputError

LABEL_ONLY_COPIES = 8
LABEL_ONLY_SHARE = 0.15
NUDGES = (0.02, 0.1, 0.3)


@dataclass(frozen=True)
class Probes:
    """The queries. They follow from `seed`, so every model that gets these probes gets the same ones."""

    candidates: Integers
    population: Integers
    seed: int
    label_only: bool = False
    nudged: bool = False
    indirect: tuple[str, ...] = ()  # names in `PROBES`
    queries: int = 0  # about each row, in each of those
    keeps_probabilities: bool = True


def fit_and_observe(
    fit: Learner,
    dataset: Dataset,
    rows: Integers,
    labels: Integers,
    seed: int,
    probes: Probes,
    for_persons: Callable[[Integers], Learner] | None = None,
) -> Arrays:
    start = time.perf_counter()
    # In a random order, so that a row's place in a context says nothing about it.
    order = np.random.default_rng(seed).permutation(len(rows))
    if for_persons and dataset.persons:
        # A poisoned row is the attacker's own, and not its original's person's.
        persons = np.where(labels == dataset.y[rows], dataset.persons.codes[rows], -1 - np.arange(len(rows)))
        fit = for_persons(np.unique(persons[order], return_inverse=True)[1])
    model = fit(dataset.x[rows[order]], labels[order], dataset.layout, seed)
    fit_seconds = time.perf_counter() - start
    return {**observe(model, dataset, probes), "fit_seconds": fit_seconds}


def observe(model: Fitted, dataset: Dataset, probes: Probes) -> Arrays:
    """Returns the fields of an `Observation`."""
    count = len(probes.candidates)
    asked = np.concatenate([probes.candidates, probes.population])
    start = time.perf_counter()
    answers = _ask(model, dataset.x[asked])
    confidence = answers.probabilities[np.arange(len(asked)), dataset.y[asked]]
    x, y = dataset.x[probes.candidates], dataset.y[probes.candidates]
    correct = answers.probabilities[:count].argmax(axis=1) == y
    seen: Arrays = {
        "confidence": confidence[:count],
        "population_confidence": confidence[count:],
        "correct": correct,
        "query_seconds": time.perf_counter() - start,
    }
    if probes.keeps_probabilities:
        seen.update(probabilities=answers.probabilities[:count])
    if answers.peaks is not None:
        seen.update(peaks=answers.peaks[:count], layers=answers.layers)
    if answers.flagged is not None:
        seen.update(flagged=answers.flagged[:count])
    if probes.label_only:
        start = time.perf_counter()
        with suppress(InputError):  # a model that refuses altered rows loses only this attack
            robustness = _robustness(model, x, y, correct, dataset.x, probes.seed)
            seen.update(robustness=robustness, label_only_seconds=time.perf_counter() - start)
    if probes.nudged:
        start = time.perf_counter()
        random = np.random.default_rng([probes.seed, 6])
        replies = [_ask(model, nudge(x, dataset.x, dataset.layout, share, random)) for share in NUDGES]
        signals = np.stack([signals_of(reply, y) for reply in (answers, *replies)])
        for name in probes.indirect:
            random = np.random.default_rng([probes.seed, 9])
            seen[name] = PROBES[name](
                partial(_ask, model), dataset, probes.candidates, probes.queries, random
            )
        seen.update(signals=signals, nudged_seconds=time.perf_counter() - start)
    return seen


def _ask(model: Fitted, x: Floats) -> Answers:
    answers = model(x)
    if not np.isfinite(answers.probabilities).all():
        raise InputError("The model gave probabilities that are not finite numbers, so it cannot be audited.")
    return answers


def _robustness(model: Fitted, x: Floats, y: Integers, correct: Bools, donors: Floats, seed: int) -> Floats:
    """The label-only score: half for the right label on the row, half for keeping it on altered copies."""
    random = np.random.default_rng([seed, 5])
    kept = np.zeros(len(y))
    for _ in range(LABEL_ONLY_COPIES):
        kept += _ask(model, swap_cells(x, donors, LABEL_ONLY_SHARE, random)).probabilities.argmax(axis=1) == y
    return (correct + kept / LABEL_ONLY_COPIES) / 2
