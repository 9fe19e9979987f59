"""Each column's effects against a reference value, as a paper reports them. From a release alone."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np
import pyarrow as pa

from hushtab.arrays import Floats, Integers
from hushtab.errors import InputError
from hushtab.methods.interface import Model
from hushtab.models.additive import AdditiveModel
from hushtab.models.bands import Band, as_curves
from hushtab.models.posterior import bin_shares, commonest_levels
from hushtab.preprocess.binning import roundest
from hushtab.tables.parse.dates import date_text
from hushtab.tables.schema import Column, Label, Schema
from hushtab.tables.writing import CsvWriter

MISSING = "(missing)"
HEADER = ("column", "value", "reference", "effect", "low", "high", "measure", "outcome")
# The ranks of a number's values: the later sets are for a column that is nearly all one value.
_RANKS = np.array([[0.15, 0.3, 0.5, 0.7, 0.85], [0.02, 0.05, 0.5, 0.95, 0.98], [0, 0, 0.5, 1, 1]])
_ROUNDING = 0.06  # how far a value may be moved to make it round, over the distance between the outer two
_WHOLE_SPREAD, _MOST_GRADES = 2, 12  # values are shown whole if they spread further, or have so few to take
_HALF, _MOST_COUNTED = 0.5, 100  # a whole number with no wider range is taken to count something
_SPIKE_WIDTH = 1e-6  # of the range: many bins crowd this near to zero if most values are zero
_RARE_REFERENCE = 0.1  # of the commonest level's share: against so few rows, every interval would be wide
_DAY, _LARGEST_LOG = 86_400, 700


class Contrasts(NamedTuple):
    """One column's effects, as log ratios or as differences."""

    column: str
    values: list[Label]
    reference: Label
    effects: Floats  # [values, curves]
    ends: tuple[Floats, Floats] | None  # the same shape; None if the release holds no evidence


@dataclass(frozen=True)
class Effects:
    ratio_of: str | None  # see `Outcome`
    curves: list[str]  # the classes, or the outcome's name
    columns: list[Contrasts]

    @property
    def measure(self) -> str:
        return f"{self.ratio_of} ratio" if self.ratio_of else "difference"

    @property
    def has_intervals(self) -> bool:
        return all(each.ends for each in self.columns)

    def records(self) -> list[dict[str, Any]]:
        return list(self._records())

    def _records(self) -> Iterator[dict[str, Any]]:
        for each in self.columns:
            figures = [each.effects, *(each.ends or ())]
            shown = (
                np.exp(np.clip(figures, -_LARGEST_LOG, _LARGEST_LOG)) if self.ratio_of else np.array(figures)
            )
            for (row, curve), _ in np.ndenumerate(each.effects):
                effect, low, high = [*shown[:, row, curve].tolist(), None, None][:3]
                yield {
                    "column": each.column,
                    "value": each.values[row],
                    "reference": each.reference,
                    "effect": effect,
                    "low": low,
                    "high": high,
                    "measure": self.measure,
                    "outcome": self.curves[curve],
                }

    def write_csv(self, stream: IO[bytes]) -> None:
        records, figures = self.records(), ("effect", "low", "high")
        columns = [
            pa.array([record[name] for record in records], pa.float64())
            if name in figures
            else pa.array([str(record[name]) for record in records], pa.string())
            for name in HEADER
        ]
        CsvWriter(stream, HEADER).write(columns)


def effects_of(model: Model, schema: Schema) -> Effects:
    """A column's effect is all that it adds alone: what pairs of columns add is centred, and left out."""
    if (additive := model.additive) is None:
        raise InputError(
            "Only a release of the steered method has effects. The card plots what others learned."
        )
    curves, _ = model.outcome.effects(np.zeros((1, model.outcome.width)), schema)
    found = [_contrasts(additive, j, *named) for j, named in enumerate(schema.columns.items())]
    return Effects(model.outcome.ratio_of, curves, [each for each in found if each.values])


