"""An evaluation in words and tables, for the terminal and for the page alike."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hushtab.analysis.evaluation.intervals import Metric
from hushtab.analysis.evaluation.result import NOT_PRIVATE, Evaluation, Performance
from hushtab.outcomes.number_scores import SCORED_LEVEL
from hushtab.release.summary import printable

NO_HISTOGRAMS = "This release keeps no histograms of its columns, so their shift cannot be measured."
_WIDTH, _WIDEST_LABEL, _MOST_SHIFTS, _MOST_NAMED = 110, 40, 15, 5
_MOST_EXPECTED_FOR_NONE = 3.7  # with more expected, Poisson counts are all zero under 2.5% of the time
_NAMES = {  # each metric's label, and how to read it
    "auc": ("AUC", "0.5 is guessing, 1 is perfect"),
    "concordance": ("Concordance", "over all of follow-up; 0.5 is guessing, 1 is perfect"),
    "r2": ("R\u00b2", "0 is no better than these rows' mean, 1 is perfect"),
    "accuracy": ("Accuracy", "of the likeliest class"),
    "log_loss": ("Log loss", "lower is better"),
    "brier": ("Brier score", "lower is better"),
    "rmse": ("Root mean squared error", "in the outcome's unit"),
    "mae": ("Mean absolute error", "in the outcome's unit"),
    "poisson_deviance": ("Poisson deviance", "lower is better"),
    "calibration_slope": ("Calibration slope", "1 is right; below 1, predictions are too extreme"),
    "calibration_intercept": ("Calibration intercept", "0 is right; above 0, predictions are too low"),
    "observed": ("Observed", "on average"),
    "predicted": ("Predicted", "on average"),
    "observed_over_expected": ("Observed / expected", "1 is right"),
    "interval_coverage": ("Interval coverage", f"outcomes within the model's {SCORED_LEVEL:.0%} intervals"),
}
_COMPARED = ("concordance", "auc", "r2", "accuracy", "calibration_slope", "observed", "predicted")
_SHARES = {"accuracy", "interval_coverage"}


class Cell(NamedTuple):
    text: str
    interval: str = ""


class Grid(NamedTuple):
    """A table. Its first column holds labels."""

    heads: list[str]
    rows: list[list[Cell]]


def cell(metric: Metric, *, as_share: bool = False) -> Cell:
    if metric.value is None:
        return Cell("-")
    size = max(abs(figure) for figure in metric if figure is not None)
    # Three significant digits of the value, unless its interval is far larger.
    decimals = min(max(2 - math.floor(math.log10(max(abs(metric.value), size / 10) or 1)), 0), 8)

    def text(figure: float) -> str:
        if as_share:
            return f"{figure:.{2 if 0 < size < 0.01 else 1}%}"
        return f"{figure:,.{decimals}f}" if abs(figure) < 1e12 else f"{figure:.2e}"

    has_ends = metric.low is not None and metric.high is not None
    return Cell(
        text(metric.value), f"{text(metric.low or 0)} to {text(metric.high or 0)}" if has_ends else ""
    )


def metric_cell(found: Performance, name: str) -> Cell:
    is_risk = name in ("observed", "predicted") and found.events is not None
    return cell(found.metrics[name], as_share=is_risk or name in _SHARES)


def subject(found: Evaluation) -> str:
    """What was evaluated, on what."""
    events = "" if found.events is None else f", {found.events:,} of them with the outcome"
    details = [f"Weighted by {found.weight}."] * bool(found.weight)
    details += [f"Rows that share a value of {found.person} are one person's."] * bool(found.person)
    what = f"The risk that {found.event}" if found.positive else f"The risk of {found.event}"
    opening = f"{what if found.event else f'Predictions of {found.target}'}, on {found.rows:,} rows{events}."
    return " ".join([opening, *details, f"Intervals are {found.confidence:.0%}."])


def findings(found: Evaluation) -> list[str]:
    """What a reader should take away."""
    named = {f" for {label}": each for label, each in found.classes.items()} or {"": found}
    levels = [(where, each, _level(each)) for where, each in named.items()]
    said = [
        f"The model predicts {metric_cell(each, 'predicted').text} on average{where}, where these rows show "
        f"{metric_cell(each, 'observed').text}: {level or 'no clear difference'}."
        for where, each, level in levels
        if level or not found.classes
    ] or ["Each class is about as common in these rows as the model predicts."]
    name = next(name for name in _COMPARED if name in found.metrics)
    if (score := metric_cell(found, name)).interval:
        said.insert(0, f"{_NAMES[name][0]} {score.text}, with an interval of {score.interval}.")
    if (slope := _side(found.metrics["calibration_slope"], 1)) is not None:
        how = "too cautious" if slope else "too extreme"
        said.append(
            f"Its predictions are {how} here: the slope is {metric_cell(found, 'calibration_slope').text}."
        )
    for level in ("it predicts too low", "it predicts too high"):
        if off := [name for name, each in found.by.items() if not each.classes and _level(each) == level]:
            said.append(f"By {found.by_column}, {level} for: {_some(off)}.")
    if shifted := [shift.column for shift in found.shift or () if shift.shifted]:
        said.append(f"These rows differ from the model's own in: {_some(shifted)}.")
    return said


def metrics_grid(found: Evaluation) -> Grid:
    rows = [
        [Cell(_NAMES[name][0]), metric_cell(found, name), Cell(_NAMES[name][1])] for name in found.metrics
    ]
    return Grid(["", "Estimate", "How to read it"], rows)


def comparison_grid(heading: str, groups: Mapping[str, Performance], *, every: bool = False) -> Grid:
    """A line for each subgroup or class, with its main metrics or `every` one."""
    first = next(iter(groups.values()))
    names = [name for name in first.metrics if every or name in _COMPARED]
    if not every and "concordance" in names:
        names.remove("auc")
    counts = ["Rows", "Events"][: 1 + (first.events is not None)]
    rows = [
        [
            Cell(level),
            *(Cell(f"{count:,}") for count in (each.rows, each.events) if count is not None),
            *(Cell(metric_cell(each, n).text) if n == "predicted" else metric_cell(each, n) for n in names),
        ]
        for level, each in groups.items()
    ]
    return Grid([heading, *counts, *(_NAMES[name][0] for name in names)], rows)


def thresholds_grid(found: Performance, *, every: bool = False) -> Grid:
    heads = ["Threshold", "Flagged", "Sensitivity", "Specificity", *["PPV", "NPV"] * every]
    rows = [
        [
            Cell(f"{100 * each.threshold:g}%"),
            Cell(cell(each.flagged, as_share=True).text),
            *(cell(share, as_share=True) for share in (each.sensitivity, each.specificity)),
            *(cell(share, as_share=True) for share in (each.ppv, each.npv) if every),
            _benefit(each.net_benefit),
            Cell(_benefit(each.net_benefit_of_all).text),
        ]
        for each in found.thresholds
    ]
    return Grid([*heads, "Net benefit", "If all flagged"], rows)


def shift_grid(found: Evaluation, most: int | None = None) -> Grid:
    rows = [
        [
            Cell(s.column),
            Cell(f"{s.distance:.0%}"),
            Cell(f"{s.by_chance:.0%}"),
            Cell(s.change or "no clear shift"),
        ]
        for s in (found.shift or [])[:most]
    ]
    return Grid(["Column", "Distance", "By chance, up to", "Change"], rows)


def as_text(found: Evaluation) -> str:
    lines = [NOT_PRIVATE, ""]
    for paragraph in (subject(found), " ".join(findings(found))):
        lines += [*textwrap.wrap(paragraph, _WIDTH), ""]
    lines += _lines(metrics_grid(found))[1:]
    if found.classes:
        lines += ["", "Each class against the rest", *_lines(comparison_grid("Class", found.classes))]
    for label, each in (found.classes or {"": found}).items():
        if each.thresholds:
            lines += [
                "",
                f"Flagging {label or 'rows'} at or above a threshold",
                *_lines(thresholds_grid(each)),
            ]
    if found.by:
        lines += ["", "Subgroups", *_lines(comparison_grid(found.by_column or "", found.by))]
    if found.shift is None:
        lines += ["", NO_HISTOGRAMS]
    elif shifted := sum(shift.shifted for shift in found.shift):
        heading = (
            f"Columns that have shifted from the release's noisy histograms: {shifted} of {len(found.shift)}"
        )
        lines += ["", heading, *_lines(shift_grid(found, min(shifted, _MOST_SHIFTS)))]
    else:
        lines += ["", "No column has clearly shifted from the release's noisy histograms."]
    notes = [line for note in found.notes for line in textwrap.wrap(f"Note: {note}", _WIDTH)]
    return printable([*lines, *[""] * bool(notes), *notes])


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return "; ".join(names[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")


def _benefit(metric: Metric) -> Cell:
    """To fixed decimals, so that a column of them can be compared."""
    if metric.value is None:
        return Cell("-")
    return Cell(
        f"{metric.value:z.3f}", "" if metric.low is None else f"{metric.low:z.3f} to {metric.high:z.3f}"
    )


def _level(found: Performance) -> str | None:
    ratio = found.metrics.get("observed_over_expected")
    side = _side(found.metrics["calibration_intercept"], 0) if ratio is None else _side(ratio, 1)
    observed, predicted = found.metrics["observed"], found.metrics["predicted"].value
    if found.events is not None and found.events in (0, found.rows) and predicted is not None:
        side = _side(observed, predicted)  # the ratio has no interval to speak of
    elif ratio and ratio.value == 0 and found.rows * (predicted or 0) > _MOST_EXPECTED_FOR_NONE:
        side = False
    return None if side is None else "it predicts too low" if side else "it predicts too high"


def _side(metric: Metric, right: float) -> bool | None:
    """Whether the interval lies above the right value or below it; None if it holds it."""
    if metric.low is None or metric.high is None or metric.low <= right <= metric.high:
        return None
    return metric.low > right


def _lines(grid: Grid) -> list[str]:
    table: Sequence[Sequence[str]] = [
        grid.heads,
        *(
            [f"{each.text} ({each.interval})" if each.interval else each.text for each in row]
            for row in grid.rows
        ),
    ]
    widths = [min(max(map(len, column)), _WIDEST_LABEL) for column in zip(*table, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
