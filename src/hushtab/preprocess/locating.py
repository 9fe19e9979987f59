"""Finds where each numeric column's values lie inside its loose public bounds.

Work is in *positions*: the bounds mapped to [0, 1], partly linearly and partly logarithmically. A posterior
over bell-shaped distributions is sharpened in rounds, each asking the question that the last left most open.
A column that proves too narrow for the grid gets a finer grid around it, and is located again.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats
from hushtab.preprocess.slots import STEPS
from hushtab.privacy.queries import Asker, Rows, VectorSum, View
from hushtab.tables.layout import Range

_CELLS, _ROUNDS, _MOST_ZOOMS = 256, 3, 4
_GRID = np.linspace(0, 1, _CELLS + 1)
_MISFIT = 0.08  # real columns are not bell-shaped, so no answer is believed more closely than this
_SPREAD = 0.1  # the share of ranks kept for the whole range, wherever the values seem to lie
_NARROW = 6 / _CELLS
_DISTANCES = np.concatenate([[0], np.geomspace(1e-13, 1, 300)])


@dataclass(frozen=True, eq=False)
class GridCells(View[NDArray[np.int16]]):
    """Each value's cell in its column's grid, [rows, columns]; _CELLS where it is missing."""

    columns: list[int]
    edges: Floats  # [columns, _CELLS - 1]
    lasting = True

    def compute(self, rows: Rows) -> NDArray[np.int16]:
        values = rows.x.T[self.columns]
        cells = np.array([np.searchsorted(*each) for each in zip(self.edges, values, strict=True)], np.int16)
        cells[np.isnan(values)] = _CELLS
        return np.ascontiguousarray(cells.T)


@dataclass(frozen=True)
class Directions(VectorSum):
    """Bound: for each column a row adds (cos, sin) of an angle, or nothing. So sqrt(columns)."""

    cells: GridCells
    angles: Floats  # [columns, _CELLS]
    stage = "locating"

    @property
    def bound(self) -> float:
        return float(len(self.angles) ** 0.5)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.angles), 2)

    @cached_property
    def _waves(self) -> Floats:
        waves = np.stack([np.cos(self.angles), np.sin(self.angles)], axis=2)
        return np.pad(waves, ((0, 0), (0, 1), (0, 0))).reshape(-1, 2)

    def vectors(self, rows: Rows) -> Floats:
        cells = rows.derived(self.cells) + np.arange(len(self.angles)) * (_CELLS + 1)
        return self._waves.take(cells, axis=0).reshape(len(rows), 2 * len(self.angles))


@dataclass(frozen=True)
class AtLandmarks(VectorSum):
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
        values = rows.x[:, list(self.ranges)]
        low, high = np.array([(each.low, each.high) for each in self.ranges.values()]).T
        return np.asarray((values <= low) | (values >= high) | (values == 0), np.float64)


class _Axis:
    """One column's map from positions to values, and where in a window of positions its values lie."""

    def __init__(self, bounds: Range) -> None:
        anchor, width = min(max(0.0, bounds.low), bounds.high), bounds.high - bounds.low
        below, above = (bounds.low - anchor) / width, (bounds.high - anchor) / width
        offsets = np.unique(np.clip(np.concatenate([-_DISTANCES, _DISTANCES]), below, above))
        scales = [(0.48, offsets), (0.48, np.arcsinh(offsets * 1e4)), (0.04, np.arcsinh(offsets * 1e12))]
        self._positions = sum(weight * (v - v[0]) / (v[-1] - v[0]) for weight, v in scales)
        self._values = anchor + offsets * width
        self.window, self.cdf = _GRID, _GRID

    def values(self, positions: Floats) -> Floats:
        return np.asarray(np.interp(positions, self._positions, self._values))

    def is_narrow(self) -> bool:
        low, high = np.interp([0.1, 0.9], self.cdf, _GRID)
        return bool(high - low < _NARROW)

    def zoom(self) -> None:
        low, high = np.interp([0.1, 0.9], self.cdf, self.window)
        self.window = np.linspace(max(2.5 * low - 1.5 * high, 0), min(2.5 * high - 1.5 * low, 1), _CELLS + 1)

    def slot_edges(self) -> Floats:
        positions = np.union1d(self.window, [0, 1])
        ranks = (1 - _SPREAD) * np.interp(positions, self.window, self.cdf) + _SPREAD * positions
        return self.values(np.interp(np.arange(1, STEPS) / STEPS, ranks, positions))


