"""The one place that tells kinds of outcome apart."""

from hushtab.outcomes.classes import Classes
from hushtab.outcomes.interface import Outcome
from hushtab.tables.layout import Layout


def outcome_of(layout: Layout) -> Outcome:
    """The outcome as it is declared, before anything has been measured."""
    return Classes(layout.classes)
