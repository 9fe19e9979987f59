"""The compact checkpoint's weights, as a function of a few thousand free parameters.

A CPU cannot teach PrivTab statistics from nothing. So all feature slots share their weights, and the
weights are laid out such that the unchanged network starts as three steps of a sound estimator:

1. Nine latents each give every class a target. The first sum adds up rows, signed by their class's target.
2. The second and third sums weight each row by tanh(target - what the latent now predicts for it).
3. A query row's logits are linear in its products with the latents, plus a correction by the decoder.

The tenth latent counts rows. It is the longest row of each sum, so normalising divides by the count.
Every token and latent carries a huge constant, its anchor, under which layer norm is a linear map.
"""

import math

import torch
from torch import Tensor, nn

from hushtab.methods.privtab.network import QUERY_BLOCKS, TRANSFORMER, PrivTab
from hushtab.methods.privtab.sizes import HEADS, MAX_CLASSES, PRIVATE_LAYERS, STATES, Sizes

SIZES = Sizes(features=120, width=144, latents=10, hidden=132)
_F, _D, _M = SIZES.features, SIZES.width, SIZES.latents
_WORKERS = _M - 1
_HEAD_STARTS = range(0, _D, _D // HEADS)

# Channels. In a query's token, the last two groups collect the slopes' and the intercepts' logits.
_INTERCEPT = _F  # in a latent, the next channel holds its negative, which keeps layer norm's mean at zero
_STATE = _F + 2  # a latent's weights are the channels below this
_ONE = _F + 2  # a token's anchor, with its negative next to it; layer norm turns it into a constant 1
_LABEL = slice(_F + 4, _F + 14)
_IDENTITY = slice(_F + 14, _F + 24)  # which latent this is: the latents' anchor

_SUM_UNIT = 512  # the length of a normalised sum
_TOKEN_ANCHOR = 1e4
_LATENT_ANCHOR = _SUM_UNIT * _TOKEN_ANCHOR * math.sqrt(2 / (1 - 1 / _M))  # layer norm divides by _SUM_UNIT
_SQUEEZE, _LIFT = 16, 12  # GELU(z / _SQUEEZE + _LIFT) is linear in z
_GENTLE = 0.02  # softmax is linear in scores scaled by this
_FAINT = 0.01  # logits are written this small, so that they leave layer norm's mean alone
_SURE = 30.0  # saturates a tanh, a softmax or a gate
_DECODER_UNITS = 64
_INTERCEPT_STATE = 3  # the state from which a query reads intercepts; it reads slopes from the others

StateDict = dict[str, Tensor]


def _class_codes() -> Tensor:
    """[workers, classes]. All workers oppose the first two classes, so a binary task wastes no latent."""
    phases = torch.outer(torch.arange(_WORKERS) + 0.5, torch.arange(1, MAX_CLASSES - 1)) * math.pi / _WORKERS
    ones = torch.ones(_WORKERS, 1)
    return torch.cat([ones, -ones, (2 * phases.cos()).clamp(-1, 1)], 1)


class LogScales(nn.Module):
    """Logarithms and exponents: one number moves many weights."""

    def __init__(self) -> None:
        super().__init__()
        self.target = nn.Parameter(torch.tensor([1.2, 0.2, 0.2]))
        self.intercept = nn.Parameter(torch.zeros(PRIVATE_LAYERS))  # its length in a row's value
        self.slope_step = nn.Parameter(torch.tensor([0.0, 0.5, -0.2]))
        self.intercept_step = nn.Parameter(torch.tensor([0.0, 0.5, -0.3]))
        self.own_attention = nn.Parameter(torch.tensor([2.0, 3.0, 4.0]))
        self.mixing = nn.Parameter(torch.tensor([1.6, 1.4, 1.2]))
        self.read_out = nn.Parameter(torch.zeros(STATES))
        self.threshold, self.boost = nn.Parameter(torch.tensor(-2.5)), nn.Parameter(torch.tensor(0.5))
        self.width_powers = nn.Parameter(torch.tensor([-0.2, 0.1]))  # of d, in the features and the intercept


class Wiring(nn.Module):
    """Calling it gives a complete `PrivTab` state dict, differentiable in the free parameters."""

    def __init__(self) -> None:
        super().__init__()
        self._shapes = {name: tensor.shape for name, tensor in PrivTab(SIZES).state_dict().items()}
        self.scales = LogScales()
        codes = _class_codes()
        self.targets = nn.Parameter(codes.repeat(PRIVATE_LAYERS, 1, 1))
        self.affinities = nn.Parameter(torch.zeros(PRIVATE_LAYERS, _WORKERS, _WORKERS))
        self.read_outs = nn.Parameter(torch.tensor([0, 0, 0.5, 1, 0.5])[:, None, None] * codes.T)
        self.decoder = nn.ModuleList(
            [
                nn.Linear(2 * MAX_CLASSES, _DECODER_UNITS),
                nn.Linear(_DECODER_UNITS, _DECODER_UNITS),
                last := nn.Linear(_DECODER_UNITS, MAX_CLASSES),
            ]
        )
        nn.init.zeros_(last.weight), nn.init.zeros_(last.bias)

    def forward(self) -> StateDict:
        with self.targets.device:
            weights = {name: torch.zeros(shape) for name, shape in self._shapes.items()}

            def under(prefix: str) -> StateDict:
                return {n.removeprefix(prefix + "."): t for n, t in weights.items() if n.startswith(prefix)}

            _anchor(weights)
            self._encode_rows(under("encoder"))
            for layer in range(PRIVATE_LAYERS):
                self._sum_residuals(under(f"{TRANSFORMER}.mhca_ctoq_layers.{layer}"), layer)
                self._mix_workers(under(f"{TRANSFORMER}.mhsa_layers.{layer}"), layer)
            for layer, sign in enumerate((1, -1)):
                self._boost_large_weights(under(f"{TRANSFORMER}.post_processing_mhsa_layers.{layer}"), sign)
            for state, prefix in enumerate(QUERY_BLOCKS):
                self._read_state(under(prefix), state)
            self._decode(under("decoder.z_decoder"))
        return weights

    def _encode_rows(self, encoder: StateDict) -> None:
        """After layer norm a token holds its label, and features and an intercept times powers of d."""
        first, second, third = (encoder[f"xy_encoder.net.{index}.weight"] for index in (0, 2, 4))
        first_bias, third_bias = encoder["xy_encoder.net.0.bias"], encoder["xy_encoder.net.4.bias"]
        intercept_unit, anchor_unit, label_units, mask = _F, _F + 1, slice(_F + 2, None), slice(_F, 2 * _F)
        # The mask's first d entries are set, so weights that are differences add up to any function of d.
        feature_scale, intercept = (torch.arange(1, _F + 1) / 16) ** self.scales.width_powers[:, None]
        anchor, intercept = (v.diff(prepend=torch.zeros(1)) for v in (1 / feature_scale, intercept))
        encoder["y_encoder.weight"][:MAX_CLASSES] = torch.eye(MAX_CLASSES)
        first[:_F, :_F], first_bias[:_F] = torch.eye(_F) / _SQUEEZE, _LIFT
        first[intercept_unit, mask] = _LIFT * intercept
        first[anchor_unit:, mask] = _LIFT * anchor
        first[label_units, 2 * _F :], first_bias[label_units] = 1000 * torch.eye(MAX_CLASSES), -1000
        second += torch.eye(SIZES.hidden)

        read = torch.zeros(_D, SIZES.hidden)
        # Alternating signs keep correlated features from shifting a latent's mean.
        read[:_F, :_F] = _SQUEEZE * torch.diag((-1.0) ** torch.arange(_F))
        read[_INTERCEPT, intercept_unit] = 1 / _LIFT
        read[_LABEL, label_units] = torch.eye(MAX_CLASSES) / _LIFT
        read[_ONE : _ONE + 2] = -read.sum(0) / 2  # a token's mean is exactly zero
        read[_ONE : _ONE + 2, anchor_unit] = torch.tensor([1, -1]) * _TOKEN_ANCHOR / _LIFT
        third += read
        third_bias -= _LIFT * read[:, :_F].sum(1)

    def _sum_residuals(self, block: StateDict, layer: int) -> None:
        query, key, value = (block[f"attn.to_{name}.weight"] for name in "qkv")
        targets = self.targets[layer] * self.scales.target[layer].exp()
        query[_LABEL, _IDENTITY] = torch.cat([targets, torch.full((1, MAX_CLASSES), _SURE)]).T
        query[:_F, :_F] = -self.scales.slope_step[layer].exp() * torch.eye(_F)
        query[_ONE, _INTERCEPT:_STATE] = -self.scales.intercept_step[layer].exp() * _pair()
        key += math.sqrt(_D) * torch.eye(_D)
        value[:_F, :_F] = torch.eye(_F)
        value[_INTERCEPT:_STATE, _INTERCEPT] = self.scales.intercept[layer].exp() * _pair()
        # The feed-forward network empties the counter, and leaves a quarter of each worker's weights.
        block["ff_block.0.proj_a.weight"][:_STATE, _IDENTITY] = _SURE * torch.tensor([0.75] * _WORKERS + [1])
        block["ff_block.0.proj_b.weight"][:_STATE, :_STATE] = torch.eye(_STATE)
        block["ff_block.2.weight"][:_STATE, :_STATE] = -_SUM_UNIT / _SURE * torch.eye(_STATE)

    def _mix_workers(self, block: StateDict, layer: int) -> None:
        """Workers that were asked much the same average away some of their noise."""
        among_workers = self.affinities[layer] + self.scales.own_attention[layer] * torch.eye(_WORKERS)
        scores = nn.functional.pad(among_workers + _SURE, (0, 1, 0, 1))
        scores[-1, -1] = _SURE  # the counter keeps to itself
        for start in _HEAD_STARTS:
            block["attn.to_q.weight"][start : start + _M, _IDENTITY] = scores.T * math.sqrt(_D / HEADS)
            block["attn.to_k.weight"][start : start + _M, _IDENTITY] = torch.eye(_M)
        block["attn.to_v.weight"][:_STATE, :_STATE] = _SUM_UNIT * torch.eye(_STATE)
        block["attn.to_out.0.weight"][:_STATE, :_STATE] = self.scales.mixing[layer].exp() * torch.eye(_STATE)

    def _boost_large_weights(self, block: StateDict, sign: int) -> None:
        """Weights of this sign grow once past a threshold. Small ones are mostly noise."""
        sharpness, threshold = 3, self.scales.threshold.exp()
        block["ff_block.0.proj_a.weight"][:_F, :_F] = sign * sharpness / threshold * torch.eye(_F)
        block["ff_block.0.proj_a.bias"][:_F] = -sharpness
        block["ff_block.0.proj_b.bias"][:_F] = self.scales.boost.exp() * threshold / sharpness
        block["ff_block.2.weight"][:_F, :_F] = sign * _SUM_UNIT * torch.eye(_F)

    def _read_state(self, block: StateDict, state: int) -> None:
        """Each head's attention is linear in its part of the products of the row with the latents."""
        gentle = _GENTLE * math.sqrt(_D / HEADS)
        if state == _INTERCEPT_STATE:
            block["attn.to_q.weight"][0, _ONE] = gentle
            block["attn.to_k.weight"][0, _INTERCEPT:_STATE] = _pair()
        else:
            block["attn.to_q.weight"][:_F, :_F] = gentle * torch.eye(_F)
            block["attn.to_k.weight"][:_F, :_F] = torch.eye(_F)
        read_out = self.read_outs[state] * self.scales.read_out[state].exp() / _WORKERS
        # Softmax shows only differences, so the empty counter serves as zero.
        read_out = torch.cat([read_out, -read_out.sum(1, keepdim=True)], 1) * _M * _FAINT / _GENTLE
        logits = _IDENTITY if state == _INTERCEPT_STATE else _LABEL
        for start in _HEAD_STARTS:
            block["attn.to_v.weight"][start : start + _M, _IDENTITY] = torch.eye(_M)
            block["attn.to_out.0.weight"][logits, start : start + _M] = read_out

    def _decode(self, decoder: StateDict) -> None:
        """Ten units pass the linear logits through. The others are an ordinary network that corrects them."""
        through, free = slice(MAX_CLASSES), slice(MAX_CLASSES, MAX_CLASSES + _DECODER_UNITS)
        logits, eye = slice(_LABEL.start, _IDENTITY.stop), torch.eye(MAX_CLASSES)
        first, second, third = (layer.state_dict(keep_vars=True) for layer in self.decoder)
        decoder["net.0.weight"][through, logits] = eye.repeat(1, 2) / _FAINT / _SQUEEZE
        decoder["net.0.bias"][through] = _LIFT
        decoder["net.2.weight"][through, through] = eye
        decoder["net.4.weight"][:, through] = _SQUEEZE * eye
        decoder["net.0.weight"][free, logits] = first["weight"] / _FAINT
        decoder["net.0.bias"][free] = first["bias"]
        decoder["net.2.weight"][free, free], decoder["net.2.bias"][free] = second["weight"], second["bias"]
        decoder["net.4.weight"][:, free] = third["weight"]
        decoder["net.4.bias"] += third["bias"] - _SQUEEZE * _LIFT


def _pair() -> Tensor:
    return torch.tensor([1, -1]) / math.sqrt(2)


def _anchor(weights: StateDict) -> None:
    """Sets the latents, and makes every layer norm undo the anchors' scale."""
    weights[f"{TRANSFORMER}.latents"][:, _IDENTITY] = _LATENT_ANCHOR * (torch.eye(_M) - 1 / _M)
    gain, bias = torch.full((_D,), _TOKEN_ANCHOR * math.sqrt(2 / _D)), torch.zeros(_D)
    gain[_ONE : _ONE + 2], bias[_ONE] = 0, 1
    gain[_IDENTITY] *= _SUM_UNIT / _LATENT_ANCHOR
    bias[_IDENTITY] = 1 / _M
    for name in weights:
        if ".norm" in name:
            weights[name] = gain if name.endswith("weight") else bias
