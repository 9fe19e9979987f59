"""The ledger: what all releases from one data set have spent, against a cap fixed beforehand.

Squares of mu add and extra deltas add. Because both caps are fixed at creation and never passed,
this holds even when a release is chosen after seeing earlier ones (Smith and Thakurta, 2022).
"""

import math
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path
from typing import Any, Self, get_args

from hushtab.errors import BudgetError, InputError
from hushtab.privacy.guarantee import DEFAULT_DELTA, Adjacency, Guarantee, Unit, epsilon_for
from hushtab.privacy.ledger_file import FORMAT_VERSION, Books, Cap, Entry, create_books, open_books
from hushtab.tables.parse.spelling import fold

# Ten floats nearest to a tenth add up to more than one. The margin in `noise_scale` more than covers this.
_ROUNDING_ALLOWANCE = 1 + Fraction(1, 10**13)


class Ledger:
    """A ledger file. The object is only a path, so its copies and pickles all charge the same file."""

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
        """Starts a ledger whose cap is `epsilon` at `delta`, or `mu`. Never replaces a file.

        Private discovery draws on `extra_delta`, which comes on top of `delta` and by default equals
        it: room for ten releases that discover. Everything charged is then, taken together,
        (epsilon, delta + extra_delta)-differentially private.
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

    def charge(self, guarantee: Guarantee, method: str, person: str | None = None) -> None:
        """Records a spend, or raises `BudgetError`. On return it is on disk, and is never refunded."""
        with open_books(self.path, write=True) as books:
            books.append(self._admitted(books, guarantee, method, person))

    def statement(self) -> dict[str, Any]:
        """The cap, the spend, what remains and each entry: what `hushtab budget show --json` prints."""
        with open_books(self.path, write=False) as books:
            cap, entries = books.cap, books.entries
        mu_squared, extra = _spent(entries)
        mu, extra_delta = min(math.sqrt(mu_squared), cap.mu), min(float(extra), cap.extra_delta)
        return {
            "format_version": FORMAT_VERSION,
            "adjacency": cap.adjacency,
            "unit": cap.unit,
            "cap": _amount(cap, cap.mu, cap.extra_delta),
            "spent": _amount(cap, mu, extra_delta),
            "remaining": _amount(cap, _mu_left(cap, entries), cap.extra_delta - extra_delta),
            "entries": [
                {
                    "time": entry.time,
                    "method": entry.method,
                    "person": entry.person,
                    **_amount(cap, entry.mu, entry.extra_delta),
                }
                for entry in entries
            ],
        }

    def _admitted(self, books: Books, guarantee: Guarantee, method: str, person: str | None) -> Entry:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        entry = Entry(
            time, method, self._mu_under(books.cap, guarantee), float(guarantee.extra_delta), person
        )
        self._check_person(books.entries, person)
        self._check_room(books.cap, books.entries, entry)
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

    def _check_room(self, cap: Cap, entries: Sequence[Entry], entry: Entry) -> None:
        if not (0 < entry.mu < math.inf and 0 <= entry.extra_delta < 1):
            raise InputError("A charge needs a positive, finite mu and an extra delta from 0 to below 1.")
        mu_squared, extra_delta = _spent([*entries, entry])
        if mu_squared > Fraction(cap.mu) ** 2 * _ROUNDING_ALLOWANCE:
            left = _mu_left(cap, entries)
            room = (
                f"Ask for at most --mu {_rounded_down(left):g} (epsilon about {_epsilon(cap, left):.3g})."
                if left
                else "Its budget is used up."
            )
            raise BudgetError(
                f"This release costs mu {entry.mu:.4g} (epsilon {_epsilon(cap, entry.mu):.4g}), which would "
                f"take the ledger {self.path} past its cap of epsilon {cap.epsilon:.4g}. {room}"
            )
        if extra_delta > Fraction(cap.extra_delta) * _ROUNDING_ALLOWANCE:
            raise BudgetError(
                f"Private discovery costs an extra delta of {entry.extra_delta:.3g}, which would take the "
                f"ledger {self.path} past its cap of {cap.extra_delta:.3g}. "
                "Give a complete schema, which needs no discovery, or a smaller --delta."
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


def refuse_unaffordable(ledger: Ledger | None, guarantee: Guarantee, person: str | None) -> None:
    """Raises what a charge would, so that a long read is not wasted. It records nothing."""
    if ledger:
        with open_books(ledger.path, write=True) as books:
            ledger._admitted(books, guarantee, "", person)


def _spent(entries: Sequence[Entry]) -> tuple[Fraction, Fraction]:
    """The exact sums of mu squared and of extra delta."""
    return (
        sum((Fraction(entry.mu) ** 2 for entry in entries), Fraction()),
        sum((Fraction(entry.extra_delta) for entry in entries), Fraction()),
    )


def _mu_left(cap: Cap, entries: Sequence[Entry]) -> float:
    whole, spent = Fraction(cap.mu) ** 2, _spent(entries)[0]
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
