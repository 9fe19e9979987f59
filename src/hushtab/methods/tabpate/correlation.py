"""Gives independent columns the table's correlations: a Gaussian copula from a private covariance."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from hushtab.arrays import Floats, Integers
from hushtab.methods.tabpate.features import BINARY, LEVEL, Features, fit_features
from hushtab.preprocess.binning import Lookup
from hushtab.privacy.queries import Asker, OuterSum, Rows
from hushtab.tables.layout import Layout

_LEVELS_A_COLUMN = 3
_MOST_FEATURES = 300  # the noise has this many entries squared; later columns stay independent


@dataclass(frozen=True)
class Covariance(OuterSum):
    """Bound: a row adds f f' / size, whose norm |f|^2 / size is near 1. The curator clips it to 1.25.

    The features are copied from lookup tables, so no row affects another's.
    """

    lookup: Lookup
    chosen: Integers
    stage = "covariance"
    symmetric = True
    bound = 1.25

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.chosen), len(self.chosen))

    def factors(self, rows: Rows) -> tuple[Floats, Floats]:
        features = self.lookup.features(rows.x)[:, self.chosen] / len(self.chosen) ** 0.5
        return features, features


def correlate(
    curator: Asker, queries: Floats, layout: Layout, rows: float, share: float, rng: Generator
) -> Floats:
    """Reorders each column to follow correlated Gaussian ranks, which keeps its marginal exactly."""
    features = fit_features(queries, layout)
    chosen = _leading_features(features)
    total, sigma = curator.ask(Covariance(features.lookup, chosen + 1), share)
    root = _correlation_root(total * len(chosen) / rows, sigma * len(chosen) / rows)
    gaussian = rng.standard_normal((len(queries), len(chosen))) @ root.T
    result = queries.copy()
    for column in np.unique(features.column[chosen]):
        free = np.flatnonzero(~np.isnan(queries[:, column]))
        values = queries[free, column]
        for position in np.flatnonzero(features.column[chosen] == column):
            free, feature = free[np.argsort(-gaussian[free, position])], chosen[position]
            if features.kind[feature] in (BINARY, LEVEL):
                taken = values == features.level[feature]
                result[free[: taken.sum()], column] = features.level[feature]
                free, values = free[taken.sum() :], values[~taken]
            else:
                result[free, column] = np.sort(values)[::-1]
                free, values = free[:0], values[:0]
        result[free, column] = rng.permutation(values)
    return result


def _leading_features(features: Features) -> Integers:
    """Each number's rank, and each category's commonest levels."""
    place = np.arange(len(features.column)) - np.searchsorted(features.column, features.column)
    wanted = np.flatnonzero((place == 0) | ((features.kind == LEVEL) & (place < _LEVELS_A_COLUMN)))
    return np.sort(wanted[np.argsort(place[wanted], kind="stable")[:_MOST_FEATURES]])


def _correlation_root(moments: Floats, sigma: float) -> Floats:
    """A square root of the correlation matrix, less what noise of deviation `sigma` would explain."""
    size = len(moments)
    trust = 1 / (1 + (2 * sigma / 0.3) ** 2)  # variances are near 1, and the diagonal's noise is double
    spread = np.sqrt(np.clip(1 + trust * (moments.diagonal() - 1), 0.1, None))
    values, vectors = np.linalg.eigh(moments / np.outer(spread, spread) * (1 - np.eye(size)))
    # Pure noise has eigenvalues up to 2 sigma sqrt(size).
    values = np.sign(values) * np.sqrt(np.maximum(values**2 - 4 * sigma**2 * size, 0))
    return np.asarray(vectors * np.sqrt(np.maximum(1 + values, 0.05)))
