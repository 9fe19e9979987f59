"""AMIA (Carvalho and Cordy, 2026): how sharply a query attends to a single context row."""

import numpy as np
import torch
from torch import Tensor

from hushtab.arrays import Floats
from hushtab.audit.targets.interface import Answers
from hushtab.backbones.interface import Predictor, Tap


class _Peaks(Tap):
    """Lets `edit` change the attention, then keeps only each head's largest weight for each query."""

    def __init__(self, queries: int, edit: Tap) -> None:
        self._queries, self._edit = queries, edit
        self.edits_context = edit.edits_context
        self.sums: dict[int, Floats] = {}  # layer: [queries, heads]
        self.calls: dict[int, Floats] = {}  # layer: [queries, 1]

    def keys(self, layer: int, keys: Tensor) -> Tensor:
        return self._edit.keys(layer, keys)

    def weights(self, layer: int, rows: slice, weights: Tensor) -> Tensor:
        weights = self._edit.weights(layer, rows, weights)
        if layer not in self.sums:
            self.sums[layer] = np.zeros((self._queries, weights.shape[1]))
            self.calls[layer] = np.zeros((self._queries, 1))
        # As in the authors' code, ensemble members are averaged before the maximum is taken.
        averaged = weights[0] if len(weights) == 1 else weights.mean(0)  # [heads, queries, context]
        self.sums[layer][rows] += averaged.amax(-1).T.to("cpu", torch.float64).numpy()
        self.calls[layer][rows] += 1
        return weights


def watch(predictor: Predictor, x: Floats, edit: Tap | None = None) -> Answers:
    """Predicts, and reports the attention that the prediction used."""
    tap = _Peaks(len(x), edit or Tap())
    with torch.no_grad():
        probabilities = predictor.probabilities(x, tap)
    if not tap.calls or not all(calls.all() for calls in tap.calls.values()):
        raise RuntimeError(
            "No attention call was captured for some queries, so they can be neither audited nor defended. "
            "The backbone may be using a fused attention kernel."
        )
    layers = sorted(tap.sums)
    peaks = np.hstack([tap.sums[layer] / tap.calls[layer] for layer in layers])
    return Answers(probabilities, peaks, np.repeat(layers, [tap.sums[layer].shape[1] for layer in layers]))
