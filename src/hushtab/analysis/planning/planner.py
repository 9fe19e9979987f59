"""Decides what to simulate for a request, and turns the results into a plan."""

import math
from functools import partial

import numpy as np
from scipy.special import ndtr, ndtri

from hushtab.analysis.planning import ranges
from hushtab.analysis.planning.public import TEST_SHARE, PublicTable
from hushtab.analysis.planning.request import FEWEST_ROWS, MOST_ROWS, Request
from hushtab.analysis.planning.result import Budget, Need, Plan, ScoreRange, two_digits_up
from hushtab.analysis.planning.simulation import Series, discovery_share, simulate
from hushtab.analysis.planning.synthetic import Guesses
from hushtab.analysis.planning.trials import Fit, Trial
from hushtab.arrays import Floats
from hushtab.preprocess.discovery.discover import discovers_keys
from hushtab.privacy.guarantee import Guarantee, epsilon_for

USUAL_HOLDOUT = 0.2
# The reverse questions need the whole curve: by signal, and with no noise by rows.
_SIGNALS = 10 * 3.0 ** np.array([0, 1, 2, 3, 4, 5, 6, 7, 9, 12])
_FEWER_ROWS, _TRIALS_ON_CURVE = (30, 150, 750), 10
_DISTINCT = 1.6  # a signal within this factor of a budget's needs no fits of its own
_NORMAL_80 = float(ndtri((1 + ranges.CONFIDENCE) / 2))
_LEAST_EPSILON, _MOST_EPSILON = 0.001, 100


