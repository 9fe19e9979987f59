"""A curator for synthetic and public rows: fast, seedable, differentiable, and NOT private.

It has no guarantee, so nothing fitted through it can become a release.
"""

import math
from collections.abc import Callable
from typing import Any, NoReturn, cast

import numpy as np

from hushtab.arrays import Array, is_numpy, like, namespace, to_numpy
from hushtab.errors import BudgetError
from hushtab.privacy.one_hot import OneHot
from hushtab.privacy.queries import SHARDS, Answer, OuterSum, SparseSum, Sum, T, VectorSum, View
from hushtab.privacy.rowwise import ScaledVectors

Normal = Callable[[tuple[int, ...]], Any]  # a shape to standard normal noise
_SINGLE_PRECISION_SLACK = 1e-5


class PlainRows:
    """All the rows as one block."""

    weights = parts = None

    def __init__(self, x: Array, y: Array) -> None:
        self.x, self.y = x, y
        self._views: dict[type, tuple[str, Any]] = {}

    def __len__(self) -> int:
        return len(self.y)

    @property
    def cells(self) -> NoReturn:
        raise TypeError("A simulated curator holds encoded rows only.")

    def derived(self, view: View[T]) -> T:
        kept = self._views.get(type(view))
        if kept is None or kept[0] != view.token:
            kept = self._views[type(view)] = view.token, view.compute(self)
        return cast(T, kept[1])


class SimulatedCurator:
    unit = "row"

    def __init__(self, x: Array, y: Array, mu: float, normal: Normal | None = None) -> None:
        self.mu, self.remaining = mu, 1.0
        self._rows = PlainRows(x, y)
        self._normal = normal or np.random.default_rng().standard_normal

    def ask(self, query: Sum, share: Array) -> Answer:
        """Answers in the library that the query computes in. The share may be a tensor with a gradient."""
        self._spend(float(to_numpy(share)))
        total = self._total(query)
        sigma = query.bound / (self.mu * share**0.5)
        noise = self._normal(query.shape)
        noise = like(noise, total) if is_numpy(noise) else noise
        if isinstance(query, OuterSum) and query.symmetric:
            upper = namespace(total).triu(noise)
            return Answer((total + total.T) / 2 + (upper + upper.T) * sigma / 2**0.5, sigma / 2**0.5)
        return Answer(total + sigma * noise, sigma)

    def ask_together(self, *requests: tuple[Sum, Array]) -> list[Answer]:
        return [self.ask(query, share) for query, share in requests]

    def split(self, share: float, count: int, shards: int, stage: str) -> list["SimulatedCurator"]:
        """Its shards are the same in every run."""
        self._spend(share)
        owner = np.random.default_rng(0).integers(SHARDS, size=len(self._rows)) // shards
        x, y, mu = self._rows.x, self._rows.y, self.mu * share**0.5
        return [SimulatedCurator(x[owner == n], y[owner == n], mu, self._normal) for n in range(count)]

    def _spend(self, share: float) -> None:
        if not 0 < share <= self.remaining + _SINGLE_PRECISION_SLACK:
            raise BudgetError(f"Cannot spend share {share} of the budget: {self.remaining} is left.")
        self.remaining -= share

    def _total(self, query: Sum) -> Array:
        if isinstance(query, VectorSum):
            vectors = query.vectors(self._rows)
            return (_within(query, _squared(vectors)) @ vectors).reshape(query.shape)
        if isinstance(query, SparseSum):
            positions, values = query.entries(self._rows)
            values = values * _within(query, _squared(values))[:, None]
            return np.bincount(positions.ravel(), values.ravel(), math.prod(query.shape)).reshape(query.shape)
        assert isinstance(query, OuterSum)
        left, right = query.factors(self._rows)
        if isinstance(right, ScaledVectors):
            clip_factor = _within(query, _squared(left) * right.squared_norms)
            return right.vectors.weighted_sum(left * clip_factor[:, None]) * (right.factors / right.unit)
        if isinstance(right, OneHot):
            return right.weighted_sum(left * _within(query, _squared(left) * right.squared_norms)[:, None])
        return (left.T * _within(query, _squared(left) * _squared(right))) @ right


def _squared(vectors: Array) -> Array:
    return (vectors * vectors).sum(1)


def _within(query: Sum, squared_norms: Array) -> Array:
    """The factor that clips each row to the query's bound."""
    return (squared_norms / query.bound**2).clip(min=1.0) ** -0.5
