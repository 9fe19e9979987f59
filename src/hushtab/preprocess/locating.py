"""Finds where each numeric column's values lie inside its loose public bounds.

Work is in *positions*: the bounds mapped to [0, 1], partly linearly and partly logarithmically. A posterior
over logistic distributions is sharpened in rounds, each with the query that the last left most open.
A column that is still far narrower than its posterior is zoomed in on, and located again. If it is narrow
because most of it is zero or a bound, the other values are located apart.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats, blend
from hushtab.preprocess.binning import RANK_BINS
from hushtab.privacy.queries import Asker, Rows, VectorSum, View
from hushtab.tables.layout import Range

CELLS, _ROUNDS = 256, 3  # more rounds narrow further, and each is noisier
_GRID = np.linspace(0, 1, CELLS + 1)
_MISFIT = 0.08  # real columns are not logistic, so no answer is believed more closely than this
_SPREAD = 0.1  # the share of ranks kept for the whole range, wherever the values seem to lie
_BUNCHED = 0.8  # a mean direction this long shows bunched values; evenly spread ranks give 2 / pi
_MOST_ERROR = 0.12  # through more noise, bunched values cannot be told
_SHARE_PER_NOISE, _FIRST_SHARES, _LEAST_SHARE = 6, (0.005, 0.13), 2e-4  # better bins, or more for the fit
_ZOOM_SHARE, _SPIKE_SHARE, _SECOND_SHARE = 0.15, 0.02, 0.05  # the most for each later step
_ZOOM_ARC, _MOST_ZOOMS, _ZOOM_REACH, _LEAST_REACH = 1.5 * np.pi, 10, 2.5, 0.06  # less reach may lose values
_SPIKE, _SPIKE_ERROR, _LEAST_PRESENT = 0.4, 0.15, 0.05  # shares of the rows
_BESIDE_SPIKE, _BESIDE_UNSEEN = 0.6, 0.3  # the ranks given to the other values, if located and if not
_LINEAR, _LOGARITHMIC = 0.48, 0.52  # the parts of a position: for evenly spread values, and for skewed ones
_SIGNED, _ONE_SIDED, _LEAST_SIDE = (60, 0.01), (1e4, 0.04), 0.1  # the log's stretch, and tiny values' part
_SCALES, _USUAL_SCALE, _SCALE_DEVIATION = (0.002, 0.25, 12), 0.04, 1.2  # the prior on a column's spread
_DISTANCES = np.concatenate([[0], np.geomspace(1e-13, 1, 300)])


@dataclass(frozen=True, eq=False)
class GridCells(View[NDArray[np.int16]]):
    """Each value's cell in its column's grid, [rows, columns]; CELLS where it is missing."""

    columns: list[int]
    edges: Floats  # [columns, CELLS - 1]
    spikes_in: Sequence[Range] = ()  # if given, a value at zero or a bound counts as missing
    lasting = True

    def compute(self, rows: Rows) -> NDArray[np.int16]:
        values = rows.x.T[self.columns]
        cells = np.array([np.searchsorted(*each) for each in zip(self.edges, values, strict=True)], np.int16)
        cells[np.isnan(values)] = CELLS
        if self.spikes_in:
            cells[_at_zero_or_bound(values.T, self.spikes_in).T] = CELLS
        return np.ascontiguousarray(cells.T)


@dataclass(frozen=True)
class Directions(VectorSum):
    """Bound: in each column a row adds (cos, sin, 0), or (0, 0, 1) if missing. So sqrt(columns)."""

    cells: GridCells
    angles: Floats  # [columns, CELLS]
    stage = "locating"

    @property
    def bound(self) -> float:
        return float(len(self.angles) ** 0.5)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.angles), 3)

    @cached_property
    def _table(self) -> Floats:
        table = np.zeros((len(self.angles), CELLS + 1, 3))
        table[:, :-1, 0], table[:, :-1, 1], table[:, -1, 2] = np.cos(self.angles), np.sin(self.angles), 1
        return table.reshape(-1, 3)

    def vectors(self, rows: Rows) -> Floats:
        cells = rows.derived(self.cells) + np.arange(len(self.angles)) * (CELLS + 1)
        return self._table.take(cells, axis=0).reshape(len(rows), 3 * len(self.angles))


@dataclass(frozen=True)
class AtZeroOrBound(VectorSum):
    """Counts the values that equal a bound or zero. Bound: 0 or 1 for each column, so sqrt(columns)."""

    ranges: dict[int, Range]
    stage = "locating"

    @property
    def bound(self) -> float:
        return float(len(self.ranges) ** 0.5)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.ranges),)

    def vectors(self, rows: Rows) -> Floats:
        return _at_zero_or_bound(rows.x[:, list(self.ranges)], self.ranges.values()).astype(np.float64)


def _at_zero_or_bound(values: Floats, ranges: Iterable[Range]) -> NDArray[np.bool_]:
    low, high = np.array([(each.low, each.high) for each in ranges]).T
    return np.asarray((values <= low) | (values >= high) | (values == 0))


class _Locator:
    """One column's map from positions to values, and where in a window of positions its values lie."""

    def __init__(self, bounds: Range) -> None:
        anchor, width = min(max(0.0, bounds.low), bounds.high), bounds.high - bounds.low
        below, above = (bounds.low - anchor) / width, (bounds.high - anchor) / width
        offsets = np.unique(np.clip(np.concatenate([-_DISTANCES, _DISTANCES]), below, above))
        # Values that run through zero would leave the tiny magnitudes empty, in the middle of their ranks.
        stretch, tiny = _SIGNED if min(-below, above) > _LEAST_SIDE else _ONE_SIDED
        logs = [(_LOGARITHMIC - tiny, np.arcsinh(offsets * stretch)), (tiny, np.arcsinh(offsets * 1e12))]
        scales = [(_LINEAR, offsets), *logs]
        self._positions = sum(weight * (v - v[0]) / (v[-1] - v[0]) for weight, v in scales)
        self._values = anchor + offsets * width
        self.bounds, self.window, self.cdf = bounds, _GRID, _GRID

    def values(self, positions: Floats) -> Floats:
        return np.asarray(np.interp(positions, self._positions, self._values))

    def look_at(self, centre: float, reach: float) -> None:
        """Moves the window. Both are measured in widths of the present one."""
        start, width = self.window[0], self.window[-1] - self.window[0]
        centre, reach = np.clip(start + centre * width, 0, 1), max(reach * width, 1e-13)
        self.window = np.linspace(max(centre - reach, 0), min(centre + reach, 1), CELLS + 1)

    def bin_edges(self, spread: float) -> Floats:
        positions = np.union1d(self.window, [0, 1])
        ranks = (1 - spread) * np.interp(positions, self.window, self.cdf) + spread * positions
        return self.values(np.interp(np.arange(1, RANK_BINS) / RANK_BINS, ranks, positions))


