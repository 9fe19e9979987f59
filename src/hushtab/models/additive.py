"""A binning, an intercept, a list of terms and a link."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hushtab.arrays import Bools, Floats
from hushtab.models.evidence import Evidence
from hushtab.models.terms import ColumnBins, Product, Term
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
    unseen_levels: Mapping[int, Bools]  # by column: the levels with too few rows to show through the noise
    evidence: tuple[Evidence, ...] = ()  # from each table that it was fitted to; older releases have none

    @cached_property
    def parts(self) -> dict[Part, list[Term]]:
        """The terms, grouped by the columns that they read: first every column alone, in order."""
        parts: dict[Part, list[Term]] = {}
        for term in self.terms:
            parts.setdefault(tuple(sorted(set(term.columns))), []).append(term)
        return parts

    def raw(self, x: Floats) -> Floats:
        """Encoded rows [rows, columns] to raw predictions [width, rows]. Exact, so rows are independent."""
        batches = np.split(x, range(_ROWS_AT_ONCE, len(x), _ROWS_AT_ONCE))
        added = [_total(self.terms, self.binning.of(batch)) for batch in batches]
        return self.intercept[:, None] + np.concatenate(added, axis=1)

    def explain(self, x: Floats) -> Floats:
        """What each of `parts` adds to each row's raw predictions: [rows, parts, width]."""
        bins = self.binning.of(x)
        return np.stack([_total(terms, bins).T for terms in self.parts.values()], axis=1)

    def main_effect(self, column: int) -> Floats:
        """All that one column adds alone, in each of its bins: [bins, width]."""
        return _total(
            self.parts[(column,)], {column: np.arange(self.binning.count(column), dtype=np.int32)}
        ).T

    def centred_effect(self, column: int) -> Floats:
        """The same less its mean over any classes, which changes no prediction."""
        effect = self.main_effect(column)
        return effect - effect.mean(axis=1, keepdims=True) if self.outcome.width > 1 else effect

    def effect_of(self, part: Part, values: Floats) -> Floats:
        """What one part adds, [rows, width], at encoded values of its own columns, [rows, len(part)]."""
        bins = Binning(tuple(self.binning.columns[column] for column in part)).of(values)
        return _total(self.parts[part], dict(zip(part, bins, strict=True))).T


def _total(terms: Sequence[Term], bins: ColumnBins) -> Floats:
    """The sum of their effects. The products share one matrix product, which is much quicker."""
    total = sum(term.effect(bins) for term in terms if not isinstance(term, Product))
    if products := [term for term in terms if isinstance(term, Product)]:
        total += np.array([term.weights for term in products]).T @ [term.feature(bins) for term in products]
    return np.asarray(total)
