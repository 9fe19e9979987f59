"""A number's distribution from its noisy Haar counts, and the bins to count it in. All is post-processing.

Edges are the roundest numbers near where they are wanted. So a value that many rows share, such as 0 or 36,
becomes an edge, and a quartile that falls on it comes out exactly.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.optimize import isotonic_regression

from hushtab.analysis.describing.intervals import Interval, Noisy, Z
from hushtab.analysis.describing.queries import haar_paths
from hushtab.arrays import Floats
from hushtab.preprocess.discovery.histograms import SURE_SIGMAS
from hushtab.tables.layout import Range

_SMALLEST = 1e-10  # of the range: the first bins are logarithmic down to this
_LINEAR_PART, _FINE_GRID = 0.4, 2001
_HEDGE = 0.12  # of the new bins are spread as the last ones were, in case noise misled
_ROUNDING_REACH = 0.5  # in deviations of the noise: how far a quantile may move, to be a rounder number
_WIDEST_RANKS = 0.25  # with a wider margin, a quartile cannot be told from the median or an extreme
_TAIL_SIGMAS, _TAILS = 2.5, (0.0005, 0.2)  # the share of values past the last that shows through the noise
_ROOM_FOR_TAIL, _NEAR_ENOUGH = 2.0, 2.0
_DIGITS = 17


@dataclass(frozen=True, eq=False)
class Distribution:
    edges: Floats  # [bins]
    below: Floats  # [bins]: the noisy share of the values that are at most each edge
    error: Floats  # [bins]: its deviation
    missing: Noisy
    present: Noisy

    @classmethod
    def of(cls, edges: Floats, haar: Floats, sigma: float, size: Noisy) -> "Distribution":
        """From one group's answer to `HaarCounts`, and its number of units."""
        depth = len(edges).bit_length() - 1
        missing = Noisy(float(haar[0]) / depth**0.5, sigma**2 / depth)
        present, weights = size.less(missing), _cumulative_weights(depth)
        units = max(present.value, present.variance**0.5)
        excess = weights @ haar / units  # over what evenly filled bins would give
        variance = sigma**2 * (weights**2).sum(axis=1) + np.minimum(excess**2, 1) * present.variance
        even = np.arange(1, len(edges) + 1) / len(edges)
        return cls(edges, even + excess, np.sqrt(variance) / units, missing, present)

    @cached_property
    def ranks(self) -> Floats:
        """`below`, made to rise from 0 to 1."""
        return np.append(np.clip(isotonic_regression(self.below[:-1]).x, 0, 1), 1.0)

    @property
    def noise(self) -> float:
        """A typical error in rank."""
        return float(np.sqrt(np.mean(self.error**2)))

    @property
    def tail(self) -> float:
        """The least share that shows through the noise."""
        return float(np.clip(_TAIL_SIGMAS * self.noise, *_TAILS))

    @property
    def fullest(self) -> tuple[float, float]:
        """The fullest bin's share of the values, and its upper edge. Bins with one edge count as one."""
        edges, place = np.unique(self.edges, return_inverse=True)
        shares = np.bincount(place, np.diff(self.ranks, prepend=0))
        return float(shares.max()), float(edges[shares.argmax()])

    @property
    def crowds_its_top(self) -> bool:
        """Whether values surely lie in the last hundredth of the range, as clipped ones do."""
        place = np.searchsorted(self.edges, self.edges[-1] - (self.edges[-1] - self.edges[0]) / 100)
        return bool(1 - self.below[place] > SURE_SIGMAS * self.error[place] > 0)

    def at(self, rank: float, reach: float = 0.0) -> float:
        """The first edge to reach this rank, or the roundest of those that reach one within `reach` of it."""
        first, best, last = np.searchsorted(self.ranks, np.clip([rank - reach, rank, rank + reach], 0, 1))
        places = np.arange(first, last + 1)
        by_nearness = self.edges[places[np.argsort(np.abs(places - best), kind="stable")]]
        rounded = _roundings(by_nearness, np.abs(by_nearness).max())
        return float(by_nearness[(rounded == by_nearness).argmax() % len(by_nearness)])

    def quantile(self, rank: float) -> Interval:
        """The least value that this share of the values do not exceed.

        The interval inverts the test at each edge. It misses only if noise misleads at one of the two edges
        around the truth, so it assumes nothing of how the values lie within a bin.
        """
        may_reach = np.flatnonzero(self.below + Z * self.error >= rank)
        may_not = np.flatnonzero(self.below - Z * self.error < rank)
        low = self.edges[max(may_reach[0] - 1, 0)]  # the last edge always reaches
        high = self.edges[may_not[-1] + 1 if len(may_not) else 0]
        value = float(np.clip(self.at(rank, _ROUNDING_REACH * self.noise), low, high))
        return Interval(value, float(low), float(high)).lost_if(Z * self.noise > _WIDEST_RANKS)

    def refined(self, depth: int) -> Floats:
        """Edges of bins that should hold about equal shares."""
        ranks = (1 - _HEDGE) * self.ranks + _HEDGE * np.arange(1, len(self.edges) + 1) / len(self.edges)
        cuts = np.interp(np.linspace(0, 1, 2**depth - 1), ranks, self.edges)
        shares = np.diff(ranks, prepend=0)
        fullest_first = np.argsort(-shares, kind="stable")
        # A crowded bin may be one tied value, so its edge must stay an edge.
        return _round_edges(cuts, self.edges[fullest_first[shares[fullest_first] > 2 / 2**depth]])

    def clipping_range(self) -> Range:
        """For a mean, whose noise grows with its range: the values that show, and room for a tail beyond."""
        least, most = float(self.edges[0]), float(self.edges[-1])
        first, middle, last = map(self.at, (self.tail, 0.5, 1 - self.tail))
        room = _ROOM_FOR_TAIL * np.array([middle - first, last - middle])
        room = np.maximum(room, room.max() / 2)  # one side may show no spread, as with many zeros
        low, high = roundest(
            np.array([first - 1.2 * room[0], last + room[1]]),
            np.array([first - room[0], last + 1.2 * room[1]]),
        )
        low, high = max(float(low), least), min(float(high), most)
        is_worth_it = 0 < high - low < (most - least) / _NEAR_ENOUGH
        return Range(low, high) if is_worth_it else Range(least, most)


