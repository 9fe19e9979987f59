"""A control backbone, built to leak. It tests attacks and defences, and is not for real use.

It is a kernel vote written as attention: a query weighs each context row by its cosine and
reads its label. A member matches itself exactly, so its attention has a spike.
"""

import math

import torch

from hushtab.arrays import Floats, Integers
from hushtab.audit.targets.features import standardiser
from hushtab.backbones.attention import tapped_attention
from hushtab.backbones.interface import Tap
from hushtab.tables.layout import Layout

# [layers, heads]: the logit lost between a row itself and, typically, its nearest neighbour.
_SHARPNESS = ((2.0, 4.0), (6.0, 8.0))
_SPACING_ROWS = 256
_SAME_ROW = 1e-5


class LeakyControl:
    name = "leaky-control"

    def condition(self, x: Floats, y: Integers, layout: Layout) -> "_KernelVote":
        return _KernelVote(x, y, layout)


class _KernelVote:
    def __init__(self, x: Floats, y: Integers, layout: Layout) -> None:
        self._features = standardiser(x, layout)
        self._centre = self._features(x).mean(axis=0)
        self._keys = self._directions(x)
        self._labels = torch.eye(layout.classes)[torch.from_numpy(y)]
        gaps = 1 - self._keys[:_SPACING_ROWS] @ self._keys.T
        spacing = float(gaps.masked_fill(gaps < _SAME_ROW, math.inf).amin(-1).median())
        self._spacing = spacing if math.isfinite(spacing) else 1.0

    def probabilities(self, x: Floats, tap: Tap | None = None) -> Floats:
        directions = self._directions(x)
        votes = []
        for layer, sharpness in enumerate(_SHARPNESS):
            queries = torch.tensor(sharpness)[None, :, None, None] * directions  # [1, heads, queries, size]
            keys, labels = (part.expand(1, len(sharpness), -1, -1) for part in (self._keys, self._labels))
            votes.append(
                tapped_attention(queries, keys, labels, tap or Tap(), layer=layer, scale=1 / self._spacing)
            )
        return torch.cat(votes).mean((0, 1)).double().numpy()

    def _directions(self, x: Floats) -> torch.Tensor:
        """Unit vectors. A constant entry keeps rows that differ only in length apart."""
        centred = torch.from_numpy(self._features(x) - self._centre)
        return torch.nn.functional.normalize(torch.cat([centred, torch.ones(len(x), 1)], -1), dim=-1)
