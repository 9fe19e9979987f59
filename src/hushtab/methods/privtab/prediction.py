"""Prediction from a summary, and the compact form in which a release embeds the weights for it."""

import numpy as np
import torch
from torch import Tensor

from hushtab.arrays import Floats
from hushtab.errors import InputError
from hushtab.methods.interface import Tensors
from hushtab.methods.privtab.checkpoints import build, shapes_of
from hushtab.methods.privtab.network import Predictor
from hushtab.methods.privtab.sizes import MAX_CLASSES, Sizes
from hushtab.preprocess.lookup import stored

QUERIES_AT_ONCE = 1024


def summary_logits(predictor: Predictor, summary: Tensor, features: Floats) -> Floats:
    """[rows, d] to all ten logits. In double precision, so that the machine and the batch hardly matter."""
    weights = {name: tensor.double() for name, tensor in predictor.state_dict().items()}
    logits = np.empty((len(features), MAX_CLASSES))
    for start in range(0, len(features), QUERIES_AT_ONCE):
        batch = slice(start, start + QUERIES_AT_ONCE)
        inputs = summary.double(), torch.tensor(features[batch])
        logits[batch] = torch.func.functional_call(predictor, weights, inputs).numpy()
    if not np.isfinite(logits).all():
        raise InputError("These weights give predictions that are not finite. Use another checkpoint.")
    return logits


def embed(predictor: Predictor) -> Tensors:
    """The non-zero weights, with their positions in all the tensors laid end to end in order of name."""
    weights = predictor.state_dict()
    flat = torch.cat([weights[name].flatten() for name in sorted(weights)]).numpy()
    positions = np.flatnonzero(flat)
    return {"predictor/positions": positions.astype(np.int32), "predictor/values": flat[positions]}


def unembed(tensors: Tensors, sizes: Sizes) -> Predictor:
    shapes = dict(sorted(shapes_of(Predictor, sizes).items()))
    lengths = [shape.numel() for shape in shapes.values()]
    positions = stored(tensors, "predictor/positions", "i4", (None,))
    if ((positions < 0) | (positions >= sum(lengths))).any():
        raise InputError("its weights do not fit its network")
    flat = np.zeros(sum(lengths), np.float32)
    flat[positions] = stored(tensors, "predictor/values", "f4", positions.shape)
    parts = zip(shapes.items(), torch.from_numpy(flat).split(lengths), strict=True)  # type: ignore[no-untyped-call]
    return build(Predictor, sizes, {name: part.reshape(shape) for (name, shape), part in parts})
