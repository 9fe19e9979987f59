"""What a released model learned, found by asking it about invented rows. No private row is involved."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hushtab.analysis.effects import level_name
from hushtab.arrays import Floats
from hushtab.methods.interface import Model
from hushtab.models.additive import AdditiveModel, Part
from hushtab.models.bands import Band
from hushtab.models.posterior import bin_shares
from hushtab.preprocess.binning import Binning
from hushtab.release.manifest import Release
from hushtab.tables.parse.dates import date_text
from hushtab.tables.schema import Column

_POINTS, _MOST_LEVELS, _PAIR_CELLS = 33, 10, 8
_LEAST_GROUPED = 10_000  # so that a year has no comma
_SLACK = 0.02  # noisy quantiles fall a little short of a round end, such as 0


@dataclass(frozen=True)
class Axis:
    """Some of a column's values, encoded."""

    name: str
    column: Column
    values: Floats

    @cached_property
    def typical(self) -> float:
        return float(np.median(self.values)) if self.column.values is None else np.nan

    def round_values(self, most: int) -> Floats:
        """About `most` round numbers or dates across these values. Between whole bounds they are whole."""
        from matplotlib.ticker import MaxNLocator

        column, slack = self.column, _SLACK * float(np.ptp(self.values))
        assert column.low is not None
        assert column.high is not None
        low, high = max(self.values.min() - slack, column.low), min(self.values.max() + slack, column.high)
        if column.type == "date":
            found = _round_dates(low, high, most)
        else:
            is_whole = column.low % 1 == column.high % 1 == 0
            found = np.array(MaxNLocator(most, steps=[1, 2, 5, 10], integer=is_whole).tick_values(low, high))
        inside = np.unique([value for value in found if low <= value <= high])
        return inside if len(inside) else np.array([low])

    def label(self, value: float) -> str:
        if self.column.type == "date":
            return date_text(round(value))[:10]
        if self.column.values is None:
            return f"{value:,.10g}" if abs(value) >= _LEAST_GROUPED else f"{value + 0.0:.10g}"
        return str(level_name(self.column, int(value)))


@dataclass(frozen=True)
class Effect:
    """On each of the outcome's curves, such as a class's log odds."""

    axes: tuple[Axis, ...]
    names: list[str]  # of the curves
    logits: Floats  # [each axis's values..., curves]
    is_ratio: bool = True  # whether they are logarithms of ratios, or else differences
    band: tuple[Floats, Floats] | None = None  # one column's 95% interval, each end shaped as `logits`

    @property
    def swing(self) -> float:
        return float(np.ptp(self.logits.reshape(-1, self.logits.shape[-1]), axis=0).max())


def learned_effects(release: Release) -> tuple[list[Effect], list[Effect]]:
    """Each column's effect and each pair's, the strongest first. Only an additive model has pairs."""
    additive, binning = release.model.additive, release.model.binning
    axes = [
        Axis(name, column, _usual_values(column, binning.columns[index] if binning else None))
        for index, (name, column) in enumerate(release.schema.columns.items())
    ]
    if additive is None:
        probed = (_effect(release, [axis], _probed(release.model, axes, j)) for j, axis in enumerate(axes))
        return _strongest_first([*map(_trimmed, probed)]), []

    def effect_of(part: Part, along: list[Axis]) -> Effect:
        grid = np.meshgrid(*(axis.values for axis in along), indexing="ij")
        return _effect(release, along, additive.effect_of(part, np.reshape(grid, (len(part), -1)).T))

    singles = [_trimmed(effect_of((column,), [axis])) for column, axis in enumerate(axes)]
    if additive.evidence:
        singles = [_with_band(single, additive, column) for column, single in enumerate(singles)]
    coarse = [_coarse(single.axes[0]) for single in singles]
    pairs = [effect_of(part, [coarse[j] for j in part]) for part in additive.parts if len(part) == 2]
    return _strongest_first(singles), _strongest_first(pairs)


def undrawn_columns(release: Release) -> list[str]:
    """The columns of any term that looks at more than two at once, which no plot can show."""
    terms = release.model.additive.terms if release.model.additive else ()
    undrawn = {column for term in terms if len(term.columns) > 2 for column in term.columns}
    return [name for column, name in enumerate(release.schema.columns) if column in undrawn]


