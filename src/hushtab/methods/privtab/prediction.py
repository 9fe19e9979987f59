"""Prediction from a summary, and the compact form in which a release embeds the weights for it."""

import numpy as np
import torch
from torch import Tensor

from hushtab.arrays import Floats, Tensors, stored
from hushtab.errors import InputError
from hushtab.methods.privtab.checkpoints import build_predictor, shapes_of
from hushtab.methods.privtab.network import PredictionNetwork
from hushtab.methods.privtab.sizes import Sizes

QUERIES_AT_ONCE = 1024


def predict(
    predictor: PredictionNetwork,
    summary: Tensor,
    features: Floats,
    classes: int,
    batch_size: int = QUERIES_AT_ONCE,
) -> Floats:
    """[rows, d] to probabilities [rows, classes]."""
    probabilities = np.empty((len(features), classes))
    for start in range(0, len(features), batch_size):
        batch = slice(start, start + batch_size)
        probabilities[batch] = predictor(summary.double(), torch.tensor(features[batch]), classes).numpy()
    return probabilities


def embed(predictor: PredictionNetwork) -> Tensors:
    """The non-zero weights, with their positions in all the tensors laid end to end in order of name."""
    weights = predictor.state_dict()
    flat = torch.cat([weights[name].flatten() for name in sorted(weights)]).float().numpy()
    positions = np.flatnonzero(flat)
    return {"predictor/positions": positions.astype(np.int32), "predictor/values": flat[positions]}


def unembed(tensors: Tensors, sizes: Sizes) -> PredictionNetwork:
    shapes = dict(sorted(shapes_of(PredictionNetwork, sizes).items()))
    lengths = [shape.numel() for shape in shapes.values()]
    positions = stored(tensors, "predictor/positions", "i4", (None,))
    if ((positions < 0) | (positions >= sum(lengths))).any():
        raise InputError("its weights do not fit its network")
    flat = np.zeros(sum(lengths), np.float32)
    flat[positions] = stored(tensors, "predictor/values", "f4", positions.shape)
    parts = zip(shapes.items(), torch.from_numpy(flat).split(lengths), strict=True)  # type: ignore[no-untyped-call]
    return build_predictor(sizes, {name: part.reshape(shape) for (name, shape), part in parts})
