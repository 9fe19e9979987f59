"""The one way to private rows: the only code that checks a table, charges a ledger and builds a curator.

Whatever can fail is tried before the charge, and the charge is on disk before any noisy answer exists.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Real

from hushtab.arrays import Floats, Integers
from hushtab.errors import InputError, after_spending
from hushtab.files import Location
from hushtab.preprocess.discovery.discover import Discovery, discover, discovers_keys
from hushtab.preprocess.discovery.levels import discoverable_classes
from hushtab.privacy.curator import Curator, Observer
from hushtab.privacy.guarantee import DEFAULT_DELTA, Adjacency, Guarantee
from hushtab.privacy.ledger import Ledger, Receipt, refuse_bad_labels, refuse_unaffordable, resolve_ledger
from hushtab.privacy.receipts import current_run
from hushtab.privacy.rows.intake import columns_read, encode_rows, rows_of
from hushtab.privacy.rows.placement import placed_rows
from hushtab.privacy.rows.sources import LocalRows, RowSource
from hushtab.progress import notice
from hushtab.tables.check.owner import check_table
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Schema

_DEFAULT_EPSILON = 1.0


def epsilon_or_default(epsilon: float | None, mu: float | None) -> float | None:
    """For the callers that let a budget be left out."""
    return _DEFAULT_EPSILON if epsilon is None and mu is None else epsilon


@dataclass(frozen=True, kw_only=True)
class PrivacyTerms:
    """On what terms an owner lets their table be used. The fields mean what `release`'s flags do."""

    epsilon: float | None = None
    delta: float = DEFAULT_DELTA
    mu: float | None = None
    adjacency: Adjacency = "add-remove"
    person: str | None = None
    ledger: Ledger | Location | None = None
    partition: str | None = None
    purpose: str | None = None
    check: bool = True
    holdout: float | None = None
    scheduler: str | None = None
    internal: bool = False  # for a benchmark, whose results are not private anyway: no ledger is charged
    observer: Observer | None = None  # for `verify`

    def __post_init__(self) -> None:
        self.guarantee()  # a bad budget is refused before the table is opened
        refuse_bad_labels(self.partition, self.purpose)
        if self.holdout is not None and not (isinstance(self.holdout, Real) and 0 < self.holdout < 1):
            raise InputError(f"The holdout is a share between 0 and 1, such as 0.2, not {self.holdout!r}.")

    def guarantee(self, *, discovers_keys: bool = False) -> Guarantee:
        return Guarantee.request(
            epsilon=self.epsilon,
            delta=self.delta,
            mu=self.mu,
            adjacency=self.adjacency,
            unit="row" if self.person is None else "person",
            discovers_keys=discovers_keys,
        )


@dataclass(frozen=True)
class PrivateTable:
    """Encoded rows behind their curators, and what is public about them."""

    curator: Curator
    holdout: Curator | None  # of the units set aside, with a whole budget of its own
    discovery: Discovery
    receipt: Receipt | None  # None if no ledger was charged

    @property
    def recorded(self) -> bool:
        return self.receipt is not None

    @property
    def schema(self) -> Schema:
        return self.discovery.schema


@contextmanager
def open_private(
    table: Table,
    declared: Schema,
    terms: PrivacyTerms,
    method: str,
    check_classes: Callable[[int], None] | None = None,
    discovering: Callable[[Curator, Schema], Discovery] = discover,
) -> Iterator[PrivateTable]:
    """Checks the table, charges the ledger for `method`, and discovers what `declared` leaves open.

    With an `Untargeted` schema there is no outcome, and every row counts. `check_classes` may refuse the
    number of classes that the owner's check expects to be discovered.
    """
    declared = without_person(table, declared, terms.person)
    guarantee = terms.guarantee(discovers_keys=discovers_keys(declared))
    if not terms.internal:
        refuse_unaffordable(resolve_ledger(terms.ledger), guarantee, terms.person, terms.partition)
    with placed_rows(table, declared, terms.person, terms.scheduler) as rows:
        _check_and_read(table, declared, terms, rows, check_classes)
        receipt = _charge(terms, guarantee, method)
        with after_spending():
            curator = Curator(rows, guarantee, terms.observer)
            del rows  # so that their space is freed once the curator stores them anew
            holdout = curator.set_aside(terms.holdout) if terms.holdout else None
            discovery = discovering(curator, declared)
            for side in filter(None, (curator, holdout)):
                encode_rows(side, discovery.schema)
            yield PrivateTable(curator, holdout, discovery, receipt)


