"""How far each column has shifted from the noisy histogram that a release keeps of it."""

import numpy as np

from hushtab.analysis.evaluation.result import Shift
from hushtab.arrays import Floats
from hushtab.methods.interface import Model
from hushtab.preprocess.binning import RANK_BINS, Binning
from hushtab.preprocess.marginals import KNOT_OF_BIN, KNOTS
from hushtab.tables.schema import Column, Schema

_MOST_DRAWS, _MOST_DRAWN_SHARES = 2000, 500_000
_FALSE_ALARMS = 0.05  # in all the columns together, as far as the draws can tell
_WORTH_TELLING = 0.05  # of the rows
_MOSTLY_MISSING = 0.7  # of the distance
_ONE_WAY = 2.5  # values are called higher, or lower, if the gap that way is this many times the other
_KNOTS_OF_BINS = np.maximum(1 - np.abs(KNOT_OF_BIN[:, None] - np.arange(KNOTS)), 0)  # [bins, knots]


class BinCounts:
    """The weight of the recipient's rows in each bin of each column."""

    def __init__(self, binning: Binning) -> None:
        self.binning = binning
        self.totals = [np.zeros(binning.count(column)) for column in range(len(binning.columns))]

    def add(self, x: Floats, weights: Floats) -> None:
        for total, bins in zip(self.totals, self.binning.of(x), strict=True):
            total += np.bincount(bins, weights, len(total))


def shifts(model: Model, schema: Schema, counts: BinCounts, rows: float) -> list[Shift] | None:
    """The furthest beyond chance come first. `rows` is the recipient's effective number."""
    if not (histograms := model.histograms):
        return None
    rng, found, theirs = np.random.default_rng(0), [], max(model.rows, 1.0)
    for (name, column), total, seen in zip(schema.columns.items(), counts.totals, histograms, strict=True):
        if column.values is None:
            if len(total) != RANK_BINS + 1:
                return None
            total = np.append(total[:-1] @ _KNOTS_OF_BINS, total[-1])
        here, there, sigma = total / total.sum(), _nearest_shares(seen[:, 0]), np.abs(seen[:, 1])
        # With no shift, both are samples of one histogram, which the more precise of them tells more of.
        trust = 1 / (1 / theirs + float(sigma @ sigma))
        common = (rows * here + trust * there) / (rows + trust)
        draws, is_ordered = min(_MOST_DRAWS, _MOST_DRAWN_SHARES // len(here) + 20), column.values is None
        drawn = [rng.multinomial(size, common, draws) / size for size in map(_whole, (rows, theirs))]
        chance = _distance(drawn[0] - _nearest_shares(rng.normal(drawn[1], sigma)), is_ordered)
        seldom = np.quantile(chance, 1 - _FALSE_ALARMS / len(histograms))
        distance = float(_distance(here - there, is_ordered))
        is_shifted = bool(distance > max(seldom, _WORTH_TELLING))
        change = _change(column, here, there) if is_shifted else ""
        found.append(Shift(name, distance, float(seldom), is_shifted, change))
    return sorted(found, key=lambda shift: (not shift.shifted, shift.by_chance - shift.distance))


def _whole(rows: float) -> int:
    return int(np.clip(round(rows), 1, 2**53))


def _distance(gaps: Floats, is_ordered: bool) -> Floats:
    """The largest gap in the share of one level, or of a number's values up to some point (Kolmogorov's).

    A sum over all the gaps, such as total variation or the stability index, would mostly add up noise.
    """
    return np.asarray(np.abs(np.cumsum(gaps, axis=-1) if is_ordered else gaps).max(axis=-1))


def _nearest_shares(noisy: Floats) -> Floats:
    """The Euclidean projection of the last axis on the simplex."""
    noisy = noisy - noisy.max(axis=-1, keepdims=True)  # which changes nothing, but keeps the sums small
    excess = (np.cumsum(-np.sort(-noisy), axis=-1) - 1) / np.arange(1, noisy.shape[-1] + 1)
    return np.asarray(np.maximum(noisy - excess.max(axis=-1, keepdims=True), 0))


def _change(column: Column, here: Floats, there: Floats) -> str:
    """The largest part of the shift, in words."""
    gaps = here - there
    if column.values is not None:
        place = int(np.abs(gaps).argmax())
        names = [*map(str, column.values), *["a hashed group"] * column.buckets, "missing or unknown"]
        return f"{names[place]}: {here[place]:.0%} here, about {there[place]:.0%} there"
    if abs(gaps[-1]) > _MOSTLY_MISSING * _distance(gaps, True) or not (here[:-1].any() and there[:-1].any()):
        return f"missing: {here[-1]:.0%} here, about {there[-1]:.0%} there"
    below = np.cumsum(here[:-1] / here[:-1].sum() - there[:-1] / there[:-1].sum())
    more, less = ("later", "earlier") if column.type == "date" else ("higher", "lower")
    if -below.min() > _ONE_WAY * below.max():
        return f"{more} here"
    return f"{less} here" if below.max() > -_ONE_WAY * below.min() else "spread differently"
