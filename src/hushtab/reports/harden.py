"""Writes what `hushtab harden` found as harden.html and harden.json."""

from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from hushtab.audit.exposure import CUT_OFFS
from hushtab.audit.metrics import Json
from hushtab.reports.page import GREY, PALETTE, chart, render_page, write_page_and_json

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_STYLES = {"none": ("s", PALETTE[1]), "defence": ("o", PALETTE[0]), "release": ("D", PALETTE[2])}
_KINDS = {"none": "no defence", "defence": "a defence", "release": "a private release"}
_MEASURES = {"accuracy": "Accuracy", "auc": "The model's AUC"}


def write_hardening(report: Json, folder: Path) -> None:
    lines = [report["baseline"], *report["candidates"]]
    pictures = [
        _trade_off(report, lines, measure) for measure in dict.fromkeys(("accuracy", report["ranked_by"]))
    ]
    write_page_and_json(
        folder, "harden", report, render_page("harden.html", report=report, lines=lines, pictures=pictures)
    )


def _trade_off(report: Json, lines: list[Json], measure: str) -> Markup:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        for (level, (least, _)), colour in zip(CUT_OFFS.items(), ("#f8dcd9", "#fdf4e1"), strict=True):
            axes.axvspan(least, 1.02, color=colour, zorder=least - 1, label=f"AUC of a {level} leak")
        if measure == "accuracy":
            share = report["baseline"]["utility"]["commonest_class_share"]
            axes.axhline(share, color=GREY, linestyle=":", label="always the commonest class")
        for number, line in enumerate(lines, 1):
            if line["utility"][measure] is not None:
                _mark(axes, number, line, measure, is_winner=line is report["recommended"])
        axes.set(
            xlim=(0.48, 1.02),
            xlabel="Worst leak found: AUC of the strongest attack",
            ylabel=_MEASURES[measure],
        )
        axes.margins(y=0.12)
        axes.yaxis.set_major_formatter("{x:.1%}" if measure == "accuracy" else "{x:.3f}")
        handles, labels = axes.get_legend_handles_labels()
        unique = dict(zip(labels, handles, strict=True))
        figure.legend(unique.values(), unique.keys(), loc="outside right center", markerscale=0.6)

    return chart(draw, f"{_MEASURES[measure]} against the worst leak found", (8.6, 4.0))


def _mark(axes: "Axes", number: int, line: Json, measure: str, *, is_winner: bool) -> None:
    """A point with the number of its row in the table: names would overlap."""
    marker, colour = _STYLES[line["kind"]]
    auc, score = line["verdict"]["auc"], line["utility"][measure]
    axes.plot(line["verdict"]["auc_interval"], [score] * 2, color=colour, linewidth=1)
    axes.plot(auc, score, marker, color=colour, markersize=11, label=_KINDS[line["kind"]])
    axes.text(auc, score, str(number), color="white", ha="center", va="center_baseline", fontsize=8)
    if is_winner:
        axes.plot(auc, score, "o", fillstyle="none", color=PALETTE[6], markersize=21, label="recommended")
