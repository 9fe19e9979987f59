"""The steerer: a network that sets the optimiser's hyperparameters, round by round.

It has one recurrent cell for each feature, with context shared within a column and across all. It sees noisy
answers only, never a row, so its weights have no bearing on privacy. The numbers that scale its outputs
are part of the trained network: changing one means training it again.
"""

from collections.abc import Mapping
from functools import cache, partial
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load

from hushtab.arrays import Array, Floats, like, namespace, sigmoid
from hushtab.methods.steered.features import FeatureSet
from hushtab.preprocess.basis import Kind

WIDTH, SCHEDULE_POINTS = 48, 12
DESCRIPTION_INPUTS, OUTLINE_INPUTS = len(Kind) + 3, 5
FEATURE_INPUTS, TABLE_INPUTS = DESCRIPTION_INPUTS + 15, OUTLINE_INPUTS + 9
SCALE_BY_KIND = "first_focus"  # the stored name of each kind of feature's default log scale
_DEFAULT_CLIP_NORM = 0.6  # a larger one means less bias, and more noise

Steerer = Mapping[str, Array]  # its weights, by name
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


class Clipping(NamedTuple):
    """How the next gradient query shares out its sensitivity. See `ClippedGradients`."""

    log_feature_scale: Array  # [features]
    axis_powers: tuple[Array, Array]  # of an axis's prior variance and of its flatness, in its scale
    norm: Array
    blend: Array


class Hyperparameters(NamedTuple):
    gain_shift: Array  # [features]: added to the logit of the Kalman gain
    curvature_factor: Array  # on the measured mean curvature
    prior_variance: Array  # [features]
    prior_mean: Array  # [features]: along the direction of the unusual outcomes
    anisotropy: Array  # the power of the axes' prior variances that is used
    step_size: Array  # [features]
    damping: Array  # of a step that moves the raw predictions far
    averaging: Array  # [features]: the new weights' part in the running average
    output_scale: Array  # of the released weights
    clipping: Clipping  # for the next round


@cache
def shipped_steerer() -> Steerer:
    stored = load(files(__package__).joinpath("steerer.safetensors").read_bytes())
    # The layers are quicker in single precision. The optimiser takes its precision from this one tensor.
    return stored | {SCALE_BY_KIND: stored[SCALE_BY_KIND].astype(np.float64)}


def open_fit(steerer: Steerer, outline: Floats, features: FeatureSet) -> tuple[Array, Clipping]:
    """Before any round: the logarithms of the rounds' shares at SCHEDULE_POINTS points, and the clipping."""
    by_kind, xp = steerer[SCALE_BY_KIND], namespace(steerer[SCALE_BY_KIND])
    out = 2 * xp.tanh(_layer(steerer, "opening_out", like(outline, by_kind)) / 2)
    schedule, scale = out[2:-DESCRIPTION_INPUTS], like(features.description, out) @ out[-DESCRIPTION_INPUTS:]
    norm, blend = _DEFAULT_CLIP_NORM * xp.exp(out[0]), sigmoid(2 * out[1])
    return schedule, Clipping(by_kind[features.kind] + scale, (0.0, 0.0), norm, blend)


def steer(
    steerer: Steerer, features: FeatureSet, by_feature: Floats, by_table: Floats, memory: Array
) -> tuple[Hyperparameters, Array]:
    """From what `observe` gives and a memory of [features, WIDTH], to a round's settings and a new memory."""
    xp, layer = namespace(memory), partial(_layer, steerer)
    inner, by_kind = steerer["context_bias"].dtype, steerer[SCALE_BY_KIND]
    given, memory = partial(xp.asarray, dtype=inner, device=memory.device), xp.astype(memory, inner)
    token = _silu(layer("feature_in", given(by_feature)) + layer("table_in", given(by_table)))
    pooled = xp.broadcast_to(xp.concat([token.mean(0), xp.max(token, axis=0)]), (len(token), 2 * WIDTH))
    context = _silu(layer("context", xp.concat([given(features.same_column) @ token, pooled], axis=1)))
    fresh, past = layer("cell_input", token + context), layer("cell_memory", memory)
    gates = sigmoid(fresh[:, : 2 * WIDTH] + past[:, : 2 * WIDTH])  # a gated recurrent unit
    candidate = xp.tanh(fresh[:, 2 * WIDTH :] + gates[:, :WIDTH] * past[:, 2 * WIDTH :])
    memory = candidate + gates[:, WIDTH:] * (memory - candidate)
    for_table = xp.astype(layer("table_out", xp.concat([memory.mean(0), memory[0]])), by_kind.dtype)
    variance, gain, size, scale, averaging, mean = xp.astype(layer("feature_out", memory), by_kind.dtype).T
    curvature, overall_size, norm, blend, reach, anisotropy, on_variance, on_flatness, output = for_table

    # The outputs are unbounded. Each is brought to a safe range, in which zero gives a sound default.
    log_scale = by_kind[features.kind] + 2.5 * xp.tanh(scale)
    clip_norm = _DEFAULT_CLIP_NORM * xp.exp(1.5 * xp.tanh(norm))
    return Hyperparameters(
        gain_shift=2 * gain,
        curvature_factor=xp.exp(0.7 * xp.tanh(curvature)),
        prior_variance=xp.exp((3 * variance + 2 * by_kind[features.kind] - 2.5).clip(-12, 5)),
        prior_mean=mean,
        anisotropy=2 * sigmoid(2 * anisotropy - 0.5),
        step_size=1.2 * sigmoid(size + overall_size + 0.3),
        damping=xp.exp(-1.5 * xp.tanh(reach)),
        averaging=sigmoid(2 * averaging + 0.5),
        output_scale=xp.exp(0.3 * xp.tanh(output)),
        clipping=Clipping(log_scale, (on_variance, on_flatness), clip_norm, sigmoid(2 * blend)),
    ), memory


def _layer(steerer: Steerer, name: str, inputs: Array) -> Array:
    return inputs @ steerer[f"{name}_weight"].T + steerer[f"{name}_bias"]


def _silu(values: Array) -> Array:
    return values * sigmoid(values)
