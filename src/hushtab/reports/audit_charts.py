"""The pictures of the audit and study pages. Each is drawn from the JSON report alone."""

from typing import TYPE_CHECKING

from markupsafe import Markup

from hushtab.audit.metrics import Json
from hushtab.reports.page import GREY, PALETTE, chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


# An online attack shares its offline form's colour, and is dashed.
_COLOURS = {
    "rmia": PALETTE[0],
    "lira": PALETTE[2],
    "attack-p": PALETTE[4],
    "label-only": PALETTE[5],
    "amia": PALETTE[1],
    "nudged": PALETTE[3],
    "adaptive": PALETTE[6],
    "crossover": "#6a3d9a",
    "jump": "#b2182b",
    "active": PALETTE[7],
    "confidence-shift": PALETTE[3],
}
_CEILING = "#cfe8da"
_MOST_HISTOGRAMS = 3
_LOPSIDED = 0.8  # where one class has more of the rows than this, accuracy says little


def roc_curves(report: Json) -> Markup:
    panels = _panels(report)

    def draw(figure: "Figure") -> None:
        for axes, (title, figures) in zip(_row(figure, len(panels)), panels.items(), strict=True):
            _draw_roc(axes, figures["attacks"], report["bound"])
            axes.set_title(title)
        figure.axes[0].set_ylabel("Members identified")
        figure.legend(*figure.axes[-1].get_legend_handles_labels(), loc="outside right center")

    return chart(
        draw, "ROC curves of the attacks, on logarithmic axes", (8.6 if len(panels) > 1 else 7.0, 3.7)
    )


def distributions(figures: Json, description: str) -> Markup:
    attacks = figures["attacks"]
    strongest = sorted(attacks, key=lambda name: -attacks[name]["auc_two_sided"])
    families = {name.removesuffix("-online"): name for name in reversed(strongest)}
    shown = [name for name in strongest if name in families.values()][:_MOST_HISTOGRAMS]

    def draw(figure: "Figure") -> None:
        for axes, name in zip(_row(figure, len(shown)), shown, strict=True):
            counts = attacks[name]["histogram"]
            for side, colour in (("members", PALETTE[1]), ("non_members", PALETTE[0])):
                label = side.replace("_", "-")
                axes.stairs(counts[side], counts["edges"], fill=True, alpha=0.55, color=colour, label=label)
            axes.set(title=name, xlabel="Score", yticks=[])
            axes.locator_params(axis="x", nbins=3)
        figure.axes[0].set_ylabel("Share of rows")
        figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside right center")

    return chart(draw, description, (2.0 + 2.2 * len(shown), 2.1))


def layers(report: Json) -> Markup:
    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        for colour, (title, figures) in zip(PALETTE[1::-1], _panels(report).items(), strict=False):
            found = figures["attacks"].get("amia", {}).get("layers", [])
            numbers, aucs = [layer["layer"] for layer in found], [layer["auc"] for layer in found]
            axes.plot(numbers, aucs, "o-", color=colour, label=f"{title or 'AMIA'}: layer")
            heads = [(layer["layer"], auc) for layer in found for auc in layer["heads"]]
            axes.plot(*zip(*heads, strict=True), "_", color=colour, markersize=12, label="its heads")
        axes.axhline(0.5, color=GREY, linestyle=":", label="guessing")
        axes.set(xlabel="Layer", ylabel="AUC", ylim=(-0.03, 1.03))
        axes.locator_params(axis="x", integer=True)
        figure.legend(loc="outside right center")

    return chart(draw, "AUC of the attention attack for each layer and head", (7.5, 2.6))


