"""How each kind of outcome is scored. Numbers and counts are scored alike, and may share a folder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from hushtab.arrays import Floats
from hushtab.bench import metrics
from hushtab.bench.tables import BenchTable, Sample
from hushtab.errors import InputError
from hushtab.outcomes.concordance import concordance


class Scoring(ABC):
    name: ClassVar[str]  # in a report
    stored_in: ClassVar[str]  # the store's table
    measures: ClassVar[dict[str, str]]  # keys and titles; the first two are charted
    better: ClassVar[str]  # the same two, in a sentence
    compared_on: ClassVar[str]  # for Elo
    predicts: ClassVar[str]
    guessing: ClassVar[str]
    linear_peer: ClassVar[str]  # the ordinary model that runs by default

    @abstractmethod
    def score(self, test: Sample, predictions: Floats) -> Sequence[float]:
        """In the order of `measures`."""

    @abstractmethod
    def guess(self, train: Sample, test: Sample) -> Floats:
        """What a refused fit is taken to predict. Every method's predictions have this shape."""

    @abstractmethod
    def fault(self, test: Sample) -> str | None:
        """Why these rows cannot be scored, if so."""

    def error(self, scores: Sequence[float], table: BenchTable) -> float:
        return 1 - scores[0]


class _Classes(Scoring):
    name, stored_in, linear_peer = "class", "fits", "logistic"
    measures: ClassVar = {"auc": "AUC", "log_loss": "log loss", "balanced_accuracy": "balanced accuracy"}
    better, compared_on = "Higher AUC and lower log loss", "AUC (two classes) or log loss (more)"
    predicts, guessing = "probabilities", "a uniform guess"

    def score(self, test: Sample, predictions: Floats) -> Sequence[float]:
        return metrics.score(test.y, predictions)

    def guess(self, train: Sample, test: Sample) -> Floats:
        return np.full((len(test.rows), test.layout.classes), 1 / test.layout.classes)

    def fault(self, test: Sample) -> str | None:
        return "hold fewer than two classes, so there is no AUC" if len(np.unique(test.y)) < 2 else None

    def error(self, scores: Sequence[float], table: BenchTable) -> float:
        return 1 - scores[0] if len(table.schema.classes or ()) == 2 else scores[1]


class _Numbers(Scoring):
    name, stored_in, linear_peer = "number", "number_fits", "ridge"
    measures: ClassVar = {"r2": "R²", "bias": "bias"}
    better, compared_on = "Higher R² and lower bias", "R²"
    predicts, guessing = "means", "the training rows' mean"

    def score(self, test: Sample, predictions: Floats) -> Sequence[float]:
        errors, spread = predictions * metrics.exposures(test.y) - test.y[:, 0], test.y[:, 0].std()
        return 1 - float(np.mean(errors**2) / spread**2), float(abs(errors.mean()) / spread)

    def guess(self, train: Sample, test: Sample) -> Floats:
        return np.full(len(test.rows), train.y[:, 0].sum() / metrics.exposures(train.y).sum())

    def fault(self, test: Sample) -> str | None:
        return "all have one outcome, so there is no R²" if len(np.unique(test.y[:, 0])) < 2 else None


class _Survival(Scoring):
    name, stored_in, linear_peer = "survival", "survival_fits", "cox"
    measures: ClassVar = {"concordance": "concordance", "calibration_error": "calibration error"}
    better, compared_on = "Higher concordance and lower calibration error", "concordance"
    predicts, guessing = "risks", "the training rows' overall risk"

    def score(self, test: Sample, predictions: Floats) -> Sequence[float]:
        gaps = metrics.excess_risks(test.y, predictions, test.table.median_time)
        return concordance(test.y, predictions), float(np.abs(gaps).mean())

    def guess(self, train: Sample, test: Sample) -> Floats:
        return np.full(len(test.rows), metrics.observed_risk(train.y, train.table.median_time))

    def fault(self, test: Sample) -> str | None:
        is_scorable = len(test.rows) >= 3 and not np.isnan(concordance(test.y, np.zeros(len(test.rows))))
        return None if is_scorable else "hold too few events, so there is no concordance"


_BY_KIND: dict[str, Scoring] = {"class": _Classes(), "survival": _Survival()}
_BY_KIND |= dict.fromkeys(("number", "count"), _Numbers())


def scoring_of(*tables: BenchTable) -> Scoring:
    """The one that suits them all."""
    first, *others = {_BY_KIND[table.schema.kind]: table for table in tables}.items()
    if others:
        told = " and ".join(f"{each.name!r} ({each.schema.kind})" for _, each in (first, others[0]))
        raise InputError(
            f"The outcomes of {told} are scored differently, so no mean could cover both. "
            "Choose tables of one kind with --only."
        )
    return first[0]
