"""A plan, as one offline page."""

from typing import TYPE_CHECKING

import numpy as np
from markupsafe import Markup

from hushtab import __version__
from hushtab.analysis.planning.result import Plan
from hushtab.reports.page import GREY, PALETTE, chart, render_page

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render_plan(plan: Plan) -> str:
    return render_page("plan.html", plan=plan, picture=_trade_off(plan), version=__version__)


def _trade_off(plan: Plan) -> Markup:
    budgets, name = plan.budgets, plan.table()[0][1]
    epsilons = [budget.epsilon for budget in budgets]
    value, low, high = np.array([(b.score.value, b.score.low, b.score.high) for b in budgets]).T

    def draw(figure: "Figure") -> None:
        score, risk = figure.subplots(1, 2, width_ratios=[3, 2], sharex=True)
        score.fill_between(epsilons, low, high, color=PALETTE[0], alpha=0.15, linewidth=0)
        score.vlines(epsilons, low, high, color=PALETTE[0], alpha=0.45, linewidth=4, label="80% range")
        score.plot(epsilons, value, marker="o", color=PALETTE[0], label="median")
        score.axhline(plan.without_privacy, color=GREY, linestyle="--", label="with no privacy")
        if plan.wanted_score is not None:
            score.axhline(plan.wanted_score, color=PALETTE[2], linestyle=":", label="wanted")
        score.set(title="What you get", ylabel=name)
        score.legend(loc="lower right")
        risk.plot(epsilons, [100 * budget.best_guess for budget in budgets], marker="o", color=PALETTE[1])
        risk.set(title="What an attacker gets", ylabel="Right guesses, at most, %", ylim=(49, 101))
        for plot in (score, risk):
            plot.set(xscale="log", xlabel="Epsilon")
            plot.set_xticks(epsilons, [f"{epsilon:g}" for epsilon in epsilons])
            plot.minorticks_off()

    return chart(draw, f"{name} and the attacker's best guess, by epsilon", (8.6, 3.6))
