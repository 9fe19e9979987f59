"""Pretraining of our compact PrivTab checkpoint, through the real network with its noise on."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from hushtab.arrays import Floats, Integers
from hushtab.methods.privtab.checkpoints import write_checkpoint
from hushtab.methods.privtab.located import fit_located
from hushtab.methods.privtab.network import PrivTab, noise_scale
from hushtab.methods.privtab.sizes import MAX_CLASSES
from hushtab.methods.privtab.zscores import fit_zscores
from hushtab.pretrain.causal_prior import draw_group
from hushtab.pretrain.loop import Recipe, warm_cosine
from hushtab.pretrain.prior import draw_table, log_uniform
from hushtab.pretrain.privtab_wiring import SIZES, StateDict, Wiring
from hushtab.privacy.simulated import SimulatedCurator

STEPS = 3000
_TASKS_PER_STEP, _QUERIES = 6, 160
_BINARY_SHARE = 0.65
_CAUSAL_SHARE, _ZSCORE_SHARE = 0.1, 0.05  # so that it also serves plain z-scores


class Episode(NamedTuple):
    x: Floats  # as the network sees them; the last _QUERIES rows are the queries
    y: Integers
    classes: int
    mu: float  # add/remove, after preprocessing


def draw_episode(rng: np.random.Generator) -> Episode:
    """A short context at a high mu, which stands in for a long one at a usual mu.

    Noise matters through rows times mu. But a short context also overfits more, which would teach the network
    to be timid. A fit flatters its own rows about as much as it fails new ones, so some queries are its own.
    """
    episode, usual_mu = _short_episode(rng), log_uniform(rng, 0.07, 2.5)
    if own := int(_QUERIES / 2 * max(1 - usual_mu / episode.mu, 0)):
        episode.x[-own:], episode.y[-own:] = episode.x[:own], episode.y[:own]
    return episode


def _short_episode(rng: np.random.Generator) -> Episode:
    rows = int(log_uniform(rng, 300, 1200))
    mu = log_uniform(rng, 50, 2500 if rng.random() < 0.7 else 30_000) / rows
    if rng.random() < _CAUSAL_SHARE:
        most_features = int(log_uniform(rng, 4, SIZES.features))
        (task,) = draw_group(rng, rows, _QUERIES, most_features, MAX_CLASSES, size=1)
        return Episode(task.x, task.y, int(task.y.max()) + 1, mu)
    width = int(log_uniform(rng, 3, 40 if rng.random() < 0.85 else SIZES.features + 1))
    classes = 2
    if rng.random() >= _BINARY_SHARE:
        classes = int(log_uniform(rng, 3, 6 if rng.random() < 0.5 else MAX_CLASSES + 1))
    x, y, layout = draw_table(rng, rows + _QUERIES, width, classes)
    curator = SimulatedCurator(x[:rows], y[:rows], mu, rng.standard_normal)
    if rng.random() < _ZSCORE_SHARE:
        features, labels = fit_zscores(curator, layout)[0].prepare(x, y)
    else:
        features, labels = fit_located(curator, layout, SIZES.features, whiten=True)[0].prepare(x, y)
    return Episode(features, labels, classes, mu * curator.remaining**0.5)


class CompactRecipe(Recipe):
    name = "privtab compact"
    module: Wiring
    max_gradient_norm = 0.3

    def __init__(self, steps: int | None, device: str) -> None:
        self.steps, self.module = steps or STEPS, Wiring().to(device)
        self._network, wiring = PrivTab(SIZES).to(device), self.module
        groups: list[dict[str, Any]] = [
            {"params": wiring.scales.parameters()},
            {"params": [wiring.targets, wiring.affinities, wiring.read_outs], "lr_scale": 0.6},
            {"params": wiring.decoder.parameters(), "lr_scale": 0.2},
        ]
        self.optimiser = torch.optim.Adam(groups, betas=(0.9, 0.99))

    def learning_rate(self, step: int) -> float:
        return warm_cosine(step, self.steps, 0.015)

    def losses(self, step: int, rng: np.random.Generator) -> Iterator[Tensor]:
        weights = self.module()
        yield torch.stack([self._loss(weights, draw_episode(rng)) for _ in range(_TASKS_PER_STEP)]).mean()

    def _loss(self, weights: StateDict, episode: Episode) -> Tensor:
        """The logarithm of the log loss relative to guessing, so that all tasks count alike."""
        like = self.module.targets
        x, y = like.new_tensor(episode.x), torch.as_tensor(episode.y, device=like.device)
        sigma = like.new_tensor(noise_scale(SIZES.latents, 2 * episode.mu))
        inputs = x[:-_QUERIES], y[:-_QUERIES], x[-_QUERIES:], sigma, True
        logits = torch.func.functional_call(self._network, weights, inputs)[:, : episode.classes]
        shares = np.bincount(episode.y) / len(episode.y) + 1e-9
        guessing = max(float(-shares @ np.log(shares)), 0.05)
        return (torch.nn.functional.cross_entropy(logits, y[-_QUERIES:]) / guessing + 0.2).log()

    def export(self, path: Path) -> None:
        taken = int(self.optimiser.state.get(self.module.targets, {}).get("step", 0))
        recipe = f"{self.name}, step {taken} of {self.steps}"
        write_checkpoint(self.module(), path, whitened=True, recipe=recipe)
