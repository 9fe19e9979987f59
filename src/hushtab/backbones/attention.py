"""Attention from query rows to context rows, with a tap in the middle."""

import torch
from torch import Tensor

from hushtab.backbones.interface import Tap

BLOCK_WEIGHTS = 2**22  # attention weights held at once: 16 MB


def edited_keys(keys: Tensor, tap: Tap, layer: int, thinking_rows: int) -> Tensor:
    return torch.cat([keys[..., :thinking_rows, :], tap.keys(layer, keys[..., thinking_rows:, :])], -2)


def tapped_attention(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    tap: Tap,
    *,
    layer: int,
    scale: float,
    first_row: int = 0,
    thinking_rows: int = 0,
) -> Tensor:
    """Computes softmax(scale Q K') V, letting `tap` read and edit the context's part of it.

    Tensors are [batch, heads, length, size]. The first `thinking_rows` keys are learned
    tokens, not rows: the tap does not see them, and they keep their share of the attention.
    `first_row` is the position of `queries[..., 0, :]` among all the rows being predicted.
    """
    keys = edited_keys(keys, tap, layer, thinking_rows)
    block = max(1, BLOCK_WEIGHTS // keys[..., 0].numel())
    outputs = []
    for start in range(0, queries.shape[-2], block):
        scores = (queries[..., start : start + block, :] * scale) @ keys.mT
        rows = slice(first_row + start, first_row + start + scores.shape[-2])
        weights = tap.weights(layer, rows, scores[..., thinking_rows:].softmax(-1))
        if thinking_rows:
            thinking = scores.softmax(-1)[..., :thinking_rows]
            weights = torch.cat([thinking, weights * (1 - thinking.sum(-1, keepdim=True))], -1)
        outputs.append(weights @ values)
    return torch.cat(outputs, -2)
