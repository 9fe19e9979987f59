"""What the benchmark asks of a method."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from hushtab.arrays import Array, Floats
from hushtab.bench.tables import Sample
from hushtab.privacy.guarantee import Guarantee
from hushtab.tables.layout import Layout

# Encoded rows, [rows, columns], to probabilities, [rows, classes], or to means or rates, [rows]. A survival
# model is also given a time, and gives the risks of the event by then, [rows].
Predict = Callable[..., Floats]
FitArrays = Callable[[Floats, Array, Layout, Guarantee], Predict]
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
    outcomes: tuple[str, ...] = ("class",)  # see `Schema.kind`


def on_arrays(fit: FitArrays) -> FitSample:
    def fit_sample(train: Sample, guarantee: Guarantee) -> Callable[[Sample], Floats]:
        predict = fit(train.x, train.y, train.layout, guarantee)
        return lambda test: predict(test.x, *test.times)

    return fit_sample
