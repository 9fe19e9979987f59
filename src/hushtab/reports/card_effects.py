"""What a released model learned, found by asking it about invented rows. No private row is involved."""

from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Floats
from hushtab.methods.interface import Model
from hushtab.methods.steered.model import SteeredModel
from hushtab.release.manifest import Release
from hushtab.tables.parse.dates import date_text
from hushtab.tables.schema import Column

_POINTS, _MOST_LEVELS, _PAIR_CELLS, _ROWS_AT_ONCE = 33, 10, 8, 64


@dataclass(frozen=True)
class Axis:
    """Some of a column's values, encoded."""

    name: str
    column: Column
    values: Floats

    def label(self, value: float) -> str:
        if self.column.type == "date":
            return date_text(round(value))[:10]
        if self.column.values is None:
            return f"{value:,.0f}" if 100 <= abs(value) < 1e7 else f"{value:.3g}"
        if value < len(self.column.values):
            return str(self.column.values[int(value)])
        bucket = int(value) - len(self.column.values) + 1
        return "(other)" if self.column.buckets == 1 else f"(other {bucket})"


@dataclass(frozen=True)
class Effect:
    """On the log odds of the second of two classes, or on each of more classes' centred logits."""

    axes: tuple[Axis, ...]
    logits: Floats  # [each axis's values..., curves]

    @property
    def swing(self) -> float:
        return float(np.ptp(self.logits.reshape(-1, self.logits.shape[-1]), axis=0).max())


def learned_effects(release: Release) -> tuple[list[Effect], list[Effect]]:
    """Each column's effect and each pair's, the strongest first. Only `steered` has terms for pairs."""
    model, tensors = release.model, release.model.state()[1]
    axes = [
        Axis(name, column, _usual_values(column, tensors.get(f"edges/{index}")))
        for index, (name, column) in enumerate(release.schema.columns.items())
    ]
    logits = _terms(model, axes) if isinstance(model, SteeredModel) else _probed(model, axes)
    singles = [_trimmed(axis, _curves(each)) for axis, each in zip(axes, logits, strict=True)]
    pairs = _pairs(model, [single.axes[0] for single in singles]) if isinstance(model, SteeredModel) else []
    return _strongest_first(singles), _strongest_first(pairs)


def undrawn_columns(release: Release) -> list[str]:
    """The columns of any term that looks at more than two at once, which no plot can show."""
    names = list(release.schema.columns)
    if not isinstance(release.model, SteeredModel):
        return []
    parts = release.model.contributions(np.zeros((0, len(names)))).parts
    return [names[column] for column in sorted({c for part in parts if len(part) > 2 for c in part})]


def _strongest_first(effects: list[Effect]) -> list[Effect]:
    return sorted(effects, key=lambda effect: -effect.swing)


def _usual_values(column: Column, quantiles: Floats | None) -> Floats:
    if column.low is None or column.high is None:
        return np.arange(column.level_count, dtype=np.float64)
    if quantiles is None or not quantiles.size:
        return np.linspace(column.low, column.high, _POINTS)
    quantiles, width = np.clip(quantiles, column.low, column.high), column.high - column.low
    usual = np.quantile(quantiles, np.linspace(0.1, 0.9, _POINTS))  # the outermost span the loose bounds
    # If most values are zero or a bound, many quantiles crowd towards it, where no other value lies.
    for spike in np.clip([0, column.low, column.high], column.low, column.high):
        near, crowd, far = np.quantile(np.abs(usual - spike), [0, 0.1, 1])
        if crowd < 1e-6 * width and far > 100 * near:
            inner = np.quantile(quantiles, np.linspace(0.06, 0.94, 3 * _POINTS))
            return np.union1d(inner[np.abs(inner - spike) > 1e-3 * width], [spike])
    return np.asarray(usual)


def _terms(model: SteeredModel, axes: list[Axis]) -> list[Floats]:
    """A column's term looks at no other column, so one invented row serves them all."""
    parts: list[list[Floats]] = [[] for _ in axes]
    for start in range(0, max(len(axis.values) for axis in axes), _ROWS_AT_ONCE):
        batch = [axis.values[start : start + _ROWS_AT_ONCE] for axis in axes]
        effects = model.contributions(np.column_stack([np.resize(v, _ROWS_AT_ONCE) for v in batch])).effects
        for column, values in enumerate(batch):
            parts[column].append(effects[: len(values), column].copy())
    return [np.concatenate(part) for part in parts]


def _probed(model: Model, axes: list[Axis]) -> list[Floats]:
    """Varies one column. The other numbers are typical, and the other categories blank."""
    typical = [np.median(axis.values) if axis.column.values is None else np.nan for axis in axes]
    probed = []
    for column, axis in enumerate(axes):
        x = np.tile(typical, (len(axis.values), 1))
        x[:, column] = axis.values
        logits = np.log(np.maximum(model.probabilities(x), 1e-12))
        probed.append(logits - logits.mean(axis=0))
    return probed


def _pairs(model: SteeredModel, axes: list[Axis]) -> list[Effect]:
    effects, cells = [], np.linspace(0, 1, _PAIR_CELLS)
    coarse = [
        axis
        if axis.column.values is not None
        else Axis(axis.name, axis.column, np.quantile(axis.values, cells, method="nearest"))
        for axis in axes
    ]
    for index, part in enumerate(model.contributions(np.zeros((0, len(axes)))).parts):
        if len(part) == 2:
            grids = np.meshgrid(*(coarse[column].values for column in part), indexing="ij")
            x = np.zeros((grids[0].size, len(axes)))
            x[:, part] = np.reshape(grids, (2, -1)).T
            logits = _curves(model.contributions(x).effects[:, index]).reshape(*grids[0].shape, -1)
            effects.append(Effect(tuple(coarse[column] for column in part), logits))
    return effects


def _curves(logits: Floats) -> Floats:
    return np.diff(logits) if logits.shape[1] == 2 else logits - logits.mean(axis=1, keepdims=True)


def _trimmed(axis: Axis, logits: Floats) -> Effect:
    """Of many levels, keeps those with the largest effects."""
    if axis.column.values is None:
        return Effect((axis,), logits)
    kept = np.sort(np.argsort(-np.abs(logits).max(axis=1), kind="stable")[:_MOST_LEVELS])
    return Effect((Axis(axis.name, axis.column, axis.values[kept]),), logits[kept])
