"""What `evaluate` finds."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from hushtab.analysis.evaluation.intervals import Metric

NOT_PRIVATE = (
    "NOT PRIVATE: these figures come straight from your rows, with no noise. Guard them as the rows."
)


class CalibrationBin(NamedTuple):
    """Rows with similar predictions."""

    rows: int
    predicted: float
    observed: Metric


class Threshold(NamedTuple):
    """What comes of flagging the rows whose risk is at least `threshold`."""

    threshold: float
    flagged: Metric
    sensitivity: Metric
    specificity: Metric
    ppv: Metric
    npv: Metric
    net_benefit: Metric
    net_benefit_of_all: Metric  # of flagging every row


class Shift(NamedTuple):
    """How far a column's histogram lies from the release's."""

    column: str
    distance: float  # the largest gap in the share of one level, or of the values up to some point
    by_chance: float  # the distance that noise and sampling alone seldom pass
    shifted: bool
    change: str


@dataclass(frozen=True)
class Performance:
    """On some rows: all of them, or a subgroup."""

    rows: int
    events: int | None  # the rows of the positive class, or with the event by the time evaluated
    metrics: dict[str, Metric]
    calibration: list[CalibrationBin] = field(default_factory=list)
    thresholds: list[Threshold] = field(default_factory=list)
    roc: list[list[float]] = field(default_factory=list)
    classes: dict[str, "Performance"] = field(default_factory=dict)  # of three or more: each against the rest


@dataclass(frozen=True, repr=False)
class Evaluation(Performance):
    """What `evaluate` returns. Print it for the command's text; `as_json` gives the command's JSON."""

    outcome: str = "class"
    target: str = ""
    event: str | None = None  # what the risks are of, in words
    positive: str | None = None
    at: float | None = None
    confidence: float = 0.95
    weight: str | None = None
    person: str | None = None
    left_out: dict[str, int] = field(default_factory=dict)  # rows, by reason
    by_column: str | None = None
    by: dict[str, Performance] = field(default_factory=dict)
    shift: list[Shift] | None = None  # the furthest first; None if the release keeps no histograms
    notes: list[str] = field(default_factory=list)

    def as_json(self) -> dict[str, Any]:
        """Return the evaluation as plain dicts and lists."""
        return {"format_version": 1, "private": False, "notice": NOT_PRIVATE, **_plain(self)}

    def __repr__(self) -> str:
        from hushtab.analysis.evaluation.text import as_text  # which imports this module

        return as_text(self)


def _plain(value: Any) -> Any:
    if isinstance(value, Performance):
        value = vars(value)
    elif isinstance(value, Metric | CalibrationBin | Threshold | Shift):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return [*map(_plain, value)] if isinstance(value, list) else value
