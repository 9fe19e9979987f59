"""Invented tables that agree with a user's guesses, and differ in all that the guesses leave open."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri, softmax

from hushtab.analysis.planning.metrics import METRICS
from hushtab.analysis.planning.trials import MOST_CLASSES, Trial, affordable_rows, features_of
from hushtab.arrays import Array, Floats
from hushtab.tables.layout import Layout, Levels, Range, Response
from hushtab.tables.schema import Column, Schema

Generator = np.random.Generator

_TEST_ROWS, _FEWEST_ROWS = 3000, 10
_MOST_FEATURES, _MOST_LEVELS = 400, 200  # of an invented table, and of one of its columns
_ROWS_PER_FEATURE_POWER = 0.75  # a table with fewer features needs fewer rows, but strong columns stand out
_RAREST_SHARE = 0.005  # a rarer class is played by this share of fewer rows, or too few would be tested
_FEW_ZEROS = 0.05  # with fewer, a number may still be bell-shaped
_UNTYPED_NUMBERS, _UNKNOWN_LEVELS = 0.55, (2, 12)
# Each table draws its own value from each of these ranges.
_LOADINGS = (0.3, 1.5)  # of a column on the factors that make columns go together
_DECAY = (0.4, 1.3)  # the power by which the columns' effects fall with their rank
_COMMON_CAUSE = (0.0, 1.5)  # of the factors in the outcome, against the columns' own effects
_BENDS, _PRODUCTS = (0.1, 0.7), (0.0, 0.35)  # against the straight effects
_LOOSENESS = (1.0, 6.0)  # of a number's bounds
_SLOPES, _BISECTIONS = (0.03, 30.0), 6
_PILOTS, _MOST_INFLATION, _INFLATION_POWER = 2, 2.5, 0.8  # below 1, since a stronger outcome loses less
_FARTHEST = 3.5  # in deviations: keeps a few rows from deciding an R²


class _Outcomes(NamedTuple):
    y: Array
    best: Floats  # the best predictions possible


_Draw = Callable[[float], _Outcomes]  # given the slope on the scores, always with the same luck


@dataclass(frozen=True)
class Guesses:
    schema: Schema
    rows: float
    shares: Floats | None  # of the classes. Or censored and not, or zero and not; None if unknown.
    expect: float

    @property
    def columns(self) -> int:
        return len(self.schema.columns)

    def trial(self, number: int) -> Trial:
        """A table on which a fit with no privacy scores about what is expected."""
        return self._trial(number, self._best_strength)

    @cached_property
    def _best_strength(self) -> float:
        """A fit falls short of the best predictions, so those must beat what is expected of it."""
        wanted = float(METRICS[self.schema.kind].strength(self.expect))
        fitted = np.mean([np.nan_to_num(self._trial(n, wanted).reference.strength) for n in range(_PILOTS)])
        return float(
            wanted * (wanted / np.clip(fitted, wanted / _MOST_INFLATION, wanted)) ** _INFLATION_POWER
        )

    def _trial(self, number: int, best_strength: float) -> Trial:
        rng, metric = np.random.default_rng([1, number]), METRICS[self.schema.kind]
        shapes, feature_share = _some_columns(rng, self.schema)
        shares, class_factor, rarity_factor = _some_classes(rng, self.shares, self.schema)
        factor = class_factor * rarity_factor * feature_share**_ROWS_PER_FEATURE_POWER
        classes = 0 if self.schema.outcome or shares is None else len(shares)
        rows = max(round(min(self.rows * factor, affordable_rows(Layout(shapes, classes)))), _FEWEST_ROWS)
        table = _Table(rng, shapes, rows + _TEST_ROWS)
        draw = _DRAWS[self.schema.kind](rng, table, shares, self.schema)
        slope = _slope_for(lambda slope: metric.strength(metric.measure(*draw(slope))) - best_strength)
        x, y = table.x, draw(slope).y
        layout = Layout(table.columns, classes, _response(self.schema, y, _log_uniform(rng, *_LOOSENESS)))
        return Trial(layout, x[:rows], y[:rows], x[rows:], y[rows:], number, factor, class_factor)


def _slope_for(excess: Callable[[float], float]) -> float:
    """Where a rising function crosses zero, or the nearer end."""
    low, high = _SLOPES
    for _ in range(_BISECTIONS):
        middle = (low * high) ** 0.5
        low, high = (low, middle) if excess(middle) > 0 else (middle, high)
    return float((low * high) ** 0.5)


def _log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def _standardised(values: Floats) -> Floats:
    return np.asarray((values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9))


def _some_columns(rng: Generator, schema: Schema) -> tuple[tuple[Range | Levels, ...], float]:
    """A random choice of as many as are affordable, and their share of the features."""
    shapes = [_shape(rng, column) for column in schema.columns.values()]
    shapes = [shapes[place] for place in rng.permutation(len(shapes))]
    features = np.cumsum([features_of(shape) for shape in shapes])
    count = int((features <= _MOST_FEATURES).sum())
    return tuple(shapes[:count]), float(features[count - 1] / features[-1])


def _shape(rng: Generator, column: Column) -> Range | Levels:
    direction = {None: 0, "up": 1, "down": -1}[column.direction]
    if column.values is not None:
        return Levels(min(column.level_count, _MOST_LEVELS), direction)
    if column.type == "category" or (column.type is None and rng.random() > _UNTYPED_NUMBERS):
        return Levels(int(_log_uniform(rng, *_UNKNOWN_LEVELS)))
    return Range(0, 1, direction)


def _some_classes(
    rng: Generator, shares: Floats | None, schema: Schema
) -> tuple[Floats | None, float, float]:
    """The shares to simulate, and what the rows are multiplied by for fewer classes, and for less rarity."""
    if shares is None or (schema.outcome and shares[1] >= _RAREST_SHARE):  # few zeros or censored do no harm
        return shares, 1.0, 1.0
    if len(shares) == 2:
        raised = shares.clip(_RAREST_SHARE, 1 - _RAREST_SHARE)
        return raised, 1.0, float(shares.min() / raised.min())
    chosen = shares[np.sort(rng.permutation(len(shares))[:MOST_CLASSES])]
    return chosen / chosen.sum(), float(chosen.sum()), 1.0


class _Table:
    """Correlated columns, and the scores that an outcome can be made to depend on."""

    def __init__(self, rng: Generator, shapes: tuple[Range | Levels, ...], rows: int) -> None:
        self._rng, width = rng, len(shapes)
        count = 1 + int(width**0.5)
        loadings = rng.standard_normal((count, width)) * (rng.random((count, width)) < 0.6)
        loadings *= _log_uniform(rng, *_LOADINGS) / np.arange(1, count + 1)[:, None] ** 0.5
        factors = rng.standard_normal((rows, count))
        latents = _standardised(factors @ loadings + rng.standard_normal((rows, width)))
        made = [
            _number(rng, z, shape) if isinstance(shape, Range) else _category(rng, z, shape)
            for z, shape in zip(latents.T, shapes, strict=True)
        ]
        self.columns = tuple(column for column, _, _ in made)
        self.x = np.column_stack([values for _, values, _ in made])
        seen = np.column_stack([shown for _, _, shown in made])  # [rows, columns]
        self._seen = _standardised(seen)
        self._loadings = loadings / np.sqrt(1 + (loadings**2).sum(axis=0))
        self._sizes = rng.permutation(np.arange(1, width + 1) ** -rng.uniform(*_DECAY))
        self._sizes *= seen.std(axis=0)  # a rare flag says little
        self._style = [rng.uniform(*each) for each in (_COMMON_CAUSE, _BENDS, _PRODUCTS)]

    def score(self) -> Floats:
        """A fresh standardised score, [rows]: straight effects, bends and a few products."""
        rng, seen, sizes, (common, bends, products) = self._rng, self._seen, self._sizes, self._style
        width, directions = len(sizes), np.array([column.direction for column in self.columns])
        own, shared = (
            rng.choice([-1, 1], width) * sizes,
            rng.standard_normal(len(self._loadings)) @ self._loadings,
        )
        slopes = own / ((seen @ own).std() + 1e-9) + common * shared / ((seen @ shared).std() + 1e-9)
        slopes = np.where(directions, directions * np.abs(slopes), slopes)
        free = np.abs(slopes) * (directions == 0)
        bent = np.sin(seen * rng.uniform(0.8, 2, width) + rng.uniform(0, 2 * np.pi, width))
        first, second = np.argsort(-free * rng.random((2, width)))[:, :3]
        paired = seen[:, first] * seen[:, second] @ (free[first] * free[second])
        parts = _standardised(np.column_stack([seen @ slopes, bent @ free, paired]))
        return _standardised(parts @ [1, bends, products]).clip(-_FARTHEST, _FARTHEST)


_Made = tuple[Range | Levels, Floats, Floats]  # a column, its values, and what they show of the latent


def _number(rng: Generator, z: Floats, shape: Range) -> _Made:
    """Bell-shaped, skewed or often zero, within loose bounds."""
    form = rng.random()
    if form < 0.45:
        values = np.maximum(z + _log_uniform(rng, 3, 10), 0)
    elif form < 0.8:
        values = np.exp(z * rng.uniform(0.3, 1.2))
    else:
        z = np.maximum(z, floor := rng.uniform(-0.5, 1.3))
        values = np.expm1(z - floor)
    return replace(shape, high=float(values.max() + 1e-3) * _log_uniform(rng, *_LOOSENESS)), values, z


def _category(rng: Generator, z: Floats, shape: Levels) -> _Made:
    if shape.count == 2:
        cuts = np.array([1 - _log_uniform(rng, 0.04, 0.5)])
    else:
        cuts = np.cumsum(rng.dirichlet(np.full(shape.count, _log_uniform(rng, 0.6, 4))))[:-1]
    codes = np.searchsorted(cuts, ndtr(z))
    means = np.bincount(codes, z) / np.maximum(np.bincount(codes), 1)
    is_ordered = shape.count == 2 or shape.direction or rng.random() < 0.4
    listed = codes if is_ordered else rng.permutation(shape.count)[codes]
    return shape, listed.astype(np.float64), means[codes]


def _classes(rng: Generator, table: _Table, shares: Floats | None, schema: Schema) -> _Draw:
    """Several classes are partly grades of one thing."""
    assert shares is not None
    count = len(shares)
    scores = table.score()[:, None] * _standardised(np.arange(count, dtype=float)) / 2
    if count > 2:
        graded = rng.uniform(0.2, 0.9)
        scores = graded * scores + (1 - graded) * np.column_stack([table.score() for _ in shares])
    luck, shifts = rng.gumbel(size=scores.shape), [0] if count == 2 else [*range(count)] * 3

    def draw(slope: float) -> _Outcomes:
        logits = slope * scores + np.log(shares)
        for label in shifts:  # until it wins its share of the rows
            noisy = logits + luck
            lead = np.delete(noisy, label, axis=1).max(axis=1) - noisy[:, label]
            logits[:, label] += np.quantile(lead, shares[label])
        return _Outcomes((logits + luck).argmax(axis=1), softmax(logits, axis=1))

    return draw


def _numbers(rng: Generator, table: _Table, shares: Floats | None, schema: Schema) -> _Draw:
    """Bell-shaped, or skewed as a cost is."""
    assert schema.outcome
    score, zeros = table.score(), 0.0 if shares is None or shares[0] < _FEW_ZEROS else shares[0]
    errors = _standardised(rng.standard_t(8, len(score)))
    may_be_skewed = schema.outcome.link != "identity" and (schema.outcome.min or 0) >= 0
    is_skewed = schema.outcome.link == "log" or (may_be_skewed and rng.random() < 0.5)
    skew = rng.uniform(0.2, 0.6) if is_skewed or zeros else 0.0

    def shaped(latent: Floats) -> Floats:
        return np.exp(skew * latent) * (latent > ndtri(zeros)) if skew else latent + 2 * _FARTHEST

    def draw(slope: float) -> _Outcomes:
        mean, spread = slope * score / np.hypot(slope, 1), 1 / np.hypot(slope, 1)
        best = shaped(mean[:, None] + spread * ndtri((np.arange(12) + 0.5) / 12)).mean(axis=1)
        return _Outcomes(shaped((mean + spread * errors).clip(-_FARTHEST, _FARTHEST))[:, None], best[:, None])

    return draw


def _counts(rng: Generator, table: _Table, shares: Floats | None, schema: Schema) -> _Draw:
    """Poisson, with rates that also vary for reasons that the columns do not show."""
    assert schema.outcome
    score, seed = table.score(), rng.integers(2**32)
    hidden = rng.standard_normal(len(score)).clip(-_FARTHEST, _FARTHEST)
    exposure = rng.uniform(0.4, 1, len(score)) if schema.outcome.exposure else np.ones(len(score))
    zeros = _log_uniform(rng, 0.05, 0.7) if shares is None else max(shares[0], _RAREST_SHARE)
    dispersion = rng.uniform(0.3, 0.8)

    def draw(slope: float) -> _Outcomes:
        seen, unseen = min(slope, 2.5) * score, dispersion / max(slope, 1)
        rates = exposure * np.exp(seen + unseen * hidden)
        level = np.exp(brentq(lambda log: np.exp(-rates * np.exp(log)).mean() - zeros, -30, 30, xtol=0.01))
        counts = np.random.default_rng(seed).poisson(level * rates)
        return _Outcomes(np.column_stack([counts, exposure]), level * np.exp(seen + unseen**2 / 2)[:, None])

    return draw


def _times(rng: Generator, table: _Table, shares: Floats | None, schema: Schema) -> _Draw:
    """Weibull times under proportional hazards, censored by staggered entry."""
    score, shape = table.score(), _log_uniform(rng, 0.7, 1.5)
    events = rng.uniform(0.15, 0.6) if shares is None else shares[1]
    luck, entry = rng.gumbel(size=len(score)), np.log(rng.uniform(rng.uniform(0.1, 0.8), 1, len(score)))

    def draw(slope: float) -> _Outcomes:
        ending = -(slope * score + luck) / np.hypot(slope / 2, 1) / shape  # logarithms of times
        censoring = entry + np.quantile(ending - entry, events)
        y = np.column_stack([np.exp(np.minimum(ending, censoring)), ending <= censoring])
        return _Outcomes(y, score[:, None])

    return draw


_DRAWS = {"class": _classes, "number": _numbers, "count": _counts, "survival": _times}


def _response(schema: Schema, y: Array, looseness: float) -> Response | None:
    if (outcome := schema.outcome) is None:
        return None
    bounds = Range(0.0, float(y[:, 0].max() + 1e-3) * looseness)
    return Response(outcome.type, bounds, looseness if outcome.exposure else None, outcome.link)
