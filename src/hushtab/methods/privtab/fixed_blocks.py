"""PyTorch on private rows, such that no bit of a row's result depends on another row.

PyTorch picks its kernels by shape and splits work by thread, so every row is computed on one thread, in a
zero-padded block of one fixed shape. What is then left to assume, that a kernel treats all rows of a block
alike, is tried on made-up rows before any budget is spent.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hushtab.errors import InputError
from hushtab.methods.privtab.checkpoints import Checkpoint
from hushtab.methods.privtab.layers import PrivateBlock
from hushtab.methods.privtab.sizes import MAX_CLASSES, STATES

BLOCK_ROWS = 192  # a multiple of the usual kernels' tile heights: 3, 4, 6, 8, 12, 16, 32, 48 and 64


@contextmanager
def _one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def in_fixed_blocks(function: Callable[..., Tensor], *arrays: NDArray[Any]) -> NDArray[Any]:
    """Applies a row-wise function to arrays of [rows, ...], always BLOCK_ROWS rows at a time."""
    rows, results = len(arrays[0]), []
    with _one_thread(), torch.no_grad():
        for start in range(0, max(rows, 1), BLOCK_ROWS):
            parts = [torch.tensor(array[start : start + BLOCK_ROWS]) for array in arrays]
            # Newly allocated, so that every block is aligned alike.
            blocks = [part.new_zeros(BLOCK_ROWS, *part.shape[1:]) for part in parts]
            for block, part in zip(blocks, parts, strict=True):
                block[: len(part)] = part
            results.append(function(*blocks).numpy())
    return np.concatenate(results)[:rows]


def check_row_independence(checkpoint: Checkpoint) -> None:
    """Refuses a machine on which a row's bits vary with its place in a block, or with its company."""
    network, predictor, rng = checkpoint.network, checkpoint.predictor(), np.random.default_rng(0)
    sizes, transformer = network.sizes, network.encoder.transformer_encoder
    block = transformer.mhca_ctoq_layers[0]
    assert isinstance(block, PrivateBlock)
    latents = transformer.latents + torch.tensor(rng.normal(0, 30, (sizes.latents, sizes.width))).float()
    probes, summary = block.probes(latents), latents.double().expand(STATES, -1, -1)

    def everything(x: Tensor, y: Tensor) -> Tensor:
        scores, values = block.factors(network.encoder(x.float(), y), probes)
        return torch.cat([scores, values, predictor(summary, x, MAX_CLASSES)], 1)

    x, y = rng.standard_normal((BLOCK_ROWS, sizes.features)), rng.integers(MAX_CLASSES, size=BLOCK_ROWS)
    order = np.append(np.arange(BLOCK_ROWS), np.full(BLOCK_ROWS, 1))  # then one of the rows in every place
    results = in_fixed_blocks(everything, x[order], y[order])
    if not np.array_equal(results, results[order], equal_nan=True):
        raise InputError(
            "On this machine PyTorch computes a row differently depending on the rows beside it, which "
            "would void PrivTab's guarantee. Use the steered method (--method steered)."
        )
