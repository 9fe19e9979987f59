"""The steerer: one recurrent cell per feature, sharing context within a column and across all.

It sees noisy answers only, never a row, so its weights have no bearing on privacy.
"""

from collections.abc import Mapping
from functools import cache, partial
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load

from hushtab.arrays import Array, Floats, namespace, sigmoid
from hushtab.preprocess.basis import Kind

WIDTH, SCHEDULE_POINTS = 48, 12
DESCRIPTION_INPUTS, OUTLINE_INPUTS = len(Kind) + 3, 5
FEATURE_INPUTS, TABLE_INPUTS = DESCRIPTION_INPUTS + 15, OUTLINE_INPUTS + 9

Weights = Mapping[str, Array]
LAYERS = {  # name: (outputs, inputs)
    "feature_in": (WIDTH, FEATURE_INPUTS),
    "table_in": (WIDTH, TABLE_INPUTS),
    "context": (WIDTH, 3 * WIDTH),
    "cell_input": (3 * WIDTH, WIDTH),
    "cell_memory": (3 * WIDTH, WIDTH),
    "feature_out": (6, WIDTH),
    "table_out": (9, 2 * WIDTH),
    "opening_out": (2 + SCHEDULE_POINTS + DESCRIPTION_INPUTS, OUTLINE_INPUTS),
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
    reach: Array  # how far one step may move the logits
    contrast: Array  # how unlike the axes' prior variances are
    focus_on_broad: Array  # axes, in the next round
    focus_on_flat: Array
    confidence: Array  # scales the released weights


class Opening(NamedTuple):
    """The dials that are set before the first answer."""

    clip: Array
    boldness: Array
    schedule: Array  # [SCHEDULE_POINTS]
    focus: Array  # [features]


@cache
def shipped_weights() -> Weights:
    stored = load(files(__package__).joinpath("steerer.safetensors").read_bytes())
    # The layers are quicker in single precision. The optimiser takes its precision from the focus.
    return stored | {"first_focus": stored["first_focus"].astype(np.float64)}


def open_with(weights: Weights, outline: Array, description: Array) -> Opening:
    """Takes [OUTLINE_INPUTS] and [features, DESCRIPTION_INPUTS]."""
    dials = 2 * namespace(outline).tanh(_layer(weights, "opening_out", outline) / 2)
    schedule, focus = dials[2:-DESCRIPTION_INPUTS], description @ dials[-DESCRIPTION_INPUTS:]
    return Opening(dials[0], dials[1], schedule, focus)


def advise(
    weights: Weights, by_feature: Floats, by_table: Floats, same_column: Floats, memory: Array
) -> tuple[Advice, Array]:
    """Takes [features, FEATURE_INPUTS], [TABLE_INPUTS], an averaging matrix and [features, WIDTH]."""
    xp, layer = namespace(memory), partial(_layer, weights)
    inner, outer = weights["context_bias"].dtype, weights["first_focus"].dtype
    given, memory = partial(xp.asarray, dtype=inner, device=memory.device), xp.astype(memory, inner)
    token = _silu(layer("feature_in", given(by_feature)) + layer("table_in", given(by_table)))
    pooled = xp.concat([token.mean(0), xp.max(token, axis=0)])
    around = xp.concat([given(same_column) @ token, xp.broadcast_to(pooled, (len(token), 2 * WIDTH))], axis=1)
    fresh, kept = layer("cell_input", token + _silu(layer("context", around))), layer("cell_memory", memory)
    gates = sigmoid(fresh[:, : 2 * WIDTH] + kept[:, : 2 * WIDTH])  # a gated recurrent unit
    candidate = xp.tanh(fresh[:, 2 * WIDTH :] + gates[:, :WIDTH] * kept[:, 2 * WIDTH :])
    memory = candidate + gates[:, WIDTH:] * (memory - candidate)
    for_table = layer("table_out", xp.concat([memory.mean(0), memory[0]]))
    return Advice(*xp.astype(layer("feature_out", memory), outer).T, *xp.astype(for_table, outer)), memory


def _layer(weights: Weights, name: str, inputs: Array) -> Array:
    return inputs @ weights[f"{name}_weight"].T + weights[f"{name}_bias"]


def _silu(values: Array) -> Array:
    return values * sigmoid(values)
