"""The options that a user may give, checked before anything is spent."""

from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, get_args

from hushtab.arrays import Floats
from hushtab.errors import InputError

Sampler = Literal["range", "marginal", "joint"]
SAMPLERS = get_args(Sampler)
MOST_TEACHERS, MOST_QUERIES, MOST_ALPHA = 20_000, 5_000, 0.8


@dataclass(frozen=True)
class TabPATEOptions:
    """None leaves a choice to the budget and the noisy row count."""

    backbone: str = "icl"
    weights: str | Path | None = None
    teacher: Any = None  # a scikit-learn classifier
    queries: Sampler | None = None
    alpha: float | None = None
    public_queries: Floats | None = None  # encoded rows
    teachers: int | None = None
    max_queries: int | None = None
    max_answers: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.backbone, str):
            raise InputError(
                "The student must be a backbone, given by name, because a release holds no pickle. "
                "Pass a scikit-learn classifier as the option 'teacher'."
            )
        check_count("teachers", self.teachers, MOST_TEACHERS)
        check_count("max_queries", self.max_queries, MOST_QUERIES)
        check_count("max_answers", self.max_answers, self.max_queries or MOST_QUERIES)
        if self.queries not in (None, *SAMPLERS):
            raise InputError(f"The queries must be one of {', '.join(SAMPLERS)}, not {self.queries!r}.")
        if self.public_queries is not None and (self.queries is not None or self.alpha):
            raise InputError("Public queries replace synthetic ones. Leave out --queries and --alpha.")
        if self.alpha is None:
            return
        if not (isinstance(self.alpha, Real) and (self.alpha == 0 or 0.001 <= self.alpha <= MOST_ALPHA)):
            raise InputError(f"Alpha must be 0, or from 0.001 to {MOST_ALPHA}, not {self.alpha!r}.")
        if self.queries is not None and (self.queries == "range") != (self.alpha == 0):
            raise InputError("Range queries go with alpha 0, and the others need more. Leave out --alpha.")


def check_count(name: str, value: object, most: int) -> None:
    if value is not None and (
        isinstance(value, bool) or not isinstance(value, Integral) or not 0 < int(value) <= most
    ):
        raise InputError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}.")
