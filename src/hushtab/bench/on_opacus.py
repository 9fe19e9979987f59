"""Training on Opacus itself."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from opacus import GradSampleModule, PrivacyEngine
from opacus.optimizers import DPOptimizer
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from hushtab.arrays import Integers
from hushtab.bench.features import Singles
from hushtab.bench.networks import LayerWeights, Training


def train(training: Training) -> list[LayerWeights]:
    x, y, trained = torch.from_numpy(training.x), torch.from_numpy(training.y), []
    for network, rate in zip(training.starting_networks(), training.recipe.learning_rates, strict=True):
        model = GradSampleModule(_module_of(network))
        optimiser = DPOptimizer(
            torch.optim.Adam(model.parameters(), rate),
            noise_multiplier=training.noise_multiplier,
            max_grad_norm=training.recipe.clip,
            expected_batch_size=training.usual_batch,
        )
        with _quietly():
            for batches in training.epochs():
                for rows in batches:
                    _step(model, optimiser, x[rows], y[rows])
        trained.append(_network_of(model))
    return trained


def train_briefly(
    x: Singles, y: Integers, classes: int, rate: float, epsilon: float, delta: float
) -> LayerWeights:
    """One untuned setting, run as Opacus's own tutorial runs it."""
    model = nn.Sequential(nn.Linear(x.shape[1], 64), nn.ReLU(), nn.Linear(64, classes))
    rows, epochs = TensorDataset(torch.from_numpy(x), torch.from_numpy(y)), 20 if len(y) < 10_000 else 8
    with _quietly():
        model, optimiser, batches = PrivacyEngine().make_private_with_epsilon(
            module=model,
            optimizer=torch.optim.SGD(model.parameters(), rate, momentum=0.5),
            data_loader=DataLoader(rows, batch_size=int(np.clip(len(y) // 8, 64, 1024))),
            target_epsilon=epsilon,
            target_delta=delta,
            epochs=epochs,
            max_grad_norm=1.0,
        )
        for _ in range(epochs):
            for batch in batches:
                _step(model, optimiser, *batch)
    return _network_of(model)


def _step(model: nn.Module, optimiser: DPOptimizer, x: torch.Tensor, y: torch.Tensor) -> None:
    optimiser.zero_grad()
    nn.functional.cross_entropy(model(x), y).backward()  # type: ignore[no-untyped-call]
    optimiser.step()


def _module_of(network: LayerWeights) -> nn.Module:
    modules: list[nn.Module] = []
    for layer in network:
        linear = nn.Linear(layer.shape[1] - 1, len(layer))
        linear.load_state_dict({"weight": torch.tensor(layer[:, :-1]), "bias": torch.tensor(layer[:, -1])})
        modules += [linear, nn.ReLU()]
    return nn.Sequential(*modules[:-1])


def _network_of(model: nn.Module) -> LayerWeights:
    layers = [module for module in model.modules() if isinstance(module, nn.Linear)]
    return [torch.column_stack([layer.weight, layer.bias]).detach().numpy() for layer in layers]


@contextmanager
def _quietly() -> Iterator[None]:
    """Opacus warns at every fit of its insecure noise, its hooks and its accountant's grid."""
    with warnings.catch_warnings(), torch.enable_grad():
        warnings.simplefilter("ignore")
        yield
