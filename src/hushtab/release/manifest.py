"""A release: a model, and all that is said about it. Every field is public or follows from noisy answers."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from hushtab.arrays import Floats
from hushtab.methods.interface import Model
from hushtab.outcomes.interface import Wanted
from hushtab.outcomes.registry import AnyScore
from hushtab.outcomes.scores import Stored
from hushtab.privacy.guarantee import Guarantee, delta_for
from hushtab.privacy.ledger import Receipt
from hushtab.privacy.sites import guarantee_across
from hushtab.release.about import About
from hushtab.tables.check.misfits import Coverage
from hushtab.tables.few_rows import FewRowsEncoder
from hushtab.tables.read.options import ReadOptions
from hushtab.tables.remembering import TrainingTable
from hushtab.tables.schema import Schema

FORMAT_VERSION = 4  # the latest; a release takes the earliest that holds its model and its schemas
MOST_SITES = 200
# What is assumed of a release that states no coverage, if its rows times mu, for each root column, pass this.
# The share is well under a half, since even then a sparse column's sign may have been missed.
_SIGNAL_TO_ASSUME, _ASSUMED_FITTING = 400, 0.25


class Amount(Stored):
    epsilon: float = Field(ge=0)
    delta: float = Field(ge=0)
    mu: float = Field(ge=0)
    extra_delta: float = Field(ge=0)


class LedgerTotal(Stored):
    """The ledger as it stood once the release was charged. It holds budgets, and nothing from any row."""

    charges: int = Field(ge=1)  # this one included
    spent: Amount
    cap: Amount
    partitioned: bool = False  # the total then rests on the owner's word that partitions share no unit

    @classmethod
    def of(cls, receipt: Receipt) -> Self:
        spent, cap = Amount(**receipt.spent), Amount(**receipt.cap)
        return cls(charges=receipt.number, spent=spent, cap=cap, partitioned=receipt.partitioned)


class Site(Stored):
    """One of the releases that a pool was made from."""

    name: str
    guarantee: Guarantee
    rows: float  # noisy
    weight: float = Field(ge=0, le=1)  # in the pooled model
    recorded: bool
    cautions: list[str]
    model_sha256: str  # tells whether two pools share a release
    person: str | None = None
    checked: bool = True
    multiline: bool = False


def is_sound(claim: Guarantee) -> bool:
    """Whether its figures are in range, and its mu gives its epsilon and delta."""
    in_range = 0 < claim.mu < 1e4 and 0 <= claim.epsilon <= 1e7 and 0 <= claim.extra_delta < claim.delta < 1
    return in_range and delta_for(claim.mu, claim.epsilon) + claim.extra_delta <= claim.delta * (1 + 1e-6)


class Manifest(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    format_version: Literal[1, 2, 3, 4] = 1
    made_with: str  # hushtab's version
    method: str
    guarantee: Guarantee  # of a pool: for someone who is at every site
    sites: list[Site] = Field([], max_length=MOST_SITES)  # none, unless it is a pool
    complete_schema: Schema
    declared_schema: Schema  # what the owner gave as public; the rest was discovered
    person: str | None  # the column that names each row's person
    checked: bool  # the guarantee then holds between tables that both pass the owner's check
    multiline: bool  # the guarantee then holds between files whose quoting is sound
    recorded: bool  # in a ledger
    ledger: LedgerTotal | None = None
    about: About = About()
    partition: str | None = None  # the ledger's name for these units, which the owner says no other has
    rows: float  # noisy; of units, held-out ones aside
    spending: dict[str, float]  # each stage's share of mu squared
    cautions: list[str]
    holdout: float | None = Field(gt=0, lt=1)
    score: AnyScore | None
    settings: dict[str, Any]  # the method's own
    reading: ReadOptions = ReadOptions()  # the owner's reading flags, and their header's separator
    left_out: dict[str, str] = {}  # the columns that discovery dropped, and why
    coverage: dict[str, Coverage] = {}  # of each discovered column; earlier releases state none
    inputs: list[str] = []  # the fitted columns in order, to match an array's; "" where one was not read

    @property
    def training_table(self) -> TrainingTable:
        discovered = [name for name, column in self.declared_schema.columns.items() if not column.is_complete]
        signal = self.rows * self.guarantee.mu / self.guarantee.steps / max(len(discovered), 1) ** 0.5
        assumed = Coverage(fitting=_ASSUMED_FITTING * (signal > _SIGNAL_TO_ASSUME))
        coverage = {name: self.coverage.get(name, assumed) for name in discovered}
        return TrainingTable(self.complete_schema, self.reading, coverage)

    def guarantee_at(self, sites: int) -> Guarantee:
        """Of a pool: what holds for someone who is at no more than this many of its sites."""
        return guarantee_across([site.guarantee for site in self.sites], sites)

    @model_validator(mode="after")
    def _check_guarantee(self) -> Self:
        if not is_sound(self.guarantee) or not all(is_sound(site.guarantee) for site in self.sites):
            raise ValueError("its epsilon, delta and mu do not agree")
        if self.sites and self.guarantee.mu < self.guarantee_at(len(self.sites)).mu * (1 - 1e-9):
            raise ValueError("it claims more than its sites' guarantees give")
        return self


@dataclass(frozen=True)
class Release:
    manifest: Manifest
    model: Model
    file_sha256: str | None = None  # if it was read from a file; see `release_sha256`

    @property
    def schema(self) -> Schema:
        return self.manifest.complete_schema

    @property
    def training_table(self) -> TrainingTable:
        """The manifest's, with the levels that the model had too few rows of."""
        names, additive = list(self.schema.columns), self.model.additive
        found = additive.unseen_levels.items() if additive else ()
        unseen = {names[column]: levels.nonzero()[0].tolist() for column, levels in found}
        return replace(self.manifest.training_table, unseen_levels=unseen)

    @cached_property
    def few_rows(self) -> FewRowsEncoder:
        return FewRowsEncoder(self.training_table, self.manifest.inputs or list(self.schema.columns))

    def with_about(self, about: About) -> "Release":
        """With the entries that `about` gives in place of any earlier ones."""
        updated = self.manifest.model_copy(update={"about": self.manifest.about.updated(about)})
        return replace(self, manifest=updated)

    def output_columns(self, x: Floats, exposure: Floats | float = 1.0, **asked: Any) -> dict[str, Any]:
        """As `predict` writes them. The keywords are those of `Wanted`."""
        wanted = Wanted(exposure=exposure, **asked)
        return self.model.outcome.output_columns(self.model.probabilities(x), self.schema, wanted)