def _contrasts(model: AdditiveModel, index: int, name: str, column: Column) -> Contrasts:
    shares, edges = bin_shares(model, index), model.binning.columns[index]
    if isinstance(edges, int):
        bins, base = _levels(model, index, shares)
        labels = [level_name(column, code) for code in bins.tolist()]
    else:
        values, base = _typical_values(column, edges, shares)
        bins, labels = (
            np.searchsorted(edges, values, side="right"),
            [_written(column, v) for v in values.tolist()],
        )
    reference, weights = labels.pop(base), np.eye(1, len(shares), bins[base])[0]
    bins = np.delete(bins, base)
    if shares[-1] > 0:
        bins, labels = np.append(bins, len(shares) - 1), [*labels, MISSING]
    if model.evidence:
        own, low, high = Band.of(model, index).against(bins, weights)
        return Contrasts(name, labels, reference, own, (low, high))
    effect = model.centred_effect(index)
    return Contrasts(name, labels, reference, as_curves(model.outcome, effect[bins] - weights @ effect), None)


def _levels(model: AdditiveModel, index: int, shares: Floats) -> tuple[Integers, int]:
    """The levels to report, and the reference's place among them: the first, or else the commonest."""
    bins = commonest_levels(shares) if model.evidence else np.arange(len(shares) - 1)
    is_unseen = index in model.unseen_levels and model.unseen_levels[index][0]
    is_rare = bins[0] > 0 or is_unseen or shares[0] < _RARE_REFERENCE * shares[:-1].max()
    return bins, int(shares[bins].argmax()) if is_rare else 0


def level_name(column: Column, code: int) -> Label:
    """As the schema lists it. The hashed buckets come after those."""
    named = column.values or []
    if code < len(named):
        return named[code]
    return "(other)" if column.buckets == 1 else f"(other {code - len(named) + 1})"


def _typical_values(column: Column, edges: Floats, shares: Floats) -> tuple[Floats, int]:
    """Round values near a few quantiles, ascending, and the median's place among them."""
    assert column.low is not None
    assert column.high is not None
    unit = _DAY if column.type == "date" and column.high - column.low > _DAY else 1
    low, high, below = column.low / unit, column.high / unit, np.r_[0, np.cumsum(shares[:-1])]
    quantiles = np.interp(_RANKS * below[-1], below, np.clip(np.r_[low, edges / unit, high], low, high))
    least = _least_move(low, high, quantiles)
    for exact in quantiles:
        reach = max(_ROUNDING * (exact[-1] - exact[0]), least)
        values = roundest((exact - reach).clip(min=low), (exact + reach).clip(max=high))
        if np.ptp(values) == 0 and least == _HALF and high - low <= _MOST_COUNTED:  # one more, or one fewer
            values[-1] = values[0] + 1 if values[0] + 1 <= high else max(values[0] - 1, low)
        if len(distinct := np.unique(values)) > 1:
            break
    return unit * distinct, int(np.searchsorted(distinct, np.median(values)))


def _least_move(low: float, high: float, quantiles: Floats) -> float:
    """Half a unit for a column that seems to be of whole numbers. A release does not record whether it is."""
    usual, nearly_all = np.ptp(quantiles[:2], axis=1)
    is_spiked = abs(quantiles[0, 0]) < max(_SPIKE_WIDTH * (high - low), _ROUNDING**2 * usual)  # at zero
    is_grade = nearly_all >= 1 and 1 < high - low <= _MOST_GRADES
    if usual > _WHOLE_SPREAD or (low % 1 == high % 1 == 0 and (is_spiked or is_grade)):
        return _HALF
    return float(_SPIKE_WIDTH**0.5 * (high - low) * is_spiked)


def _written(column: Column, value: float) -> Label:
    if column.type == "date":
        return date_text(math.floor(value))
    return int(value) if value.is_integer() and abs(value) < 2**53 else float(f"{value:.15g}")