def trade_off(report: Json, models: dict[str, Json]) -> Markup:
    base_rate = report["utility"]["commonest_class_share"]
    by_auc = base_rate > _LOPSIDED and all(figures["utility"].get("auc") for figures in models.values())

    def draw(figure: "Figure") -> None:
        axes = figure.subplots()
        axes.axvspan(0.5, report["bound"]["auc"], color=_CEILING, label=_ceiling_label(report["bound"]))
        axes.axhline(
            0.5 if by_auc else base_rate, color=GREY, linestyle=":", label="always the commonest class"
        )
        for colour, (label, figures) in zip(
            (PALETTE[1], PALETTE[0], PALETTE[2]), models.items(), strict=False
        ):
            auc, (low, high) = figures["verdict"]["auc"], figures["verdict"]["auc_interval"]
            utility = figures["utility"]["auc" if by_auc else "accuracy"]
            margin = [[max(auc - low, 0)], [max(high - auc, 0)]]
            axes.errorbar(auc, utility, xerr=margin, fmt="o", color=colour, markersize=7, label=label)
        axes.set(xlim=(0.47, 1.02), xlabel="Leakage: AUC of the strongest attack")
        axes.set_ylabel("The model's AUC" if by_auc else "Accuracy")
        axes.margins(y=0.15)
        if not by_auc:
            axes.yaxis.set_major_formatter(_percent)
        figure.legend(loc="outside right center")

    return chart(draw, "Accuracy against leakage", (7.5, 2.8))


def study(results: list[Json], attacks: list[str]) -> Markup:
    def draw(figure: "Figure") -> None:
        leakage, accuracy = figure.subplots(1, 2, sharey=True, width_ratios=(3, 1))
        for name in attacks:
            places = [place for place, line in enumerate(results) if name in line["attacks"]]
            aucs = [results[place]["attacks"][name]["auc_two_sided"] for place in places]
            marker = "s" if name.endswith("-online") else "o"
            leakage.plot(aucs, places, marker, color=_colour(name), alpha=0.8, label=name)
        leakage.set(xlim=(0.48, 1.02), xlabel="Leakage: max(AUC, 1 - AUC)", ylim=(len(results) - 0.5, -0.5))
        leakage.set_yticks(range(len(results)), [line["label"] for line in results])
        accuracy.plot([line["accuracy"] for line in results], range(len(results)), "D", color=GREY)
        accuracy.set_xlabel("Accuracy")
        accuracy.margins(x=0.2)
        accuracy.locator_params(axis="x", nbins=3)
        accuracy.xaxis.set_major_formatter(_percent)
        figure.legend(loc="outside upper center", ncols=5)

    return chart(draw, "Leakage and accuracy at each setting", (8.6, 1.2 + 0.28 * len(results)))


def _panels(report: Json) -> dict[str, Json]:
    if "defended" in report:
        return {"Undefended": report, "Defended": report["defended"]}
    return {"": report}


def _row(figure: "Figure", count: int) -> list["Axes"]:
    return list(figure.subplots(1, count, squeeze=False)[0])


def _draw_roc(axes: "Axes", attacks: Json, bound: Json) -> None:
    least = min(figures["two_sided"]["roc"]["fpr"][0] for figures in attacks.values())
    for name, figures in attacks.items():
        roc, style = figures["two_sided"]["roc"], "--" if name.endswith("-online") else "-"
        axes.plot(roc["fpr"], roc["tpr"], style, color=_colour(name), label=name, linewidth=1.4)
    axes.plot([least, 1], [least, 1], ":", color=GREY, label="guessing")
    rates = bound["roc"]["fpr"]
    axes.fill_between(
        rates, rates, bound["roc"]["tpr"], color=_CEILING, zorder=0, label=_ceiling_label(bound)
    )
    axes.set(
        xscale="log", yscale="log", xlim=(least, 1), ylim=(least, 1.15), xlabel="Non-members wrongly accused"
    )
    axes.minorticks_off()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(_percent)


def _colour(attack: str) -> str:
    return _COLOURS[attack.removesuffix("-online")]


def _ceiling_label(bound: Json) -> str:
    return f"possible at epsilon {bound['epsilon']:.3g}"


def _percent(share: float, _position: float) -> str:
    return f"{100 * share:.4g}%"
