"""Private preprocessing: from loose public bounds to centred, whitened features.

Everything in a `Basis` is a function of noisy sums, so it may be published.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.preprocess.bands import banded
from hushtab.preprocess.binning import Binning, Lookup
from hushtab.preprocess.locating import locate
from hushtab.preprocess.marginals import KNOT_OF_BIN, KNOTS, Marginal, measure_marginals
from hushtab.privacy.queries import Asker
from hushtab.privacy.rowwise import pack
from hushtab.tables.layout import Layout, Range

VARIANCE_FLOOR = 0.01  # added to a feature's, so that one that seems constant is not magnified
_MOST_DEGREES, _MOST_LEVELS, _MOST_ORDERED = 4, 200, 40  # a column: each feature takes a part of the clip
_EVEN_PART = 0.1  # of the weights that polynomials are orthonormal under: it tames them where values are few
_RARE_SHARE = 0.02  # added to a level's variance: more shrinks rare levels, and less lets them fill the clip
_MOST_FEATURES = 1200  # or one a column, if that is more; trends and missing values come on top


class Kind(IntEnum):
    INTERCEPT = 0
    LINEAR = 1  # a polynomial's kind is its degree
    QUADRATIC = 2
    CUBIC = 3
    QUARTIC = 4
    LEVEL = 5
    MISSING = 6
    PAIR = 7
    TREND = 8  # along the listed order of a category's levels, which often means something


@dataclass(frozen=True)
class Basis:
    rows: float  # the noisy count
    marginals: tuple[Marginal, ...]
    lookup: Lookup  # computes the features; the first is the constant 1
    kind: Integers  # [features]
    column: Integers  # [features]; -1 for the constant
    variance: Floats  # [features]
    support: Floats  # [features]: the share of rows that a feature tells apart from the rest
    skew: Floats  # [features]: positive where high values are the unusual ones
    directions: Integers  # [columns]: as declared

    @property
    def signs(self) -> Floats:
        """[features]: the sign of the weight that its column's direction implies, or 0 if it implies none."""
        signs = [np.zeros(1)]
        for table, direction in zip(self.lookup.tables, self.directions, strict=True):
            signs.append(direction * np.sign(table[-2].astype(float) - table[0]))
        is_flag = np.array([len(table) == 3 for table in self.lookup.tables])[self.column]
        follows_order = np.isin(self.kind, (Kind.LINEAR, Kind.TREND)) | (is_flag & (self.kind == Kind.LEVEL))
        return np.asarray(np.concatenate(signs) * follows_order)


def fit_binning(
    curator: Asker, layout: Layout, rows: float, in_bands: bool = False, least_share: float = 0.0
) -> Binning:
    ranges = {j: column for j, column in enumerate(layout.columns) if isinstance(column, Range)}
    edges = locate(curator, ranges, rows, least_share=least_share)
    return Binning.over(layout, lambda j: banded(edges[j], ranges[j]) if in_bands else edges[j])


def fit_basis(curator: Asker, layout: Layout, rows: float, binning: Binning | None = None) -> Basis:
    """With the count of `rows`, this spends from 3% of the budget to about a quarter (49% at the worst)."""
    binning = binning or fit_binning(curator, layout, rows)
    marginals = measure_marginals(curator, binning, rows)
    most = _features_per_column(binning)
    tables, facts = [], [(int(Kind.INTERCEPT), -1, 1.0, 1.0, 0.0)]
    for column, marginal in enumerate(marginals):
        table, kinds, support = (_polynomials if binning.is_number(column) else _levels)(marginal, most)
        if marginal.missing:
            table = np.column_stack([table, _indicators(marginal, np.array([len(marginal.given)]))])
            kinds, support = [*kinds, Kind.MISSING], [*support, marginal.missing]
        variance = marginal.shares @ table**2
        skew = marginal.shares @ table**3 / (variance + VARIANCE_FLOOR) ** 1.5
        facts += zip(kinds, [column] * len(kinds), variance, support, skew, strict=True)
        tables.append(pack(_between_knots(table) if binning.is_number(column) else table))
    kind, owner, variance, supports, skew = map(np.array, zip(*facts, strict=True))
    lookup, directions = Lookup(binning, tuple(tables)), np.array([c.direction for c in layout.columns])
    return Basis(rows, marginals, lookup, kind, owner, variance, supports, skew, directions)


def _features_per_column(binning: Binning) -> int:
    """The largest allowance under which all columns together stay within _MOST_FEATURES."""
    wanted = np.array([_MOST_DEGREES if not isinstance(c, int) else c - (c == 2) for c in binning.columns])
    totals = np.minimum(wanted, np.arange(1, _MOST_LEVELS + 1)[:, None]).sum(axis=1)  # they never fall
    return max(int((totals <= _MOST_FEATURES).sum()), 1)


def _polynomials(marginal: Marginal, most: int) -> tuple[Floats, list[int], list[float]]:
    """Centred polynomials in the rank, orthonormal under a smoothed histogram: [knots + 1, degrees]."""
    degrees = min(most, _MOST_DEGREES)
    root_weights = np.sqrt((1 - _EVEN_PART) * marginal.given + _EVEN_PART / KNOTS)[:, None]
    powers = np.vander(np.linspace(-1, 1, KNOTS), degrees + 1, increasing=True)
    orthonormal, triangle = np.linalg.qr(powers * root_weights)
    table = (orthonormal * np.sign(triangle.diagonal()))[:, 1:] / root_weights
    table = np.vstack([table - marginal.given @ table, np.zeros(degrees)])
    return table, list(range(1, degrees + 1)), [1 - marginal.given.max()] * degrees


def _levels(marginal: Marginal, most: int) -> tuple[Floats, list[int], list[float]]:
    """Indicators of the most frequent levels; of two, the rarer alone says all."""
    by_frequency = np.argsort(-marginal.given)
    chosen = by_frequency[1:] if len(by_frequency) == 2 else np.sort(by_frequency[:most])
    table, support = _indicators(marginal, chosen), list(marginal.given[chosen])
    kinds = [int(Kind.LEVEL)] * len(chosen)
    if 3 <= len(chosen) == len(by_frequency) <= _MOST_ORDERED:
        return np.column_stack([table, _trend(marginal)]), [*kinds, Kind.TREND], [*support, 1 - max(support)]
    return table, kinds, support


def _trend(marginal: Marginal) -> Floats:
    """Each level's place in the list, centred and scaled: [bins]."""
    given = marginal.given
    places = np.cumsum(given) - given / 2 + np.linspace(0, 1, len(given))  # by rank and by code alike
    places -= given @ places
    return np.append(places / np.sqrt(given @ places**2 + _RARE_SHARE), 0)


def _indicators(marginal: Marginal, levels: Integers) -> Floats:
    """Centred, and scaled to a variance near 1 unless the level is rare: [bins, levels]."""
    shares = marginal.shares[levels]
    hits = np.arange(len(marginal.given) + 1)[:, None] == levels
    return np.asarray((hits - shares) / np.sqrt(shares + _RARE_SHARE))


def _between_knots(table: Floats) -> Floats:
    """[knots + 1, features] to [bins, features]."""
    lower, weight = KNOT_OF_BIN.astype(int), KNOT_OF_BIN[:, None] % 1
    return np.vstack([table[lower] * (1 - weight) + table[lower + 1] * weight, table[-1]])
