"""The paper's three stages of pretraining. They are sized for a GPU and for weeks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from hushtab.methods.privtab.checkpoints import write_checkpoint
from hushtab.methods.privtab.network import PrivTab, noise_scale
from hushtab.methods.privtab.sizes import MAX_CLASSES
from hushtab.pretrain.causal_prior import GROUP, CausalTask, draw_group
from hushtab.pretrain.loop import Recipe

STEPS_PER_EPOCH = 256
_LEAST_MU, _MOST_MU = 0.16, 64.0  # replace-one
_FINAL_RATE = 1e-5


@dataclass(frozen=True)
class Stage:
    epochs: int = 1000
    freeze_epoch: int = 950  # from here on only the decoder trains
    peak_rate: float = _FINAL_RATE
    warm_epochs: int = 0
    cosine_end_epoch: int = 0
    curriculum_end_epoch: int = 0  # until here the least mu falls from the most
    context_rows: tuple[int, int] = (100, 2048)
    query_rows: tuple[int, int] = (100, 2048)
    normalise: bool = False
    batches_per_step: int = 4
    groups_per_batch: int = 32 // GROUP


FIRST_STAGE = "paper-stage1"
STAGES = {
    FIRST_STAGE: Stage(
        500, 470, peak_rate=1e-4, warm_epochs=25, cosine_end_epoch=200, curriculum_end_epoch=150
    ),
    "paper-short": Stage(),
    "paper-long": Stage(context_rows=(1024, 8192), normalise=True),
}


class PaperRecipe(Recipe):
    """With another number of steps, the whole schedule stretches to fit."""

    module: PrivTab
    max_gradient_norm = math.inf  # the paper clips the whole step's gradient instead

    def __init__(self, name: str, stage: Stage, network: PrivTab, steps: int | None) -> None:
        self.name, self.stage, self.module = f"privtab {name}", stage, network
        self.steps = steps or stage.epochs * STEPS_PER_EPOCH
        self.optimiser = torch.optim.AdamW(
            network.parameters(), betas=(0.9, 0.98), eps=1e-8, weight_decay=1e-3
        )
        self.optimiser.register_step_pre_hook(self._clip)

    def _clip(self, *_: object) -> None:
        torch.nn.utils.clip_grad_norm_(self.module.parameters(), 1.0)

    def _epoch(self, step: int) -> float:
        return step * self.stage.epochs / self.steps

    def learning_rate(self, step: int) -> float:
        stage, epoch = self.stage, self._epoch(step)
        if epoch < stage.warm_epochs:
            return stage.peak_rate * min(self._epoch(step + 1) / stage.warm_epochs, 1)
        if epoch >= stage.cosine_end_epoch:
            return _FINAL_RATE
        done = (epoch - stage.warm_epochs) / (stage.cosine_end_epoch - stage.warm_epochs)
        return _FINAL_RATE + (stage.peak_rate - _FINAL_RATE) * (1 + math.cos(math.pi * done)) / 2

    def least_mu(self, step: int) -> float:
        end = self.stage.curriculum_end_epoch
        done = min(int(self._epoch(step)) / end, 1) if end else 1
        return float(_MOST_MU * (_LEAST_MU / _MOST_MU) ** done)

    def losses(self, step: int, rng: np.random.Generator) -> Iterator[Tensor]:
        stage, log_mus = self.stage, np.log([self.least_mu(step), _MOST_MU])
        self.module.decoder.requires_grad_(True)
        self.module.encoder.requires_grad_(self._epoch(step) < stage.freeze_epoch)
        for _ in range(stage.batches_per_step):
            context = int(rng.integers(*stage.context_rows, endpoint=True))
            queries = int(rng.integers(*stage.query_rows, endpoint=True))
            for _ in range(stage.groups_per_batch):
                tasks = draw_group(rng, context, queries, self.module.sizes.features, MAX_CLASSES)
                losses = [self._loss(task, math.exp(rng.uniform(*log_mus))) for task in tasks]
                yield torch.stack(losses).mean()

    def _loss(self, task: CausalTask, mu: float) -> Tensor:
        like, context = self.module.encoder.naive_pad_token, task.context
        x, y = like.new_tensor(task.x), torch.as_tensor(task.y, device=like.device)
        sigma = like.new_tensor(noise_scale(self.module.sizes.latents, mu))
        logits = self.module(x[:context], y[:context], x[context:], sigma, self.stage.normalise)
        return torch.nn.functional.cross_entropy(
            logits[:, : task.y.max() + 1], y[context:], label_smoothing=0.1
        )

    def export(self, path: Path) -> None:
        write_checkpoint(self.module.state_dict(), path, whitened=False, recipe=self.name)
