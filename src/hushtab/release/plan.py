"""What an owner asks of a release."""

import os
from dataclasses import dataclass, field
from numbers import Real

from hushtab.errors import InputError
from hushtab.files import is_same_file
from hushtab.methods.interface import Options
from hushtab.privacy.guarantee import DEFAULT_DELTA, Adjacency, Guarantee
from hushtab.privacy.ledger import Ledger
from hushtab.tables.schema import Label


@dataclass(frozen=True, kw_only=True)
class Plan:
    epsilon: float | None = None
    delta: float = DEFAULT_DELTA
    mu: float | None = None
    adjacency: Adjacency = "add-remove"
    method: str = "steered"
    options: Options = field(default_factory=dict)
    person: str | None = None
    ledger: Ledger | str | os.PathLike[str] | None = None
    check: bool = True
    holdout: float | None = None
    scheduler: str | None = None  # the address of a Dask cluster to sum on
    label_type: type[Label] = str  # of discovered class labels

    def __post_init__(self) -> None:
        self.guarantee(discovers_keys=False)  # a bad budget is refused before the table is opened
        if self.holdout is not None and not (isinstance(self.holdout, Real) and 0 < self.holdout < 1):
            raise InputError(f"The holdout is a share between 0 and 1, such as 0.2, not {self.holdout!r}.")

    def refuse_as_public(self, data: object) -> None:
        """Public queries are copied into the release as they are, so they must not be the private table."""
        queries = self.options.get("public_queries")
        paths = [each for each in (queries, data) if isinstance(each, str | os.PathLike)]
        if queries is not None and (queries is data or (len(paths) == 2 and is_same_file(*paths))):
            raise InputError(
                "The public queries are the private table itself, and would be published. "
                "Give a table that is not secret, or leave them out."
            )

    def guarantee(self, *, discovers_keys: bool) -> Guarantee:
        return Guarantee.request(
            epsilon=self.epsilon,
            delta=self.delta,
            mu=self.mu,
            adjacency=self.adjacency,
            unit="row" if self.person is None else "person",
            discovers_keys=discovers_keys,
        )
