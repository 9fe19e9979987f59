"""The recipe behind `hushtab pretrain icl`. The only aim is to predict rows outside the context."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hushtab.backbones.icl.context import CLASSES_TRAINED, COLUMNS_TRAINED, ROWS_TRAINED, Context
from hushtab.backbones.icl.network import Network, Shape
from hushtab.backbones.icl.weights import read_network, write_network
from hushtab.errors import InputError
from hushtab.pretrain.icl_prior import between, draw_task
from hushtab.pretrain.loop import Recipe, warm_cosine

# name: (shape, steps, most context rows)
PRESETS = {
    "small": (Shape(), 4500, ROWS_TRAINED),
    "tiny": (Shape(width=8, heads=2, ridge_steps=2, layers=2), 20, 64),
}
TASKS_A_STEP = 3
RIDGE_WEIGHT = 0.2  # the ridge steps are also scored alone, so that they stay a sound fit


class InContextRecipe(Recipe):
    max_gradient_norm = 0.5

    def __init__(self, name: str, network: Network, steps: int, most_rows: int, device: str) -> None:
        self.name, self.steps, self.most_rows, self.device = name, steps, most_rows, device
        self.module = self.network = network.to(device)
        self.optimiser = torch.optim.AdamW(
            network.parameters(), betas=(0.9, 0.99), weight_decay=0.02, fused=True
        )

    def learning_rate(self, step: int) -> float:
        return warm_cosine(step, self.steps, peak=3e-3, warm_up=0.02)

    def losses(self, step: int, rng: np.random.Generator) -> Iterator[Tensor]:
        return (self._loss(rng) for _ in range(TASKS_A_STEP))

    def export(self, path: Path) -> None:
        write_network(self.network, path, {"recipe": self.name, "steps": str(self.steps)})

    def _loss(self, rng: np.random.Generator) -> Tensor:
        rows, columns, classes = _draw_sizes(rng)
        rows = min(rows, self.most_rows)
        # Small contexts come several to a table, as a release's teachers do.
        contexts = int(np.clip(160 // rows, 1, 5))
        queries = int(np.clip(rows // 2, 192 // contexts, 384))
        task = draw_task(rng, contexts * (rows + queries), columns, classes)
        x, y, probabilities = (
            torch.unflatten(torch.from_numpy(part).to(self.device), 0, (contexts, -1)) for part in task[:3]
        )
        reading = self.network.read(Context(x[:, :rows], y[:, :rows], task.layout, compact=True))
        stages = self.network.answer(reading, x[:, rows:])
        truth = probabilities[:, rows:].float()
        ridge, final = (
            (torch.xlogy(truth, truth) - truth * logits.log_softmax(-1)).sum(-1).mean()
            for logits in (stages[0], stages[-1])
        )
        # Relative to the labels' entropy, so that a rare class counts as much as a common one.
        entropy = torch.special.entr(truth.mean((0, 1))).sum()
        loss: Tensor = (final + RIDGE_WEIGHT * ridge) / (entropy + 0.2)
        return loss


def _draw_sizes(rng: np.random.Generator) -> tuple[int, int, int]:
    """Rows, columns and classes. Large values are rare and seldom meet, because they are slow."""
    low, high = [(5, 60), (60, 400), (400, 1100), (1100, ROWS_TRAINED)][
        rng.choice(4, p=[0.3, 0.46, 0.23, 0.01])
    ]
    rows = int(between(rng, low, high))
    wide = rows < 500 and rng.random() < 0.07
    columns = between(rng, 30, COLUMNS_TRAINED) if wide else between(rng, 2.5, 36)
    most_classes = CLASSES_TRAINED if rows < 500 and rng.random() < 0.2 else 6
    classes = 2 if rng.random() < 0.6 else between(rng, 3, most_classes + 1)
    return rows, int(columns), int(classes)


def recipe(preset: str | None, steps: int | None, start_from: Path | None, device: str) -> Recipe:
    preset = preset or "small"
    if preset not in PRESETS:
        raise InputError(f"icl has no preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    shape, default_steps, most_rows = PRESETS[preset]
    network = Network(shape) if start_from is None else read_network(start_from)
    return InContextRecipe(f"icl/{preset}", network, steps or default_steps, most_rows, device)
