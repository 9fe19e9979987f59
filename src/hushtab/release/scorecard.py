"""A model with one effect a column, written out in full: enough to predict with by hand."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from hushtab.arrays import Floats
from hushtab.errors import InputError
from hushtab.models.additive import AdditiveModel
from hushtab.outcomes.interface import Outcome
from hushtab.outcomes.scalar import Scalar
from hushtab.outcomes.survival import Survival
from hushtab.release.manifest import Release
from hushtab.release.summary import guarantee_line, printable
from hushtab.tables.parse.dates import date_text
from hushtab.tables.schema import Column, Schema

_DIGITS = 5  # after the point; one fewer for each digit that the points have before it
_WIDEST_LABEL = 40


def scorecard(release: Release) -> str:
    """Plain text: the rule, and then the points for each band or level of each column."""
    model, schema = release.model.additive, release.schema
    if model is None or any(len(part) > 1 for part in model.parts):
        raise InputError(
            "This model looks at several columns at once, so no table of points can hold it. "
            "Release with --simple for one that can, or see `hushtab export`."
        )
    outcome = model.outcome
    names, start = outcome.effects(model.intercept[None], schema)
    start = start + (outcome.link.offset if isinstance(outcome, Scalar) else 0)
    rows = [("Start", start[0])]
    for place, (name, column) in enumerate(schema.columns.items()):
        labels, values = zip(*_bands(model, place, column), strict=True)
        points = outcome.effects(model.effect_of((place,), np.array(values)[:, None]), schema)[1]
        rows += [("", np.empty(0)), (name, np.empty(0))]
        rows += [(f"  {label}", each) for label, each in zip(labels, points, strict=True)]
    heading = f"Scorecard for {schema.target}: {guarantee_line(release.manifest)}."
    rule = "Add the start and one line's points from each column, to get the total."
    lines = [heading, "", rule, *_from_total(outcome, schema), "", *_table(names, rows)]
    return printable([*lines, *_baseline(outcome)])


def _bands(model: AdditiveModel, place: int, column: Column) -> Iterator[tuple[str, float]]:
    """Each line's label, and an encoded value that falls on it."""
    if column.low is None or column.high is None:
        levels = [
            *map(str, column.values or ()),
            *(f"(hashed group {k})" for k in range(1, column.buckets + 1)),
        ]
        yield from zip(levels, map(float, range(len(levels))), strict=True)
        yield "(missing)" if column.buckets else "(missing, or any other)", np.nan
        return
    edges = np.unique(model.binning.columns[place])
    cuts = edges[(edges > column.low) & (edges <= column.high)].tolist()
    texts = [
        date_text(np.ceil(cut)) if column.type == "date" else repr(cut).removesuffix(".0") for cut in cuts
    ]
    labels = ["any value"]
    if texts:
        between = (f"{low} to under {high}" for low, high in pairwise(texts))
        labels = [f"under {texts[0]}", *between, f"{texts[-1]} or over"]
    yield from zip(labels, [column.low, *cuts], strict=True)
    yield "(missing)", np.nan


def _from_total(outcome: Outcome, schema: Schema) -> list[str]:
    if (declared := schema.outcome) is None:
        if outcome.width == 2:
            return [f"The probability of {(schema.classes or [])[-1]} is 1 / (1 + exp(-total))."]
        return ["A class's probability is exp(its total), over the sum of that for all classes."]
    if declared.event:
        return ["The total is the risk score. The risk by time t is 1 - exp(-H(t) * exp(total))."]
    if declared.exposure:
        return [f"The prediction is exp(total) times {declared.exposure}."]
    mean = "exp(total)" if outcome.ratio_of else "the total"
    return [f"The prediction is {mean}, kept from {declared.min or 0:.10g} to {declared.max:.10g}."]


def _table(names: list[str], rows: list[tuple[str, Floats]]) -> list[str]:
    largest = max(float(np.abs(points).max(initial=0)) for _, points in rows)
    decimals = max(_DIGITS - int(np.floor(np.log10(largest or 1))), 0)
    cells = [("Points for", names), *((label, [f"{p:+.{decimals}f}" for p in each]) for label, each in rows)]
    left = min(max(len(label) for label, _ in cells), _WIDEST_LABEL)
    right = max(len(text) for _, texts in cells for text in texts)
    return [
        (f"{label:<{left}}" + "".join(f"  {t:>{right}}" for t in texts)).rstrip() for label, texts in cells
    ]


def _baseline(outcome: Outcome) -> list[str]:
    if not isinstance(outcome, Survival):
        return []
    knots = zip(outcome.baseline.times, outcome.baseline.hazards, strict=True)
    rule = "H(t) is straight between these times, and goes on at its last slope."
    return ["", rule, f"{'t':>12}{'H(t)':>14}", *(f"{time:>12.6g}{hazard:>14.6g}" for time, hazard in knots)]
