"""A binning, an intercept, a list of terms and a link."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushtab.arrays import Floats
from hushtab.models.terms import ColumnBins, Term
from hushtab.outcomes.interface import Outcome
from hushtab.preprocess.binning import Binning

Part = tuple[int, ...]  # some columns, ascending
_ROWS_AT_ONCE = 2048  # more rows outgrow the processor's cache, and fewer pay Python's cost for each term


@dataclass(frozen=True)
class AdditiveModel:
    """A prediction is `outcome.inverse_link` of the intercept plus every term's effect at the row's bins."""

    binning: Binning
    intercept: Floats  # [width]
    terms: tuple[Term, ...]  # first each column's main effect, in order
    outcome: Outcome

    @cached_property
    def parts(self) -> dict[Part, list[Term]]:
        """The terms, grouped by the columns that they read: first every column alone, in order."""
        parts: dict[Part, list[Term]] = {}
        for term in self.terms:
            parts.setdefault(tuple(sorted(set(term.columns))), []).append(term)
        return parts

    def raw(self, x: Floats) -> Floats:
        """Encoded rows [rows, columns] to raw predictions [width, rows]. Exact, so rows are independent."""
        raw = np.repeat(self.intercept[:, None], len(x), axis=1)
        for start in range(0, len(x), _ROWS_AT_ONCE):
            bins, total = self.binning.of(x[start : start + _ROWS_AT_ONCE]), raw[:, start:][:, :_ROWS_AT_ONCE]
            for term in self.terms:
                total += term.effect(bins)
        return raw

    def explain(self, x: Floats) -> Floats:
        """What each of `parts` adds to each row's raw predictions: [rows, parts, width]."""
        bins = self.binning.of(x)
        return np.stack([self._added(part, bins) for part in self.parts], axis=1)

    def effect_of(self, part: Part, values: Floats) -> Floats:
        """What one part adds, [rows, width], at encoded values of its own columns, [rows, len(part)]."""
        bins = Binning(tuple(self.binning.columns[column] for column in part)).of(values)
        return self._added(part, dict(zip(part, bins, strict=True)))

    def _added(self, part: Part, bins: ColumnBins) -> Floats:
        return np.asarray(sum(term.effect(bins) for term in self.parts[part])).T
