"""What a plan is asked for, checked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real

import numpy as np

from hushtab.analysis.planning.metrics import METRICS, Metric
from hushtab.arrays import Floats
from hushtab.errors import InputError
from hushtab.privacy.guarantee import Adjacency, Guarantee
from hushtab.tables.limits import MAX_CLASSES
from hushtab.tables.schema import Schema

MOST_EPSILONS, FEWEST_ROWS, MOST_ROWS = 12, 10, 2**31 - 1
_ROUGH_TOTAL = 0.025  # how far shares may add up from 1, as 0.33 three times does
_MEANINGS = {"survival": "censored, then those with the event"}


@dataclass(frozen=True)
class Request:
    """The fields mean what `plan`'s parameters do."""

    schema: Schema
    rows: float | None
    expect: float | None
    epsilons: Iterable[float]
    score: float | None
    holdout: float | None
    delta: float
    adjacency: Adjacency
    seconds: float

    def __post_init__(self) -> None:
        if self.rows is not None and not _is_between(self.rows, FEWEST_ROWS - 1, MOST_ROWS + 1):
            raise InputError(
                f"The rows must be a number from {FEWEST_ROWS} to {MOST_ROWS:,}, not {self.rows!r}."
            )
        metric = self.metric
        for what, score in (("expected with no privacy", self.expect), ("to reach", self.score)):
            if score is not None and not _is_between(score, metric.guessing, 1):
                raise InputError(
                    f"The {metric.name} {what} must be above {metric.guessing:g}, which is guessing, and "
                    f"below 1, such as {metric.usual}, not {score!r}."
                )
        if self.holdout is not None and not _is_between(self.holdout, 0, 1):
            raise InputError(f"The holdout is a share between 0 and 1, such as 0.2, not {self.holdout!r}.")
        if not (_is_between(self.seconds, 0, math.inf) or self.seconds == math.inf):
            raise InputError(f"The seconds must be a number above 0, not {self.seconds!r}.")

    @property
    def metric(self) -> Metric:
        return METRICS[self.schema.kind]

    def guarantees(self, *, discovers_keys: bool) -> list[Guarantee]:
        """In order of epsilon, each once."""
        epsilons = _listed(self.epsilons, "epsilons", "0.3,1,3")
        if not 0 < len(epsilons) <= MOST_EPSILONS:
            raise InputError(f"Give from 1 to {MOST_EPSILONS} epsilons, not {len(epsilons):,}.")
        return [
            Guarantee.request(
                epsilon=epsilon, delta=self.delta, adjacency=self.adjacency, discovers_keys=discovers_keys
            )
            for epsilon in sorted(set(epsilons))
        ]


def checked_shares(given: Iterable[float] | None, schema: Schema) -> Floats | None:
    """Even for classes if they are not given, and None for any other outcome."""
    classes = len(schema.classes or ())
    if given is None:
        return None if schema.outcome else np.full(classes or 2, 1 / (classes or 2))
    shares = np.array(_listed(given, "shares", "0.9,0.1"))
    if schema.outcome and len(shares) != 2:
        meaning = _MEANINGS.get(schema.kind, "whose outcome is zero, then the rest")
        raise InputError(f"Give two shares: of the rows {meaning}, such as 0.7,0.3.")
    if len(shares) != classes if classes else not 2 <= len(shares) <= MAX_CLASSES:
        wanted = f"the schema's {classes} classes" if classes else f"2 to {MAX_CLASSES} classes"
        raise InputError(f"Give a share for each of {wanted}, in order. There are {len(shares):,}.")
    must_be_positive = shares[1:] if schema.outcome else shares  # no zeros, or no censoring, is possible
    if not (shares.min() >= 0 and must_be_positive.min() > 0 and abs(shares.sum() - 1) < _ROUGH_TOTAL):
        raise InputError("The shares must be above 0 and add up to 1, such as 0.9,0.1.")
    return np.asarray(shares / shares.sum())


def _listed(given: Iterable[float] | float, name: str, example: str) -> list[float]:
    values = list(given) if isinstance(given, Iterable) else [given]
    if isinstance(given, dict) or not all(_is_between(value, -math.inf, math.inf) for value in values):
        raise InputError(f"The {name} must be a list of numbers, such as {example}, not {given!r:.60}.")
    return list(map(float, values))


def _is_between(value: object, low: float, high: float) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not value <= low and value < high
