"""A control backbone, built to leak. It tests attacks and defences, and is not for real use.

It is a kernel vote written as attention: a query weighs each context row by its closeness and
reads its label. A member is at distance zero from itself, so its attention has a spike.
"""

import math

import numpy as np
import torch

from hushtab.audit.arrays import Floats, Ints
from hushtab.audit.targets.features import standardiser
from hushtab.backbones.attention import tapped_attention
from hushtab.backbones.interface import Tap
from hushtab.tables.layout import Layout

# [layers, heads]: the logit lost at the typical squared distance from a row to its nearest neighbour.
_SHARPNESS = ((2.0, 4.0), (6.0, 8.0))
_SPACING_ROWS = 256


class LeakyControl:
    name = "leaky-control"

    def condition(self, x: Floats, y: Ints, layout: Layout) -> "_KernelVote":
        return _KernelVote(x, y, layout)


class _KernelVote:
    def __init__(self, x: Floats, y: Ints, layout: Layout) -> None:
        self._features = standardiser(x, layout)
        rows = torch.from_numpy(self._features(x))
        # With a query [q, 1], the score is -|q - row|^2, up to a term that the softmax removes.
        self._keys = torch.cat([2 * rows, -rows.square().sum(-1, keepdim=True)], -1)
        self._labels = torch.eye(layout.classes)[torch.from_numpy(y)]
        distances = torch.cdist(rows[:_SPACING_ROWS].double(), rows.double()).square()
        spacing = float(distances.masked_fill(distances < 1e-6, math.inf).amin(-1).median())
        self._spacing = spacing if math.isfinite(spacing) else 1.0

    def probabilities(self, x: Floats, tap: Tap | None = None) -> Floats:
        rows = torch.from_numpy(self._features(x))
        queries = torch.cat([rows, torch.ones(len(rows), 1)], -1)
        votes = []
        for layer, sharpness in enumerate(_SHARPNESS):
            scaled = torch.tensor(sharpness)[None, :, None, None] * queries  # [1, heads, queries, size]
            keys, labels = (part.expand(1, len(sharpness), -1, -1) for part in (self._keys, self._labels))
            votes.append(
                tapped_attention(scaled, keys, labels, tap or Tap(), layer=layer, scale=1 / self._spacing)
            )
        return np.asarray(torch.cat(votes).mean((0, 1)), dtype=np.float64)
