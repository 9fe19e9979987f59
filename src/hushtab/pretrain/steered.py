"""Trains the steerer by differentiating through the whole noisy fit of synthetic tables."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from hushtab.arrays import Floats
from hushtab.errors import InputError
from hushtab.methods.steered.rounds import run_rounds
from hushtab.methods.steered.state import State
from hushtab.methods.steered.steerer import LAYERS, SCALE_BY_KIND, Steerer
from hushtab.outcomes.scalar import Link, Scalar
from hushtab.pretrain.loop import Recipe, warm_cosine
from hushtab.pretrain.soap import Soap
from hushtab.pretrain.steered_tasks import Task, draw_task
from hushtab.privacy.simulated import PlainRows, SimulatedCurator

_STEPS, _TASKS_PER_STEP, _TEST_ROWS = 5600, 4, 400
_PEAK_RATE, _PEAK_RATE_WHEN_CONTINUING = 3e-3, 1e-3
_LOSS_FLOOR = 0.2  # added to a relative loss, so that nearly perfect fits do not decide the gradient


def untrained_steerer() -> torch.nn.ParameterDict:
    """Its outputs are all zero, which leaves a sound optimiser with default settings."""
    weights = {SCALE_BY_KIND: torch.tensor([0, 0, -0.7, -1, -1.2, -0.3, -0.5, -1, -0.5])}
    for name, (outputs, inputs) in LAYERS.items():
        reach = 0.0 if name.endswith("_out") else inputs**-0.5
        weights[f"{name}_weight"] = (2 * torch.rand(outputs, inputs) - 1) * reach
        weights[f"{name}_bias"] = torch.zeros(outputs)
    return torch.nn.ParameterDict({name: torch.nn.Parameter(tensor) for name, tensor in weights.items()})


def task_loss(steerer: Steerer, task: Task, rng: np.random.Generator) -> torch.Tensor:
    """The log of the test rows' loss, relative to that of a constant prediction.

    They are scored on what their outcomes were drawn from. That gives the same mean as the outcomes do, and a
    steadier gradient.
    """
    tested = len(task.truth)
    curator = SimulatedCurator(task.x[tested:], task.y[tested:], task.mu, rng.standard_normal)
    state = State(curator, task.layout, steerer)
    run_rounds(curator, state)
    test = PlainRows(task.x[:tested], task.y[:tested])
    raw = test.derived(state.features.design).times(state.fitted_weights)
    if isinstance(state.outcome, Scalar):
        return (_relative_deviance(raw[0], task.truth, state.outcome.link) + _LOSS_FLOOR).log()
    return (_relative_log_loss(raw, task) + _LOSS_FLOOR).log()


def _relative_log_loss(logits: torch.Tensor, task: Task) -> torch.Tensor:
    loss = torch.nn.functional.cross_entropy(logits.T, logits.new_tensor(task.truth))
    shares = np.bincount(task.y) / len(task.y) + 1e-9
    return loss / max(float(-shares @ np.log(shares)), 0.05)


def _relative_deviance(raw: torch.Tensor, truth: Floats, link: Link) -> torch.Tensor:
    """Poisson's or the normal's, to suit the link. The level is forgiven: the outcome sets it anew."""
    observed, expected, exposure = raw.new_tensor(truth.T)

    def deviance(seen: torch.Tensor, mean: torch.Tensor) -> torch.Tensor:
        if link.is_log:
            return (seen * ((seen + 1e-9) / (mean + 1e-9)).log() - seen + mean).mean()
        return ((seen - mean) ** 2).mean()

    def excess(raw: torch.Tensor) -> torch.Tensor:
        mean = exposure * link.relative(raw) if link.is_log else link.scale * raw
        levelled = mean * (expected.mean() / mean.mean()) if link.is_log else mean + (expected - mean).mean()
        return deviance(expected, levelled)

    irreducible = deviance(observed, expected)
    return (irreducible + excess(raw)) / (irreducible + excess(0 * raw.detach()))


class SteeredRecipe(Recipe):
    max_gradient_norm = 0.2

    def __init__(self, steps: int, start_from: Path | None, device: str) -> None:
        self.name, self.steps = "steered", steps
        self.module = untrained_steerer().to(device)
        self._peak = _PEAK_RATE_WHEN_CONTINUING if start_from else _PEAK_RATE
        if start_from:
            try:
                self.module.load_state_dict(load_file(start_from))
            except (SafetensorError, RuntimeError) as error:
                raise InputError(f"{start_from} was not written by `hushtab pretrain steered`.") from error
        self.optimiser = Soap(self.module.parameters())

    def learning_rate(self, step: int) -> float:
        return warm_cosine(step, self.steps, self._peak)

    def losses(self, step: int, rng: np.random.Generator) -> Iterator[torch.Tensor]:
        steerer = dict(self.module.named_parameters())
        for _ in range(_TASKS_PER_STEP):
            yield task_loss(steerer, draw_task(rng, _TEST_ROWS), rng)


def recipe(preset: str | None, steps: int | None, start_from: Path | None, device: str) -> Recipe:
    if preset is not None:
        raise InputError("The steerer has one recipe. Leave out --preset.")
    return SteeredRecipe(steps or _STEPS, start_from, device)
