"""From a release and a labelled table to an `Evaluation`."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Real

import numpy as np

from hushtab.analysis.evaluation.classes import ClassJudge
from hushtab.analysis.evaluation.groups import subgroups
from hushtab.analysis.evaluation.intervals import Sample
from hushtab.analysis.evaluation.numbers import NumberJudge
from hushtab.analysis.evaluation.result import Evaluation, Performance
from hushtab.analysis.evaluation.risks import usual_thresholds
from hushtab.analysis.evaluation.rows import LabelledRows, Reading, read_rows
from hushtab.analysis.evaluation.shift import shifts
from hushtab.analysis.evaluation.survival import SurvivalJudge
from hushtab.analysis.thresholds import checked_threshold, positive_class
from hushtab.arrays import Floats
from hushtab.errors import InputError
from hushtab.outcomes.interface import Outcome, Wanted
from hushtab.outcomes.number import Number
from hushtab.outcomes.number_scores import SCORED_LEVEL
from hushtab.outcomes.scores import CONFIDENCE
from hushtab.outcomes.survival import Survival
from hushtab.progress import progress
from hushtab.release.manifest import Release
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Label

Judge = Callable[[Sample, Floats, Floats], Performance]  # takes outcomes and predictions

_MOST_THRESHOLDS = 100
_HEAVY_TAILS = 10  # the errors' kurtosis, which is 3 for a normal distribution
_FEW_EVENTS = 20  # or rows, for a number: with fewer, intervals that lean on large samples are rough


def evaluate_release(
    release: Release,
    table: Table,
    reading: Reading,
    thresholds: Sequence[float] | None = None,
    positive: Label | None = None,
    at: float | None = None,
) -> Evaluation:
    schema, outcome = release.schema, release.model.outcome
    labels, chosen = [*map(str, schema.classes or ())], _checked(outcome, thresholds, at)
    place = positive_class(schema, positive) if labels or positive is not None else 0
    if len(labels) > 2 and positive is not None:
        raise InputError(
            "With more than two classes, each is evaluated in turn. Leave out the positive class."
        )
    rows = read_rows(release, table, reading)
    notes, flagged = list(rows.notes), labels[place] if len(labels) == 2 else None
    event = flagged and f"{schema.target} is {flagged}"
    judge: Judge
    if isinstance(outcome, Survival):
        at = _horizon(outcome, rows.y, at)
        risks = partial(_risks, outcome, at)
        judge = SurvivalJudge(
            at, outcome.baseline.at, risks, chosen or usual_thresholds(risks(rows.predictions))
        )
        event = f"the event ({schema.outcome and schema.outcome.event}) by {at:,.10g} ({schema.target})"
    elif isinstance(outcome, Number):
        judge = NumberJudge(schema.kind == "count", partial(outcome.interval, level=SCORED_LEVEL))
    else:
        judge = ClassJudge(labels, place, [chosen or usual_thresholds(each) for each in rows.predictions.T])
    groups = {}
    if rows.by is not None and reading.by:
        groups = subgroups(rows.by, reading.by, schema.columns.get(rows.reading.by or ""), notes)
    with progress("Evaluating", len(rows.y) * (1 + bool(groups))) as advance:
        overall, by = judge(rows.sample, rows.y, rows.predictions), {}
        advance(len(rows.y))
        for level, members in groups.items():
            by[level] = judge(rows.sample.take(members), rows.y[members], rows.predictions[members])
            advance(len(members))
    return Evaluation(
        **vars(overall),
        outcome=schema.kind,
        target=schema.target,
        event=event,
        positive=flagged,
        at=at,
        confidence=CONFIDENCE,
        weight=rows.reading.weight,
        person=rows.reading.person,
        left_out=rows.left_out,
        by_column=reading.by,
        by=by,
        shift=shifts(release.model, schema, rows.counts, rows.sample.effective_size())
        if rows.counts
        else None,
        notes=[*notes, *_cautions(release, rows, overall, by)],
    )


def _checked(outcome: Outcome, thresholds: Sequence[float] | None, at: float | None) -> Sequence[float]:
    """Refuses what this outcome cannot give, before any row is read. Returns the thresholds in order."""
    if at is not None:
        if not (isinstance(at, Real) and 0 < at < math.inf):
            raise InputError(f"The time to evaluate at is one number above 0, not {at!r:.60}.")
        outcome.advise(Wanted(at={"": at}))
    if thresholds is None:
        return []
    if isinstance(outcome, Number):
        raise InputError("Thresholds are for risks, and this model predicts a number. Leave them out.")
    chosen = sorted({*map(checked_threshold, np.ravel(np.array(thresholds, object)))})
    if len(chosen) > _MOST_THRESHOLDS:
        raise InputError(f"Give at most {_MOST_THRESHOLDS} thresholds, not {len(chosen):,}.")
    return chosen


def _horizon(outcome: Survival, y: Floats, at: float | None) -> float:
    """By default a round time near the median of these rows', within the model's own follow-up."""
    times = y[:, 0]
    if at is None:
        usual = min(float(np.median(times[times > 0])) if times.any() else 1.0, outcome.baseline.times[-1])
        unit = 10.0 ** (math.floor(math.log10(usual)) - 1)
        return float(f"{math.floor(usual / unit) * unit:.2g}")
    if at > times.max() and not y[times == times.max(), 1].all():
        raise InputError(f"No row was followed past {times.max():,.10g}. Evaluate at that time or earlier.")
    return float(at)


def _risks(outcome: Survival, at: float, scores: Floats) -> Floats:
    return 1 - outcome.survival(scores.ravel(), np.array([at]))[:, 0]


def _cautions(
    release: Release, rows: LabelledRows, overall: Performance, by: dict[str, Performance]
) -> list[str]:
    cautions = []
    if (declared := release.schema.outcome) and not declared.event:
        values, low, high = rows.y[:, 0], declared.min or 0, declared.max or 0
        if outside := int(((values < low) | (values > high)).sum()):
            cautions.append(
                f"{outside:,} of the outcomes lie outside the model's range, and count as they are."
            )
        squares = (values - rows.predictions[:, 0] * rows.y[:, 1]) ** 2
        if np.mean(squares**2) > _HEAVY_TAILS * np.mean(squares) ** 2:
            cautions.append(
                "A few large errors outweigh the rest, so the intervals of R\u00b2 and the root mean squared "
                "error may be too narrow. The mean absolute error is steadier."
            )
    if absent := [label for label, each in overall.classes.items() if not each.events]:
        cautions.append(
            f"No row has the class {', '.join(map(repr, absent)):.300}. Means over classes omit it."
        )
    rough = f"under {_FEW_EVENTS} rows, or under {_FEW_EVENTS} of some outcome. Intervals are then rough"
    rough += ", and a figure that the rows cannot give is left blank."
    if _fewest(overall) < _FEW_EVENTS:
        cautions.append(f"The table has {rough}")
    elif few := [level for level, each in by.items() if _fewest(each) < _FEW_EVENTS]:
        named = f"{len(few)} subgroups have" if len(few) > 1 else f"The subgroup {few[0]!r} has"
        cautions.append(f"{named} {rough}")
    return cautions


def _fewest(found: Performance) -> int:
    if found.classes:
        return min(map(_fewest, found.classes.values()))
    return found.rows if found.events is None else min(found.events, found.rows - found.events)
