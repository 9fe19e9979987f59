"""PrivTab's three private sums, as queries to the curator.

A row's bits must not depend on its company. PyTorch picks its kernels by shape and splits work by thread,
so every row is encoded on one thread, in a zero-padded block of one fixed shape. What is then left to
assume, that a kernel treats all rows of a block alike, is tried on public rows before any budget is spent.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hushtab.arrays import Floats, Integers
from hushtab.errors import InputError
from hushtab.methods.privtab.layers import PrivateBlock
from hushtab.methods.privtab.network import PrivTab, RowEncoder
from hushtab.methods.privtab.sizes import MAX_CLASSES, PRIVATE_LAYERS
from hushtab.privacy.queries import Asker, OuterSum, Rows, View
from hushtab.progress import progress

BLOCK_ROWS = 192  # a multiple of the usual kernels' tile heights, 3, 4, 6, 8, 12, 16, 32, 48 and 64

Prepare = Callable[[Floats, Integers], tuple[Floats, Integers]]
"""Encoded rows to the network's features and labels. No bit of a row's may depend on another row."""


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
            blocks = [
                part.new_zeros(BLOCK_ROWS, *part.shape[1:]) for part in parts
            ]  # fresh, so aligned alike
            for block, part in zip(blocks, parts, strict=True):
                block[: len(part)] = part
            results.append(function(*blocks).numpy())
    return np.concatenate(results)[:rows]


def _tokens(encoder: RowEncoder, features: Floats, labels: Integers) -> NDArray[Any]:
    dtype = encoder.naive_pad_token.dtype
    return in_fixed_blocks(lambda x, y: encoder(x.to(dtype), y), features, labels)


def _factors(block: PrivateBlock, tokens: NDArray[Any], probes: Tensor) -> NDArray[Any]:
    return in_fixed_blocks(lambda part: torch.cat(block.factors(part, probes), -1), tokens)


@dataclass(frozen=True, eq=False)
class Tokens(View[NDArray[Any]]):
    encoder: RowEncoder
    prepare: Prepare
    lasting = True  # all three layers read the same tokens

    def compute(self, rows: Rows) -> NDArray[Any]:
        return _tokens(self.encoder, *self.prepare(rows.x, rows.y))


@dataclass(frozen=True, eq=False)
class AttentionSum(OuterSum):
    """Bound: a row's M scores are values of tanh and its value has norm at most 1. So sqrt(M).

    The probes are public: they follow from the weights and from earlier noisy sums.
    """

    tokens: Tokens
    block: PrivateBlock
    probes: Tensor  # [M, D]

    @property
    def bound(self) -> float:
        return math.sqrt(len(self.probes))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.probes.shape)

    def factors(self, rows: Rows) -> tuple[NDArray[Any], NDArray[Any]]:
        both, latents = _factors(self.block, rows.derived(self.tokens), self.probes), len(self.probes)
        return both[:, :latents], both[:, latents:]


def release_summary(curator: Asker, network: PrivTab, prepare: Prepare, *, normalise: bool = True) -> Tensor:
    """Spends what is left of the budget, a third on each private layer. Returns [5, M, D]."""
    tokens, share = Tokens(network.encoder, prepare), curator.remaining / PRIVATE_LAYERS
    with progress("Private attention", PRIVATE_LAYERS) as advance, torch.no_grad():

        def noisy_sum(block: PrivateBlock, probes: Tensor) -> Tensor:
            answer = curator.ask(AttentionSum(tokens, block, probes), min(share, curator.remaining))
            advance()
            return torch.from_numpy(answer.value)

        return network.summarise(noisy_sum, normalise=normalise)


def check_row_independence(network: PrivTab) -> None:
    """Refuses a machine on which a made-up row's bits vary with its place in a block, or its company."""
    rng, transformer = np.random.default_rng(0), network.encoder.transformer_encoder
    block = transformer.mhca_ctoq_layers[0]
    assert isinstance(block, PrivateBlock)
    x, y = (
        rng.standard_normal((BLOCK_ROWS, network.sizes.features)),
        rng.integers(MAX_CLASSES, size=BLOCK_ROWS),
    )
    # Three blocks: all the rows, the same in reverse, and the first row in every place.
    order = np.concatenate([np.arange(BLOCK_ROWS), np.arange(BLOCK_ROWS)[::-1], np.zeros(BLOCK_ROWS, int)])
    with torch.no_grad():
        factors = _factors(
            block, _tokens(network.encoder, x[order], y[order]), block.probes(transformer.latents)
        )
    if not np.array_equal(factors, factors[order], equal_nan=True):
        raise InputError(
            "On this machine PyTorch computes a row differently depending on the rows beside it, which "
            "would void PrivTab's guarantee. Use the steered method (--method steered)."
        )