class Planner:
    def __init__(self, request: Request, source: Guesses | PublicTable) -> None:
        self._request, self._source = request, source
        self._guarantees = request.guarantees(discovers_keys=discovers_keys(request.schema))
        self._fitted_share = 1 - (request.holdout or 0)
        self._fitted = source.rows * self._fitted_share
        self._holdout = request.holdout or USUAL_HOLDOUT
        self._by_signal = {
            self._fitted * _mu(each): self._series(self._fitted * _mu(each)) for each in self._guarantees
        }
        for guarantee in self._guarantees:
            series = self._by_signal[self._fitted * _mu(guarantee)]
            series.holdout = self._holdout * source.rows, _mu(guarantee)
        self._by_rows: dict[float, Series] = {}
        if request.score is not None:
            self._add_curves()

    def run(self, started: float, notes: list[str]) -> Plan:
        request, every = self._request, [*self._by_signal.values(), *self._by_rows.values()]
        is_settled = simulate(self._source, every, started + request.seconds)
        references = max((series.references for series in every), key=len)
        reference, error = self._reference(np.array(references))
        allowance = ranges.FOR_GUESSES if isinstance(self._source, Guesses) else ranges.FOR_PUBLIC_TABLE
        signals = np.array(sorted(self._by_signal))
        curve = ranges.rising(
            np.array(
                [ranges.strength_range(self._by_signal[s].kept, reference, allowance, error) for s in signals]
            )
        )
        if not is_settled:
            notes.append(
                f"Time ran out after {len(references)} of the simulated tables, so the ranges are rough. "
                "For more, raise --seconds."
            )
        return Plan(
            outcome=request.schema.kind,
            metric=request.metric.key,
            metric_name=request.metric.name,
            guessing=request.metric.guessing,
            source="guesses" if isinstance(self._source, Guesses) else "public table",
            rows=round(self._source.rows),
            columns=self._source.columns,
            without_privacy=round(float(request.metric.score(reference)), 4),
            delta=self._guarantees[0].delta,
            adjacency=request.adjacency,
            holdout=self._holdout,
            confidence=ranges.CONFIDENCE,
            budgets=tuple(self._budget(guarantee, signals, curve) for guarantee in self._guarantees),
            wanted_score=request.score,
            epsilon_needed=self._epsilon_needed(signals, curve),
            trials=len(references),
            notes=tuple(notes),
        )

    def _series(self, signal: float) -> Series:
        left = signal * math.sqrt(1 - discovery_share(self._request.schema, signal))
        return Series(partial(_private, left, self._fitted))

    def _add_curves(self) -> None:
        asked = np.array(list(self._by_signal))
        for signal in _SIGNALS.tolist():
            if np.abs(np.log(asked / signal)).min() > math.log(_DISTINCT):
                self._by_signal[signal] = self._series(signal)
                self._by_signal[signal].most = _TRIALS_ON_CURVE
        for rows in _FEWER_ROWS:
            if rows * _DISTINCT < self._fitted:
                self._by_rows[rows] = Series(partial(_noiseless, rows), most=_TRIALS_ON_CURVE)

    def _reference(self, simulated: Floats) -> tuple[float, float]:
        """The strength with no privacy, and its standard error."""
        expect = self._source.expect if isinstance(self._source, Guesses) else self._request.expect
        if expect is not None:
            return float(self._request.metric.strength(expect)), 0.0
        return float(simulated.mean()), float(simulated.std() * TEST_SHARE**0.5)

    def _budget(self, guarantee: Guarantee, signals: Floats, curve: Floats) -> Budget:
        metric, signal = self._request.metric, self._fitted * _mu(guarantee)
        low, value, high = metric.score(curve[np.searchsorted(signals, signal)]).round(4).tolist()
        width = float(np.median(self._by_signal[signal].widths))
        # A few draws can agree by chance, and less budget never means less luck.
        seen = [series.deviation for other, series in self._by_signal.items() if other >= signal]
        deviation = self._by_signal[signal].deviation and max(filter(None, seen))
        best_guess = min(float(ndtr(guarantee.mu / 2)) + guarantee.extra_delta, 1.0)
        return Budget(
            epsilon=guarantee.epsilon,
            mu=guarantee.mu,
            score=ScoreRange(value, low, high),
            luck=deviation and round(_NORMAL_80 * deviation, 4),
            holdout_width=round(width, 4),
            holdout_is_informative=width < 1 - metric.guessing,
            best_guess=math.ceil(best_guess * 1000) / 1000,  # a bound, so it is rounded up
            rows_needed=self._rows_needed(_mu(guarantee), signals, curve),
        )

    def _need(self, sizes: Floats, curve: Floats) -> Need | None:
        """The high end of the score's range reaches a score first."""
        if self._request.score is None:
            return None
        wanted = float(self._request.metric.strength(self._request.score))
        found = [ranges.first_reaching(sizes, end, wanted) for end in curve.T[::-1]]
        return Need(*(size and two_digits_up(size) for size in found))

    def _epsilon_needed(self, signals: Floats, curve: Floats) -> Need | None:
        terms = self._guarantees[0]
        mus = np.geomspace(signals[0], signals[-1], 200) / self._fitted
        delta = terms.delta - terms.extra_delta
        epsilons = np.array(
            [max(epsilon_for(min(mu * terms.steps, 1000), delta), _LEAST_EPSILON) for mu in mus]
        )
        usable = epsilons <= _MOST_EPSILON
        return self._need(epsilons[usable], _between(mus * self._fitted, signals, curve)[usable])

    def _rows_needed(self, mu: float, signals: Floats, curve: Floats) -> Need | None:
        """More rows dilute the noise. Fewer than were planned for also lower the score with no privacy."""
        fitted = np.geomspace(FEWEST_ROWS, MOST_ROWS, 600)
        known = [*self._by_rows, self._fitted]
        kept = np.minimum([*(series.kept.mean() for series in self._by_rows.values()), 1], 1)
        sampled = np.interp(np.log(fitted), np.log(known), np.maximum.accumulate(kept), left=0)
        return self._need(
            fitted / self._fitted_share, _between(fitted * mu, signals, curve) * sampled[:, None]
        )


def _mu(guarantee: Guarantee) -> float:
    """At which a release's queries run."""
    return guarantee.mu / guarantee.steps


def _private(signal: float, rows: float, trial: Trial) -> Fit:
    return trial.with_rows(rows).private(signal)


def _noiseless(rows: float, trial: Trial) -> Fit:
    return trial.with_rows(rows).reference


def _between(wanted: Floats, signals: Floats, curve: Floats) -> Floats:
    """[wanted, 3]. Below the least signal, nothing is learnt."""
    return np.column_stack([np.interp(np.log(wanted), np.log(signals), end, left=0) for end in curve.T])
