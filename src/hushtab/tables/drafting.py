"""Draft a schema: from a header alone, or from the rows of a table that is not secret."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from typing import Any

import numpy as np
import pyarrow.compute as pc

from hushtab.errors import InputError
from hushtab.progress import progress
from hushtab.tables.check.diagnostics import Diagnostics
from hushtab.tables.check.guessing import counts_of, likely_column
from hushtab.tables.encode import is_listed_missing, read_values
from hushtab.tables.kinds import names_a_saved_index
from hushtab.tables.limits import MAX_BOUND, MAX_CLASSES, MIN_WIDTH
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.dates import date_readings
from hushtab.tables.parse.keys import Label, spelling_key
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.spelling import MISSING, fold, tidy
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Column, ColumnType, DeclaredOutcome, Schema, Untargeted, Weight

_SPELLINGS_TRACKED = 20_000
_READABLE_SHARE = 0.9
_FEW = 20
_DAY = 86_400
_MISSING_LABELS = MISSING - {"none", "unknown"}  # these two often name a real class


def template(
    table: Table, target: str | None, classes: list[Label] | None = None, exclude: Sequence[str] = ()
) -> Schema:
    """Return a schema that lists the columns and leaves every detail out. No row is read."""
    target = None if target is None else table.resolve(target)
    left_out = {target, *map(table.resolve, exclude), *filter(names_a_saved_index, table.names)}
    names = table.resolve_all([name for name in table.names if name not in left_out])
    columns = dict.fromkeys(names, Column())
    if table.borrowed:
        table.borrowed.drafted = True
    return (
        Untargeted(columns=columns)
        if target is None
        else Schema(target=target, classes=classes, columns=columns)
    )


def with_outcome(
    schema: Schema, outcome: Mapping[str, Any], weight: Mapping[str, Any], usual: str = "class"
) -> Schema:
    """Add what flags or parameters say of the outcome and the weights. Their columns are then no features.

    Details of None are not given. The type follows from an event or an exposure, or else is `usual`.
    """
    outcome = _merged("outcome", schema.outcome, outcome)
    weight = _merged("weight", schema.weight, weight)
    implied = "survival" if "event" in outcome else "count" if "exposure" in outcome else usual
    if (kind := outcome.setdefault("type", implied)) == "class" and len(outcome) > 1:
        raise InputError(
            f"Classes have no {min(outcome.keys() - {'type'})}. Change --outcome, or leave it out."
        )
    if kind != "class" and schema.classes is not None:
        raise InputError(f"Classes are declared, so the outcome's type cannot be {kind}. Leave one out.")
    if kind == "survival" and "event" not in outcome:
        raise InputError(
            "Name the column that says whether each time ended in the event, with --event (event= in Python)."
        )
    if weight and "column" not in weight:
        raise InputError("A bound on the weights needs the weights. Name their column with --weight.")
    taken = {fold(name) for name in (*map(outcome.get, ("event", "exposure")), weight.get("column")) if name}
    columns = {name: column for name, column in schema.columns.items() if fold(name) not in taken}
    return schema.changed(
        outcome=None if kind == "class" else outcome, weight=weight or None, columns=columns
    )


def _merged(
    entry: str, declared: DeclaredOutcome | Weight | None, given: Mapping[str, Any]
) -> dict[str, Any]:
    merged = declared.model_dump(exclude_none=True) if declared else {}
    for detail, value in given.items():
        if value is not None and merged.setdefault(detail, value) is not value and merged[detail] != value:
            raise InputError(
                f"The schema gives the {entry}'s {detail} as {merged[detail]!r}, not {value!r}. Give it once."
            )
    return merged


def excluding(table: Table, schema: Schema, exclude: Sequence[str]) -> Schema:
    """Return the schema without these columns. Each must be in the schema or in the table."""
    listed = set(map(fold, schema.columns))
    table.resolve_all([name for name in dict.fromkeys(exclude) if fold(name) not in listed])
    left_out = set(map(fold, exclude))
    for name, role in schema.roles.items():
        if fold(name) in left_out:
            raise InputError(f"{name!r} is {role}, so it cannot be excluded.")
    columns = {name: column for name, column in schema.columns.items() if fold(name) not in left_out}
    return schema.changed(columns=columns)


def filled_from_public(table: Table, schema: Schema) -> tuple[Schema, list[str]]:
    """Complete a partial schema from exact values, with no privacy. Also return notices."""
    profiles = {name: _Profile(name, column) for name, column in schema.columns.items()}
    profiles |= {name: _Profile(name, Column(type="category")) for name in schema.roles}
    diagnostics = Diagnostics(schema.columns, table.notation)
    with progress("Reading the table") as advance:
        for cells in table.chunks(list(profiles)):
            diagnostics.add(cells)
            for profile in profiles.values():
                profile.add(cells)
            advance()
    if misreadings := diagnostics.likely_misreadings():
        raise InputError(misreadings[0])
    schema, classes = _with_bounds(schema, profiles), schema.classes
    if schema.lacks_classes:
        classes = profiles[schema.target].levels(table.notation, _MISSING_LABELS)
    if classes is not None and not 2 <= len(classes) <= MAX_CLASSES:
        raise InputError(
            f"The target {schema.target!r} must hold 2 to {MAX_CLASSES} class labels. "
            "Choose another target, or name the labels with --classes."
        )
    found = {
        name: column if column.is_complete else profiles[name].column(column, table.notation)
        for name, column in schema.columns.items()
    }
    notices = [*table.remarks, *diagnostics.notices("left out")]
    if dropped := [name for name, column in found.items() if column is None]:
        notices.append(f"Left out as blank, IDs or free text: {', '.join(map(repr, dropped))}.")
    columns = {name: column for name, column in found.items() if column is not None}
    return schema.changed(classes=classes, columns=columns), notices


def _with_bounds(schema: Schema, profiles: Mapping[str, "_Profile"]) -> Schema:
    """Fill in the bounds that the outcome and the weights leave out."""
    if outcome := schema.outcome:
        low, high = profiles[schema.target].bounds()
        found = {"min": low if outcome.type == "number" else None, "max": high}
        found["max_exposure"] = profiles[outcome.exposure].bounds()[1] if outcome.exposure else None
        schema = schema.changed(outcome=found | outcome.model_dump(exclude_none=True))
    if (weight := schema.weight) and weight.max is None:
        schema = schema.changed(weight={"column": weight.column, "max": profiles[weight.column].bounds()[1]})
    return schema


class _Extent:
    def __init__(self) -> None:
        self.count, self.low, self.high, self.is_whole = 0, math.inf, -math.inf, True

    def add(self, values: np.ndarray) -> None:
        values = np.clip(values[np.isfinite(values)], -MAX_BOUND / 10, MAX_BOUND / 10)
        self.count += len(values)
        self.low = float(values.min(initial=self.low))
        self.high = float(values.max(initial=self.high))
        self.is_whole &= not (values % 1).any()


class _Profile:
    def __init__(self, name: str, declared: Column) -> None:
        self._name, self._filled, self._declared = name, 0, declared
        self._as_number = Column(type="number")  # with any unit, limits or words that its first cells show
        self._numbers, self._dates = _Extent(), _Extent()
        self._spellings: Counter[str] = Counter()
        self._may_be_dates = True

    def add(self, cells: Cells) -> None:
        if not self._filled and (likely := likely_column(cells, self._name, self._declared)).type == "number":
            self._as_number = likely
        self._filled += pc.count(cells.keys(self._name)).as_py()
        self._filled -= (
            is_listed_missing(cells, self._name, self._as_number).sum() if self._as_number.missing else 0
        )
        self._numbers.add(read_values(cells, self._name, self._as_number))
        texts = cells.texts(self._name).drop_null()
        if self._may_be_dates and not self._dates.count and self._filled > _FEW:
            self._may_be_dates = any(map(date_readings, texts.unique()[: 10 * _FEW].to_pylist()))
        if self._may_be_dates:
            self._dates.add(cells.dates(self._name))
        if len(self._spellings) <= _SPELLINGS_TRACKED:
            self._spellings.update(counts_of(texts))

    def bounds(self) -> tuple[float, float]:
        """Return round bounds on the numbers."""
        if not self._numbers.count:
            raise InputError(f"The column {self._name!r} holds no numbers. Name another.")
        return _rounded(self._numbers.low, self._numbers.high)

    def levels(self, notation: Notation, missing: frozenset[str] = MISSING) -> list[Label]:
        """Return each level in its commonest spelling."""
        usual: dict[str, str] = {}
        for text, _ in self._spellings.most_common():
            usual.setdefault(spelling_key(text, notation), tidy(text))
        return [usual[key] for key in sorted(usual) if key not in missing]

    def column(self, declared: Column, notation: Notation) -> Column | None:
        """Fill in what is not declared. None if the column is of no use."""
        kind = declared.type or self._kind()
        if kind == "category":
            levels = self.levels(notation) if len(self._spellings) <= _SPELLINGS_TRACKED else []
            repeats = declared.type is not None or len(levels) <= max(_FEW, self._filled / 2)
            return Column(values=levels, buckets=declared.buckets) if levels and repeats else None
        seen = self._dates if kind == "date" else self._numbers
        if not seen.count or (declared.type is None and kind == "number" and self._is_serial()):
            return None
        if kind == "date":
            low, high = seen.low // _DAY * _DAY, (seen.high // _DAY + 1) * _DAY
        else:
            low, high = _rounded(seen.low, seen.high)
        low, high = (
            low if declared.low is None else declared.low,
            high if declared.high is None else declared.high,
        )
        column = self._as_number if kind == "number" else Column(type=kind, direction=declared.direction)
        return column.within(low, high) if low < high else None

    def _kind(self) -> ColumnType:
        enough = max(1, _READABLE_SHARE * self._filled)
        if self._dates.count >= enough:
            return "date"
        are_booleans = all(
            text in MISSING or text in ("true", "false") for text in map(fold, self._spellings)
        )
        return "number" if self._numbers.count >= enough and not are_booleans else "category"

    def _is_serial(self) -> bool:
        numbers = self._numbers
        never_repeats = numbers.is_whole and numbers.count > _FEW and max(self._spellings.values()) == 1
        is_named_id = fold(self._name).replace("_", " ").split()[-1:] == ["id"]
        return never_repeats and (is_named_id or numbers.high - numbers.low == numbers.count - 1)


def _rounded(low: float, high: float) -> tuple[float, float]:
    """Widen a range to round numbers."""
    if high - low < 10 * MIN_WIDTH:
        margin = max(1, abs(low) / 10)
        low, high = low - margin, high + margin
    step = Decimal(10) ** (math.floor(math.log10(high - low)) - 1)
    ends = [
        (Decimal(repr(end)) / step).to_integral_value(way) * step
        for end, way in ((low, ROUND_FLOOR), (high, ROUND_CEILING))
    ]
    first, last = (int(end) if end == int(end) and abs(end) < 2**53 else float(end) for end in ends)
    return first, last
