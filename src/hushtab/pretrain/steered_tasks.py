"""The tasks that the steerer trains on: a synthetic table, an outcome of any kind, and a budget."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hushtab.arrays import Array, Bools, Floats
from hushtab.pretrain.prior import Generator, draw_scored_table, log_uniform
from hushtab.tables.layout import Layout, Levels, Range, Response

_Drawn = tuple[Response, Floats, Floats]  # with `y`, and every row's truth
_NOT_CLASSES, _WITH_SPARE_LEVELS, _WITH_WITHHELD_LEVEL = 0.2, 0.15, 0.2  # shares of the tasks
_MOST_WITHHELD = 0.12  # of the rows


class Task(NamedTuple):
    """The first `len(truth)` rows are for testing, and the rest for fitting."""

    x: Floats
    y: Array
    layout: Layout
    # Each class's chance. Or a number, count or event flag, its expectation, and the exposure in that.
    truth: Floats
    mu: float


def draw_task(rng: Generator, test_rows: int) -> Task:
    rows = int(log_uniform(rng, 250, 3000 if rng.random() < 0.8 else 10_000))
    width = int(log_uniform(rng, 3, 40) if rng.random() < 0.91 else log_uniform(rng, 40, 120))
    most_classes, has_classes = 6 if width > 40 or rng.random() < 0.8 else 13, rng.random() > _NOT_CLASSES
    classes = int(log_uniform(rng, 3, most_classes)) if has_classes and rng.random() < 0.28 else 2
    if width > 40:
        rows = int(np.clip(rows, 600, 3000))  # with fewer there is nothing to learn, and more are slow
    mu = log_uniform(rng, 0.06, 2 if rng.random() < 0.88 else 20)
    y: Array
    x, y, layout, truth, scores = draw_scored_table(rng, rows + test_rows, width, classes)
    if not has_classes:
        draw = (_number, _number, _cost, _count, _survival, _survival)[rng.integers(6)]
        response, y, truth = draw(rng, np.clip(scores[:, 1] / scores[:, 1].std(), -4, 4))
        layout = Layout(layout.columns, 0, response)
    kept = ~_withheld(rng, x, layout) | (np.arange(len(x)) < test_rows)
    return Task(x[kept], y[kept], _with_spare_levels(rng, layout), truth[:test_rows], mu)


def _withheld(rng: Generator, x: Floats, layout: Layout) -> Bools:
    """All or most of one level's rows, as when a model is used on a population that it was not fitted to."""
    categories = [j for j, column in enumerate(layout.columns) if isinstance(column, Levels)]
    if categories and rng.random() < _WITH_WITHHELD_LEVEL:
        values = x[:, rng.choice(categories)]
        levels, counts = np.unique(values, return_counts=True)
        if len(small := levels[counts < _MOST_WITHHELD * len(x)]):
            return np.asarray((values == rng.choice(small)) & (rng.random(len(x)) < rng.choice([0.95, 1, 1])))
    return np.zeros(len(x), bool)


def _with_spare_levels(rng: Generator, layout: Layout) -> Layout:
    """Declares levels that no row has, as a schema written from a code book does."""
    spare = rng.poisson(0.7, len(layout.columns)) * (rng.random() < _WITH_SPARE_LEVELS)
    pairs = zip(layout.columns, spare.tolist(), strict=True)
    return replace(
        layout, columns=tuple(Levels(c.count + n) if isinstance(c, Levels) else c for c, n in pairs)
    )


def _number(rng: Generator, score: Floats) -> _Drawn:
    """With errors that may be heavy-tailed, and may grow with the mean."""
    mean = 50 + log_uniform(rng, 0.25, 3) * score
    y = mean + rng.standard_t(log_uniform(rng, 3.5, 40), len(mean)) * np.exp(rng.uniform(0, 0.3) * score)
    y = np.maximum(y, 0)
    truth = np.column_stack([y, mean, np.ones(len(y))])
    return Response("number", _loose_bounds(rng, y)), y[:, None], truth


def _cost(rng: Generator, score: Floats) -> _Drawn:
    """Skewed, and often mostly zero."""
    mean, shape = np.exp(log_uniform(rng, 0.25, 1) * score), log_uniform(rng, 0.5, 8)
    paying = 1.0 if rng.random() < 0.5 else rng.uniform(0.15, 0.9)
    y = (rng.random(len(mean)) < paying) * rng.gamma(shape, mean / (shape * paying))
    truth = np.column_stack([y, mean, np.ones(len(y))])
    return Response("number", _loose_bounds(rng, y)), y[:, None], truth


def _count(rng: Generator, score: Floats) -> _Drawn:
    """Negative binomial, in half the tables with an exposure."""
    has_exposure, shape = rng.random() < 0.5, log_uniform(rng, 0.5, 30)
    exposure = rng.uniform(0.05, 2, len(score)) if has_exposure else np.ones(len(score))
    mean = exposure * log_uniform(rng, 0.08, 8) * np.exp(log_uniform(rng, 0.25, 1) * score)
    y = rng.poisson(rng.gamma(shape, mean / shape)).astype(np.float64)
    response = Response("count", _loose_bounds(rng, y), log_uniform(rng, 2, 20) if has_exposure else None)
    return response, np.column_stack([y, exposure]), np.column_stack([y, mean, exposure])


def _survival(rng: Generator, score: Floats) -> _Drawn:
    """Weibull times under proportional hazards, censored by staggered entry."""
    ratio, shape = np.exp(log_uniform(rng, 0.35, 1.5) * score), log_uniform(rng, 0.5, 2)
    ending = (rng.exponential(size=len(ratio)) / ratio) ** (1 / shape)
    censoring = np.quantile(ending, rng.uniform(0.1, 0.9)) * rng.uniform(rng.random(), 1.5, len(ratio))
    time, event = np.minimum(ending, censoring), ending <= censoring
    truth = np.column_stack([event, ratio * time**shape, time**shape])
    return Response("survival", _loose_bounds(rng, time)), np.column_stack([time, event]), truth


def _loose_bounds(rng: Generator, values: Floats) -> Range:
    return Range(0.0, float(values.max() + 1e-3) * log_uniform(rng, 1, 10))
