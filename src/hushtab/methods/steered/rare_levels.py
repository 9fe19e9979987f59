"""Keeps a level with no rows, or too few to show through the noise, near its column's other levels.

The rows hold nothing that would correct such a level's effect, so the noise on the weights piles up in it. A
rare level's real effect looks the same, so each level that stands out is counted again, far more precisely
than the histograms could. A column's missing values count as a level here.
"""

from dataclasses import dataclass, replace

import numpy as np

from hushtab.arrays import Bools, Floats, Integers
from hushtab.methods.steered.state import State
from hushtab.preprocess.basis import Kind
from hushtab.preprocess.binning import Binning, Lookup
from hushtab.privacy.queries import Asker, Rows, VectorSum
from hushtab.privacy.rowwise import FEATURE_UNIT, pack

# Any level may lie this far from its column's mean, in log odds. The limit rises steeply once the level's
# likely share of the rows, or its squared z-score, passes these. Lower ones let more noise through.
_ALWAYS_ALLOWED, _ENOUGH_SHARE, _ENOUGH_SQUARED_Z = 0.2, 0.018, 14.0
_SHARE_POWER, _Z_POWER = 2.5, 4
_CERTAIN_Z, _WORTH_COUNTING = 4.5, 0.3  # short of the first, a level is counted if it lies beyond the second
_CLEAR_Z, _RARE_SHARE = 3.0, 0.1  # a prediction from a level that is short of both draws a warning
_MOST_BUDGET, _FINEST_ROWS, _FINEST_SHARE = 0.03, 3, 0.002  # for the count, and the least noise worth buying
_MOST_OF_REST = 0.2  # where little of the budget is left
_CHEAP_BUDGET = 0.01  # at this cost or less, levels that do not stand out are counted too
_MOST_COUNTED = 40  # the more levels that are counted, the more rows are split between several


@dataclass(frozen=True)
class LevelCounts(VectorSum):
    """Bound: a row in k of the levels adds 1 / sqrt(k) to each, which is 1 long. Few rows are in several."""

    binning: Binning
    columns: Integers
    levels: Integers  # one bin in each of those columns
    stage = "histograms"
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.levels),)

    def vectors(self, rows: Rows) -> Floats:
        hits = self.levels == rows.derived(self.binning)[self.columns].T
        return np.asarray(hits / np.sqrt(np.maximum(hits.sum(axis=1, keepdims=True), 1)))


class RareLevels:
    """Its arrays have an entry for each level of each category, and for each column's missing values."""

    def __init__(self, curator: Asker, state: State) -> None:
        self._curator, self._state, basis = curator, state, state.problem.basis
        self._binning, entries = basis.lookup.binning, []
        for column, marginal in enumerate(basis.marginals):
            count = self._binning.count(column)
            for level in [-1] if self._binning.is_number(column) else range(count):
                entries.append((column, level % count, marginal.shares[level], *marginal.seen[level]))
        self._column, self._level, self._likely, self._seen, self._error = map(
            np.array, zip(*entries, strict=True)
        )
        self._starts = np.searchsorted(self._column, np.arange(len(basis.marginals) + 1))  # of each column's
        is_rare = (self._likely > 0) & (self._likely < _RARE_SHARE)
        self._in_doubt = is_rare & (self._seen < _CERTAIN_Z * self._error)
        self._passed_over = np.zeros(len(self._level), bool)  # in doubt, and too mild to be counted again
        wanted = (curator.mu * max(_FINEST_ROWS, _FINEST_SHARE * state.rows)) ** -2
        most = min(_MOST_BUDGET, _MOST_OF_REST * curator.remaining)
        self.share = min(wanted, most) if self._in_doubt.any() else 0.0  # kept back for `count`

    def count(self) -> None:
        """Late in the rounds: spends `share` on the doubtful levels that stand out, if any do."""
        excess = self._distances() * self._in_doubt - _WORTH_COUNTING * (self.share > _CHEAP_BUDGET)
        self._passed_over = self._in_doubt & (excess <= 0)
        if (excess > 0).any():
            self._count(np.argsort(-excess)[: min((excess > 0).sum(), _MOST_COUNTED)])

    def shrink(self) -> tuple[Lookup, dict[int, Bools]]:
        """The features, with each level's scaled towards their mean of zero if need be.

        Also gives the levels that never showed through the noise, for each category that has any.
        """
        lookup, squared_z = self._state.problem.basis.lookup, self._squared_z()
        factors = np.minimum(self._allowed(squared_z) / (self._distances() + 1e-9), 1)
        is_unseen = (squared_z < _CLEAR_Z**2) & (self._likely < _RARE_SHARE)
        tables, unseen = [], {}
        for column, table in enumerate(lookup.tables):
            own, by_bin = self._entries_of(column), np.ones((len(table), 1))
            by_bin[self._level[own], 0] = factors[own]
            tables.append(pack(table / FEATURE_UNIT * by_bin) if factors[own].min() < 1 else table)
            if is_unseen[own][:-1].any():
                unseen[column] = is_unseen[own][:-1]
        return replace(lookup, tables=tuple(tables)), unseen

    def _entries_of(self, column: int) -> slice:
        return slice(self._starts[column], self._starts[column + 1])

    def _distances(self) -> Floats:
        """Of each level's effect from its column's mean: in log odds, if there are two classes."""
        basis, weights, effects = self._state.problem.basis, self._state.fitted_weights, []
        for column, table in enumerate(basis.lookup.tables):
            own = weights[np.flatnonzero(basis.column == column)]
            effects.append(table[self._level[self._entries_of(column)]] / FEATURE_UNIT @ own)
        return np.asarray(np.sqrt(2 * (np.vstack(effects) ** 2).sum(axis=1) / self._state.outcome.dimensions))

    def _allowed(self, squared_z: Floats) -> Floats:
        by_share, by_z = self._likely / _ENOUGH_SHARE, squared_z / _ENOUGH_SQUARED_Z
        # The last round may move a level that was passed over, and its coarse count cannot vouch for that.
        most = np.where(self._passed_over, _WORTH_COUNTING / _ALWAYS_ALLOWED, np.inf)
        by_share = np.minimum(by_share**_SHARE_POWER, most)
        return np.asarray(_ALWAYS_ALLOWED * np.maximum(by_share, by_z**_Z_POWER).clip(min=1))

    def _squared_z(self) -> Floats:
        """The evidence that a level has rows: its counts and its indicator's gradient, else pure noise."""
        basis, squared_z = self._state.problem.basis, np.maximum(self._seen / self._error, 0) ** 2
        peaks = np.concatenate([[0], *(table.argmax(axis=0) for table in basis.lookup.tables)])  # [features]
        of_level, of_missing = self._starts[basis.column] + peaks, self._starts[basis.column + 1] - 1
        for kind, entries in (Kind.LEVEL, of_level), (Kind.MISSING, of_missing):
            squared_z[entries[basis.kind == kind]] += self._state.gradient_total.squared_z[basis.kind == kind]
        return np.asarray(squared_z)

    def _count(self, chosen: Integers) -> None:
        query = LevelCounts(self._binning, self._column[chosen], self._level[chosen])
        counts, sigma = self._curator.ask(query, self.share)
        seen, error = counts / self._state.rows, sigma / self._state.rows
        gain = self._error[chosen] ** 2 / (self._error[chosen] ** 2 + error**2)
        self._seen[chosen] += gain * (seen - self._seen[chosen])
        self._error[chosen] = error * gain**0.5
        # About the posterior mean, for a share that cannot be negative.
        self._likely[chosen] = np.hypot(np.maximum(self._seen[chosen], 0), 0.7 * self._error[chosen])
