"""Writes a benchmark as report.html and report.json."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from markupsafe import Markup

from hushtab.audit.metrics import Json
from hushtab.bench.interface import Privacy
from hushtab.reports.page import GREY, PALETTE, chart, render_page, write_page_and_json

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_REFERENCE_LINES = (":", "-.", (0, (8, 3)))
_LOWEST_SHOWN = -0.1  # R² has no floor, and one wild peer would flatten every other line


def write_bench(report: Json, folder: Path) -> None:
    rankings = {budget: ranking(report, budget) for budget in report["protocol"]["budgets"]}
    page = render_page(
        "bench.html",
        report=report,
        rankings=rankings,
        curves=_curves(report),
        ratings=_ratings(report, rankings),
    )
    write_page_and_json(folder, "report", report, page)


def ranking(report: Json, budget: float) -> list[Json]:
    """The results at one budget: private methods first, each group by Elo."""
    lines = [line for line in report["results"] if line[report["protocol"]["measure"]] == budget]
    return sorted(lines, key=lambda line: (line["elo"]["first"] is None, -line["elo"]["rating"]))


def _curves(report: Json) -> Markup:
    measure, budgets = report["protocol"]["measure"], report["protocol"]["budgets"]
    charted = dict([*report["scoring"]["measures"].items()][:2])

    def draw(figure: "Figure") -> None:
        for axes, (key, title) in zip(figure.subplots(1, 2), charted.items(), strict=True):
            for name, style in _styles(report).items():
                values = [line[key] for line in report["results"] if line["method"] == name]
                if "marker" in style:
                    axes.plot(budgets, values, label=name, markersize=4, **style)
                else:
                    axes.axhline(values[0], label=name, linewidth=1, **style)
            axes.set(xscale="log", xlabel=measure.capitalize(), title=f"Mean {title}")
            axes.set_xticks(budgets, [f"{budget:g}" for budget in budgets])
            axes.minorticks_off()
            if axes.get_ylim()[0] < _LOWEST_SHOWN < (best := max(line[key] for line in report["results"])):
                axes.set_ylim(_LOWEST_SHOWN, best - _LOWEST_SHOWN / 2)
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")

    return chart(draw, f"Mean {' and '.join(charted.values())} of each method at each budget", (9.0, 3.8))


def _ratings(report: Json, rankings: dict[float, list[Json]]) -> Markup:
    names = sorted(report["methods"], key=lambda name: report["methods"][name]["elo"]["rating"])
    styles = _styles(report)

    def draw(figure: "Figure") -> None:
        panels = figure.subplots(1, len(rankings), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (budget, lines) in zip(panels, rankings.items(), strict=True):
            for line in lines:
                elo, place, style = line["elo"], names.index(line["method"]), styles[line["method"]]
                axes.hlines(place, elo["low"], elo["high"], color=style["color"])
                axes.plot(elo["rating"], place, **{"marker": "s"} | style)
            axes.set(title=f"{report['protocol']['measure'].capitalize()} {budget:g}", xlabel="Elo")
            axes.locator_params(axis="x", nbins=3)
        panels[0].set_yticks(range(len(names)), names)

    return chart(draw, "Elo ratings with their intervals at each budget", (9.0, 1.1 + 0.27 * len(names)))


def _styles(report: Json) -> dict[str, dict[str, Any]]:
    """A baseline has one colour, dashed and hollow where its scaling is free. Non-private models are grey."""
    styles: dict[str, dict[str, Any]] = {}
    families: dict[str, int] = {}
    for name, method in report["methods"].items():
        if method["privacy"] == Privacy.NONE:
            references = sum("marker" not in style for style in styles.values())
            styles[name] = {"color": GREY, "linestyle": _REFERENCE_LINES[references % len(_REFERENCE_LINES)]}
            continue
        family = families.setdefault(name.removesuffix("-free"), len(families))
        styles[name] = {"color": PALETTE[family % len(PALETTE)], "marker": "o"}
        if method["privacy"] == Privacy.FREE_SCALING:
            styles[name] |= {"linestyle": "--", "markerfacecolor": "white"}
    return styles
