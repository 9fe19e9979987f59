"""The privacy card's pictures."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup
from scipy.special import ndtr, ndtri

from hushtab.outcomes.class_scores import CalibrationPoint
from hushtab.outcomes.survival_scores import RiskPoint
from hushtab.privacy.guarantee import Guarantee
from hushtab.reports.card_effects import Axis, Effect
from hushtab.reports.page import GREY, PALETTE, chart

if TYPE_CHECKING:
    from matplotlib.axis import Axis as Ruler
    from matplotlib.figure import Figure

_LONGEST_LABEL, _NUMBER_TICKS, _DATE_TICKS = 18, 5, 3
_LEAST_FULL_COLOUR = math.log(2)  # however weak the model, a ratio nearer to 1 than this stays pale


def guesses_chart(right: int) -> Markup:
    """A hundred guesses, of which at most `right` are right on average."""

    def draw(figure: "Figure") -> None:
        plot, dots = figure.subplots(), np.arange(100)
        groups = [
            (dots[:50], GREY, GREY, "50 right by tossing a coin"),
            (dots[50:right], PALETTE[1], PALETTE[1], f"at most {right - 50} more with the model"),
            (dots[right:], "none", GREY, f"at least {100 - right} wrong"),
        ]
        for some, fill, edge, label in groups:
            plot.scatter(some // 10, some % 10, s=95, facecolors=fill, edgecolors=edge, label=label)
        plot.set(aspect="equal", xlim=(-0.6, 9.6), ylim=(9.6, -0.6))
        plot.set_axis_off()
        figure.legend(loc="outside lower center")

    return chart(draw, f"Of 100 guesses, at most {right} are right", size=(3.3, 3.2))


def detection_chart(claim: Guarantee) -> Markup:
    def draw(figure: "Figure") -> None:
        plot, false = figure.subplots(), ndtr(np.linspace(-5, 5, 120))
        true = np.minimum(ndtr(ndtri(false) + claim.mu) + claim.extra_delta, 1)
        plot.fill_between(100 * false, 100 * false, 100 * true, color=PALETTE[1], alpha=0.25, linewidth=0)
        plot.plot(100 * false, 100 * true, color=PALETTE[1], label="the best possible attack")
        plot.plot([0, 100], [0, 100], color=GREY, linestyle="--", label="guessing")
        plot.set(xlim=(0, 100), ylim=(0, 100), aspect="equal")
        plot.set(xlabel="False alarms, %", ylabel="Detected, %")
        plot.legend(loc="lower right")

    return chart(draw, "The most that an attacker can detect, against its false alarms", size=(3.4, 3.2))


def calibration_chart(name: str, points: Sequence[CalibrationPoint | RiskPoint]) -> Markup:
    def draw(figure: "Figure") -> None:
        plot = figure.subplots()
        rows = [(p.typical, p.observed.value, p.observed.low, p.observed.high) for p in points]
        predicted, value, low, high = 100 * np.array(rows).T
        plot.plot([0, 100], [0, 100], color=GREY, linestyle="--")
        plot.vlines(predicted, low, high)
        plot.plot(predicted, value, marker="o", markersize=4, color=PALETTE[0])
        ends = np.array([-0.02, 1.02]) * np.clip(1.1 * max(predicted.max(), high.max()), 1, 100)
        plot.set(xlim=ends, ylim=ends, xlabel="Predicted, %", ylabel="Observed, %")

    return chart(draw, f"Predicted against observed rates of {name}", size=(2.9, 2.6))


def column_chart(effect: Effect, curves: Sequence[int], least_reach: float) -> Markup:
    """Draws the chosen curves, on a scale that reaches at least `least_reach` each way."""
    (axis,), logits = effect.axes, effect.logits[:, curves]
    reach = 1.08 * max(float(np.abs(logits).max()), least_reach, 0.15 if effect.is_ratio else 1e-12)

    def draw(figure: "Figure") -> None:
        plot = figure.subplots()
        if axis.column.values is None:
            for curve, colour in zip(curves, PALETTE, strict=False) if effect.band else ():
                low, high = (end[:, curve] for end in effect.band or ())
                plot.fill_between(axis.values, low, high, color=colour, alpha=0.18, linewidth=0)
            plot.plot(axis.values, logits)
            ticks = axis.round_values(_DATE_TICKS if axis.column.type == "date" else _NUMBER_TICKS)
            plot.set_xticks(ticks, [axis.label(value) for value in ticks])
            plot.axhline(0, color=GREY, linewidth=0.8)
            plot.set_ylim(-reach, reach)
            _mark(plot.yaxis, reach, effect)
            return
        places, height = np.arange(len(logits)), 0.7 / len(curves)
        for index, curve in enumerate(logits.T):
            centres = places + (index + 0.5) * height - 0.35
            plot.barh(centres, curve, height)
            if effect.band:
                low, high = (end[:, curves[index]] for end in effect.band)
                plot.hlines(centres, low, high, color="k", linewidth=0.8)
        plot.set_yticks(places, _labels(axis))
        plot.axvline(0, color=GREY, linewidth=0.8)
        plot.set(xlim=(-reach, reach), ylim=(len(places) - 0.5, -0.5))
        _mark(plot.xaxis, reach, effect)

    return chart(draw, f"The effect of {axis.name}", size=(2.9, 1.9))


def pair_chart(effect: Effect, curve: int, full_colour: float) -> Markup:
    (first, second), logits = effect.axes, effect.logits[..., curve]
    reach = max(full_colour, _LEAST_FULL_COLOUR if effect.is_ratio else 1e-12)

    def draw(figure: "Figure") -> None:
        plot = figure.subplots()
        mesh = plot.pcolormesh(logits.T, cmap="RdBu_r", vmin=-reach, vmax=reach)
        plot.set_xticks(np.arange(len(first.values)) + 0.5, _labels(first), rotation=45, ha="right")
        plot.set_yticks(np.arange(len(second.values)) + 0.5, _labels(second))
        plot.set_xlabel(_short(first.name, 36), labelpad=8)
        plot.set_ylabel(_short(second.name, 26), labelpad=14)
        plot.grid(False)
        _mark(figure.colorbar(mesh).ax.yaxis, reach, effect)

    return chart(draw, f"The joint effect of {first.name} and {second.name}", size=(4.3, 3.0))


def _mark(ruler: "Ruler", reach: float, effect: Effect) -> None:
    """Marks a scale of log ratios with a round factor each way, and one of differences with a round step."""
    if not effect.is_ratio:
        unit = 10.0 ** math.floor(math.log10(0.85 * reach))
        size = math.floor(0.85 * reach / unit) * unit
        ruler.set_ticks([-size, 0, size], [f"\u2212{size:,g}", "0", f"+{size:,g}"])
        return
    most = math.exp(min(0.85 * reach, 20))
    step = 10.0 ** math.floor(math.log10(most - 1 if most < 2 else most))
    factor = math.floor(most / step) * step
    ruler.set_ticks(np.log([1 / factor, 1, factor]), [f"\u00f7{factor:g}", "same", f"\u00d7{factor:g}"])


def _labels(axis: Axis) -> list[str]:
    return [_short(axis.label(value), _LONGEST_LABEL) for value in axis.values]


def _short(text: str, longest: int) -> str:
    text = "".join(character if character.isprintable() else " " for character in text)
    return text if len(text) <= longest else text[: longest - 1] + "\u2026"
