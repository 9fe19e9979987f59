"""The ledger: what all releases from one data set have spent, against a cap fixed beforehand.

Squares of mu add and extra deltas add. Because both caps are fixed at creation and never passed,
this holds even when a release is chosen after seeing earlier ones (Smith and Thakurta, 2022).

A partition is a set of units that, on the owner's word, no other partition has. A unit is then read only by
its own partition's releases and by those with no partition: every other release has the same law with or
without it. So the filter holds that sum within the caps for each partition, for mu squared and for the extra
delta alike. Partitions too may be chosen after seeing earlier releases (proofs/Hushtab/Partitions.lean).
"""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple, Self, get_args

from hushtab.errors import BudgetError, InputError
from hushtab.privacy.guarantee import DEFAULT_DELTA, Adjacency, Guarantee, Unit, epsilon_for
from hushtab.privacy.ledger_file import Books, Cap, Details, Entry, create_books, open_books
from hushtab.tables.parse.spelling import fold

# Ten floats nearest to a tenth add up to more than one. The margin in `noise_scale` more than covers this.
_ROUNDING_ALLOWANCE = 1 + Fraction(1, 10**13)
_LONGEST_NAME, _LONGEST_TEXT = 200, 10_000


class Ledger:
    """A ledger file. The object is only a path, so its copies and pickles all charge the same file.

    Parameters
    ----------
    path : str or path
        Of a ledger that `create` or `hushtab budget init` has started.

    Examples
    --------
    >>> ledger = Ledger.create("visits.ledger", epsilon=3)
    >>> round(ledger.statement()["remaining"]["epsilon"], 3)
    3.0
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser().absolute()

    def __repr__(self) -> str:
        return f"Ledger({str(self.path)!r})"

    @classmethod
    def create(
        cls,
        path: str | os.PathLike[str],
        *,
        epsilon: float | None = None,
        delta: float = DEFAULT_DELTA,
        mu: float | None = None,
        extra_delta: float | None = None,
        adjacency: Adjacency = "add-remove",
        unit: Unit = "row",
    ) -> Self:
        """Start a ledger. An existing file is never replaced.

        Parameters
        ----------
        path : str or path
        epsilon, delta, mu : float
            The cap, as epsilon at delta, or as mu in Gaussian DP.
        extra_delta : float, optional
            What private discovery may draw on, on top of `delta`. By default it equals `delta`, which is room
            for ten releases that discover. Everything charged is, taken together,
            (epsilon, delta + extra_delta)-differentially private.
        adjacency : {"add-remove", "replace-one"}
        unit : {"row", "person"}

        Returns
        -------
        Ledger
        """
        whole = Guarantee.request(epsilon=epsilon, delta=delta, mu=mu, adjacency=adjacency, unit=unit)
        if unit not in get_args(Unit):
            raise InputError(f"The unit must be 'row' or 'person', not {unit!r}.")
        extra_delta = delta if extra_delta is None else extra_delta
        if not 0 <= extra_delta < 1 - delta:
            raise InputError(
                f"The extra delta must be at least 0, and below 1 together with delta, but is {extra_delta}."
            )
        ledger = cls(path)
        extra_delta = abs(float(extra_delta))  # as SQLite will return it, with no negative zero
        create_books(ledger.path, Cap(whole.epsilon, whole.delta, whole.mu, extra_delta, adjacency, unit))
        return ledger

    def charge(
        self,
        guarantee: Guarantee,
        method: str,
        person: str | None = None,
        *,
        partition: str | None = None,
        command: str | None = None,
        purpose: str | None = None,
        outputs: Sequence[str] = (),
    ) -> "Receipt":
        """Records a spend, or raises `BudgetError`. On return it is on disk, and is never refunded.

        With no `partition` it counts against every partition. `outputs` names the files that it is to pay
        for. They do not exist yet, so their hashes are added later, through the receipt.
        """
        refuse_bad_labels(partition, purpose)
        asked = float(guarantee.epsilon), float(guarantee.delta), guarantee.adjacency
        details = Details(partition, command, purpose, dict.fromkeys(outputs), *asked)
        with open_books(self.path, write=True) as books:
            known = _Totals(books).names
            books.append(entry := self._admitted(books, guarantee, method, person, partition), details)
            cap, totals = books.cap, _Totals(books)
        return Receipt(
            ledger=self,
            entry=entry,
            number=len(books.entries),
            spent=_spent(cap, totals.largest),
            cap=_amount(cap, cap.mu, cap.extra_delta),
            partitioned=bool(totals.names),
            opens_partition=len(totals.names) > len(known),
        )

    def statement(self) -> dict[str, Any]:
        """Read the ledger.

        Returns
        -------
        dict
            The cap, the spend, what remains and each entry, as `hushtab budget show --json` prints them.
        """
        with open_books(self.path, write=False) as books:
            cap, totals = books.cap, _Totals(books)

        def balance(cost: _Cost) -> dict[str, dict[str, float]]:
            spent = _spent(cap, cost)
            remaining = _amount(cap, _mu_left(cap, cost), cap.extra_delta - spent["extra_delta"])
            return {"spent": spent, "remaining": remaining}

        return {
            "format_version": books.version,
            "adjacency": cap.adjacency,
            "unit": cap.unit,
            "cap": _amount(cap, cap.mu, cap.extra_delta),
            **balance(totals.largest),
            "partitions": {name: balance(totals.on(name)) for name in totals.names.values()},
            "new_partition": balance(totals.shared),
            "entries": [_shown(cap, *each) for each in zip(books.entries, books.details, strict=True)],
        }

    def _admitted(
        self, books: Books, guarantee: Guarantee, method: str, person: str | None, partition: str | None
    ) -> Entry:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        entry = Entry(
            time, method, self._mu_under(books.cap, guarantee), float(guarantee.extra_delta), person
        )
        self._check_person(books.entries, person)
        self._check_room(books.cap, _Totals(books), entry, partition)
        return entry

    def _mu_under(self, cap: Cap, guarantee: Guarantee) -> float:
        if guarantee.unit != cap.unit:
            fix = "Name the person column with --person" if cap.unit == "person" else "Leave out --person"
            raise BudgetError(
                f"The ledger {self.path} protects each {cap.unit}, and this release each {guarantee.unit}. "
                f"{fix}, or use a ledger made with --unit {guarantee.unit}."
            )
        if guarantee.adjacency == cap.adjacency:
            return float(guarantee.mu)
        # A replacement is a removal and an addition. The converse fails: replace-one may reveal the count.
        if cap.adjacency == "replace-one" and not guarantee.extra_delta:
            return 2.0 * guarantee.mu
        raise BudgetError(
            f"The ledger {self.path} counts under {cap.adjacency}, and cannot convert this "
            f"{guarantee.adjacency} release. Release with --adjacency {cap.adjacency}."
        )

    def _check_person(self, entries: Sequence[Entry], person: str | None) -> None:
        """Spends for each patient and for each visit do not add up to a guarantee for either."""
        first = next((entry.person for entry in entries if entry.person is not None), None)
        if first is not None and person is not None and fold(first) != fold(person):
            raise BudgetError(
                f"The ledger {self.path} counts each value of {first!r} as a person, and this release each "
                f"value of {person!r}. If they are the same people, rename the column to {first!r}."
            )

    def _check_room(self, cap: Cap, totals: "_Totals", entry: Entry, partition: str | None) -> None:
        if not (0 < entry.mu < math.inf and 0 <= entry.extra_delta < 1):
            raise InputError("A charge needs a positive, finite mu and an extra delta from 0 to below 1.")
        spent = totals.on(partition)
        mu_squared, extra_delta = spent.plus(_Cost.of(entry))
        where = "" if partition is None else f" in the partition {partition!r}"
        if mu_squared > Fraction(cap.mu) ** 2 * _ROUNDING_ALLOWANCE:
            left = _mu_left(cap, spent)
            room = (
                f"Ask for at most --mu {_rounded_down(left):g} (epsilon about {_epsilon(cap, left):.3g})."
                if left
                else "Its budget is used up."
            )
            if partition is None and totals.names:
                room += " A release with no partition counts against every partition."
            raise BudgetError(
                f"This release costs mu {entry.mu:.4g} (epsilon {_epsilon(cap, entry.mu):.4g}), which would "
                f"take the ledger {self.path} past its cap of epsilon {cap.epsilon:.4g}{where}. {room}"
            )
        if extra_delta > Fraction(cap.extra_delta) * _ROUNDING_ALLOWANCE:
            raise BudgetError(
                f"Private discovery costs an extra delta of {entry.extra_delta:.3g}, which would take the "
                f"ledger {self.path} past its cap of {cap.extra_delta:.3g}{where}. "
                "Give a complete schema, which needs no discovery, or a smaller --delta."
            )


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """A charge, and how its ledger stood just after it. The amounts are as in `Ledger.statement`."""

    ledger: Ledger
    entry: Entry
    number: int  # of the entry, from 1
    spent: dict[str, float]
    cap: dict[str, float]
    partitioned: bool  # some entry has a partition, so the total rests on the owner's word
    opens_partition: bool

    def add_output(self, name: str, sha256: str) -> None:
        """Says in the entry that it paid for this file. No amount changes."""
        with open_books(self.ledger.path, write=True) as books:
            if books.entries[self.number - 1 : self.number] != [self.entry]:
                raise BudgetError(f"The ledger {self.ledger.path} no longer holds this charge.")
            books.add_output(self.number - 1, name, sha256)


class _Cost(NamedTuple):
    """Exact, so that no rounding builds up."""

    mu_squared: Fraction = Fraction()
    extra_delta: Fraction = Fraction()

    @classmethod
    def of(cls, entry: Entry) -> "_Cost":
        return cls(Fraction(entry.mu) ** 2, Fraction(entry.extra_delta))

    def plus(self, other: "_Cost") -> "_Cost":
        return _Cost(self.mu_squared + other.mu_squared, self.extra_delta + other.extra_delta)


def _partition_key(name: str) -> str:
    """The same for "2027 Q1" and "2027q1", but not for "1-12" and "11-2", or "A+" and "A-"."""
    words = re.sub(r"(?<=[^\W_])[\s_\-\u2010-\u2015]+(?=[^\W_])", " ", fold(name))
    return re.sub(r"(?<!\d) | (?!\d)", "", words)


class _Totals:
    """What the units of each partition have borne."""

    def __init__(self, books: Books) -> None:
        self.shared = _Cost()  # of the charges with no partition
        self.names: dict[str, str] = {}  # as first written, by their folded form
        self._own: dict[str, _Cost] = {}
        for entry, details in zip(books.entries, books.details, strict=True):
            if details.partition is None:
                self.shared = self.shared.plus(_Cost.of(entry))
            else:
                self.names.setdefault(key := _partition_key(details.partition), details.partition)
                self._own[key] = self._own.get(key, _Cost()).plus(_Cost.of(entry))

    @property
    def largest(self) -> _Cost:
        """No unit has borne more. The two parts may come from different partitions."""
        return self.shared.plus(_Cost(*map(max, zip(_Cost(), *self._own.values(), strict=True))))

    def on(self, partition: str | None) -> _Cost:
        """The most that a unit which such a release may read has borne."""
        if partition is None:
            return self.largest
        return self.shared.plus(self._own.get(_partition_key(partition), _Cost()))


def refuse_bad_labels(partition: object, purpose: object) -> None:
    """Each is text or None. A blank partition is most likely a variable that was not set."""
    for name, text, longest in (("partition", partition, _LONGEST_NAME), ("purpose", purpose, _LONGEST_TEXT)):
        if text is not None and not (isinstance(text, str) and len(text) <= longest and fold(text)):
            raise InputError(
                f"The {name} must be text of at most {longest:,} characters, and not blank, "
                f"but is {text!r:.60}. Mend it, or leave it out."
            )


def resolve_ledger(ledger: Ledger | str | os.PathLike[str] | None) -> Ledger | None:
    """The ledger given, or else the one that HUSHTAB_LEDGER names, or else none."""
    if ledger is None:
        ledger = os.environ.get("HUSHTAB_LEDGER") or None
    if ledger is None or isinstance(ledger, Ledger):
        return ledger
    if not isinstance(ledger, str | os.PathLike):
        raise InputError(f"The ledger must be a path or a Ledger, but is a {type(ledger).__name__}.")
    return Ledger(ledger)


def refuse_unaffordable(
    ledger: Ledger | None, guarantee: Guarantee, person: str | None, partition: str | None
) -> None:
    """Raises what a charge would, so that a long read is not wasted. It records nothing."""
    if ledger:
        with open_books(ledger.path, write=True) as books:
            ledger._admitted(books, guarantee, "", person, partition)


def _shown(cap: Cap, entry: Entry, details: Details) -> dict[str, Any]:
    amount = _amount(cap, entry.mu, entry.extra_delta)
    as_asked = {"epsilon": details.epsilon, "delta": details.delta}
    return {
        "time": entry.time,
        "method": entry.method,
        "person": entry.person,
        **amount,
        **(as_asked if details.adjacency == cap.adjacency else {}),  # under another, they would understate
        "asked_epsilon": details.epsilon,
        "partition": details.partition,
        "command": details.command,
        "purpose": details.purpose,
        "outputs": [{"name": name, "sha256": sha256} for name, sha256 in details.outputs.items()],
    }


def _spent(cap: Cap, cost: _Cost) -> dict[str, float]:
    mu = min(math.sqrt(cost.mu_squared), cap.mu)
    return _amount(cap, mu, min(float(cost.extra_delta), cap.extra_delta))


def _mu_left(cap: Cap, cost: _Cost) -> float:
    whole, spent = Fraction(cap.mu) ** 2, cost.mu_squared
    return math.sqrt(whole - spent) if spent * _ROUNDING_ALLOWANCE < whole else 0.0


def _epsilon(cap: Cap, mu: float) -> float:
    if mu == cap.mu:
        return cap.epsilon
    return epsilon_for(mu, cap.delta) if mu else 0.0


def _amount(cap: Cap, mu: float, extra_delta: float) -> dict[str, float]:
    delta = cap.delta + extra_delta
    return {"epsilon": _epsilon(cap, mu), "delta": delta, "mu": mu, "extra_delta": extra_delta}


def _rounded_down(number: float) -> float:
    step = 10.0 ** (math.floor(math.log10(number)) - 3)
    return math.floor(number / step) * step
