"""Finds where each numeric column's values lie inside its loose public bounds.

Work is in *positions*: the bounds mapped to [0, 1], partly linearly and partly logarithmically. A posterior
over bell-shaped distributions is sharpened in rounds, each asking the question that the last left most open.
A column that is still far narrower than its posterior is zoomed in on, and located again. If it is narrow
because most of it is zero or a bound, the other values are located apart.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats, blend
from hushtab.preprocess.binning import RANK_BINS
from hushtab.preprocess.locating_queries import CELLS, AtLandmarks, Directions, GridCells
from hushtab.privacy.queries import Asker
from hushtab.tables.layout import Range

_ROUNDS = 3
_GRID = np.linspace(0, 1, CELLS + 1)
_MISFIT = 0.08  # real columns are not bell-shaped, so no answer is believed more closely than this
_SPREAD = 0.1  # the share of ranks kept for the whole range, wherever the values seem to lie
_BUNCHED = 0.8  # a mean direction this long shows bunched values; evenly spread ranks give 2 / pi
_ZOOM_ARC, _MOST_ZOOMS, _ZOOM_SHARE = 1.5 * np.pi, 10, 0.15
_SPIKE_SHARE = 0.02
_DISTANCES = np.concatenate([[0], np.geomspace(1e-13, 1, 300)])


class _Axis:
    """One column's map from positions to values, and where in a window of positions its values lie."""

    def __init__(self, bounds: Range) -> None:
        anchor, width = min(max(0.0, bounds.low), bounds.high), bounds.high - bounds.low
        below, above = (bounds.low - anchor) / width, (bounds.high - anchor) / width
        offsets = np.unique(np.clip(np.concatenate([-_DISTANCES, _DISTANCES]), below, above))
        # Values that run through zero would leave the tiny magnitudes empty, in the middle of their ranks.
        stretch, tiny = (60, 0.01) if min(-below, above) > 0.1 else (1e4, 0.04)
        logarithmic = [(0.52 - tiny, np.arcsinh(offsets * stretch)), (tiny, np.arcsinh(offsets * 1e12))]
        scales = [(0.48, offsets), *logarithmic]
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

    def bin_edges(self) -> Floats:
        positions = np.union1d(self.window, [0, 1])
        ranks = (1 - _SPREAD) * np.interp(positions, self.window, self.cdf) + _SPREAD * positions
        return self.values(np.interp(np.arange(1, RANK_BINS) / RANK_BINS, ranks, positions))


_Axes = dict[int, _Axis]


def locate(curator: Asker, ranges: dict[int, Range], rows: float) -> dict[int, Floats]:
    """For each numeric column, by index, the RANK_BINS - 1 values that cut it into about equal parts."""
    if not ranges:
        return {}
    signal = rows * curator.mu
    axes = {column: _Axis(bounds) for column, bounds in ranges.items()}
    narrow = _sharpen(curator, axes, rows, float(np.clip(6 * len(axes) ** 0.5 / signal, 0.005, 0.13)))
    if narrow:
        query = AtLandmarks({column: ranges[column] for column in narrow})
        counts = curator.ask(query, _share_for(0.15, len(narrow), signal, 0.02)).value
        spiked = {c: count / rows for c, count in zip(narrow, counts, strict=True) if count > 0.4 * rows}
        if spiked:
            _locate_beside_spikes(
                curator, {c: narrow.pop(c) for c in spiked}, rows, np.median([*spiked.values()])
            )
    if narrow:
        _zoom(curator, narrow, rows)
        _sharpen(curator, narrow, rows, _share_for(_MISFIT, _ROUNDS * len(narrow), signal, 0.05))
    return {column: axis.bin_edges() for column, axis in axes.items()}


def _share_for(error: float, squared_bound: float, signal: float, most: float) -> float:
    """The share that measures a mean to within `error`."""
    return float(np.clip(squared_bound / (error * signal) ** 2, 2e-4, most))


def _locate_beside_spikes(curator: Asker, axes: _Axes, rows: float, spike: float) -> None:
    """Gives most of the ranks to the values beside the spike, which would otherwise share a few bins."""
    spikes = [axis.cdf for axis in axes.values()]
    share = _share_for(2 * _MISFIT, _ROUNDS * len(axes), rows * curator.mu * max(1 - spike, 0.05), 1)
    is_affordable = share <= _SPIKE_SHARE
    if is_affordable:
        _sharpen(curator, axes, rows, share, skip_landmarks=True)
    for axis, of_spike in zip(axes.values(), spikes, strict=True):
        axis.cdf = blend(of_spike, axis.cdf, 0.6) if is_affordable else blend(of_spike, _GRID, 0.3)


