"""The holdout score of survival times: concordance and calibration, from one noisy life table by risk."""

from dataclasses import dataclass, field

import numpy as np
from pydantic import Field

from hushtab.arrays import Floats, Integers
from hushtab.outcomes.life_tables import LifeTable, survivors
from hushtab.outcomes.scores import CONFIDENCE, DRAWS, Estimate, Figure, Score, Share, Stored
from hushtab.preprocess.counts import FEWEST_ROWS, RowCount
from hushtab.privacy.queries import Asker, Rows

_COUNT_SHARE = 0.04
_GROUPING_ERROR = 0.01  # of a risk, from taking times and scores in groups
# Finer groups and pieces leave fewer ties, and add noise. Both grow as this power of the events' signal.
_POWER, _GROUPS_A_THIRD, _MOST_A_THIRD, _PIECES_FACTOR, _FEWEST_PIECES = 0.35, 0.3, 8, 0.7, 2


class RiskPoint(Stored):
    """In about a third of the rows, by risk score, the chance of the event by the horizon."""

    typical: Share  # as predicted
    observed: Estimate


class SurvivalScore(Score):
    concordance: Estimate  # Harrell's
    horizon: float  # about the median follow-up
    excess_risk: Estimate  # observed less predicted, by the horizon
    calibration: list[RiskPoint] = Field(max_length=3)

    def figures(self) -> list[Figure]:
        excess = f"excess risk (observed less predicted, by time {float(f'{self.horizon:.4g}'):,.10g})"
        return [
            Figure("concordance", "0.5 is guessing, 1 is perfect", self.concordance, 0.5),
            Figure(excess, "the calibration: 0 is best", self.excess_risk, 0.5),
        ]


@dataclass(frozen=True)
class RiskLifeTables(LifeTable):
    """A life table for each group of risk scores: [groups, knots, 2]. Bound: a row is in one of them."""

    cuts: Floats = field(default_factory=lambda: np.zeros(0))
    stage = "score"

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.cuts) + 1, *super().shape)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        positions, values = super().entries(rows)
        return positions + np.searchsorted(self.cuts, rows.x[:, :1]) * 2 * len(self.knots), values


def score_survival(
    curator: Asker, knots: Floats, event_shares: Floats, horizon: float, scores: Floats, risks: Floats
) -> SurvivalScore:
    """`scores` stand in for the rows' risk scores, in order, and `risks` are theirs by the horizon."""
    (count,), _ = curator.ask(RowCount(), _COUNT_SHARE)
    fineness = (max(count, FEWEST_ROWS) * event_shares.sum() * min(curator.mu, 2)) ** _POWER
    groups = 3 * int(np.clip(_GROUPS_A_THIRD * fineness, 1, _MOST_A_THIRD))
    pieces, events = max(int(_PIECES_FACTOR * fineness), _FEWEST_PIECES), np.r_[0, np.cumsum(event_shares)]
    places = (events / events[-1] + np.linspace(0, 1, len(knots))) / 2  # even in events, and not too long
    knots = np.interp(np.linspace(0, 1, pieces + 1), places, knots)
    knots = np.union1d(np.delete(knots, 1 + np.abs(knots[1:-1] - horizon).argmin()), [horizon])
    cuts = np.quantile(scores, np.arange(1, groups) / groups)
    table, sigma = curator.ask(RiskLifeTables(knots, cuts), curator.remaining)
    table[:, -1, 1] = 0  # no piece follows the last knot

    variances = sigma**2 + np.maximum(table, 0) + 0.5 / table[0].size
    random = np.random.default_rng(0)
    draws = table + np.sqrt(variances) * random.standard_normal((DRAWS, *table.shape))
    predicted = np.array([part.mean() for part in np.split(risks, np.searchsorted(scores, cuts))])
    sizes = np.maximum(table.sum(axis=(1, 2)), 1).reshape(3, -1)
    typical = np.average(predicted.reshape(3, -1), axis=1, weights=sizes)
    thirds = draws.reshape(DRAWS, 3, -1, *table.shape[1:]).sum(axis=2)
    observed = _risks(thirds, int(np.searchsorted(knots, horizon)))
    observed += _GROUPING_ERROR * random.standard_normal((DRAWS, 1))
    return SurvivalScore(
        confidence=CONFIDENCE,
        units=max(float(count), 0.0),
        concordance=Estimate.of(_concordance(draws), 1),
        horizon=horizon,
        excess_risk=Estimate.of(np.average(observed - typical, axis=1, weights=sizes.sum(axis=1)), 1, -1),
        calibration=[
            RiskPoint(typical=p, observed=Estimate.of(o, 1)) for p, o in zip(typical, observed.T, strict=True)
        ],
    )


def _risks(tables: Floats, pieces: int) -> Floats:
    """Of the event within the first few pieces, by the actuarial method."""
    events, outliving = tables[..., :pieces, 1], survivors(tables)[..., :pieces]
    return np.asarray(1 - np.clip(outliving / np.maximum(events + outliving, 1e-9), 0, 2).prod(axis=-1))


def _concordance(tables: Floats) -> Floats:
    """[draws, groups, knots, 2] to [draws]. Two events in one piece count as tied, all but a part.

    In a long piece, such a pair is ordered somewhat as the other pairs are.
    """
    events, outliving = tables[..., :-1, 1], survivors(tables)  # [draws, groups, pieces]
    right = (events * (np.cumsum(outliving, axis=1) - outliving / 2)).sum(axis=(1, 2))
    # That counts rows in one group as tied. If densities are linear across a group, this is what they add.
    within = (events[:, 1:] * outliving[:, :-1] - events[:, :-1] * outliving[:, 1:]).sum(axis=(1, 2))
    groups, in_piece = tables.shape[1], events.sum(axis=1)
    right += within / 12 * groups / (groups - 1)
    tied = (in_piece**2).sum(axis=1) / 2 * (1 - 1 / (events.shape[2] + 1))
    pairs = (in_piece * outliving.sum(axis=1)).sum(axis=1) + tied
    concordance = np.clip((right + tied / 2) / np.maximum(pairs, 1e-9), -0.5, 1.5)
    # Where there may be no event, any value is possible.
    return np.where((pairs > 0) & (in_piece.sum(axis=1) > 0), concordance, np.arange(len(tables)) % 2)
