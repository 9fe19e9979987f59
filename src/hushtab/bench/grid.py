"""What a benchmark covers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from hushtab.bench.contenders import find_contender
from hushtab.bench.interface import Contender, Privacy
from hushtab.bench.scoring import scoring_of
from hushtab.bench.store import Cell
from hushtab.bench.tables import BenchTable
from hushtab.errors import InputError
from hushtab.privacy.guarantee import DEFAULT_DELTA, Adjacency, Guarantee

MOST_REPEATS = 1000  # of splits, and of draws


@dataclass(frozen=True, kw_only=True)
class BenchPlan:
    methods: list[str]
    budgets: list[float]
    measure: Literal["epsilon", "mu"] = "epsilon"  # of the budgets
    delta: float = DEFAULT_DELTA
    adjacency: Adjacency = "add-remove"
    splits: int = 3
    draws: int = 1  # fits of each private method on each split, each with fresh noise

    def __post_init__(self) -> None:
        for name, count in (("splits", self.splits), ("draws", self.draws)):
            if not 1 <= count <= MOST_REPEATS:
                raise InputError(f"--{name} must be from 1 to {MOST_REPEATS:,}, not {count}.")
        _ = self.guarantees, self.contenders  # a bad budget or name is refused before any table is read

    @cached_property
    def guarantees(self) -> dict[float, Guarantee]:
        return {
            budget: Guarantee.request(delta=self.delta, adjacency=self.adjacency, **{self.measure: budget})  # type: ignore[arg-type]
            for budget in sorted(self.budgets)
        }

    @cached_property
    def contenders(self) -> dict[str, Contender]:
        return {name: find_contender(name) for name in self.methods}

    def is_private(self, method: str) -> bool:
        return self.contenders[method].privacy is not Privacy.NONE

    def cell(self, method: str, table: BenchTable, split: int, budget: float) -> Cell:
        """A method that is not private has one cell for all budgets."""
        spelt = f"{self.measure} {float(budget)!r}, delta {self.delta!r}, {self.adjacency}"
        return Cell(method, table.digest, split, spelt if self.is_private(method) else "")

    def check(self, table: BenchTable) -> None:
        for name, contender in self.contenders.items():
            if table.schema.kind not in contender.outcomes:
                raise InputError(
                    f"The outcome of {table.name!r} has the type {table.schema.kind}, which {name} "
                    "cannot take. hushtab bench --help lists the methods for each."
                )
        for split in range(self.splits):
            if fault := scoring_of(table).fault(table.split(split)[1]):
                raise InputError(
                    f"Table {table.name!r}: the test rows of split {split} {fault}. "
                    "Leave the table out with --only."
                )