def _cells(axes: _Axes, skip_landmarks: bool = False) -> GridCells:
    edges = np.array([axis.values(axis.window[1:-1]) for axis in axes.values()])
    return GridCells(list(axes), edges, [axis.bounds for axis in axes.values()] if skip_landmarks else ())


def _mean_directions(curator: Asker, query: Directions, rows: float, share: float) -> tuple[Floats, Floats]:
    """The mean (cos, sin) of the values that are present, [2, columns], and its error, [columns]."""
    seen, sigma = curator.ask(query, share)
    present = np.maximum(rows - np.where(seen[:, 2] > 2 * sigma, seen[:, 2], 0), 0.05 * rows)
    return seen[:, :2].T / present, sigma / present


def _sharpen(curator: Asker, axes: _Axes, rows: float, share: float, skip_landmarks: bool = False) -> _Axes:
    """Sets each axis's CDF over its window. Returns the axes whose values were bunched to the last."""
    (bells, log_prior), cells = _bells(), _cells(axes, skip_landmarks)
    log_posterior = np.repeat(log_prior[:, None], len(axes), axis=1)  # [bells, columns]
    mass = np.full((len(axes), CELLS), 1 / CELLS)
    for _ in range(_ROUNDS):
        hedged = (1 - _SPREAD) * mass + _SPREAD / CELLS
        angles = np.pi * (np.cumsum(hedged, axis=1) - hedged / 2)
        means, error = _mean_directions(curator, Directions(cells, angles), rows, share / _ROUNDS)
        for wave, mean in zip((np.cos(angles), np.sin(angles)), means, strict=True):
            expected = bells @ wave.T.astype(np.float32)
            log_posterior -= 0.5 * (expected - mean) ** 2 / (error**2 + _MISFIT**2)
        posterior = np.exp(np.maximum(log_posterior - log_posterior.max(axis=0), -30))
        mass = (posterior / posterior.sum(axis=0)).T.astype(np.float32) @ bells
    for axis, cumulative in zip(axes.values(), np.cumsum(mass, axis=1, dtype=np.float64), strict=True):
        axis.cdf = np.concatenate([[0], cumulative / cumulative[-1]])
    bunched = (np.hypot(*means) > _BUNCHED + error / 2) & (error < 0.12)
    return {column: axes[column] for column, wanted in zip(axes, bunched, strict=True) if wanted}


def _zoom(curator: Asker, axes: _Axes, rows: float) -> None:
    """Narrows each window onto its values, for as long as they stay bunched in it."""
    for axis in axes.values():
        low, high = np.interp([0.1, 0.9], axis.cdf, _GRID)
        axis.look_at((low + high) / 2, high - low)
    active, left = axes, _ZOOM_SHARE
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
        for axis, centre, deviation, length in zip(
            active.values(), centres, deviations, lengths, strict=True
        ):
            if length > _BUNCHED:
                axis.look_at(centre, max(2.5 * deviation, 0.06))
        active = {c: active[c] for c, length in zip(active, lengths, strict=True) if length > _BUNCHED}
    for axis in axes.values():
        axis.look_at(0.5, 1.5)  # the last step may have cut off the tails


@cache
def _bells() -> tuple[NDArray[np.float32], Floats]:
    """Logistic distributions over a grid of centres and scales: cell masses [bells, CELLS], log priors."""
    masses, priors = [], []
    for scale in np.geomspace(0.002, 0.25, 12):
        centres = np.linspace(0, 1, int(np.clip(1 / scale, 12, CELLS)))
        cdf = np.tanh((_GRID - centres[:, None]) / (2 * scale))
        masses.append(np.diff(cdf) / (cdf[:, -1:] - cdf[:, :1]))
        plausible = np.exp(-0.5 * (np.log(scale / 0.04) / 1.2) ** 2)
        priors.append(np.full(len(centres), plausible / len(centres)))
    return np.concatenate(masses).astype(np.float32), np.log(np.concatenate(priors))
