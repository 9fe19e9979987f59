"""A number, whose mean is predicted. A row of `y` is [number].

The link is the identity, with a squared error. For a skewed number that cannot be negative, such as a cost,
it is the logarithm, with a quasi-Poisson loss. That takes zeros as they are, and aims at the mean too.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from hushtab.arrays import Array, Floats, like
from hushtab.outcomes.interface import Start
from hushtab.outcomes.measuring import Moments, count_units, moments
from hushtab.outcomes.scalar import MOST_CURVATURE, Link, Scalar, ScalarLoss, log_scale
from hushtab.privacy.queries import Asker
from hushtab.tables.layout import Response

SPREAD_PER_DEVIATION = 1.3  # about a normal's standard deviation over its mean absolute one
_SKEWED = 0.6  # a spread of this much of the mean, in values that cannot be negative, calls for the log link


@dataclass(frozen=True, eq=False)
class Number(Scalar):
    """See `Outcome` for what each member must do."""

    response: Response
    link: Link = field(default_factory=Link)
    mean: float = 0.0  # noisy, as is the next
    spread: float = 1.0  # a standard deviation that a long tail does not inflate

    def start(self, curator: Asker) -> Start:
        rows, sure_rows = count_units(curator)
        outcome = self._measured(curator, moments(curator, 0, self.response.bounds, rows), rows)
        link, spread = outcome.link, outcome.spread
        curvature = (link.scale * (outcome.mean if link.is_log else 1) / spread) ** 2
        return Start(outcome, rows, sure_rows, np.zeros(1), curvature, np.ones(1))  # type: ignore[arg-type]

    def _measured(self, curator: Asker, seen: Moments, rows: float) -> "Number":
        spread, wanted = SPREAD_PER_DEVIATION * seen.deviation, self.response.link
        is_skewed = self.response.bounds.low >= 0 and spread > _SKEWED * seen.mean
        if wanted == "log" or (wanted is None and is_skewed):
            return self._on_log_scale(max(seen.mean, seen.error), spread)
        link = Link(False, seen.mean, spread * MOST_CURVATURE**0.5)
        return replace(self, link=link, mean=seen.mean, spread=spread)

    def _on_log_scale(self, mean: float, spread: float, exposure: float = 1.0) -> "Number":
        link = Link(True, math.log(mean / exposure), log_scale((mean / spread) ** 2))
        return replace(self, link=link, mean=mean, spread=spread)

    def exposure(self, y: Floats) -> Floats | float:
        """What each row's prediction is multiplied by."""
        return 1.0

    def derivatives(self, raw: Array, y: Floats) -> ScalarLoss:
        link, value, variance = self.link, like(y[:, 0], raw), self.spread**2
        if not link.is_log:
            slope = (value - link.linear(raw[0])) * (link.scale / variance)
            return ScalarLoss.tempered(slope, like(np.full(len(y), MOST_CURVATURE), raw))
        expected = link.relative(raw[0]) * like(self.exposure(y) * math.exp(link.offset), raw)
        unit = link.scale * self.mean / variance  # the variance is taken to grow in step with the mean
        return ScalarLoss.tempered((value - expected) * unit, expected * (link.scale * unit))

    def inverse_link(self, raw: Floats) -> Floats:
        linear, bounds = self.link.linear(raw.T), self.response.bounds
        return np.asarray(
            np.clip(np.exp(linear.clip(max=700)) if self.link.is_log else linear, bounds.low, bounds.high)
        )
