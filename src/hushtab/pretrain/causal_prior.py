"""The structural-causal prior of TabICL, on which the paper pretrains PrivTab: z-scored numeric tasks."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from hushtab.arrays import Floats, Integers
from hushtab.pretrain.causal_mechanisms import NetworkFamily, TreeFamily, standardised

GROUP = 4  # tasks that share a family, its hyperparameters and a width
_TREE_SHARE, _CATEGORICAL_SHARE = 0.3, 0.2
_TRIES_PER_FAMILY = 10


@dataclass(frozen=True)
class CausalTask:
    x: Floats  # [context + queries, d]
    y: Integers  # from 0 up; the context and the queries each hold every class
    context: int


def draw_group(
    rng: Generator, context: int, queries: int, most_features: int, most_classes: int, size: int = GROUP
) -> list[CausalTask]:
    width, tasks = int(rng.integers(2, most_features + 1)), list[CausalTask]()
    while len(tasks) < size:  # a family whose targets are constant gives way to another
        family = (TreeFamily if rng.random() < _TREE_SHARE else NetworkFamily).draw(rng)
        for _ in range(_TRIES_PER_FAMILY * size):
            features, target = family(rng, context + queries, width)
            x, y = _columns(rng, features), _labels(rng, target, most_classes)
            if x.size and y.max() > 0 and set(y[:context]) == set(y[context:]):
                tasks.append(CausalTask(x, y, context))
            if len(tasks) == size:
                break
    return tasks


def _columns(rng: Generator, features: Floats) -> Floats:
    x = features.copy()
    if rng.random() < _CATEGORICAL_SHARE:
        for column in np.flatnonzero(rng.random(x.shape[1]) < rng.random()):
            x[:, column] = _binned(rng, x[:, column], max(2, round(rng.exponential(10))))
    mean, deviation = x.mean(0), x.std(0)
    x = x.clip(mean - 4 * deviation, mean + 4 * deviation)
    return standardised(x[:, rng.permutation(np.flatnonzero(x.std(0) > 1e-5))])


def _labels(rng: Generator, target: Floats, most_classes: int) -> Integers:
    classes = 2 if rng.random() < 0.5 else int(rng.integers(2, most_classes + 1))
    return np.unique(_binned(rng, target, classes), return_inverse=True)[1]


def _binned(rng: Generator, values: Floats, bins: int) -> Integers:
    """Cuts at sampled values or at standard normals, and numbers the bins at random."""
    values = standardised(values)
    cuts = rng.choice(values, bins - 1) if rng.random() < 0.5 else rng.standard_normal(bins - 1)
    return rng.permutation(bins)[np.searchsorted(np.sort(cuts), values)]
