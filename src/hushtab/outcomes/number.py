"""A number, whose mean is predicted. A row of `y` is [number].

The link is the identity, with a squared error. For a skewed number that cannot be negative, such as a cost,
it is the logarithm, with a quasi-Poisson loss. That takes zeros as they are, and aims at the mean too.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from hushtab.arrays import Array, Floats, Tensors, like, stored
from hushtab.errors import InputError
from hushtab.outcomes.interface import Start, Wanted
from hushtab.outcomes.intervals import Intervals, measure_intervals
from hushtab.outcomes.measuring import SPREAD_PER_DEVIATION, Moments, count_units, moments, share_for
from hushtab.outcomes.number_scores import SCORED_LEVEL, NumberScore, score_numbers
from hushtab.outcomes.scalar import MOST_CURVATURE, Link, Scalar, ScalarLoss, log_scale
from hushtab.outcomes.tilting import RawDistribution, shrunk, slope_step
from hushtab.privacy.queries import Asker, Rows, VectorSum, View
from hushtab.tables.layout import Response
from hushtab.tables.schema import Schema

_SKEWED = 0.6  # a spread of this much of the mean, in values that cannot be negative, calls for the log link
# See `share_for`. By `is_log`: a skewed outcome's level takes more to measure, and its totals matter.
_CALIBRATION_SHARES = {False: (120, 0.03, 0.09), True: (120, 0.08, 0.1)}
_PREDICTOR_PART, _RESIDUALS_PART = 0.1, 0.65  # of what is left of it; the intervals get the rest
_CLIP, _CLIP_POWER, _CLIPS = 0.4, 0.4, (2.5, 40)  # in spreads: it grows with the signal, and so bias falls
_LIGHT_TAILS = 0.6  # of that clip
# In spreads, by `is_log`: the deviation and the mean of how far a fit's level falls short.
_LEVEL_PRIORS = {False: (0.11, 0.0), True: (0.12, 0.11)}
_USUAL_STRETCH = (30, 0.0, 0.15)  # as for `share_for`: with little signal, a linear fit is too flat
_LARGEST_EXPONENT = 700


@dataclass(frozen=True, eq=False)
class Number(Scalar):
    """See `Outcome` for what each member must do."""

    response: Response
    link: Link = field(default_factory=Link)
    mean: float = 0.0  # noisy, as are the rest
    spread: float = 1.0  # a standard deviation that a long tail does not inflate
    intervals: Intervals | None = None
    mean_exposure: float = 1.0  # not stored: only the holdout's score needs it

    @property
    def ratio_of(self) -> str | None:
        return "mean" if self.link.is_log else None

    @property
    def has_long_tail(self) -> bool:
        return self.link.is_log

    def start(self, curator: Asker) -> Start:
        rows, sure_rows = count_units(curator)
        outcome = self._measured(curator, moments(curator, 0, self.response.bounds, rows), rows)
        link, spread = outcome.link, outcome.spread
        curvature = (link.scale * (outcome.mean if link.is_log else 1) / spread) ** 2
        return Start(outcome, rows, sure_rows, np.zeros(1), curvature, np.ones(1))

    def _measured(self, curator: Asker, seen: Moments, rows: float) -> Self:
        spread, wanted = SPREAD_PER_DEVIATION * seen.deviation, self.response.link
        is_skewed = self.response.bounds.low >= 0 and spread > _SKEWED * seen.mean
        if wanted == "log" or (wanted is None and is_skewed):
            return self._on_log_scale(max(seen.mean, seen.error), spread)
        link = Link(False, seen.mean, spread * MOST_CURVATURE**0.5)
        return replace(self, link=link, mean=seen.mean, spread=spread)

    def _on_log_scale(self, mean: float, spread: float, exposure: float = 1.0) -> Self:
        link = Link(True, math.log(mean / exposure), log_scale((mean / spread) ** 2))
        return replace(self, link=link, mean=mean, spread=spread, mean_exposure=exposure)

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

    def calibration_share(self, signal: float) -> float:
        return share_for(signal, _CALIBRATION_SHARES[self.link.is_log])

    def calibrated(self, curator: Asker, raw: View[Floats], rows: float) -> Self:
        """Clipped gradients aim near the median. One sum with a far wider clip moves the fit to the mean."""
        link = self.link
        predictor = RawDistribution.measure(curator, raw, rows, _PREDICTOR_PART * curator.remaining)
        # How fast a row's expected value, in spreads, grows with its raw prediction.
        growth = (
            link.scale / self.spread * (self.mean * link.relative(predictor.sample) if link.is_log else 1)
        )
        centred = predictor.centred(growth)
        clip = _CLIP * (rows * curator.mu) ** _CLIP_POWER * (1 if self.has_long_tail else _LIGHT_TAILS)
        query = TiltedResiduals(self, raw, centred, float(np.clip(clip, *_CLIPS)))
        (level, tilt), sigma = curator.ask(query, _RESIDUALS_PART * curator.remaining)
        shift = shrunk(level / rows, sigma / rows, *_LEVEL_PRIORS[link.is_log]) / float(np.mean(growth))
        if link.is_log:
            shift = math.log(max(1 + link.scale * shift, 0.5)) / link.scale
        usual = 0.0 if link.is_log else share_for(rows * curator.mu, _USUAL_STRETCH)
        stretch = slope_step(centred, growth, tilt / rows, sigma / rows, 1 / rows, usual)
        tilted = replace(self, link=link.tilted(shift, stretch, centred.centre))
        typical = (
            self.mean * link.relative(predictor.sample) if link.is_log else link.linear(predictor.sample)
        )
        shape = Intervals.shape_for(
            typical, self.spread / self.mean if link.is_log else self.spread, link.is_log
        )
        return replace(tilted, intervals=measure_intervals(curator, Expected(tilted, raw), shape, rows))

    def tensors(self) -> Tensors:
        measured = {"outcome/moments": np.array([self.mean, self.spread])} | self.link.tensors()
        return measured | (self.intervals.tensors() if self.intervals else {})

    def restore(self, tensors: Tensors) -> Self:
        (mean, spread), link = stored(tensors, "outcome/moments", "f8", (2,)).tolist(), Link.restore(tensors)
        if spread <= 0:
            raise InputError("its outcome's spread is out of range")
        return replace(
            self, link=link, mean=mean, spread=spread, intervals=Intervals.restore(tensors, link.is_log)
        )

    def inverse_link(self, raw: Floats) -> Floats:
        linear = self.link.linear(raw.T)
        return self._bounded(np.exp(linear.clip(max=_LARGEST_EXPONENT)) if self.link.is_log else linear)

    def rowwise_inverse_link(self, raw: Floats) -> Floats:
        link = self.link
        return self._bounded(
            link.relative(raw.T) * math.exp(link.offset) if link.is_log else link.linear(raw.T)
        )

    def _bounded(self, values: Floats) -> Floats:
        return np.clip(values, self.response.bounds.low, self.response.bounds.high)

    def interval(self, expected: Floats, level: float) -> tuple[Floats, Floats]:
        """The ends between which this share of the outcomes lie, for rows with these predictions."""
        assert self.intervals is not None
        low, high = self.intervals.around(expected, level)
        return self._bounded(low), self._bounded(high)

    def advise(self, wanted: Wanted) -> None:
        wanted.refuse_all_but("interval")

    def output_columns(self, predictions: Floats, schema: Schema, wanted: Wanted) -> dict[str, pa.Array]:
        expected = predictions[:, 0] * wanted.exposure
        columns = {"prediction": expected}
        if wanted.interval is not None:
            columns["low"], columns["high"] = self.interval(expected, wanted.interval)
        return {name: pa.array(values, from_pandas=True) for name, values in columns.items()}

    def row_scores(self, predictions: Floats, y: Floats) -> Floats:
        """The error, the error of one mean or rate for all, and whether the interval holds the outcome."""
        expected = predictions[:, 0] * self.exposure(y)
        low, high = self.interval(expected, SCORED_LEVEL)
        guessed = self.mean / self.mean_exposure * self.exposure(y)
        return np.column_stack([y[:, 0] - expected, y[:, 0] - guessed, (low <= y[:, 0]) & (y[:, 0] <= high)])

    def score(self, curator: Asker) -> NumberScore:
        has_exposure = self.response.most_exposure is not None
        return score_numbers(curator, self.spread, is_skewed=self.has_long_tail, has_exposure=has_exposure)


@dataclass(frozen=True, eq=False)
class Expected(View[Floats]):
    """Each row's expected outcome, [rows]."""

    outcome: Number
    raw: View[Floats]

    def compute(self, rows: Rows) -> Floats:
        return self.outcome.rowwise_inverse_link(rows.derived(self.raw))[:, 0] * self.outcome.exposure(rows.y)


@dataclass(frozen=True)
class TiltedResiduals(VectorSum):
    """The residual in spreads, and that times the row's place among the predictions.

    Bound: the pair is clipped to that length.
    """

    outcome: Number
    raw: View[Floats]
    predictor: RawDistribution
    bound: float = 1.0
    stage = "calibration"
    shape = (2,)

    def vectors(self, rows: Rows) -> Floats:
        residual = (rows.y[:, 0] - Expected(self.outcome, self.raw).compute(rows)) / self.outcome.spread
        place = self.predictor.place(rows.derived(self.raw)[0])
        most = self.bound / np.sqrt(1 + place * place)
        residual = np.clip(residual, -most, most)
        return np.column_stack([residual, residual * place])
