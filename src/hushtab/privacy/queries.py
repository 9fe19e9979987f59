"""What a method may ask of a curator.

A query is a picklable object made of public values. It maps each row to a contribution, and declares a
bound on that contribution's Euclidean norm. The curator enforces the bound. The query's own duty is that
no row makes it raise, and that no row's contribution depends on another unit's rows, to the last bit (see
rowwise.py). Its own person's rows it may consult, through `Rows.parts`.
"""

import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from hushtab.arrays import Array, Floats, Integers
from hushtab.privacy.one_hot import OneHot
from hushtab.privacy.parts import Parts
from hushtab.privacy.rowwise import ScaledVectors

if TYPE_CHECKING:
    from hushtab.tables.parse.cells import Cells

T = TypeVar("T")

SHARDS = 32  # that the units are dealt into, at random; it divides 256


class Rows(Protocol):
    """One block of rows, possibly empty, as a query sees it."""

    @property
    def cells(self) -> "Cells":
        """The raw cells. Only before the table is encoded."""

    @property
    def x(self) -> Floats: ...

    @property
    def y(self) -> Array:
        """The outcomes, laid out as tables/layout.py says."""

    @property
    def weights(self) -> Floats | None:
        """From 0 to 1, if the rows have any. The curator applies them, so a query does not."""

    @property
    def parts(self) -> Parts | None:
        """Which rows are one person's. None if the unit is the row, and before the table is encoded."""

    def __len__(self) -> int: ...

    def derived(self, view: "View[T]") -> T:
        """`view.compute(self)`, computed once."""


class View(ABC, Generic[T]):
    """Per-row work that several queries share."""

    # A lasting view gives one NumPy array. It is kept between passes, on disk if need be, until the
    # next view of the same class takes its place. Any other view is kept for one pass.
    lasting: ClassVar[bool] = False
    # A reused view may give any object, and is kept in the same way if the table is small.
    reused: ClassVar[bool] = False

    @property
    def token(self) -> str:
        """Identifies the view, in any process. Threads that ask at once get the same."""
        return str(vars(self).get("token") or vars(self).setdefault("token", secrets.token_hex(8)))

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "token": self.token}

    @abstractmethod
    def compute(self, rows: Rows) -> T: ...


class Sum(ABC):
    """A sum over units."""

    stage: ClassVar[str] = "model"  # what the privacy card files the spend under
    has_own_threads: ClassVar[bool] = False  # otherwise it may be run on several blocks at once

    @property
    @abstractmethod
    def bound(self) -> float:
        """On the norm of one unit's contribution: a row's, or the mean of a person's rows'."""

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]:
        """Of the answer."""


class VectorSum(Sum):
    @abstractmethod
    def vectors(self, rows: Rows) -> Array:
        """[rows, size]"""


class SparseSum(Sum):
    """A vector sum in which each row touches few entries, as in a histogram."""

    @abstractmethod
    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        """Positions, strictly increasing along a row, and their values: both [rows, touched]."""


class OuterSum(Sum):
    """The sum of left (x) right. The bound is on the product of their norms; keep the right's near 1."""

    symmetric: ClassVar[bool] = False  # then only one triangle needs noise

    @property
    def row_bound(self) -> float | None:
        """Lets a person's rows be this long, past `bound`. It is then their mean that is clipped to that."""
        return None

    @abstractmethod
    def factors(self, rows: Rows) -> tuple[Array, Array | ScaledVectors | OneHot]:
        """[rows, shape[0]] and [rows, shape[1]]"""


class Answer(NamedTuple):
    value: Array  # the noisy sum
    sigma: Array  # the deviation of the noise on each entry: a scalar


class Asker(Protocol):
    """The real curator, or the simulated one."""

    @property
    def mu(self) -> float:
        """The whole budget, for adding or removing one unit."""

    @property
    def remaining(self) -> float:
        """The share of mu squared that is left."""

    @property
    def unit(self) -> str:
        """What is protected: "row" or "person"."""

    def ask(self, query: Sum, share: Array) -> Answer:
        """Spends a share of mu squared. The noise has deviation bound / (mu sqrt(share))."""

    def ask_together(self, *requests: tuple[Sum, Array]) -> Sequence[Answer]:
        """Several queries, each with its own share, in one pass over the rows."""


class Splittable(Asker, Protocol):
    def split(self, share: float, count: int, shards: int, stage: str) -> Sequence[Asker]:
        """Spends one share on `count` curators of disjoint units. Each has so many shards, and all of it."""


class Rationing:
    """A curator that lets a step spend at most a part of what is left now, by cutting its shares if need be.

    It suits a step whose shares follow from the signal alone, and which reads the noise off each answer.
    """

    def __init__(self, curator: Asker, part: float) -> None:
        self.mu, self.unit, self._curator = curator.mu, curator.unit, curator
        self._kept = (1 - part) * curator.remaining

    @property
    def remaining(self) -> float:
        return self._curator.remaining - self._kept

    def ask(self, query: Sum, share: Array) -> Answer:
        return self._curator.ask(query, min(share, self.remaining / 2))

    def ask_together(self, *requests: tuple[Sum, Array]) -> Sequence[Answer]:
        return [self.ask(*request) for request in requests]


class Withholding:
    """A curator that shows less of its budget than is left, so that a later step finds its share unspent."""

    def __init__(self, curator: Splittable, share: float) -> None:
        self.mu, self.unit, self._curator, self._share = curator.mu, curator.unit, curator, share

    @property
    def remaining(self) -> float:
        return self._curator.remaining - self._share

    def ask(self, query: Sum, share: Array) -> Answer:
        return self._curator.ask(query, share)

    def ask_together(self, *requests: tuple[Sum, Array]) -> Sequence[Answer]:
        return self._curator.ask_together(*requests)

    def split(self, share: float, count: int, shards: int, stage: str) -> Sequence[Asker]:
        return self._curator.split(share, count, shards, stage)
