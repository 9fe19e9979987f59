"""PrivTab's three private sums, as queries to the curator."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from hushtab.arrays import Floats, Integers
from hushtab.errors import InputError
from hushtab.methods.privtab.fixed_blocks import in_fixed_blocks
from hushtab.methods.privtab.layers import PrivateBlock
from hushtab.methods.privtab.network import PrivTab, RowEncoder
from hushtab.methods.privtab.sizes import PRIVATE_LAYERS
from hushtab.privacy.queries import Asker, OuterSum, Rows, View
from hushtab.progress import progress

Prepare = Callable[[Floats, Integers], tuple[Floats, Integers]]
"""Encoded rows to the network's features and labels. No bit of a row's may depend on another row."""


@dataclass(frozen=True, eq=False)
class Tokens(View[NDArray[Any]]):
    encoder: RowEncoder
    prepare: Prepare
    lasting = True  # all three layers read the same tokens

    def compute(self, rows: Rows) -> NDArray[Any]:
        dtype = self.encoder.naive_pad_token.dtype
        return in_fixed_blocks(lambda x, y: self.encoder(x.to(dtype), y), *self.prepare(rows.x, rows.y))


@dataclass(frozen=True, eq=False)
class AttentionSum(OuterSum):
    """Bound: a row's M scores are values of tanh and its value has norm at most 1. So sqrt(M).

    The probes are public: they follow from the weights and from earlier noisy sums.
    """

    tokens: Tokens
    block: PrivateBlock
    probes: Tensor  # [M, D]
    has_own_threads = True  # PyTorch's

    @property
    def bound(self) -> float:
        return math.sqrt(len(self.probes))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.probes.shape)

    def factors(self, rows: Rows) -> tuple[NDArray[Any], NDArray[Any]]:
        tokens, latents = rows.derived(self.tokens), len(self.probes)
        both = in_fixed_blocks(lambda part: torch.cat(self.block.factors(part, self.probes), 1), tokens)
        return both[:, :latents], both[:, latents:]


def release_summary(curator: Asker, network: PrivTab, prepare: Prepare, *, normalise: bool = True) -> Tensor:
    """Spends what is left of the budget, a third on each private layer. Returns [5, M, D]."""
    tokens, share = Tokens(network.encoder, prepare), curator.remaining / PRIVATE_LAYERS
    with progress("Private attention", PRIVATE_LAYERS) as advance, torch.no_grad():

        def noisy_sum(block: PrivateBlock, probes: Tensor) -> Tensor:
            answer = curator.ask(AttentionSum(tokens, block, probes), min(share, curator.remaining))
            advance()
            return torch.from_numpy(answer.value)

        summary = network.summarise(noisy_sum, normalise=normalise)
    if not summary.isfinite().all():
        raise InputError("These weights give a summary that is not finite. Use another checkpoint.")
    return summary
