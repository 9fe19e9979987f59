"""A right-censored time, under proportional hazards. A row of `y` is [time, event], with the event 0 or 1.

The baseline hazard is constant between a few knots. Given it, the likelihood is Poisson's, with a row's
cumulative hazard as its expected count. The linear predictor is the log hazard ratio, called the risk score,
and a row's chance of outliving time t is exp(-baseline(t) * exp(risk score)).
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from hushtab.arrays import Array, Floats, Integers, Tensors, constant, like, stored
from hushtab.errors import InputError
from hushtab.outcomes.interface import Start, Wanted
from hushtab.outcomes.life_tables import Baseline, LifeTable, followed, survivors
from hushtab.outcomes.measuring import count_units, quantiles, share_for
from hushtab.outcomes.scalar import Link, Scalar, ScalarLoss, log_scale
from hushtab.outcomes.survival_scores import SurvivalScore, score_survival
from hushtab.outcomes.tilting import RawDistribution, shrunk, slope_step
from hushtab.privacy import rowwise
from hushtab.privacy.queries import Asker, Rows, VectorSum, View
from hushtab.progress import warn
from hushtab.tables.layout import Response
from hushtab.tables.schema import Schema

_SIGNAL_A_PIECE, _PIECES_PER_DOUBLING, _PIECES = 25, 1.2, (2, 20)
_BASELINE_SHARE, _CALIBRATION_SHARE = (30, 0.008, 0.07), (50, 0.02, 0.06)  # see `share_for`
_MIDDLE_RANK, _LAST_RANK = 127, 246  # of the located times: the median, and the 97th percentile
_SHORTEST_PIECE = 0.02  # of the time at its start
_PSEUDOCOUNT = 0.3  # in deviations of the noise
_PREDICTOR_PART, _SIGNAL_FOR_TWO_STEPS, _EVENTS_A_BAND = (
    0.2,
    1500,
    12,
)  # the last is in deviations of the noise
_LEVEL_DEVIATION = 0.12  # how far off the logarithm of the baseline hazard tends to be
_AT_RISK_SPREAD = 0.8  # of the risk scores' variance: those still at risk grow more alike
_FEW_EVENTS, _WELL_BEYOND, _LARGEST_SCORE = 20, 1.1, 50


@dataclass(frozen=True, eq=False)
class Survival(Scalar):
    """See `Outcome` for what each member must do. All but the response follows from noisy answers."""

    response: Response
    link: Link = field(default_factory=Link)
    baseline: Baseline = field(default_factory=Baseline)
    event_shares: Floats = field(default_factory=lambda: np.full(1, 0.5))  # of the rows, in each piece
    median_time: float = 1.0  # of follow-up
    scores: RawDistribution = field(default_factory=RawDistribution)  # the distribution of the risk scores
    ratio_of = "hazard"

    def start(self, curator: Asker) -> Start:
        rows, sure_rows = count_units(curator)
        signal, located = rows * curator.mu, quantiles(curator, 0, self.response.bounds, rows)
        pieces = int(np.clip(_PIECES_PER_DOUBLING * np.log2(signal / _SIGNAL_A_PIECE), *_PIECES))
        knots = _knots(located[: _LAST_RANK + 1], pieces)
        table, sigma = curator.ask(LifeTable(knots), share_for(signal, _BASELINE_SHARE))
        least = _PSEUDOCOUNT * sigma + 0.5
        events, outliving = np.maximum(table[:-1, 1], least), np.maximum(survivors(table), 3 * least)
        shares = events / max(rows, events.sum() + least)
        outcome = replace(
            self,
            link=Link(True, 0.0, log_scale(shares.sum())),
            baseline=Baseline(knots, np.r_[0, np.cumsum(np.log1p(events / outliving))]),
            event_shares=shares,
            median_time=float(located[_MIDDLE_RANK]),
        )
        return Start(outcome, rows, sure_rows, np.zeros(1), outcome.link.scale**2 * shares.sum(), np.ones(1))

    def cautions(self, rows: float, mu: float) -> list[str]:
        noise = (len(self.event_shares) / share_for(rows * mu, _BASELINE_SHARE)) ** 0.5 / mu
        if rows * self.event_shares.sum() >= 2 * noise + _FEW_EVENTS:
            return []
        return [
            "By their noisy count there may be few events or none, so the predicted risks are unreliable."
        ]

    def derivatives(self, raw: Array, y: Floats) -> ScalarLoss:
        (times, events), ratio = followed(y, self.baseline.times[-1]), self.link.relative(raw[0])
        slope = like(events, raw) - like(self.baseline.at(times), raw) * ratio
        return ScalarLoss.tempered(
            self.link.scale * slope, self.link.scale**2 * self._chance(constant(ratio))
        )

    def _chance(self, ratio: Array) -> Array:
        """Of seeing the event, as guessed from the hazard ratio. It is the loss's expected curvature."""
        share = self.event_shares.sum()
        odds = ratio * (share / (1 - share))
        return odds / (1 + odds)

    def calibration_share(self, signal: float) -> float:
        return share_for(signal, _CALIBRATION_SHARE)

    def calibrated(self, curator: Asker, raw: View[Floats], rows: float) -> Self:
        """The fit took all the rows' hazard for the baseline. Here that is put right, and measured again."""
        predictor = RawDistribution.measure(curator, raw, rows, _PREDICTOR_PART * curator.remaining)
        predictor = predictor.centred(self._chance(self.link.relative(predictor.sample)))
        outcome = self._matching(np.exp(-self.baseline.hazards), self.link, predictor)
        for left in range(1 + (rows * curator.mu > _SIGNAL_FOR_TWO_STEPS), 0, -1):
            outcome = outcome._stepped(curator, raw, predictor, rows, curator.remaining / left)
        return outcome

    def _stepped(
        self, curator: Asker, raw: View[Floats], predictor: RawDistribution, rows: float, share: float
    ) -> Self:
        """A shrunken Newton step in the risk scores' slope, and in the baseline's level in bands of time."""
        shares, link, total = self.event_shares, self.link, self.event_shares.sum()
        count = max(int(rows * total * curator.mu * share**0.5 / _EVENTS_A_BAND), 1)
        bands = np.unique((np.cumsum(shares) - shares / 2) / total * count // 1, return_inverse=True)[1]
        starts = np.r_[np.searchsorted(bands, np.arange(bands.max() + 1)), len(bands)]
        seen, sigma = curator.ask(MartingaleResiduals(self, raw, predictor, starts), share)
        events = rows * np.bincount(bands, shares)
        excess = np.array(
            [shrunk(r / n, sigma / n, _LEVEL_DEVIATION) for r, n in zip(seen[:-1], events, strict=True)]
        )
        steps = np.diff(self.baseline.hazards) / (1 - np.clip(excess, -1, 0.5))[bands]
        ratios = np.exp(link.linear(predictor.sample))
        overall = np.exp(-np.r_[0, np.cumsum(steps)][:, None] * ratios).mean(axis=1)
        chance = self._chance(ratios)
        growth = _AT_RISK_SPREAD * link.scale * chance * total / chance.mean()
        stretch = slope_step(predictor, growth, seen[-1] / rows, sigma / rows, total / rows)
        return self._matching(overall, link.tilted(0.0, stretch, predictor.centre), predictor)

    def _matching(self, overall: Floats, link: Link, predictor: RawDistribution) -> Self:
        """With this link, and the baseline under which all the rows together survive so, at the knots."""
        link = replace(link, offset=-link.scale * predictor.mean)  # so that a typical row's score is 0
        grid = np.r_[0, np.geomspace(1e-9, 1e4, 600)]
        survival = np.exp(-grid[:, None] * np.exp(link.linear(predictor.sample))).mean(axis=1)
        hazards = np.interp(-overall, -survival, grid)
        scores = RawDistribution(deviation=link.scale * predictor.deviation)
        return replace(self, link=link, baseline=Baseline(self.baseline.times, hazards), scores=scores)

    def tensors(self) -> Tensors:
        return self.link.tensors() | {
            "outcome/baseline": np.array([self.baseline.times, self.baseline.hazards]),
            "outcome/event_shares": self.event_shares,
            "outcome/typical": np.array([self.median_time, self.scores.deviation]),
        }

    def restore(self, tensors: Tensors) -> Self:
        times, hazards = stored(tensors, "outcome/baseline", "f8", (2, None))
        if len(times) < 2 or times[0] or hazards[0] or min(np.diff(times)) <= 0 or min(np.diff(hazards)) < 0:
            raise InputError("its baseline hazard is out of range")
        shares = stored(tensors, "outcome/event_shares", "f8", (len(times) - 1,))
        median, deviation = stored(tensors, "outcome/typical", "f8", (2,)).tolist()
        link, scores = Link.restore(tensors), RawDistribution(deviation=deviation)
        return type(self)(self.response, link, Baseline(times, hazards), shares, median, scores)

    def inverse_link(self, raw: Floats) -> Floats:
        """The risk score."""
        return np.asarray(self.link.linear(raw.T))

    def rowwise_inverse_link(self, raw: Floats) -> Floats:
        return self.inverse_link(raw)

    def survival(self, scores: Floats, times: Floats) -> Floats:
        """The chance of outliving each time, [rows, times], for these risk scores, [rows]."""
        return np.asarray(np.exp(-np.outer(np.exp(scores.clip(max=_LARGEST_SCORE)), self.baseline.at(times))))

    def advise(self, wanted: Wanted) -> None:
        wanted.refuse_all_but("at")
        if max(wanted.at.values(), default=0) > _WELL_BEYOND * (end := self.baseline.times[-1]):
            warn(
                f"Few rows were followed past {end:,.4g}. Later risks assume that the hazard stays the same."
            )

    def output_columns(self, predictions: Floats, schema: Schema, wanted: Wanted) -> dict[str, pa.Array]:
        risks = 1 - self.survival(predictions[:, 0], np.array([*wanted.at.values()], np.float64))
        named = {f"risk_at_{name}": pa.array(risk) for name, risk in zip(wanted.at, risks.T, strict=True)}
        return {"risk_score": pa.array(predictions[:, 0]), **named}

    def effects(self, raw: Floats, schema: Schema) -> tuple[list[str], Floats]:
        """Log hazard ratios, under the event's name."""
        return [str(schema.outcome and schema.outcome.event)], self.link.scale * raw

    def row_scores(self, predictions: Floats, y: Floats) -> Floats:
        return predictions

    def score(self, curator: Asker) -> SurvivalScore:
        horizon, sample = min(self.median_time, self.baseline.times[-1]), self.scores.sample
        risks = 1 - self.survival(sample, np.array([horizon]))[:, 0]
        return score_survival(curator, self.baseline.times, self.event_shares, horizon, sample, risks)


def _knots(located: Floats, pieces: int) -> Floats:
    """Even partly in rank and partly in root time, since events often come early and censoring at once."""
    times = np.r_[0, located]
    places = (np.linspace(0, 1, len(times)) + np.sqrt(times / times[-1])) / 2
    knots = np.interp(np.linspace(0, 1, pieces + 1), places, times)
    inner = knots[1:-1]
    return np.concatenate([[0], inner[np.diff(knots)[1:] > _SHORTEST_PIECE * inner], knots[-1:]])


@dataclass(frozen=True)
class MartingaleResiduals(VectorSum):
    """Events less expected events in each band of time, and then their sum times the row's place in risk.

    Bound: the vector is clipped to that length.
    """

    outcome: Survival
    raw: View[Floats]
    predictor: RawDistribution
    starts: Integers  # [bands + 1]: the knots between bands
    stage = "calibration"
    bound = 1.7

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.starts),)

    def vectors(self, rows: Rows) -> Floats:
        baseline, raw = self.outcome.baseline, rows.derived(self.raw)[0]
        (times, events), ratio = (
            followed(rows.y, baseline.times[-1]),
            rowwise.exp(self.outcome.link.linear(raw)),
        )
        band, hazard = np.searchsorted(baseline.times[self.starts[1:-1]], times), baseline.at(times)
        ends = baseline.hazards[self.starts]
        entries = [
            events * (band == k) - ratio * (hazard.clip(*ends[k : k + 2]) - ends[k])
            for k in range(len(ends) - 1)
        ]
        entries.append((events - ratio * hazard) * self.predictor.place(raw))
        length = np.sqrt(sum(entry * entry for entry in entries))  # one by one, so the order is fixed
        return np.asarray((np.array(entries) * (self.bound / np.maximum(length, self.bound))).T)