_Locators = dict[int, _Locator]


def locate(
    curator: Asker, ranges: dict[int, Range], rows: float, spread: float = _SPREAD, least_share: float = 0.0
) -> dict[int, Floats]:
    """For each numeric column, by index, the RANK_BINS - 1 values that cut it into about equal parts."""
    if not ranges:
        return {}
    signal, columns = rows * curator.mu, {column: _Locator(bounds) for column, bounds in ranges.items()}
    share = float(np.clip(_SHARE_PER_NOISE * len(columns) ** 0.5 / signal, *_FIRST_SHARES))
    if narrow := _sharpen(curator, columns, rows, max(share, least_share)):
        query = AtZeroOrBound({column: ranges[column] for column in narrow})
        counts = curator.ask(query, _share_for(_SPIKE_ERROR, len(narrow), signal, _SPIKE_SHARE)).value
        if spiked := {c: n / rows for c, n in zip(narrow, counts, strict=True) if n > _SPIKE * rows}:
            _locate_beside(curator, {c: narrow.pop(c) for c in spiked}, rows, np.median([*spiked.values()]))
    if narrow:
        _zoom(curator, narrow, rows)
        _sharpen(curator, narrow, rows, _share_for(_MISFIT, _ROUNDS * len(narrow), signal, _SECOND_SHARE))
    return {column: each.bin_edges(spread) for column, each in columns.items()}


def _share_for(error: float, squared_bound: float, signal: float, most: float) -> float:
    """The share that measures a mean to within `error`."""
    return float(np.clip(squared_bound / (error * signal) ** 2, _LEAST_SHARE, most))


def _locate_beside(curator: Asker, columns: _Locators, rows: float, spike: float) -> None:
    """Gives most of the ranks to the values beside the spike, which would otherwise share a few bins."""
    spikes, signal = [each.cdf for each in columns.values()], rows * curator.mu
    share = _share_for(2 * _MISFIT, _ROUNDS * len(columns), signal * max(1 - spike, _LEAST_PRESENT), 1)
    if is_affordable := share <= _SPIKE_SHARE:
        _sharpen(curator, columns, rows, share, beside=True)
    for each, of_spike in zip(columns.values(), spikes, strict=True):
        each.cdf = blend(of_spike, *((each.cdf, _BESIDE_SPIKE) if is_affordable else (_GRID, _BESIDE_UNSEEN)))


