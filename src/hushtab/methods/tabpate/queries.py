"""Synthetic queries. They follow from the schema and from noisy answers, so they are public."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from hushtab.arrays import Floats
from hushtab.methods.tabpate.correlation import correlate
from hushtab.outcomes.classes import NoisyCounts
from hushtab.preprocess.basis import fit_binning
from hushtab.preprocess.marginals import KNOT_OF_BIN, KNOTS, Marginal, measure_marginals
from hushtab.privacy.queries import Answer, Asker, Sum
from hushtab.tables.layout import Layout, Levels

_COVARIANCE_PART = 0.35  # of alpha


def range_queries(layout: Layout, count: int, rng: Generator) -> Floats:
    """Uniform over each column's range or levels. Costs nothing."""
    columns = [
        rng.integers(spec.count, size=count)
        if isinstance(spec, Levels)
        else rng.uniform(spec.low, spec.high, count)
        for spec in layout.columns
    ]
    return np.column_stack(columns).astype(np.float64)


def marginal_queries(
    curator: Asker, layout: Layout, counts: NoisyCounts, alpha: float, count: int, rng: Generator
) -> Floats:
    """Each column on its own, from a noisy histogram. Spends the share `alpha`."""
    left = curator.remaining - alpha
    # Locating takes under half of the budget that it is shown, so some of alpha is left for the histograms.
    binning = fit_binning(_Portion(curator, min(1.0, 2 * alpha)), layout, counts.rows)
    marginals = measure_marginals(curator, binning, counts.rows, share=curator.remaining - left)
    columns = [_draw(*each, count, rng) for each in zip(binning.columns, marginals, strict=True)]
    return np.column_stack(columns)


def joint_queries(
    curator: Asker, layout: Layout, counts: NoisyCounts, alpha: float, count: int, rng: Generator
) -> Floats:
    """Marginal queries, rearranged to follow a noisy covariance. Spends the share `alpha`."""
    queries = marginal_queries(curator, layout, counts, alpha * (1 - _COVARIANCE_PART), count, rng)
    return correlate(curator, queries, layout, counts.rows, alpha * _COVARIANCE_PART, rng)


def _draw(edges: Floats | int, marginal: Marginal, count: int, rng: Generator) -> Floats:
    """Evenly spaced quantiles in a random order, which follow the marginal closer than free draws do."""
    quantiles = (rng.permutation(count) + rng.random(count)) / count / (1 - marginal.missing)
    if isinstance(edges, int):
        values = np.searchsorted(marginal.given.cumsum()[:-1], quantiles).astype(np.float64)
    else:
        widths = np.array([0.5, *[1] * (KNOTS - 2), 0.5])  # an end knot gathers from one side only
        density = np.interp(KNOT_OF_BIN, np.arange(KNOTS), marginal.given / widths)
        values = np.interp(quantiles, density.cumsum()[:-1] / density.sum(), edges)
    return np.where(quantiles < 1, values, np.nan)


@dataclass(frozen=True)
class _Portion:
    """Presents a part of a curator's budget as if it were the whole."""

    curator: Asker
    size: float

    @property
    def mu(self) -> float:
        return float(self.curator.mu * self.size**0.5)

    @property
    def remaining(self) -> float:
        return min(1.0, self.curator.remaining / self.size)

    @property
    def unit(self) -> str:
        return self.curator.unit

    def ask(self, query: Sum, share: float) -> Answer:
        return self.curator.ask(query, share * self.size)

    def ask_together(self, *requests: tuple[Sum, float]) -> Sequence[Answer]:
        return self.curator.ask_together(*((query, share * self.size) for query, share in requests))