def _effect(release: Release, axes: list[Axis], raw: Floats) -> Effect:
    names, curves = release.model.outcome.effects(raw, release.schema)
    shape = [len(axis.values) for axis in axes]
    return Effect(tuple(axes), names, curves.reshape(*shape, -1), release.model.outcome.ratio_of is not None)


def _with_band(effect: Effect, model: AdditiveModel, column: int) -> Effect:
    """The curve and its band are both against the average row."""
    bins = Binning((model.binning.columns[column],)).of(effect.axes[0].values[:, None])[0]
    own, low, high = Band.of(model, column).against(bins, bin_shares(model, column))
    return replace(effect, logits=own, band=(low, high))


def _strongest_first(effects: list[Effect]) -> list[Effect]:
    return sorted(effects, key=lambda effect: -effect.swing)


def _round_dates(low: float, high: float, most: int) -> Floats:
    """The starts of years, or else of months, or else of days, evenly spaced. All are seconds since 1970."""
    for unit in "YMD":
        first, last = np.array([low - 1, high]).astype("datetime64[s]").astype(f"datetime64[{unit}]")
        if len(starts := np.arange(first + 1, last + 1)) > 1:
            break
    return starts[:: max(-(-len(starts) // most), 1)].astype("datetime64[s]").astype(np.float64)


def _usual_values(column: Column, quantiles: Floats | int | None) -> Floats:
    if column.low is None or column.high is None:
        return np.arange(column.level_count, dtype=np.float64)
    if not isinstance(quantiles, np.ndarray) or not quantiles.size:
        return np.linspace(column.low, column.high, _POINTS)
    quantiles, width = np.clip(quantiles, column.low, column.high), column.high - column.low
    usual = np.quantile(quantiles, np.linspace(0.1, 0.9, _POINTS))  # the outermost span the loose bounds
    if column.low % 1 == column.high % 1 == 0 and 1 < width <= _MOST_LEVELS and np.ptp(usual) < 1:
        # Likely a grade, with most rows at one value: reach the whole numbers on either side.
        return np.linspace(np.floor(usual[0]), np.ceil(usual[-1]), _POINTS)
    # If most values are zero or a bound, many quantiles crowd towards it, where no other value lies.
    for spike in np.clip([0, column.low, column.high], column.low, column.high):
        near, crowd, far = np.quantile(np.abs(usual - spike), [0, 0.1, 1])
        if crowd < 1e-6 * width and far > 100 * near:
            inner = np.quantile(quantiles, np.linspace(0.06, 0.94, 3 * _POINTS))
            # Between whole bounds it is likely a count, so the plot reaches a whole number beside the spike.
            is_count = column.low % 1 == column.high % 1 == 0 and width > 1 and np.ptp(inner) < 1
            ends = [np.floor(inner[0]), np.ceil(inner[-1])] if is_count else []
            return np.union1d(inner[np.abs(inner - spike) > 1e-3 * width], [spike, *ends])
    return np.asarray(usual)


def _probed(model: Model, axes: list[Axis], column: int) -> Floats:
    """Varies one column. The other numbers are typical, and the other categories blank."""
    x = np.tile([axis.typical for axis in axes], (len(axes[column].values), 1))
    x[:, column] = axes[column].values
    logits = np.log(np.maximum(model.probabilities(x), 1e-12))
    return np.asarray(logits - logits.mean(axis=0))


def _coarse(axis: Axis) -> Axis:
    if axis.column.values is not None:
        return axis
    return replace(axis, values=axis.round_values(_PAIR_CELLS))


def _trimmed(effect: Effect) -> Effect:
    """Of many levels, keeps those with the largest effects."""
    (axis,), logits = effect.axes, effect.logits
    if axis.column.values is None:
        return effect
    kept = np.sort(np.argsort(-np.abs(logits).max(axis=1), kind="stable")[:_MOST_LEVELS])
    return replace(effect, axes=(replace(axis, values=axis.values[kept]),), logits=logits[kept])
