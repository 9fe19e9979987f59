"""Read each row's outcome and weight: the one place that knows how each kind of outcome is written.

Every rule here is fixed, and looks at one row alone. A row that breaks one is left out or clipped, and never
raises. The owner's check counts such rows, by the same rules.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Bools, Floats
from hushtab.errors import InputError
from hushtab.tables.layout import Range, Response
from hushtab.tables.levels import NO_LEVEL, level_codes
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.kernels import mask
from hushtab.tables.schema import DeclaredOutcome, Schema

_SHORTEST_EXPOSURE = 1e-9  # of the longest, so that a rate stays finite


class Oddity(NamedTuple):
    """The rows that one rule applies to."""

    column: str
    rows: Bools
    what: str  # completes "3 rows with ..."
    fate: str = "left out"
    advice: str = ""
    tolerated: float = 0.5  # the owner's check refuses a table with a larger share of such rows

    @property
    def leaves_out(self) -> bool:
        return self.fate == "left out"


class Labels:
    """Reads no outcome, for a schema with no target: every row counts, and its `y` is 0."""

    def __init__(self, schema: Schema) -> None:
        self.schema = schema

    def usable(self, cells: Cells) -> Bools:
        """Say which rows have an outcome and a weight. The schema need not be complete."""
        usable = np.ones(len(cells), bool)
        for oddity in self.oddities(cells):
            usable &= ~oddity.rows if oddity.leaves_out else True
        return usable

    def oddities(self, cells: Cells) -> Iterator[Oddity]:
        """Apply every rule."""
        if weight := self.schema.weight:
            values = cells.numbers(weight.column)
            yield Oddity(
                weight.column, ~(values > 0), "a weight that is not a number above zero", tolerated=0.95
            )
            advice = "Raise it with --max-weight (max_weight= in Python)."
            above = values > (weight.max or np.inf)
            yield Oddity(weight.column, above, "a weight above the bound", "clipped to it", advice)

    def encode(self, cells: Cells) -> NDArray[Any]:
        """Return `y`, as layout.py lays it out. It means nothing in a row that is not usable."""
        return np.zeros(len(cells), np.int64)

    def weights(self, cells: Cells) -> Floats | None:
        """Return each row's weight over the bound, from 0 to 1; None if rows are not weighted."""
        if (weight := self.schema.weight) is None:
            return None
        bound = _declared(weight.max, "the weight's max")
        return np.asarray(np.clip(np.nan_to_num(cells.numbers(weight.column)), 0, bound) / bound)


class ClassLabels(Labels):
    def oddities(self, cells: Cells) -> Iterator[Oddity]:
        target = self.schema.target
        absent = mask(cells.keys(target).is_null()) if self.schema.classes is None else self.encode(cells) < 0
        yield Oddity(target, absent, "no class")
        yield from super().oddities(cells)

    def encode(self, cells: Cells) -> NDArray[np.int64]:
        """A label that is blank or undeclared is -1."""
        if self.schema.classes is None:
            raise InputError("The schema must list the classes.")
        return level_codes(cells, self.schema.target, self.schema.classes)


class Numbers(Labels):
    noun, when_above = "number", "clipped to it"

    def __init__(self, schema: Schema) -> None:
        super().__init__(schema)
        assert schema.outcome is not None
        self.declared = schema.outcome

    def oddities(self, cells: Cells) -> Iterator[Oddity]:
        target, declared = self.schema.target, self.declared
        values, blank = cells.numbers(target), mask(cells.keys(target).is_null())
        yield Oddity(target, blank, f"no {self.noun}", tolerated=1)
        yield Oddity(target, np.isnan(values) & ~blank, f"a {self.noun} that cannot be read", advice=_PLAIN)
        if declared.type != "number":
            yield Oddity(target, values < 0, f"a negative {self.noun}")
        elif declared.min is not None:
            yield Oddity(target, values < declared.min, "a number below the min", "clipped to it", _WIDEN)
        if declared.max is not None:
            # Censoring everyone at one time is a choice that studies often make.
            tolerated, what = 1 if declared.event else 0.5, f"a {self.noun} above the max"
            yield Oddity(
                target, self._unclipped(cells) > declared.max, what, self.when_above, _WIDEN, tolerated
            )
        yield from super().oddities(cells)

    def encode(self, cells: Cells) -> Floats:
        bounds = response_of(self.declared).bounds
        return np.clip(self._unclipped(cells), bounds.low, bounds.high)[:, None]

    def _unclipped(self, cells: Cells) -> Floats:
        return cells.numbers(self.schema.target)


