"""The bounds that a schema leaves out of its outcome and its weights."""

from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.preprocess.discovery import budget, ranges
from hushtab.preprocess.discovery.histograms import noisy_histograms
from hushtab.privacy.queries import Asker, Rows, SparseSum
from hushtab.tables.schema import Column, DeclaredOutcome, Weight

_WEIGHT_BOUNDS = np.outer(2.0 ** np.arange(-30, 40), [1, 1.5]).ravel()
_FEWEST_AT_BOUND = 0.002  # of the rows
# A bound that noise set far above the weights would leave no signal, so a far bin must stand out more.
_CLEAR_SIGMAS, _MORE_SIGMAS_A_BIN = 3.4, 0.13


def complete_outcome(
    curator: Asker, target: str, declared: DeclaredOutcome, rows: float, price: budget.Price
) -> tuple[DeclaredOutcome, list[str]]:
    """The outcome with loose bounds, found as a column's are, and the columns in which nothing showed."""
    low = declared.min if declared.type == "number" else 0
    columns = {target: Column(type="number", min=low, max=declared.max)}
    if declared.exposure:
        columns[declared.exposure] = Column(type="number", min=0, max=declared.max_exposure)
    wanted = {name: column for name, column in columns.items() if not column.is_complete}
    seen = noisy_histograms(curator, wanted, rows, price)
    columns |= {name: ranges.by_magnitude(column, seen[name]) for name, column in wanted.items()}
    found = {"min": columns[target].min if declared.type == "number" else None, "max": columns[target].max}
    found["max_exposure"] = columns[declared.exposure].max if declared.exposure else None
    unseen = [name for name in wanted if not ranges.shows_a_range(seen[name])]
    return DeclaredOutcome(**dict(declared) | found), unseen


def complete_weight(curator: Asker, declared: Weight, rows: float) -> Weight:
    """The bound is tight, since the noise grows with it. Weights too rare to show are trimmed to it."""
    counts, sigma = curator.ask(WeightCounts(declared.column), budget.WEIGHTS.share(1, rows, curator.mu))
    # Weights that are spread thinly may fill no one bin, but they fill several together.
    densest = int(np.convolve(counts, [1, 2, 1], "same").argmax())
    sigmas = _CLEAR_SIGMAS + _MORE_SIGMAS_A_BIN * np.abs(np.arange(len(counts)) - densest)
    clear = np.flatnonzero(counts > np.maximum(sigmas * sigma, _FEWEST_AT_BOUND * rows))
    last = max(clear[-1], densest) if len(clear) else min(densest + 1, len(counts) - 1)
    return Weight(column=declared.column, max=float(_WEIGHT_BOUNDS[last]))


@dataclass(frozen=True)
class WeightCounts(SparseSum):
    """Counts the weights by the first bound that holds them. Bound: a row adds one 1."""

    column: str
    stage = "discovery"
    bound = 1.0
    shape = (len(_WEIGHT_BOUNDS),)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        bins = np.searchsorted(_WEIGHT_BOUNDS[:-1], rows.cells.numbers(self.column))
        return bins[:, None], np.ones((len(rows), 1))
