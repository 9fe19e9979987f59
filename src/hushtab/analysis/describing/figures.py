"""Noisy answers as the figures of a table. All is post-processing."""

import math
from collections.abc import Iterator
from dataclasses import replace

from hushtab.analysis.describing import intervals
from hushtab.analysis.describing.intervals import Interval
from hushtab.analysis.describing.kaplan_meier import curve
from hushtab.analysis.describing.measuring import Group, Measured, MeasuredNumber
from hushtab.analysis.describing.summary import Described, Figure
from hushtab.analysis.describing.variables import Category, Number, Variable
from hushtab.privacy.queries import Answer
from hushtab.tables.parse.dates import date_text
from hushtab.tables.schema import Schema

QUARTILES = {"q1": 0.25, "median": 0.5, "q3": 0.75}
_WIDEST_MEAN = 0.25  # of the range that values were clipped to
_DAY, _DAYS_FOR_DATES = 86_400, 30  # over a shorter span, the time of day is shown too


def figures_of(measured: Measured, variables: list[Variable], schema: Schema) -> Iterator[Figure]:
    groups, outcome = measured.groups, schema.outcome
    for group in groups:
        yield _figure(None, "n", group, intervals.count(group.size))
    for variable in variables:
        for group in groups:
            if isinstance(variable, Category):
                yield from _of_category(variable, measured.categories[variable.name], group)
            else:
                yield from _of_number(variable, measured.numbers[variable.name], group)
    if outcome and outcome.exposure:
        counts, exposures = measured.numbers[schema.target], measured.numbers[outcome.exposure]
        yield from (_figure(schema.target, "rate", g, _rate(counts, exposures, g)) for g in groups)
    if measured.exits:
        knots, exits = measured.exits
        for group in groups:
            for time, point in zip(knots[1:].tolist(), curve(*group.of(exits), group.size), strict=True):
                for statistic, found in zip(("survival", "at_risk"), point, strict=True):
                    yield replace(_figure(schema.target, statistic, group, found), time=time)


def described(variable: Variable, measured: Measured) -> Described:
    if isinstance(variable, Category):
        return Described("category")
    within = measured.numbers[variable.name].clipped_to
    if variable.is_date:
        return Described("date", None, (date_text(within.low), date_text(within.high)))
    return Described("number", variable.unit, (within.low, within.high))


def _figure(column: str | None, statistic: str, group: Group, found: Interval) -> Figure:
    high = found.high if math.isfinite(found.high) else None
    return Figure(column, statistic, None, None, group.name, found.value, found.low, high)


def _of_category(variable: Category, answer: Answer, group: Group) -> Iterator[Figure]:
    cells, variance = group.of(answer)
    parts: list[tuple[tuple[str, str], str | None, slice]] = [
        (("count", "share"), label, slice(at, at + 1)) for at, label in enumerate(variable.labels)
    ]
    if variable.buckets:
        parts.append((("other", "other_share"), None, slice(len(variable.labels), -1)))
    if variable.field.part == "x":
        parts.append((("missing", "missing_share"), None, slice(-1, None)))
    for statistics, level, chosen in parts:
        for statistic, found in zip(
            statistics, intervals.cell(cells, variance, group.size, chosen), strict=True
        ):
            yield replace(_figure(variable.name, statistic, group, found), level=level)


def _of_number(variable: Number, measured: MeasuredNumber, group: Group) -> Iterator[Figure]:
    seen = group.distribution(measured.edges, measured.haar)
    found = {"mean": _mean(measured, group)} | {name: seen.quantile(q) for name, q in QUARTILES.items()}
    for statistic, interval in found.items():
        figure = _figure(variable.name, statistic, group, interval)
        yield _as_dates(figure, interval, measured) if variable.is_date else figure
    if variable.field.part == "x":
        missing = intervals.count(seen.missing)
        share = intervals.share(seen.missing, group.size).lost_if(missing.value is None)
        yield _figure(variable.name, "missing", group, missing)
        yield _figure(variable.name, "missing_share", group, share)


def _mean(measured: MeasuredNumber, group: Group) -> Interval:
    """Lost if it is vague, or cannot be told from an end of its range."""
    total, variance = group.of(measured.sums)
    present = group.distribution(measured.edges, measured.haar).present
    value, low, high = intervals.ratio(intervals.Noisy(float(total), variance), present, -1, 1)
    ends = measured.clipped_to

    def scaled(place: float) -> float:
        return ends.low + (place + 1) / 2 * (ends.high - ends.low)

    found = Interval(None if value is None else scaled(value), scaled(low), scaled(high))
    return found.lost_if(low <= -1 or high >= 1 or (high - low) / 2 > _WIDEST_MEAN)


def _rate(counts: MeasuredNumber, exposures: MeasuredNumber, group: Group) -> Interval:
    """The total count over the total exposure. Neither is ever missing."""
    totals = []
    for each in (counts, exposures):
        (total, variance), ends = group.of(each.sums), each.clipped_to
        middle, half = (ends.high + ends.low) / 2, (ends.high - ends.low) / 2
        # The size's noise moves both totals alike, so taking it as independent only widens the interval.
        variance = half**2 * variance + middle**2 * group.size.variance
        totals.append(intervals.Noisy(middle * group.size.value + half * float(total), variance))
    found = intervals.ratio(totals[0], totals[1], 0.0, math.inf)
    return found.lost_if(found.low <= 0)


def _as_dates(figure: Figure, found: Interval, measured: MeasuredNumber) -> Figure:
    step = _DAY if measured.clipped_to.high - measured.clipped_to.low > _DAYS_FOR_DATES * _DAY else 1
    value = None if found.value is None else date_text(found.value // step * step)
    low, high = date_text(found.low // step * step), date_text(-(-found.high // step) * step)
    return replace(figure, value=value, low=low, high=high)