class Counts(Numbers):
    noun = "count"

    def oddities(self, cells: Cells) -> Iterator[Oddity]:
        yield from super().oddities(cells)
        target, advice = self.schema.target, "For a rate or an amount, use --outcome number."
        yield Oddity(target, cells.numbers(target) % 1 > 0, "a count that is not whole", "kept", advice)
        if name := self.declared.exposure:
            values, most = cells.numbers(name), self.declared.max_exposure or np.inf
            yield Oddity(name, ~(values > 0), "an exposure that is not a number above zero", advice=_PLAIN)
            yield Oddity(name, values > most, "an exposure above max_exposure", "scaled down to it", _WIDEN)

    def encode(self, cells: Cells) -> Floats:
        name, most = self.declared.exposure, response_of(self.declared).most_exposure or 1.0
        exposures = np.fmax(cells.numbers(name), _SHORTEST_EXPOSURE * most) if name else np.ones(len(cells))
        return np.column_stack([super().encode(cells)[:, 0], np.minimum(exposures, most)])

    def _unclipped(self, cells: Cells) -> Floats:
        """Where an exposure is clipped, its count is scaled with it, so that the rate stays."""
        counts, name, most = super()._unclipped(cells), self.declared.exposure, self.declared.max_exposure
        return counts * (most / np.fmax(cells.numbers(name), most)) if name and most else counts


class Times(Numbers):
    noun, when_above = "time", "censored there"

    def oddities(self, cells: Cells) -> Iterator[Oddity]:
        yield from super().oddities(cells)
        name, events = self.declared.event or "", self.events(cells)
        blank = mask(cells.keys(name).is_null()) & (events == NO_LEVEL)
        yield Oddity(name, blank, "no event code", advice="Write 0 where a time is censored.", tolerated=0.3)
        advice = "Name the codes that mean the event with --event-value (event_values= in Python)."
        what = "an event code other than 1 or 0, yes or no, or true or false"
        # With 1 for censored and 2 for dead, leaving out the twos would turn the outcome upside down.
        yield Oddity(name, (events == NO_LEVEL) & ~blank, what, advice=advice, tolerated=0.02)

    def events(self, cells: Cells) -> NDArray[np.int64]:
        """Return 1 for the event, 0 for censoring, and -1 for neither."""
        name, listed = self.declared.event or "", self.declared.event_values
        if listed is None:
            return level_codes(cells, name, (False, True))
        others = np.where(mask(cells.keys(name).is_valid()), 0, NO_LEVEL)
        return np.where(level_codes(cells, name, listed) == NO_LEVEL, others, 1)

    def encode(self, cells: Cells) -> Floats:
        times = super().encode(cells)[:, 0]
        is_seen = (self.events(cells) == 1) & (cells.numbers(self.schema.target) <= times)
        return np.column_stack([times, is_seen])


_PLAIN, _WIDEN = "Write plain numbers.", "Widen the bound in the schema."
_READERS = {"number": Numbers, "count": Counts, "survival": Times}


def labels_of(schema: Schema) -> Labels:
    """Return the reader that suits a schema's outcome."""
    if not schema.target:
        return Labels(schema)
    return (ClassLabels if schema.outcome is None else _READERS[schema.outcome.type])(schema)


def response_of(declared: DeclaredOutcome) -> Response:
    """Return a complete outcome without its names."""
    low = _declared(declared.min, "the outcome's min") if declared.type == "number" else 0.0
    most = _declared(declared.max_exposure, "the outcome's max_exposure") if declared.exposure else None
    return Response(
        declared.type, Range(low, _declared(declared.max, "the outcome's max")), most, declared.link
    )


def _declared(bound: float | None, name: str) -> float:
    if bound is None:
        raise InputError(f"The schema must give {name}.")
    return float(bound)