def first_edges(bounds: Range, depth: int) -> Floats:
    """Spread over public bounds, partly evenly and partly by order of magnitude."""
    anchor, width = min(max(0.0, bounds.low), bounds.high), bounds.high - bounds.low
    first, last = np.arcsinh((np.array([bounds.low, bounds.high]) - anchor) / width / _SMALLEST)
    logs = np.linspace(first, last, _FINE_GRID)
    values = anchor + np.sinh(logs) * _SMALLEST * width
    values[[0, -1]] = bounds.low, bounds.high
    ranks = _LINEAR_PART * (values - bounds.low) / width + (1 - _LINEAR_PART) * np.linspace(0, 1, _FINE_GRID)
    return _round_edges(np.interp(np.linspace(0, 1, 2**depth - 1), ranks, values))


def roundest(lows: Floats, highs: Floats) -> Floats:
    """A number with the fewest digits above each low and up to its high. The high, if there is none."""
    sizes = np.maximum(np.abs(lows), np.abs(highs))
    found = np.concatenate([_roundings(each, sizes)[:, None] for each in ((lows + highs) / 2, highs)], axis=1)
    found = np.vstack([found.reshape(-1, len(lows)), highs])
    fits = (found > lows) & (found <= highs)
    fits[-1] = True
    return np.asarray(found[fits.argmax(axis=0), np.arange(len(lows))])


def _roundings(values: Floats, sizes: Floats | float) -> Floats:
    """[digits, values]: from 0 to the values themselves, with one more decimal each time."""
    largest = np.floor(np.log10(np.maximum(sizes, 1e-200)))
    decimals = np.arange(-2, _DIGITS)[:, None] - largest
    # Whole powers of ten are exact, so that 0.1 here is the 0.1 that a cell is read as.
    up, down = 10.0 ** np.maximum(decimals, 0), 10.0 ** np.maximum(-decimals, 0)
    return np.vstack([np.rint(values * up / down) * down / up + 0.0, values])


def _round_edges(cuts: Floats, kept: Floats | None = None) -> Floats:
    """Both ends, and between each two cuts the first number to be kept there, or else the roundest."""
    cuts = np.clip(np.maximum.accumulate(cuts), cuts[0], cuts[-1])
    edges = np.concatenate([cuts[:1], roundest(cuts[:-1], cuts[1:]), cuts[-1:]])
    if kept is not None:
        places, firsts = np.unique(np.searchsorted(cuts, kept), return_index=True)
        edges[places] = kept[firsts]
    return edges


@cache
def _cumulative_weights(depth: int) -> Floats:
    """[bins, entries]: what each coefficient adds to the count up to each edge."""
    nodes, signs = haar_paths(np.arange(2**depth), depth)
    weights = np.zeros((2**depth, 2**depth))
    np.put_along_axis(weights, nodes, signs / 2.0 ** np.arange(depth, 0, -1), axis=1)
    return np.cumsum(weights, axis=0)
