"""The steerer: one recurrent cell per feature, sharing context within a column and across all.

It sees noisy answers only, never a row, so its weights have no bearing on privacy.
"""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load

from hushtab.arrays import Array, namespace, sigmoid
from hushtab.preprocess.basis import Kind

WIDTH, SCHEDULE_POINTS = 32, 12
FEATURE_INPUTS, TABLE_INPUTS = len(Kind) + 17, 13

Weights = Mapping[str, Array]
LAYERS = {  # name: (outputs, inputs)
    "feature_in": (WIDTH, FEATURE_INPUTS),
    "table_in": (WIDTH, TABLE_INPUTS),
    "context": (WIDTH, 3 * WIDTH),
    "cell_input": (3 * WIDTH, WIDTH),
    "cell_memory": (3 * WIDTH, WIDTH),
    "feature_out": (6, WIDTH),
    "table_out": (4, 2 * WIDTH),
}


class Advice(NamedTuple):
    """Unbounded dials; zero is a sound default for each."""

    breadth: Array  # [features]: how large the weight may be
    trust: Array  # [features]: in the newest gradient
    pace: Array  # [features]
    focus: Array  # [features]: its part of the next round's sensitivity
    recency: Array  # [features]: of the running average that is released
    lean: Array  # [features]: the weight to shrink towards, in favour of the rarer classes
    stiffness: Array
    overall_pace: Array
    clip: Array
    boldness: Array  # clip by each row's own residual, rather than by its worst case


@cache
def shipped_weights() -> Weights:
    stored = load(files(__package__).joinpath("steerer.safetensors").read_bytes())
    return {name: tensor.astype(np.float64) for name, tensor in stored.items()}


def advise(
    weights: Weights, by_feature: Array, by_table: Array, memory: Array, same_column: Array
) -> tuple[Advice, Array]:
    """Takes [features, FEATURE_INPUTS], [TABLE_INPUTS], [features, WIDTH] and an averaging matrix."""
    xp = namespace(memory)

    def layer(name: str, inputs: Array) -> Array:
        return inputs @ weights[f"{name}_weight"].T + weights[f"{name}_bias"]

    token = _silu(layer("feature_in", by_feature) + layer("table_in", by_table))
    pooled = xp.concat([token.mean(0), xp.max(token, axis=0)])
    around = xp.concat([same_column @ token, xp.broadcast_to(pooled, (len(token), 2 * WIDTH))], axis=1)
    fresh, kept = layer("cell_input", token + _silu(layer("context", around))), layer("cell_memory", memory)
    gates = sigmoid(fresh[:, : 2 * WIDTH] + kept[:, : 2 * WIDTH])  # a gated recurrent unit
    candidate = xp.tanh(fresh[:, 2 * WIDTH :] + gates[:, :WIDTH] * kept[:, 2 * WIDTH :])
    memory = candidate + gates[:, WIDTH:] * (memory - candidate)
    for_table = layer("table_out", xp.concat([memory.mean(0), memory[0]]))
    return Advice(*layer("feature_out", memory).T, *for_table), memory


def _silu(values: Array) -> Array:
    return values * sigmoid(values)
