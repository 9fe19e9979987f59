"""The taps that carry out the defences."""

import numpy as np
import torch
from torch import Tensor

from hushtab.arrays import Integers
from hushtab.backbones.interface import Tap


class GroupKeys(Tap):
    """Label k-anonymity, grouped as in the code of Carvalho and Cordy.

    In each head, a class's keys are ordered along the one farthest from their mean, and cut into
    runs of k. Leftovers join the last run. A class of fewer than k rows is left as it is.
    """

    def __init__(self, labels: Integers, k: int, alpha: float, *, edits_context: bool = False) -> None:
        self.edits_context = edits_context
        classes = (np.flatnonzero(labels == label) for label in np.unique(labels))
        self._classes = [torch.from_numpy(rows) for rows in classes if len(rows) >= k]
        self._context, self._k, self._alpha = len(labels), k, alpha

    def keys(self, layer: int, keys: Tensor) -> Tensor:
        if keys.shape[-2] != self._context:
            raise RuntimeError(
                f"Layer {layer} attends to {keys.shape[-2]} keys, but the context has {self._context} rows, "
                "so its keys cannot be grouped by label."
            )
        edited = keys.clone()
        for rows in self._classes:
            own = keys[..., rows, :]
            edited[..., rows, :] = self._alpha * own + (1 - self._alpha) * self._group_means(own)
        return edited

    def _group_means(self, keys: Tensor) -> Tensor:
        """For each of one class's keys, [batch, heads, rows, size], the mean of its group."""
        centred = keys - keys.mean(-2, keepdim=True)
        farthest = centred.take_along_dim(centred.norm(dim=-1, keepdim=True).argmax(-2, keepdim=True), -2)
        rank = (centred @ farthest.mT).argsort(dim=-2, stable=True).argsort(dim=-2)  # [batch, heads, rows, 1]
        groups = keys.shape[-2] // self._k
        group = (rank // self._k).clamp(max=groups - 1).expand_as(keys)
        means = torch.zeros_like(keys[..., :groups, :])
        return means.scatter_reduce(-2, group, keys, "mean", include_self=False).gather(-2, group)


class DropWeights(Tap):
    def __init__(self, rate: float, layers: tuple[int, ...] | None, random: np.random.Generator) -> None:
        self._rate, self._layers, self._random = rate, layers, random

    def weights(self, layer: int, rows: slice, weights: Tensor) -> Tensor:
        if self._layers is not None and layer not in self._layers:
            return weights
        kept = self._random.random(tuple(weights.shape), dtype=np.float32) >= self._rate
        weights = weights * torch.from_numpy(kept).to(weights.device)
        total = weights.sum(-1, keepdim=True)
        return torch.where(total > 0, weights / total, 1 / weights.shape[-1])  # evenly, if nothing is left


class EqualNeighbours(Tap):
    def __init__(self, k: int) -> None:
        self._k = k

    def weights(self, layer: int, rows: slice, weights: Tensor) -> Tensor:
        k = min(self._k, weights.shape[-1])
        return torch.zeros_like(weights).scatter_(-1, weights.topk(k, sorted=False).indices, 1 / k)
