"""DP-Adam with no per-row gradients: it takes the same steps as Opacus, many times sooner.

A dense layer's gradient for one row is the outer product of the layer's input and the error at its
output, so its norm is the product of their norms, and the clipped sum is one matrix product.
"""

import math

import numpy as np
import torch

from hushtab.bench.features import Singles
from hushtab.bench.networks import LayerWeights, Training

_BETAS, _ADAM_EPSILON = (0.9, 0.999), 1e-8  # PyTorch's defaults
_NORM_EPSILON = 1e-6  # Opacus's


def train(training: Training) -> list[LayerWeights]:
    recipe, generator = training.recipe, torch.Generator()
    generator.seed()
    stacked = [np.stack(layers) for layers in zip(*training.starting_networks(), strict=True)]
    weights = np.concatenate([layers.ravel() for layers in stacked])
    rates = np.concatenate([np.repeat(recipe.learning_rates, layers[0].size) for layers in stacked])
    gradient, adam = np.empty_like(weights), _Adam(rates.astype(np.float32), training.usual_batch)
    layers, layer_gradients = _shaped_like(weights, stacked), _shaped_like(gradient, stacked)

    x = np.hstack([training.x, np.ones((len(training.x), 1), np.float32)])
    squared_norms = np.einsum("ij,ij->i", x, x)
    targets = (np.arange(training.classes)[:, None] == training.y).astype(np.float32)
    sum_clipped = _sum_two_layers if recipe.hidden else _sum_one_layer
    for batches in training.epochs():
        noise = torch.randn(len(batches), len(weights), generator=generator).numpy()
        noise *= training.noise_multiplier * recipe.clip
        for rows, step_noise in zip(batches, noise, strict=True):
            batch = x.take(rows, axis=0), squared_norms.take(rows), targets.take(rows, axis=1)
            sum_clipped(layers, *batch, recipe.clip, layer_gradients)
            gradient += step_noise
            adam.step(weights, gradient)
    return [list(network) for network in zip(*layers, strict=True)]


def _sum_one_layer(
    layers: list[Singles],
    x: Singles,
    squared_norms: Singles,
    targets: Singles,
    clip: float,
    out: list[Singles],
) -> None:
    errors = _errors(_first_outputs(layers[0], x), targets)  # [networks, classes, rows]
    errors *= _clip_factors(_squared(errors) * squared_norms, clip)
    _first_gradient(errors, x, out[0])


def _sum_two_layers(
    layers: list[Singles],
    x: Singles,
    squared_norms: Singles,
    targets: Singles,
    clip: float,
    out: list[Singles],
) -> None:
    second, bias = layers[1][..., :-1], layers[1][..., -1:]
    hidden = _first_outputs(layers[0], x)  # [networks, hidden, rows]
    is_active = hidden > 0
    hidden *= is_active
    errors = _errors(second @ hidden + bias, targets)  # [networks, classes, rows]
    hidden_errors = np.ascontiguousarray(second.swapaxes(1, 2)) @ errors
    hidden_errors *= is_active
    factors = _clip_factors(
        _squared(errors) * (_squared(hidden) + 1) + _squared(hidden_errors) * squared_norms, clip
    )
    errors *= factors
    hidden_errors *= factors
    _first_gradient(hidden_errors, x, out[0])
    out[1][..., :-1], out[1][..., -1] = errors @ hidden.swapaxes(1, 2), errors.sum(axis=2)


def _first_outputs(layer: Singles, x: Singles) -> Singles:
    networks, outputs, inputs = layer.shape
    return (layer.reshape(-1, inputs) @ x.T).reshape(networks, outputs, len(x))


def _first_gradient(errors: Singles, x: Singles, out: Singles) -> None:
    flat = out.reshape(-1, x.shape[1])
    np.matmul(errors.reshape(len(flat), len(x)), x, out=flat)


def _errors(logits: Singles, targets: Singles) -> Singles:
    """Cross-entropy's gradient, in place."""
    logits -= np.maximum.reduce(logits, 1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= np.add.reduce(logits, 1, keepdims=True)
    logits -= targets
    return logits


def _squared(values: Singles) -> Singles:
    return np.einsum("nor,nor->nr", values, values)  # type: ignore[no-any-return]


def _clip_factors(squared_norms: Singles, clip: float) -> Singles:
    factors: Singles = np.divide(clip, np.maximum(np.sqrt(squared_norms) + _NORM_EPSILON, clip))
    return factors[:, None]


def _shaped_like(flat: Singles, models: list[Singles]) -> list[Singles]:
    parts = np.split(flat, np.cumsum([model.size for model in models])[:-1])
    return [part.reshape(model.shape) for part, model in zip(parts, models, strict=True)]


class _Adam:
    """On summed gradients. Every constant factor is folded into two scalars a step."""

    def __init__(self, rates: Singles, batch: int) -> None:
        self._rates, self._batch, self._steps = rates, batch, 0
        self._mean, self._square = np.zeros_like(rates), np.zeros_like(rates)

    def step(self, weights: Singles, gradient: Singles) -> None:
        """Overwrites `gradient`."""
        self._steps += 1
        mean_scale, square_scale = ((1 - beta) / (1 - beta**self._steps) for beta in _BETAS)
        self._mean *= _BETAS[0]
        self._mean += gradient
        gradient *= gradient
        self._square *= _BETAS[1]
        self._square += gradient
        change = np.sqrt(self._square, out=gradient)
        change += _ADAM_EPSILON * self._batch / math.sqrt(square_scale)
        np.divide(self._mean, change, out=change)
        change *= self._rates
        change *= mean_scale / math.sqrt(square_scale)
        weights -= change
