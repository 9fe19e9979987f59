"""The one training loop: resumable, with progress, on any device."""

import json
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from hushtab.errors import InputError
from hushtab.files import whole_file
from hushtab.progress import inform, progress

_SECONDS_BETWEEN_CHECKPOINTS = 60


class Recipe(ABC):
    """What to train and how. Everything that varies with time must follow from `step`."""

    name: str  # names the model and its preset: a checkpoint resumes only the same recipe
    steps: int
    module: torch.nn.Module
    optimiser: torch.optim.Optimizer
    max_gradient_norm: float  # of each loss, so that one chaotic task cannot decide a step

    @abstractmethod
    def learning_rate(self, step: int) -> float:
        """A parameter group may scale this by its own "lr_scale"."""

    @abstractmethod
    def losses(self, step: int, rng: np.random.Generator) -> Iterator[torch.Tensor]:
        """The step's losses, on fresh synthetic tasks. Their gradients are averaged."""

    def export(self, path: Path) -> None:
        """Writes the weights as they ship."""
        save_file(_on_cpu(self.module.state_dict()), path, {"recipe": self.name, "steps": str(self.steps)})


def warm_cosine(step: int, steps: int, peak: float, warm_up: float = 0.04) -> float:
    """A linear rise over the first `warm_up` of the steps, under a cosine fall to nothing."""
    return float(peak * min(1, (step + 1) / (warm_up * steps)) * (1 + np.cos(np.pi * step / steps)) / 2)


def train(recipe: Recipe, output: Path, seed: int = 0) -> None:
    """Trains to the end, resuming from `output`.checkpoint. `output` holds the latest weights throughout."""
    checkpoint = output.with_name(output.name + ".checkpoint")
    identity = json.dumps({"recipe": recipe.name, "steps": recipe.steps, "seed": seed})
    first = _resume(recipe, checkpoint, identity) if checkpoint.exists() else 0
    _save(recipe, output, checkpoint, identity, first)  # finds an unwritable path before any work
    recent: deque[float] = deque(maxlen=1000)
    saved_at = time.monotonic()
    torch.set_flush_denormal(True)  # denormal gradients slow a CPU severalfold
    try:
        with progress(f"Pretraining {recipe.name}", recipe.steps) as advance:
            advance(first)
            for step in range(first, recipe.steps):
                recent.extend(_take_step(recipe, step, seed))
                advance()
                if time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS or step + 1 == recipe.steps:
                    _save(recipe, output, checkpoint, identity, step + 1)
                    inform(f"Step {step + 1} of {recipe.steps}: loss {fmean(recent or [np.nan]):.4f}")
                    saved_at = time.monotonic()
    finally:
        torch.set_flush_denormal(False)
    checkpoint.unlink()


def _take_step(recipe: Recipe, step: int, seed: int) -> list[float]:
    rng = np.random.default_rng([seed, step])  # so a resumed run sees the same tasks as an unbroken one
    torch.manual_seed(int(rng.integers(2**62)))
    totals: dict[torch.Tensor, torch.Tensor] = {}
    losses = []
    for loss in recipe.losses(step, rng):
        trained = [parameter for parameter in recipe.module.parameters() if parameter.requires_grad]
        gradients = torch.autograd.grad(loss, trained, allow_unused=True)
        used = {p: g for p, g in zip(trained, gradients, strict=True) if g is not None}
        norm = float(torch.nn.utils.get_total_norm(used.values()))
        if np.isfinite(norm):
            scale = min(1.0, recipe.max_gradient_norm / (norm + 1e-12))
            for parameter, gradient in used.items():
                totals[parameter] = totals.get(parameter, 0) + scale * gradient
            losses.append(float(loss.detach()))
    for summed, total in totals.items():
        summed.grad = total / len(losses)
    for group in recipe.optimiser.param_groups:
        group["lr"] = recipe.learning_rate(step) * group.get("lr_scale", 1.0)
    recipe.optimiser.step()
    recipe.optimiser.zero_grad()
    return losses


def _on_cpu(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}


def _save(recipe: Recipe, output: Path, checkpoint: Path, identity: str, step: int) -> None:
    tensors = {f"module/{name}": tensor for name, tensor in recipe.module.state_dict().items()}
    for index, state in recipe.optimiser.state_dict()["state"].items():
        tensors |= {f"optimiser/{index}/{name}": torch.as_tensor(value) for name, value in state.items()}
    with whole_file(checkpoint, overwrite=True) as draft:
        save_file(_on_cpu(tensors), draft, {"identity": identity, "step": str(step)})
    with whole_file(output, overwrite=True) as draft:
        recipe.export(draft)


def _resume(recipe: Recipe, checkpoint: Path, identity: str) -> int:
    try:
        with safe_open(checkpoint, "pt") as file:
            metadata, names = file.metadata() or {}, file.keys()
            # Copies: these tensors map the file, and Windows cannot replace a mapped file.
            tensors = {name: file.get_tensor(name).clone() for name in names}
    except SafetensorError as error:
        raise InputError(f"{checkpoint} is damaged. Delete it to start again.") from error
    if metadata.get("identity") != identity:
        raise InputError(
            f"{checkpoint} belongs to another run ({metadata.get('identity')}). "
            "Repeat that run's options to resume it, or choose another output file."
        )
    weights: dict[str, torch.Tensor] = {}
    state: dict[int, dict[str, torch.Tensor]] = {}
    for name, tensor in tensors.items():
        part, _, rest = name.partition("/")
        if part == "module":
            weights[rest] = tensor
        else:
            index, _, key = rest.partition("/")
            state.setdefault(int(index), {})[key] = tensor
    recipe.module.load_state_dict(weights)
    recipe.optimiser.load_state_dict(recipe.optimiser.state_dict() | {"state": state})
    inform(f"Resuming from step {metadata['step']}.")
    return int(metadata["step"])
