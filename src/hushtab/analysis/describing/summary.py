"""A description's contents. Every field is public, or follows from noisy answers."""

from dataclasses import dataclass

from hushtab.privacy.guarantee import Guarantee


@dataclass(frozen=True)
class Figure:
    """One statistic, with a 95% interval for the noise. A date's are ISO text."""

    column: str | None  # None for the number of units
    statistic: str
    level: str | None
    time: float | None  # of a point on the survival curve
    group: str | None  # None for everyone
    value: float | str | None  # None if it is lost in the noise
    low: float | str
    high: float | str | None  # None if nothing bounds it


@dataclass(frozen=True)
class Described:
    """How a column was read."""

    type: str  # category, number or date
    unit: str | None = None
    mean_within: tuple[float | str, ...] | None = None  # values were clipped to this range for the mean


@dataclass(frozen=True)
class Summary:
    guarantee: Guarantee
    person: str | None
    checked: bool
    multiline: bool
    recorded: bool
    partition: str | None
    target: str | None
    by: str | None
    groups: list[str]
    columns: dict[str, Described]
    left_out: dict[str, str]
    cautions: list[str]
    spending: dict[str, float]
    figures: list[Figure]
