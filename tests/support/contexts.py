"""Small encoded tables, and taps, for testing backbones and TabPATE."""

import numpy as np

from hushtab.backbones import Tap
from hushtab.tables.layout import Layout, Levels, Range


def mixed_rows(rows, classes=2, numbers=3, seed=0):
    """Numbers, then a category. The first number decides the class, up to noise; the second has gaps."""
    rng = np.random.default_rng(seed)
    x = np.column_stack([rng.normal(50, 10, (rows, numbers)).clip(0, 100), rng.integers(3, size=rows)])
    y = (x[:, 0] + rng.normal(0, 3, rows)).argsort().argsort() * classes // max(rows, 1)
    x[rng.random(rows) < 0.1, 1] = np.nan
    return x, y, Layout((*[Range(0, 100)] * numbers, Levels(3)), classes)


class Recorder(Tap):
    """Keeps each layer's weights, as [heads, queries, context], summed over the batch and over calls."""

    def __init__(self, queries):
        self.queries, self.layers = queries, {}

    def weights(self, layer, rows, weights):
        _, heads, _, context = weights.shape
        self.layers.setdefault(layer, np.zeros((heads, self.queries, context)))[:, rows] += weights.sum(
            0
        ).numpy()
        return weights

    def means(self):
        every = np.concatenate([self.layers[layer] for layer in sorted(self.layers)])
        return every / every.sum(-1, keepdims=True)


class SameKeys(Tap):
    def keys(self, layer, keys):
        return keys.mean(-2, keepdim=True).expand_as(keys)


class OnlyRow(Tap):
    """Sends all the attention of the query `query` to one context row."""

    def __init__(self, query, row):
        self.query, self.row = query, row

    def weights(self, layer, rows, weights):
        weights = weights.clone()
        if rows.start <= self.query < rows.stop:
            weights[:, :, self.query - rows.start] = 0
            weights[:, :, self.query - rows.start, self.row] = 1
        return weights
