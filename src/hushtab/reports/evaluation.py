"""The page of `evaluate`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup

from hushtab.analysis.evaluation import text
from hushtab.analysis.evaluation.intervals import Metric
from hushtab.analysis.evaluation.result import Evaluation, Performance
from hushtab.arrays import Floats
from hushtab.reports.page import GREY, PALETTE, chart, render_page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_DRAWN = 12  # classes, or subgroups
_SIZE = (3.1, 2.9)
_BELOW_ZERO = 0.25  # of the highest net benefit: how much harm the decision curve shows


def render_evaluation(found: Evaluation, model: str, sha256: str, data: str) -> str:
    """The page's HTML. It names the release's file and hash, and the table."""
    parts = _largest(found.classes) or {"": found}
    return render_page(
        "evaluation.html",
        found=found,
        text=text,
        source={"model": model, "sha256": sha256, "data": data},
        parts=[(label, each, _charts(label or found.target, each)) for label, each in parts.items()],
        subgroups=[
            (level, _calibration_chart(f"the subgroup {level}", each))
            for level, each in _largest(found.by).items()
            if each.calibration
        ],
    )


def _largest(groups: Mapping[str, Performance]) -> dict[str, Performance]:
    drawn = sorted(groups, key=lambda name: (-groups[name].rows, -(groups[name].events or 0)))[:_MOST_DRAWN]
    return {name: each for name, each in groups.items() if name in drawn}


def _charts(name: str, found: Performance) -> list[tuple[str, Markup]]:
    charts = [("Calibration", _calibration_chart(name, found))]
    if found.roc:
        charts.append(("ROC curve", _roc_chart(name, found)))
    if found.roc and len(found.thresholds) > 1:
        charts.append(("Decision curve", _decision_chart(name, found)))
    return charts


def _figures(metrics: list[Metric]) -> Floats:
    """[3, metrics]: values, lows and highs, with NaN where there is none."""
    return np.array(metrics, np.float64).T


def _calibration_chart(name: str, found: Performance) -> Markup:
    scale, unit = (1, "") if found.events is None else (100, ", %")
    predicted = scale * np.array([each.predicted for each in found.calibration])
    value, low, high = scale * _figures([each.observed for each in found.calibration])
    # A small bin's interval may be huge, and should not squeeze the rest.
    least, most = np.nanmin([*predicted, *value]), np.nanmax([*predicted, *value])
    margin = 0.15 * (most - least or abs(most) or 1)
    ends = (least - margin, most + margin) if found.events is None else (0, min(most + 2 * margin, 100))

    def draw(figure: "Figure") -> None:
        plot = figure.subplots()
        plot.plot(ends, ends, color=GREY, linestyle="--")
        plot.vlines(predicted, low, high, linewidth=1)
        plot.plot(predicted, value, marker="o", markersize=4, color=PALETTE[0], clip_on=False)
        plot.set(xlim=ends, ylim=ends, xlabel=f"Predicted{unit}", ylabel=f"Observed{unit}")
        plot.locator_params(nbins=3 if max(map(abs, ends)) >= 1e4 else 5, steps=[1, 2, 5, 10])
        for ruler in (plot.xaxis, plot.yaxis):
            ruler.set_major_formatter(lambda tick, _: f"{tick:z,.10g}")

    return chart(draw, f"Predicted against observed, for {name}", _SIZE)


def _roc_chart(name: str, found: Performance) -> Markup:
    def draw(figure: "Figure") -> None:
        plot = figure.subplots()
        plot.plot([0, 100], [0, 100], color=GREY, linestyle="--")
        plot.plot(*100 * np.array(found.roc).T, color=PALETTE[0], clip_on=False)
        plot.set(xlim=(0, 100), ylim=(0, 100), xlabel="100 \u2212 specificity, %", ylabel="Sensitivity, %")

    return chart(draw, f"Sensitivity against false alarms, for {name}", _SIZE)


def _decision_chart(name: str, found: Performance) -> Markup:
    thresholds = 100 * np.array([each.threshold for each in found.thresholds])
    value, low, high = _figures([each.net_benefit for each in found.thresholds])
    of_all = _figures([each.net_benefit_of_all for each in found.thresholds])[0]
    top = 1.1 * (found.metrics["observed"].value or 1)  # no rule can do better than to flag the cases alone

    def draw(figure: "Figure") -> None:
        plot = figure.subplots()
        plot.fill_between(thresholds, low, high, color=PALETTE[0], alpha=0.2, linewidth=0)
        plot.plot(thresholds, value, marker="o", markersize=3, color=PALETTE[0], label="the model")
        plot.plot(thresholds, of_all, color=PALETTE[1], label="flag all")
        plot.axhline(0, color=GREY, linestyle="--", label="flag none")
        plot.set(xlim=(0, None), ylim=(-_BELOW_ZERO * top, top), xlabel="Threshold, %", ylabel="Net benefit")
        plot.legend(loc="upper right")

    return chart(draw, f"Net benefit by threshold, for {name}", _SIZE)
