"""The PrivTab paper's two DP-SGD baselines as recipes, and what any way of training them shares."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from hushtab.arrays import Floats, Integers
from hushtab.bench.features import Singles

STEPS_PER_EPOCH = 20
SAMPLING_RATE = 1 / STEPS_PER_EPOCH
_PADDED_INPUTS = 120  # the paper pads rows with zeros, which changes only the first layer's starting scale

LayerWeights = list[Singles]  # for each layer, [outputs, inputs + 1] with the bias last; ReLU between layers


@dataclass(frozen=True)
class SgdSettings:
    hidden: int  # 0 for a linear model
    clip: float
    epochs: int
    learning_rates: tuple[float, ...]


LINEAR = SgdSettings(hidden=0, clip=0.1, epochs=1000, learning_rates=(0.005, 0.02, 0.05, 0.1))
MLP = SgdSettings(hidden=64, clip=5.0, epochs=250, learning_rates=(0.0003, 0.001, 0.003, 0.01))


@dataclass(frozen=True, eq=False)
class Training:
    """DP-Adam for one network at each of the recipe's learning rates, on the same Poisson batches."""

    x: Singles
    y: Integers
    classes: int
    recipe: SgdSettings
    mu: float  # for all the networks together, and for adding or removing a row
    seed: int  # of the starting weights and the batches

    @property
    def noise_multiplier(self) -> float:
        """By Gaussian DP's limit theorem (Bu, Dong, Long and Su 2020), which errs towards less noise.

        The networks share batches, so they are one mechanism whose sensitivity grows as their number's root.
        """
        steps = self.recipe.epochs * STEPS_PER_EPOCH
        return math.sqrt(len(self.recipe.learning_rates) / math.log1p((self.mu / SAMPLING_RATE) ** 2 / steps))

    @property
    def usual_batch(self) -> int:
        return max(1, len(self.y) // STEPS_PER_EPOCH)

    def starting_networks(self) -> list[LayerWeights]:
        """PyTorch's default: uniform, within one over the root of the layer's inputs."""
        random, width, hidden = np.random.default_rng([self.seed, 0]), self.x.shape[1], self.recipe.hidden
        shapes = [(hidden, width), (self.classes, hidden)] if hidden else [(self.classes, width)]
        limits = [max(width, _PADDED_INPUTS) ** -0.5, max(hidden, 1) ** -0.5]
        return [
            [
                random.uniform(-limit, limit, (outputs, inputs + 1)).astype(np.float32)
                for (outputs, inputs), limit in zip(shapes, limits, strict=False)
            ]
            for _ in self.recipe.learning_rates
        ]

    def epochs(self) -> Iterator[list[Integers]]:
        """Each epoch's batches. A row joins each batch independently, so the gaps between are geometric."""
        random, rows = np.random.default_rng([self.seed, 1]), len(self.y)
        ends, scale = rows * np.arange(1, STEPS_PER_EPOCH + 1), -1 / math.log1p(-SAMPLING_RATE)
        enough = rows + 10 * math.isqrt(rows) + 40  # ten deviations beyond an epoch's expected draws
        for _ in range(self.recipe.epochs):
            drawn = np.cumsum(random.exponential(scale, enough).astype(np.int64) + 1) - 1
            cuts = [0, *np.searchsorted(drawn, ends).tolist()]
            yield [drawn[cuts[step] : cuts[step + 1]] - step * rows for step in range(STEPS_PER_EPOCH)]


Trainer = Callable[[Training], list[LayerWeights]]


def probabilities(network: LayerWeights, x: Singles) -> Floats:
    for depth, layer in enumerate(network):
        x = (np.maximum(x, 0) if depth else x) @ layer[:, :-1].T + layer[:, -1]
    return np.asarray(softmax(x.astype(np.float64), axis=1))
