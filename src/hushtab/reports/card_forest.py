"""The card's forest plot: a table of effects, in which each row draws its own interval."""

import math
from typing import Any, NamedTuple

import numpy as np

from hushtab.analysis.effects import Contrasts, effects_of
from hushtab.arrays import Floats
from hushtab.release.manifest import Release

_MOST_ROWS, _MOST_A_COLUMN, _MOST_CURVES = 48, 6, 4
_IN_VIEW, _LEAST_LOG_REACH = 0.85, 0.25  # the share of the intervals' ends that the scale holds, at the least
_FACTORS = (1.1, 1.25, 1.5, 2, 3, 5, 10, 20, 50, 100)
_SHOWN_RATIOS = 1e-3, 1e3  # an end beyond these says only that little is known


class Row(NamedTuple):
    value: str
    text: str
    places: list[float]  # of the effect and any ends: from 0 to 100, or beyond if off the scale


def forest_of(release: Release) -> dict[str, Any] | None:
    """For each curve, the clearest columns in the schema's order. All share one scale."""
    effects = effects_of(release.model, release.schema)
    if not effects.columns:
        return None
    clarity = [_clarity(each) for each in effects.columns]  # each [values, curves]
    by_curve = np.max([each.max(axis=0) for each in clarity], axis=0)
    curves = np.sort(np.argsort(-by_curve, kind="stable")[:_MOST_CURVES]).tolist()
    chosen = {
        curve: _chosen([each[:, curve] for each in clarity], _MOST_ROWS // len(curves)) for curve in curves
    }
    figures = {
        (curve, column): _figures(effects.columns[column])[rows, curve]
        for curve in curves
        for column, rows in chosen[curve].items()
    }
    is_ratio, sizes = effects.ratio_of is not None, np.abs(np.vstack([*figures.values()]))
    least = _LEAST_LOG_REACH if is_ratio else 1e-12
    reach = 1.1 * max(sizes[:, 0].max(), float(np.quantile(sizes.max(axis=1), _IN_VIEW)), least)

    def group(curve: int, column: int) -> tuple[str, str, list[Row]]:
        each = effects.columns[column]
        rows = [
            Row(str(each.values[row]), _text(own, is_ratio), (50 + 50 * own / reach).tolist())
            for row, own in zip(chosen[curve][column], figures[curve, column], strict=True)
        ]
        return each.column, str(each.reference), rows

    return {
        "measure": effects.measure,
        "has_intervals": effects.has_intervals,
        "ticks": [(50 + 50 * at / reach, label) for at, label in _ticks(reach, is_ratio)],
        "plots": [(effects.curves[k], [group(k, column) for column in chosen[k]]) for k in curves],
        "left_out": sum(each.effects.size for each in effects.columns) - len(sizes),
    }


def _figures(each: Contrasts) -> Floats:
    """[values, curves, the effect and any ends]"""
    return np.stack([each.effects, *(each.ends or ())], axis=-1)


def _clarity(each: Contrasts) -> Floats:
    return np.asarray(np.abs(each.effects) / (each.ends[1] - each.ends[0] + 1e-12 if each.ends else 1))


def _chosen(clarity: list[Floats], most: int) -> dict[int, list[int]]:
    """By column, the places of its values to show. The clearest columns are taken until `most` rows are."""
    chosen: dict[int, list[int]] = {}
    for column in np.argsort([-each.max() for each in clarity], kind="stable").tolist():
        rows = sorted(np.argsort(-clarity[column], kind="stable")[:_MOST_A_COLUMN].tolist())
        if (most := most - len(rows)) < 0:
            break
        chosen[column] = rows
    return dict(sorted(chosen.items()))


def _ticks(reach: float, is_ratio: bool) -> list[tuple[float, str]]:
    if is_ratio:
        factor = max(each for each in _FACTORS if math.log(each) < 0.85 * reach)
        return [
            (math.log(each), f"{each:.2g}" if each < 1 else f"{each:g}") for each in (1 / factor, 1, factor)
        ]
    unit = 10.0 ** math.floor(math.log10(0.8 * reach))
    size = math.floor(0.8 * reach / unit) * unit
    return [(-size, f"\u2212{size:,g}"), (0, "0"), (size, f"+{size:,g}")]


def _text(figures: Floats, is_ratio: bool) -> str:
    if is_ratio:
        effect, *ends = map(_ratio, np.exp(figures.clip(-50, 50)).tolist())
    else:  # to the third digit of the largest
        decimals = max(2 - math.floor(math.log10(np.abs(figures).max() or 1)), 0)
        effect, *ends = (f"{each:+,.{decimals}f}".replace("-", "\u2212") for each in figures)
    return f"{effect} ({ends[0]} to {ends[1]})" if ends else effect


def _ratio(ratio: float) -> str:
    if not _SHOWN_RATIOS[0] <= ratio <= _SHOWN_RATIOS[1]:
        return f"<{_SHOWN_RATIOS[0]:g}" if ratio < 1 else f">{_SHOWN_RATIOS[1]:,g}"
    return f"{ratio:.{3 if ratio < 0.1 else 2 if ratio < 10 else 0}f}"
