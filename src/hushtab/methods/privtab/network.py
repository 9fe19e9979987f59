"""The PrivTab network (Alrawajfeh et al. 2026, arXiv:2610.10068), and the half of it that predicts."""

import math
from collections.abc import Callable, Iterable, Mapping

import torch
from torch import Tensor, nn

from hushtab.methods.privtab.layers import AttentionBlock, Mlp, PrivateBlock
from hushtab.methods.privtab.sizes import LABEL_WIDTH, MAX_CLASSES, POST_LAYERS, PRIVATE_LAYERS, STATES, Sizes

TRANSFORMER = "encoder.transformer_encoder"
QUERY_BLOCKS = (
    *(f"{TRANSFORMER}.mhca_qtot_layers.{index}" for index in range(PRIVATE_LAYERS)),
    *(f"{TRANSFORMER}.post_processing_mhca_qtot_layers.{index}" for index in range(POST_LAYERS)),
)

NoisySum = Callable[[PrivateBlock, Tensor], Tensor]
"""Given a block and its probes [..., M, D], returns the noisy attention sum over the context."""


def noise_scale(latents: int, replace_one_mu: float) -> float:
    """The deviation of each private layer's noise, as published."""
    return 2 * math.sqrt(PRIVATE_LAYERS * latents) / replace_one_mu


def _normal(*shape: int) -> Tensor:
    empty = torch.empty(shape)
    return empty if empty.is_meta else empty.normal_()  # on the meta device it would import a compiler


class RowEncoder(nn.Module):
    """Turns each row into a token, by itself."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.slots = sizes.features
        self.naive_pad_token = nn.Parameter(torch.zeros(()))
        self.y_encoder = nn.Embedding.from_pretrained(_normal(MAX_CLASSES + 1, LABEL_WIDTH), freeze=False)  # type: ignore[no-untyped-call]
        self.xy_encoder = Mlp(2 * sizes.features + LABEL_WIDTH, sizes.hidden, sizes.width)

    def forward(self, x: Tensor, y: Tensor | None) -> Tensor:
        """Features [..., rows, d] and labels [..., rows], which queries lack, to tokens [..., rows, D]."""
        used = x.shape[-1]
        spare = x.new_zeros(*x.shape[:-1], self.slots - used)
        slots = torch.cat([x, spare + self.naive_pad_token, torch.ones_like(x), spare], -1)
        labels = x.new_full(x.shape[:-1], MAX_CLASSES, dtype=torch.long) if y is None else y
        tokens: Tensor = self.xy_encoder(
            torch.cat([slots * math.sqrt(self.slots / used), self.y_encoder(labels)], -1)
        )
        return tokens


def _blocks(kind: type[AttentionBlock | PrivateBlock], sizes: Sizes, count: int) -> nn.ModuleList:
    return nn.ModuleList(kind(sizes) for _ in range(count))


class _Transformer(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.latents = nn.Parameter(_normal(sizes.latents, sizes.width))
        self.mhca_ctoq_layers = _blocks(PrivateBlock, sizes, PRIVATE_LAYERS)
        self.mhsa_layers = _blocks(AttentionBlock, sizes, PRIVATE_LAYERS)
        self.mhca_qtot_layers = _blocks(AttentionBlock, sizes, PRIVATE_LAYERS)
        self.post_processing_mhsa_layers = _blocks(AttentionBlock, sizes, POST_LAYERS)
        self.post_processing_mhca_qtot_layers = _blocks(AttentionBlock, sizes, POST_LAYERS)


class _Encoder(RowEncoder):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__(sizes)
        self.transformer_encoder = _Transformer(sizes)


class _Decoder(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.z_decoder = Mlp(sizes.width, sizes.hidden, MAX_CLASSES)

    def forward(self, blocks: Iterable[nn.Module], tokens: Tensor, summary: Tensor) -> Tensor:
        for block, state in zip(blocks, summary.unbind(-3), strict=True):
            tokens = block(tokens, state)
        logits: Tensor = self.z_decoder(tokens)
        return logits


class PrivTab(nn.Module):
    """The whole network. Its state dict has the keys and shapes of the authors' checkpoints."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.encoder, self.decoder = _Encoder(sizes), _Decoder(sizes)

    def summarise(self, noisy_sum: NoisySum, *, normalise: bool = True) -> Tensor:
        """The five latent states [..., 5, M, D]. The context is reached through `noisy_sum` alone."""
        transformer = self.encoder.transformer_encoder
        latents: Tensor = transformer.latents
        states = []
        for private, mixing in zip(transformer.mhca_ctoq_layers, transformer.mhsa_layers, strict=True):
            assert isinstance(private, PrivateBlock)
            latents = private(latents, noisy_sum(private, private.probes(latents)), normalise)
            latents = mixing(latents, latents)
            states.append(latents)
        for mixing in transformer.post_processing_mhsa_layers:
            latents = mixing(latents, latents)
            states.append(latents)
        return torch.stack(states, -3)

    def logits(self, summary: Tensor, queries: Tensor) -> Tensor:
        """Queries [..., rows, d] to all ten logits [..., rows, 10]."""
        blocks = [self.get_submodule(name) for name in QUERY_BLOCKS]
        logits: Tensor = self.decoder(blocks, self.encoder(queries, None), summary)
        return logits

    def forward(self, x: Tensor, y: Tensor, queries: Tensor, sigma: Tensor, normalise: bool) -> Tensor:
        """For pretraining only: this noise, of deviation `sigma`, is PyTorch's and protects nothing."""
        tokens = self.encoder(x, y)

        def noisy_sum(block: PrivateBlock, probes: Tensor) -> Tensor:
            scores, values = block.factors(tokens, probes)
            total = scores.mT @ values
            return total + sigma[..., None, None] * torch.randn_like(total)

        return self.logits(self.summarise(noisy_sum, normalise=normalise), queries)


class PredictionNetwork(nn.Module):
    """All that prediction needs beside a summary. Its state dict has the keys of the authors' bundles."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.encoder, self.decoder = RowEncoder(sizes), _Decoder(sizes)
        self.layers = _blocks(AttentionBlock, sizes, STATES)

    def forward(self, summary: Tensor, queries: Tensor, classes: int) -> Tensor:
        """Probabilities [rows, classes], finite whatever the weights."""
        logits: Tensor = self.decoder(self.layers, self.encoder(queries, None), summary)
        return logits[:, :classes].nan_to_num().softmax(1)


def prediction_weights(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """From a `PrivTab` state dict to a `PredictionNetwork` one."""
    chosen = {name: tensor for name, tensor in weights.items() if not name.startswith(TRANSFORMER)}
    for index, prefix in enumerate(QUERY_BLOCKS):
        chosen |= {
            f"layers.{index}{name.removeprefix(prefix)}": tensor
            for name, tensor in weights.items()
            if name.startswith(prefix)
        }
    return chosen
