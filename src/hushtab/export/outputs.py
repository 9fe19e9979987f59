"""An outcome's inverse link and output columns, as plain data."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from hushtab.outcomes.interface import Outcome, Wanted
from hushtab.outcomes.life_tables import Baseline
from hushtab.outcomes.number import Number
from hushtab.outcomes.survival import Survival
from hushtab.tables.schema import Schema

LARGEST_EXPONENT, LARGEST_SCORE = 700, 50  # as the outcomes hold them


@dataclass(frozen=True)
class ClassOutput:
    """The softmax of the raw predictions. With only one, the two classes' logits are minus it, and it."""

    classes: list[str]

    @property
    def names(self) -> list[str]:
        return ["prediction", *(f"proba_{label}" for label in self.classes)]


@dataclass(frozen=True)
class MeanOutput:
    """The linear predictor or its exponential, clipped; and that times the exposure, if there is one."""

    link: Literal["identity", "log"]
    offset: float
    scale: float
    low: float
    high: float
    exposure: str | None

    @property
    def names(self) -> list[str]:
        return ["prediction", "rate"] if self.exposure else ["prediction"]


@dataclass(frozen=True)
class SurvivalOutput:
    """The linear predictor, and the risks 1 - exp(-hazard * exp(linear predictor))."""

    event: str
    offset: float
    scale: float
    baseline: Baseline
    at: dict[str, float] = field(default_factory=dict)  # times, by how they were written

    @property
    def hazards(self) -> dict[str, float]:
        """The baseline's cumulative hazard, for each column of risks."""
        found = self.baseline.at(np.array([*self.at.values()], np.float64)).tolist()
        return {f"risk_at_{name}": hazard for name, hazard in zip(self.at, found, strict=True)}

    @property
    def names(self) -> list[str]:
        return ["risk_score", *self.hazards]


Output = ClassOutput | MeanOutput | SurvivalOutput


def output_of(outcome: Outcome, schema: Schema, wanted: Wanted) -> Output:
    if isinstance(outcome, Survival):
        event, link = str(schema.outcome and schema.outcome.event), outcome.link
        return SurvivalOutput(event, link.offset, link.scale, outcome.baseline, dict(wanted.at))
    if isinstance(outcome, Number):
        link, bounds, exposure = (
            outcome.link,
            outcome.response.bounds,
            schema.outcome and schema.outcome.exposure,
        )
        low, high = (
            (0.0, np.finfo(float).max) if exposure else (bounds.low, bounds.high)
        )  # a rate has no bound
        kind: Literal["identity", "log"] = "log" if link.is_log else "identity"
        return MeanOutput(kind, link.offset, link.scale, float(low), float(high), exposure or None)
    return ClassOutput([str(label) for label in schema.classes or ()])