def locate(curator: Asker, ranges: dict[int, Range], rows: float) -> dict[int, Floats]:
    """For each numeric column, by index, the STEPS - 1 values that cut it into about equal parts."""
    if not ranges:
        return {}
    signal = rows * curator.mu
    axes = {column: _Axis(bounds) for column, bounds in ranges.items()}
    _sharpen(curator, axes, rows, float(np.clip(9 * len(axes) ** 0.5 / signal, 0.005, 0.18)))
    narrow = {column: axis for column, axis in axes.items() if axis.is_narrow()}
    if narrow:  # a column that is mostly zero has been found already: there is nothing to zoom in on
        query = AtLandmarks({column: ranges[column] for column in narrow})
        counts = curator.ask(query, _share_for(0.15, len(narrow), signal, 0.02)).value
        narrow = {c: narrow[c] for c, count in zip(narrow, counts, strict=True) if count < 0.5 * rows}
    for _ in range(_MOST_ZOOMS):
        if not narrow:
            break
        for axis in narrow.values():
            axis.zoom()
        _sharpen(curator, narrow, rows, _share_for(_MISFIT, _ROUNDS * len(narrow), signal, 0.06))
        narrow = {column: axis for column, axis in narrow.items() if axis.is_narrow()}
    return {column: axis.slot_edges() for column, axis in axes.items()}


def _share_for(error: float, squared_bound: float, signal: float, most: float) -> float:
    """The share that measures a mean to within `error`."""
    return float(np.clip(squared_bound / (error * signal) ** 2, 1e-4, most))


def _sharpen(curator: Asker, axes: dict[int, _Axis], rows: float, share: float) -> None:
    """Sets each axis's CDF over its window."""
    bells, log_prior = _bells()
    cells = GridCells(list(axes), np.array([axis.values(axis.window[1:-1]) for axis in axes.values()]))
    log_posterior = np.repeat(log_prior[:, None], len(axes), axis=1)  # [bells, columns]
    mass = np.full((len(axes), _CELLS), 1 / _CELLS)
    for _ in range(_ROUNDS):
        hedged = (1 - _SPREAD) * mass + _SPREAD / _CELLS
        angles = np.pi * (np.cumsum(hedged, axis=1) - hedged / 2)
        seen, sigma = curator.ask(Directions(cells, angles), share / _ROUNDS)
        for wave, mean in zip((np.cos(angles), np.sin(angles)), seen.T / rows, strict=True):
            expected = bells @ wave.T.astype(np.float32)
            log_posterior -= 0.5 * (expected - mean) ** 2 / ((sigma / rows) ** 2 + _MISFIT**2)
        posterior = np.exp(np.maximum(log_posterior - log_posterior.max(axis=0), -30))
        mass = (posterior / posterior.sum(axis=0)).T.astype(np.float32) @ bells
    for axis, cumulative in zip(axes.values(), np.cumsum(mass, axis=1, dtype=np.float64), strict=True):
        axis.cdf = np.concatenate([[0], cumulative / cumulative[-1]])


@cache
def _bells() -> tuple[NDArray[np.float32], Floats]:
    """Logistic distributions over a grid of centres and scales: cell masses [bells, _CELLS], log priors."""
    masses, priors = [], []
    for scale in np.geomspace(0.002, 0.25, 12):
        centres = np.linspace(0, 1, int(np.clip(1 / scale, 12, _CELLS)))
        cdf = np.tanh((_GRID - centres[:, None]) / (2 * scale))
        masses.append(np.diff(cdf) / (cdf[:, -1:] - cdf[:, :1]))
        plausible = np.exp(-0.5 * (np.log(scale / 0.04) / 1.2) ** 2)
        priors.append(np.full(len(centres), plausible / len(centres)))
    return np.concatenate(masses).astype(np.float32), np.log(np.concatenate(priors))
