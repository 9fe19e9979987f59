"""Which rows are near each other, in a distance that needs no model."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import pairwise_distances_argmin
from sklearn.neighbors import NearestNeighbors

from hushtab.arrays import Floats, Integers
from hushtab.tables.layout import Layout, Range

_RANK_SCALE = 2.0  # two random numbers then lie about as far apart as two random categories
_MOST_LEVELS = 64  # per column: the commonest get an indicator each
# Near copies are within this share of the distance from either to its tenth neighbour.
_NEAR_SHARE, _AROUND = 0.3, 10


class Embedding:
    """Places rows in Euclidean space. Numbers count by their rank in `x`, and categories by being equal."""

    def __init__(self, x: Floats, layout: Layout) -> None:
        self._ranks: dict[int, tuple[Floats, Floats]] = {}  # column: its values, and their mid-ranks
        indicators: list[tuple[float, float, float]] = []  # column, level, weight
        for column, spec in enumerate(layout.columns):
            cells = x[:, column]
            values, counts = np.unique(cells[np.isfinite(cells)], return_counts=True)
            if isinstance(spec, Range):
                if len(values):
                    self._ranks[column] = values, (counts.cumsum() - counts / 2) / counts.sum()
            elif len(values) == 2 and counts.sum() == len(x):
                indicators.append((column, values[0], 1.0))  # of two levels, one indicator says all
            else:
                commonest = values[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
                indicators += [(column, level, 0.5**0.5) for level in commonest]
        self._columns, self._levels, self._weights = np.array(indicators).reshape(-1, 3).T

    def __call__(self, x: Floats) -> Floats:
        """[rows, dimensions]. A missing number lies at the median."""
        ranks = [np.nan_to_num(np.interp(x[:, j], *knots), nan=0.5) for j, knots in self._ranks.items()]
        levels = (x[:, self._columns.astype(int)] == self._levels) * self._weights
        # The constant keeps one dimension even if every cell is missing.
        return np.column_stack([np.zeros(len(x)), *(_RANK_SCALE * rank for rank in ranks), levels])


def nearest(queries: Floats, points: Floats) -> Integers:
    return np.asarray(pairwise_distances_argmin(queries, points))


def neighbours(points: Floats, count: int) -> tuple[Floats, Integers]:
    """The distances to the others that are nearest to each point, and which they are: [points, `count`]."""
    distances, others = NearestNeighbors(n_neighbors=min(count, len(points) - 1)).fit(points).kneighbors()
    return distances, others


def near_copies(points: Floats) -> Integers:
    """A group for each point. Two share one if they are much nearer to each other than to those around."""
    distances, others = neighbours(points, _AROUND)
    reach = _NEAR_SHARE * distances[:, -1]
    own, rank = np.nonzero(distances < np.minimum(reach[:, None], reach[others]))
    links = coo_array((np.ones(len(own)), (own, others[own, rank])), shape=(len(points),) * 2)
    return np.asarray(connected_components(links, directed=False)[1])
