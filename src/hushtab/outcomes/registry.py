"""The one place that tells kinds of outcome apart."""

from collections.abc import Callable

from hushtab.outcomes.class_scores import ClassScore
from hushtab.outcomes.classes import Classes
from hushtab.outcomes.count import Count
from hushtab.outcomes.interface import Outcome
from hushtab.outcomes.number import Number
from hushtab.outcomes.number_scores import NumberScore
from hushtab.outcomes.survival import Survival
from hushtab.outcomes.survival_scores import SurvivalScore
from hushtab.tables.layout import Layout, Response

AnyScore = ClassScore | NumberScore | SurvivalScore
_KINDS: dict[str, Callable[[Response], Outcome]] = {"number": Number, "count": Count, "survival": Survival}


def outcome_of(layout: Layout) -> Outcome:
    """The outcome as it is declared, before anything has been measured."""
    response = layout.response
    return Classes(layout.classes) if response is None else _KINDS[response.kind](response)
