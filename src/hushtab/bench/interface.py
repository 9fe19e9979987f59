"""What the benchmark asks of a method."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from hushtab.arrays import Floats, Integers
from hushtab.bench.tables import Sample
from hushtab.privacy.guarantee import Guarantee
from hushtab.tables.layout import Layout

Predict = Callable[[Floats], Floats]  # encoded rows [rows, columns] to probabilities [rows, classes]
FitArrays = Callable[[Floats, Integers, Layout, Guarantee], Predict]
FitSample = Callable[[Sample, Guarantee], Callable[[Sample], Floats]]


class Privacy(StrEnum):
    END_TO_END = "end to end"
    FREE_SCALING = "scaling given free"
    NONE = "not private"
    UNCHECKED = "as its author claims"


@dataclass(frozen=True)
class Contender:
    description: str
    privacy: Privacy
    fit: FitSample
    needs: tuple[str, ...] = ()  # modules that the `bench` extra brings


def on_arrays(fit: FitArrays) -> FitSample:
    def fit_sample(train: Sample, guarantee: Guarantee) -> Callable[[Sample], Floats]:
        predict = fit(train.x, train.y, train.layout, guarantee)
        return lambda test: predict(test.x)

    return fit_sample
