"""PrivTab's building blocks. Attribute names are the keys of the authors' checkpoints."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from hushtab.methods.privtab.sizes import HEADS, Sizes

_LONGEST_ROW = 512  # of a noisy sum, once normalised


class Mlp(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(inputs, hidden),
            nn.GELU(),
            nn.Linear(hidden, hidden),
            nn.GELU(),
            nn.Linear(hidden, outputs),
        )

    def forward(self, x: Tensor) -> Tensor:
        outputs: Tensor = self.net(x)
        return outputs


class _Gate(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.proj_a, self.proj_b = (nn.Linear(sizes.width, sizes.hidden) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        gated: Tensor = functional.silu(self.proj_a(x)) * self.proj_b(x)
        return gated


class _Projections(nn.Module):
    def __init__(self, width: int, *, output: bool) -> None:
        super().__init__()
        self.to_q, self.to_k, self.to_v = (nn.Linear(width, width, bias=False) for _ in range(3))
        if output:
            self.to_out = nn.Sequential(nn.Linear(width, width))


class _Residual(nn.Module):
    def __init__(self, sizes: Sizes, *, output: bool) -> None:
        super().__init__()
        self.attn = _Projections(sizes.width, output=output)
        self.ff_block = nn.Sequential(_Gate(sizes), nn.Identity(), nn.Linear(sizes.hidden, sizes.width))
        self.norm1, self.norm2 = nn.LayerNorm(sizes.width), nn.LayerNorm(sizes.width)

    def _absorb(self, tokens: Tensor, attended: Tensor) -> Tensor:
        tokens = tokens + attended
        update: Tensor = self.ff_block(self.norm2(tokens))
        return tokens + update


def _split_heads(tokens: Tensor) -> Tensor:
    """[..., tokens, D] to [..., heads, tokens, D / heads]."""
    return torch.unflatten(tokens, -1, (HEADS, -1)).transpose(-2, -3)


class AttentionBlock(_Residual):
    """Ordinary attention, then a feed-forward network. It never sees a private row."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes, output=True)

    def forward(self, tokens: Tensor, source: Tensor) -> Tensor:
        """[..., tokens, D] reading [..., sources, D]."""
        normed = self.norm1(source)
        queries = _split_heads(self.attn.to_q(self.norm1(tokens)))
        keys, values = _split_heads(self.attn.to_k(normed)), _split_heads(self.attn.to_v(normed))
        weights = (queries @ keys.mT / math.sqrt(keys.shape[-1])).softmax(-1)
        return self._absorb(tokens, self.attn.to_out((weights @ values).transpose(-2, -3).flatten(-2)))


class PrivateBlock(_Residual):
    """Latents that read the context through one noisy sum.

    It comes in three parts, because only the middle one may touch private rows.
    """

    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes, output=False)

    def probes(self, latents: Tensor) -> Tensor:
        """The latents' queries with the key projection folded in, so that no row needs a key: [..., M, D]."""
        queries: Tensor = self.attn.to_q(self.norm1(latents))
        return queries @ self.attn.to_k.weight / math.sqrt(latents.shape[-1])

    def factors(self, tokens: Tensor, probes: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's scores [..., rows, M], within [-1, 1], and its value [..., rows, D], of norm at most 1.

        The attention sum is the sum of their outer products, so a row moves it by at most sqrt(M).
        """
        normed = self.norm1(tokens)
        return torch.tanh(normed @ probes.mT), functional.normalize(self.attn.to_v(normed), dim=-1, eps=1e-12)

    def forward(self, latents: Tensor, noisy_sum: Tensor, normalise: bool) -> Tensor:
        """Both [..., M, D]."""
        if normalise:
            longest = noisy_sum.norm(dim=-1, keepdim=True).amax(-2, keepdim=True)
            noisy_sum = _LONGEST_ROW * noisy_sum / (longest + 1e-6)
        return self._absorb(latents, noisy_sum.to(latents.dtype))
