"""The one door to private rows.

The curator holds the rows and the budget. It bounds each unit's contribution on integers, sums exactly,
charges, and only then adds secure noise and answers. It guards against mistakes, not hostile method code.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Generic, NamedTuple, NoReturn, TypeVar

import numpy as np

from hushtab.arrays import Integers
from hushtab.privacy import noise
from hushtab.privacy.clipped_sum import clipped_sum, integer_bound
from hushtab.privacy.filter import PrivacyFilter
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.queries import SHARDS, Answer, OuterSum, Sum
from hushtab.privacy.rows.blocks import Block, OpenBlock
from hushtab.privacy.rows.shards import ShardDealer, in_shards
from hushtab.privacy.rows.sources import RowSource

T = TypeVar("T")


@dataclass(frozen=True)
class Grant:
    """What a mechanism has been charged, for adding or removing one unit."""

    mu: float
    extra_delta: float


class Mechanism(ABC, Generic[T]):
    """A query that is not a plain sum. Such kinds see the rows, so they are defined in this package alone."""

    stage: ClassVar[str] = "model"

    @abstractmethod
    def run(self, source: RowSource, grant: Grant) -> T:
        """Must be `grant.mu`-GDP, except with probability `grant.extra_delta`."""


class Exchange(NamedTuple):
    """A query and its noisy answer, as `verify` observes them. Private, since it leads to the rows."""

    query: Sum | Mechanism[Any]
    answer: Any
    rows: RowSource
    curator: "Curator"
    mu: float  # what it cost


Observer = Callable[[Exchange], Any]  # returns the answer that the method is to hear


class Curator:
    def __init__(self, source: RowSource, guarantee: Guarantee, observer: Observer | None = None) -> None:
        self.guarantee = guarantee
        self._source, self._observer = source, observer
        self._portion = 1.0  # of the guarantee's mu squared, which this curator's shares divide
        self._budget, self._extra_delta = PrivacyFilter(), PrivacyFilter()
        self._spent: dict[str, float] = {}
        self._is_sharded = False

    def __reduce__(self) -> NoReturn:
        raise TypeError("A curator cannot be copied or pickled: it holds private rows, and one budget.")

    @property
    def mu(self) -> float:
        """For adding or removing one unit. Replacing one is a removal and an addition, hence the steps."""
        return self.guarantee.mu / self.guarantee.steps * math.sqrt(self._portion)

    @property
    def unit(self) -> str:
        return self.guarantee.unit

    @property
    def remaining(self) -> float:
        return self._budget.remaining

    @property
    def spending(self) -> dict[str, float]:
        """Each stage's share of the guarantee's mu squared. Public: shares follow from noisy answers."""
        return dict(self._spent)

    def refuse_fork(self) -> None:
        self._budget.refuse_fork()

    def ask(self, query: Sum, share: float) -> Answer:
        return self.ask_together((query, share))[0]

    def ask_together(self, *requests: tuple[Sum, float]) -> list[Answer]:
        queries = [query for query, _ in requests]
        mus = self._charge([(query.stage, float(share)) for query, share in requests])
        totals = exact_totals(self._source, queries)
        asked = zip(queries, totals, mus, strict=True)
        return [self._observed(query, _noised(query, total, mu), mu) for query, total, mu in asked]

    def run(self, mechanism: Mechanism[T], share: float, share_of_extra_delta: float = 0.0) -> T:
        if share_of_extra_delta:
            self._extra_delta.spend(share_of_extra_delta)
        (mu,) = self._charge([(mechanism.stage, share)])
        extra_delta = self.guarantee.extra_delta / self.guarantee.steps * share_of_extra_delta
        return self._observed(mechanism, mechanism.run(self._source, Grant(mu, extra_delta)), mu)

    def recode(self, change: Callable[[Block], Iterable[Block]]) -> None:
        """Changes every row by a public rule of its own, as when discovery is over and cells are encoded.

        What is left of the budget becomes the whole, so that a method always starts with all its shares.
        """
        self.refuse_fork()
        self._source = self._source.transform(change)
        self._portion *= self.remaining
        self._budget = PrivacyFilter()

    def group_persons(self) -> None:
        """Stores each person's encoded rows together, so that a query can have their mean clipped."""
        self._source = self._source.grouped()

    def set_aside(self, share: float) -> "Curator":
        """Moves each unit, with this probability, to a new curator with a whole budget of its own.

        A unit's side is a fresh draw of its own, so adding it changes one side only: parallel composition.
        """
        if self._spent or self._portion < 1 or not 0 < share < 1:
            raise ValueError("Units are set aside before anything is spent, with a share between 0 and 1.")
        self.refuse_fork()
        cut = int(share * 2**32)
        held_out = Curator(self._source.transform(partial(_side, cut, True)), self.guarantee, self._observer)
        self._source = self._source.transform(partial(_side, cut, False))
        return held_out

    def split(self, share: float, count: int, shards: int, stage: str) -> list["Curator"]:
        """Spends one share on `count` curators. Each has so many shards of its own, and all of that share.

        A unit lies in one shard, by a fresh draw of its own, and no shard goes to two of these curators. So
        whatever the draws, adding a unit changes one curator's rows at most. The others' answers have the
        same law on both tables, given the answers before them, and that one's cost `share` at most: parallel
        composition. This would hold even if the draws were public, so no amplification is relied on.
        """
        if not (count >= 1 and shards >= 1 and count * shards <= SHARDS):
            raise ValueError(f"A split hands out from 1 to {SHARDS} shards, and each once at most.")
        self._charge([(stage, float(share))])
        if not self._is_sharded:
            self._source, self._is_sharded = self._source.sharded(ShardDealer()), True
        curators = []
        for start in range(0, count * shards, shards):
            rows = self._source.transform(partial(in_shards, range(start, start + shards)))
            curator = Curator(rows, self.guarantee, self._observer)
            curator._portion, curator._is_sharded = self._portion * float(share), True
            curator._extra_delta = self._extra_delta  # one for them all, so that it is never spent twice
            curators.append(curator)
        return curators

    def _observed(self, query: Sum | Mechanism[Any], answer: T, mu: float) -> T:
        return self._observer(Exchange(query, answer, self._source, self, mu)) if self._observer else answer

    def _charge(self, requests: list[tuple[str, float]]) -> list[float]:
        self._budget.spend(*(share for _, share in requests))
        for stage, share in requests:
            self._spent[stage] = self._spent.get(stage, 0.0) + share * self._portion
        return [self.mu * math.sqrt(share) for _, share in requests]


