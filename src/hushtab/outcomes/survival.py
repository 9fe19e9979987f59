"""A right-censored time, under proportional hazards. A row of `y` is [time, event], with the event 0 or 1.

The baseline hazard is constant between a few knots. Given it, the likelihood is Poisson's, with a row's
cumulative hazard as its expected count. The linear predictor is the log hazard ratio.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from hushtab.arrays import Array, Floats, Integers, constant, like
from hushtab.outcomes.interface import Start
from hushtab.outcomes.measuring import count_units, quantiles, share_for
from hushtab.outcomes.scalar import Link, Scalar, ScalarLoss, log_scale
from hushtab.privacy.queries import Asker, Rows, SparseSum
from hushtab.tables.layout import Response

_SIGNAL_A_PIECE, _PIECES = 20, (2, 10)  # the baseline has one more piece each time that the signal doubles
_BASELINE_SHARE = (20, 0.005, 0.12)  # see `share_for`
_LAST_RANK = 235  # of the located times: those beyond only span the bounds
_PSEUDOCOUNT = 0.4  # in deviations of the noise


@dataclass(frozen=True, eq=False)
class Baseline:
    """The cumulative hazard of a row whose linear predictor is 0: linear between knots, then level."""

    times: Floats  # ascending, from 0
    hazards: Floats  # never falling, from 0

    def at(self, times: Floats) -> Floats:
        """As `np.interp`, whose last bits may depend on how many times there are."""
        times = np.clip(times, 0, self.times[-1])
        piece = np.searchsorted(self.times[1:-1], times)
        slopes = np.diff(self.hazards) / np.diff(self.times)
        return np.asarray(self.hazards[piece] + slopes[piece] * (times - self.times[piece]))


@dataclass(frozen=True, eq=False)
class Survival(Scalar):
    """See `Outcome` for what each member must do."""

    response: Response
    link: Link = field(default_factory=Link)
    baseline: Baseline = field(default_factory=lambda: Baseline(np.arange(2.0), np.zeros(2)))
    event_share: float = 0.5  # noisy

    def start(self, curator: Asker) -> Start:
        rows, sure_rows = count_units(curator)
        signal, bounds = rows * curator.mu, self.response.bounds
        pieces = int(np.clip(np.log2(signal / _SIGNAL_A_PIECE), *_PIECES))
        ranks = [*(np.arange(1, pieces) * 254 // pieces), _LAST_RANK]
        knots = np.unique(np.r_[0, quantiles(curator, 0, bounds, rows)[ranks]])
        counts, sigma = curator.ask(LifeTable(knots), share_for(signal, _BASELINE_SHARE))
        censored, events = np.maximum(counts, _PSEUDOCOUNT * sigma + 0.5).T
        leaving = censored + events
        at_risk = np.cumsum(leaving[::-1])[::-1] - leaving / 2
        baseline, share = Baseline(knots, np.r_[0, np.cumsum(events / at_risk)]), events.sum() / leaving.sum()
        link = Link(True, 0.0, log_scale(share))
        outcome = replace(self, link=link, baseline=baseline, event_share=float(share))
        return Start(outcome, rows, sure_rows, np.zeros(1), link.scale**2 * share, np.ones(1))  # type: ignore[arg-type]

    def derivatives(self, raw: Array, y: Floats) -> ScalarLoss:
        """The expected curvature is the chance of seeing the event, as guessed from the hazard ratio."""
        ratio, scale = self.link.relative(raw[0]), self.link.scale
        slope = like(y[:, 1], raw) - like(self.baseline.at(y[:, 0]), raw) * ratio
        odds = constant(ratio) * (self.event_share / (1 - self.event_share))
        return ScalarLoss.tempered(scale * slope, scale**2 * odds / (1 + odds))

    def inverse_link(self, raw: Floats) -> Floats:
        """The risk score, which is the log hazard ratio."""
        return np.asarray(self.link.linear(raw.T))


@dataclass(frozen=True)
class LifeTable(SparseSum):
    """The rows that leave in each piece, censored and by the event: [pieces, 2]. Bound: a row adds one 1."""

    knots: Floats
    stage = "outcome"
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.knots) - 1, 2)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        cells = 2 * np.searchsorted(self.knots[1:-1], rows.y[:, 0]) + (rows.y[:, 1] > 0)
        return cells[:, None], np.ones((len(rows), 1))
