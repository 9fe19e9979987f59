"""Random structural causal models: sparse networks, and layers of boosted trees.

Each family is a frozen draw of hyperparameters, which several tasks may share. Calling it draws a new
model, and returns its features [rows, width] and a real-valued target [rows].
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.special import expit
from sklearn.tree import DecisionTreeRegressor

from hushtab.arrays import Floats

_LARGEST = 1e6  # keeps deep networks finite
_BOOSTING_RATE = 0.3


def _elu(z: Floats, alpha: float = 1.0) -> Floats:
    return np.where(z > 0, z, alpha * np.expm1(np.minimum(z, 0)))


ACTIVATIONS: tuple[Callable[[Floats], Floats], ...] = (
    np.positive,
    np.tanh,
    np.sin,
    np.square,
    np.abs,
    _elu,
    lambda z: 1.0507 * _elu(z, 1.6733),
    lambda z: np.maximum(z, 0),
    lambda z: np.maximum(z, 0.01 * z),
    lambda z: np.clip(z, 0, 6),
    lambda z: np.clip(z, -1, 1),
    lambda z: z * expit(z),
    lambda z: np.logaddexp(z, 0),
    lambda z: np.where(z >= 0, 1.0, -1.0),
    lambda z: np.where(np.abs(z) <= 1, 1.0, 0.0),
    lambda z: np.exp(-z * z),
    lambda z: np.exp(np.minimum(z, 10)),
    lambda z: np.sqrt(np.abs(z)),
)


def standardised(values: Floats) -> Floats:
    return np.asarray((values - values.mean(0)) / (values.std(0) + 1e-6))


def _around(rng: Generator, low: float, high: float) -> float:
    """A normal, truncated to be positive, whose mean is log-uniform on [low, high]."""
    mean = np.exp(rng.uniform(np.log(low), np.log(high)))
    deviation = mean * np.exp(rng.uniform(np.log(0.01), 0))
    while (value := rng.normal(mean, deviation)) <= 0:
        continue
    return float(value)


def _cause(rng: Generator, rows: int, law: str) -> Floats:
    if law == "mixed":
        law = str(rng.choice(["normal", "uniform", "categorical", "zipf"]))
    if law == "normal":
        return rng.standard_normal(rows)
    if law == "uniform":
        return rng.random(rows)
    if law == "zipf":
        return standardised(np.minimum(rng.zipf(rng.uniform(2, 4), rows), 10.0))
    shares = rng.dirichlet(np.ones(rng.integers(2, 21)))
    return standardised(rng.choice(len(shares), rows, p=shares).astype(np.float64))


def _causes(rng: Generator, rows: int, count: int, law: str) -> Floats:
    return np.column_stack([_cause(rng, rows, law) for _ in range(count)])


def _law(rng: Generator) -> str:
    return str(rng.choice(["normal", "uniform", "mixed"]))


@dataclass(frozen=True)
class NetworkFamily:
    law: str
    depth: int
    units: int
    causes: int | None  # None: the causes are the features. Otherwise features are hidden units.
    weight_deviation: float
    noise: float
    dropout: float | None  # None: the weights are block-diagonal instead
    activation: Callable[[Floats], Floats]

    @classmethod
    def draw(cls, rng: Generator) -> "NetworkFamily":
        return cls(
            law=_law(rng),
            depth=2 + round(_around(rng, 1, 6)),
            units=4 + round(_around(rng, 5, 130)),
            causes=1 + round(_around(rng, 1, 12)) if rng.random() < 0.5 else None,
            weight_deviation=_around(rng, 0.01, 10),
            noise=_around(rng, 1e-4, 0.3),
            dropout=0.9 * rng.beta(*rng.uniform(0.1, 5, 2)) if rng.random() < 0.5 else None,
            activation=ACTIVATIONS[rng.integers(len(ACTIVATIONS))],
        )

    def __call__(self, rng: Generator, rows: int, width: int) -> tuple[Floats, Floats]:
        causes = _causes(rng, rows, self.causes or width, self.law)
        units = max(self.units, 2 * width + 1) if self.causes else self.units
        hidden = [causes @ self._weights(rng, causes.shape[1], units)]
        for layer in range(1, self.depth):
            outputs = 1 if layer == self.depth - 1 and not self.causes else units
            shifted = np.exp(rng.normal()) * (standardised(hidden[-1]) + rng.normal())
            mixed = self.activation(shifted) @ self._weights(rng, units, outputs)
            hidden.append((mixed + rng.normal(0, self.noise, mixed.shape)).clip(-_LARGEST, _LARGEST))
        if not self.causes:
            return causes, hidden[-1][:, 0]
        pool = np.column_stack(hidden[1:])
        picked = pool[:, rng.choice(pool.shape[1], width + 1, replace=False)]
        return picked[:, 1:], picked[:, 0]

    def _weights(self, rng: Generator, inputs: int, outputs: int) -> Floats:
        if self.dropout is None:
            blocks = rng.integers(1, int(np.ceil(min(inputs, outputs) ** 0.5)) + 1)
            kept = (np.arange(inputs) * blocks // inputs)[:, None] == np.arange(outputs) * blocks // outputs
        else:
            kept = rng.random((inputs, outputs)) >= self.dropout
        return np.asarray(
            rng.normal(0, self.weight_deviation / max(kept.mean(), 0.01) ** 0.5, kept.shape) * kept
        )


@dataclass(frozen=True)
class TreeFamily:
    law: str
    layers: int
    units: int
    noise: float

    @classmethod
    def draw(cls, rng: Generator) -> "TreeFamily":
        return cls(_law(rng), int(rng.integers(2, 4)), int(rng.integers(3, 10)), _around(rng, 1e-4, 0.3))

    def __call__(self, rng: Generator, rows: int, width: int) -> tuple[Floats, Floats]:
        hidden = causes = _causes(rng, rows, width, self.law)
        for outputs in [self.units] * (self.layers - 1) + [1]:
            hidden = _boost(rng, hidden, rng.standard_normal((rows, outputs)))
            hidden = standardised(hidden) + rng.normal(0, self.noise, hidden.shape)
        return causes, hidden[:, 0]


def _boost(rng: Generator, inputs: Floats, targets: Floats) -> Floats:
    fitted, depth = np.zeros(targets.shape), int(rng.integers(2, 5))
    for _ in range(rng.integers(1, 5)):
        tree = DecisionTreeRegressor(
            max_depth=depth, min_samples_leaf=0.05, splitter="random", random_state=rng.integers(2**31)
        )
        fitted += _BOOSTING_RATE * tree.fit(inputs, targets - fitted).predict(inputs).reshape(fitted.shape)
    return fitted