def exact_totals(source: RowSource, queries: list[Sum]) -> list[Integers]:
    """The sums before noise. Private: for the curator, and for tests."""
    totals = [np.zeros(query.shape, np.int64) for query in queries]
    threaded = not any(query.has_own_threads for query in queries)
    for parts in source.gather(partial(_clipped_sums, queries), _added, threaded):
        for total, part in zip(totals, parts, strict=True):
            total += part
    return totals


def _clipped_sums(queries: list[Sum], rows: OpenBlock) -> list[Integers]:
    unit_sizes = rows.units["size"].astype(np.int64)
    return [clipped_sum(query, rows, unit_sizes) for query in queries]


def _added(first: list[Integers], second: list[Integers]) -> list[Integers]:
    return [one + other for one, other in zip(first, second, strict=True)]


def _side(cut: int, below: bool, block: Block) -> list[Block]:
    drawn_below = block.open().units["side"] < cut
    return [block.where(drawn_below if below else ~drawn_below)]


def _noised(query: Sum, total: Integers, mu: float) -> Answer:
    bound = integer_bound(query)
    step = query.bound / bound
    if not (isinstance(query, OuterSum) and query.symmetric):
        scale = noise.noise_scale(bound, mu)
        return Answer(noise.add_noise(total, scale) * step, scale * step)
    # For any matrix M, the entries M_ij + M_ji above the diagonal and M_ii on it have squared norm at
    # most 2 |M|^2. The answer's sigma is that of the entries off the diagonal; the diagonal's is twice that.
    scale, upper = noise.noise_scale(math.sqrt(2) * bound, mu), np.triu_indices(len(total))
    folded = np.zeros(total.shape)
    folded[upper] = noise.add_noise((total + np.triu(total.T, 1))[upper], scale)
    return Answer((folded + folded.T) / 2 * step, scale / 2 * step)
