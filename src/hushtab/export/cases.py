"""Invented rows with `predict`'s answers, which travel in each export so that its user can check it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.random import Generator

from hushtab.export.columns import Category, Input, Measure
from hushtab.outcomes.interface import Wanted
from hushtab.release.manifest import Release
from hushtab.tables.encode import encode_features
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.dates import FIRST_SECOND, LAST_SECOND, date_text

Value = float | str | None  # a date is seconds since 1970
_ORDINARY, _DIGITS = 6, 2
_UNKNOWN = "an unknown level"
_EXPOSURES = [1.0, 0.5, 2.0, 1.0, 3.0, 0.25, 1.0, 0.0, 1.0, None]


@dataclass(frozen=True)
class Cases:
    """By column. Ordinary rows come first, then one on bin edges, one too low, one too high and one blank."""

    inputs: dict[str, list[Value]]
    outputs: dict[str, list[Value]]


def invent_cases(release: Release, columns: Sequence[Input], exposure: str | None, wanted: Wanted) -> Cases:
    """The answers come from the release itself, and not from anything that the export holds."""
    rng, inputs, cells = np.random.default_rng(0), {}, {}
    for column in columns:
        if isinstance(column, Category):
            is_exact = column.buckets == release.schema.columns[column.name].buckets
            inputs[column.name] = _levels(column, is_exact, rng)
        else:
            inputs[column.name] = _numbers(column, rng)
        cells[column.name] = _as_cells(column, inputs[column.name])
    x = encode_features(Cells(pa.record_batch(cells)), release.schema)
    if exposure:
        inputs[exposure] = list(_EXPOSURES)
    outputs = release.output_columns(x, np.array(_EXPOSURES, float) if exposure else 1.0, at=wanted.at)
    return Cases(inputs, {name: column.to_pylist() for name, column in outputs.items()})


def _as_cells(column: Input, values: list[Value]) -> pa.Array:
    if isinstance(column, Measure) and not column.is_date:
        return pa.array(values, pa.float64())
    return pa.array([date_text(each) if isinstance(each, float) else each for each in values], pa.string())


def _numbers(column: Measure, rng: Generator) -> list[Value]:
    low, high = float(column.declared.low or 0), float(column.declared.high or 0)
    edges = column.edges if len(column.edges) else np.array([low])
    drawn = rng.choice(edges, _ORDINARY + 1).tolist()
    if column.is_date:
        day = 86_400.0
        return [*(each // day * day for each in drawn[1:]), drawn[0], *_dates(low - day, high + day), None]
    spread = float(np.ptp(np.quantile(edges, [0.02, 0.98]))) or high - low
    decimals = _DIGITS - math.ceil(math.log10(spread))  # so that a case looks as if someone had typed it
    rounded = (round(each, decimals) + 0.0 for each in drawn[1:])
    return [*rounded, drawn[0], low - (high - low), high + (high - low), None]


def _dates(*seconds: float) -> list[float]:
    """Within the years that every engine can write."""
    return [float(min(max(each, FIRST_SECOND), LAST_SECOND)) for each in seconds]


def _levels(column: Category, is_exact: bool, rng: Generator) -> list[Value]:
    unknown = _UNKNOWN if is_exact else None
    rare = set(column.unseen)
    common = [level for code, level in enumerate(column.levels) if code not in rare]
    known: list[Value] = [*(common or column.levels)] or [unknown]
    return [*(known[k] for k in rng.integers(len(known), size=_ORDINARY + 2)), unknown, None]