def _cells(columns: _Locators, skip_spikes: bool = False) -> GridCells:
    edges = np.array([each.values(each.window[1:-1]) for each in columns.values()])
    return GridCells(list(columns), edges, [each.bounds for each in columns.values()] if skip_spikes else ())


def _mean_directions(curator: Asker, query: Directions, rows: float, share: float) -> tuple[Floats, Floats]:
    """The mean (cos, sin) of the values that are present, [2, columns], and its error, [columns]."""
    seen, sigma = curator.ask(query, share)
    present = np.maximum(rows - np.where(seen[:, 2] > 2 * sigma, seen[:, 2], 0), _LEAST_PRESENT * rows)
    return seen[:, :2].T / present, sigma / present


def _sharpen(
    curator: Asker, columns: _Locators, rows: float, share: float, beside: bool = False
) -> _Locators:
    """Sets each column's CDF over its window, or `beside` its spike. Returns those that stayed bunched."""
    (candidates, log_prior), cells = _candidates(), _cells(columns, beside)
    log_posterior = np.tile(log_prior, (len(columns), 1))  # [columns, candidates]
    mass = np.full((len(columns), CELLS), 1 / CELLS)
    for _ in range(_ROUNDS):
        hedged = (1 - _SPREAD) * mass + _SPREAD / CELLS
        angles = np.pi * (np.cumsum(hedged, axis=1) - hedged / 2)
        means, error = _mean_directions(curator, Directions(cells, angles), rows, share / _ROUNDS)
        expected = np.vstack([np.cos(angles), np.sin(angles)], dtype=np.float32) @ candidates.T
        misses = expected.reshape(2, len(columns), -1) - means[:, :, None].astype(np.float32)
        log_posterior -= (misses * misses).sum(axis=0) * (0.5 / (error**2 + _MISFIT**2))[:, None]
        posterior = np.exp(np.maximum(log_posterior - log_posterior.max(axis=1, keepdims=True), -30))
        mass = (posterior / posterior.sum(axis=1, keepdims=True)).astype(np.float32) @ candidates
    for each, cumulative in zip(columns.values(), np.cumsum(mass, axis=1, dtype=np.float64), strict=True):
        each.cdf = np.concatenate([[0], cumulative / cumulative[-1]])
    bunched = (np.hypot(*means) > _BUNCHED + error / 2) & (error < _MOST_ERROR)
    return {column: columns[column] for column, wanted in zip(columns, bunched, strict=True) if wanted}


def _zoom(curator: Asker, columns: _Locators, rows: float) -> None:
    """Narrows each window onto its values, for as long as they stay bunched in it."""
    for each in columns.values():
        low, high = np.interp([0.1, 0.9], each.cdf, _GRID)
        each.look_at((low + high) / 2, high - low)
    active, left = dict(columns), _ZOOM_SHARE
    for _ in range(_MOST_ZOOMS):
        share = _share_for(_MISFIT, len(active), rows * curator.mu, _ZOOM_SHARE / 6)
        if not active or share > left:
            break
        left -= share
        angles = np.tile(_ZOOM_ARC * (_GRID[1:] - 0.5), (len(active), 1))
        (cos, sin), _ = _mean_directions(curator, Directions(_cells(active), angles), rows, share)
        lengths = np.hypot(cos, sin)
        deviations = np.sqrt(-2 * np.log(np.clip(lengths, 0.01, 1))) / _ZOOM_ARC  # of a wrapped normal
        centres = np.arctan2(sin, cos) / _ZOOM_ARC + 0.5
        for column, centre, deviation, length in zip(list(active), centres, deviations, lengths, strict=True):
            if length > _BUNCHED:
                active[column].look_at(centre, max(_ZOOM_REACH * deviation, _LEAST_REACH))
            else:
                del active[column]
    for each in columns.values():
        each.look_at(0.5, 1.5)  # the last step may have cut off the tails


@cache
def _candidates() -> tuple[NDArray[np.float32], Floats]:
    """Logistic distributions of many centres and scales: cell masses [candidates, CELLS], and log priors."""
    masses, priors = [], []
    for scale in np.geomspace(*_SCALES):
        centres = np.linspace(0, 1, int(np.clip(1 / scale, 12, CELLS)))
        cdf = np.tanh((_GRID - centres[:, None]) / (2 * scale))
        masses.append(np.diff(cdf) / (cdf[:, -1:] - cdf[:, :1]))
        plausible = np.exp(-0.5 * (np.log(scale / _USUAL_SCALE) / _SCALE_DEVIATION) ** 2)
        priors.append(np.full(len(centres), plausible / len(centres)))
    return np.concatenate(masses).astype(np.float32), np.log(np.concatenate(priors))