@contextmanager
def open_arrays(x: Floats, y: Integers, terms: PrivacyTerms, method: str) -> Iterator[Curator]:
    """As `open_private`, for rows that their owner has already encoded."""
    rows = LocalRows.of_arrays(x, y)
    rows.blocks()
    _charge(terms, guarantee := terms.guarantee(), method)
    with after_spending():
        yield Curator(rows, guarantee)


class MeteredTable:
    """A table that stays open, and whose budget is charged part by part. Its schema must be complete."""

    def __init__(self, table: Table, schema: Schema, terms: PrivacyTerms, method: str) -> None:
        self.schema, self._terms, self._method = without_person(table, schema, terms.person), terms, method
        self._ledger = resolve_ledger(terms.ledger)  # now, in case the folder or the environment changes
        rows = rows_of(table, self.schema, terms.person)
        _check_and_read(table, self.schema, terms, rows)
        self.curator = Curator(rows, terms.guarantee())
        encode_rows(self.curator, self.schema)

    def charge(self, share: float) -> None:
        """Call it before the curator spends this share of mu squared."""
        mu = self.curator.guarantee.mu * math.sqrt(share)
        part = replace(self._terms, epsilon=None, mu=mu, ledger=self._ledger)
        _charge(part, part.guarantee(), self._method)


def internal_curator(rows: RowSource, guarantee: Guarantee) -> Curator:
    """A real curator that no ledger hears of: for audits, benchmarks and `verify`, which release nothing."""
    return Curator(rows, guarantee)


def without_person(table: Table, schema: Schema, person: str | None) -> Schema:
    """The person column is never a feature, even if the schema lists it."""
    if person is None:
        return schema
    name = table.resolve(person)
    for other, role in schema.roles.items():
        if name == table.resolve(other):
            raise InputError(f"{person!r} cannot be both {role} and the person column. Name another.")
    found = zip(table.resolve_all(list(schema.columns)), schema.columns.items(), strict=True)
    columns = dict(entry for resolved, entry in found if resolved != name)
    if not columns:
        raise InputError(f"The person column {person!r} is never a feature. List another in the schema.")
    return schema.model_copy(update={"columns": columns})


def _check_and_read(
    table: Table,
    declared: Schema,
    terms: PrivacyTerms,
    rows: RowSource,
    check_classes: Callable[[int], None] | None = None,
) -> None:
    if table.multiline is None:
        raise InputError("Private rows cannot be read by guessing at quoted line breaks. Set multiline.")
    table.resolve_all(columns_read(declared, terms.person))
    if terms.check:
        findings = check_table(table, declared, terms.person)
        findings.report()
        if findings.class_sizes is not None:
            classes = _likely_classes(findings.class_sizes, declared.target, terms)
            if check_classes:
                check_classes(classes)
    sum(rows.gather(len))  # reads and stores every row, either of which may fail
    table.refuse_if_changed()


def _likely_classes(sizes: list[int], target: str, terms: PrivacyTerms) -> int:
    """Refuses a table on which discovery would probably fail, after its charge."""
    classes = discoverable_classes(sizes, terms.guarantee(discovers_keys=True), 1 - (terms.holdout or 0))
    if classes < 2:
        raise InputError(
            f"The class labels of {target!r} are unlikely to be discovered: the table, or all but one class, "
            "is too small for this budget. Name them with --classes (classes= in Python), as in "
            "--classes no,yes. Nothing was spent."
        )
    return classes


def _charge(terms: PrivacyTerms, guarantee: Guarantee, method: str) -> Receipt | None:
    if terms.internal:
        return None
    if not (ledger := resolve_ledger(terms.ledger)):
        notice("No ledger: this spend is not recorded. To keep count, see `hushtab budget init`.")
        return None
    run = current_run()
    receipt = ledger.charge(
        guarantee,
        method,
        terms.person,
        partition=terms.partition,
        command=run.command,
        purpose=terms.purpose,
        outputs=run.output_names,
    )
    run.receipts.append(receipt)
    if receipt.opens_partition:  # a slip in the name would otherwise pass for a fresh budget
        notice(
            f"The ledger has a new partition, {terms.partition!r}. It takes your word that no "
            f"{guarantee.unit} of it is in another partition."
        )
    return receipt
