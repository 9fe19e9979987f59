"""The schema: everything about a table that is public."""

import json
import math
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    StrictStr,
    ValidationError,
    model_validator,
)

from hushtab.errors import InputError
from hushtab.files import refuse_to_replace, whole_file
from hushtab.tables import limits
from hushtab.tables.parse.dates import date_text, parse_date
from hushtab.tables.parse.keys import Label, exact_spelling
from hushtab.tables.parse.measurements import TIME, is_unit
from hushtab.tables.parse.spelling import text_of, tidy

__all__ = ["Column", "DeclaredOutcome", "Label", "Schema", "Untargeted", "Weight"]

ColumnType = Literal["number", "category", "date"]
_OUTCOME_DETAILS = {"link": "number", "exposure": "count", "event": "survival", "event_values": "survival"}
_VERSION_2_DETAILS = ("unit", "censored", "missing", "direction")


def _labels(given: object) -> list[Label] | None:
    if given is None:
        return None
    if isinstance(given, str | bytes | dict | set) or not hasattr(given, "__iter__"):
        raise InputError('must be a list, such as ["no", "yes"]')
    labels = [item.item() if isinstance(item, np.generic) else item for item in given]
    if len(labels) > limits.MAX_LEVELS:
        raise InputError(f"has {len(labels):,} entries; the limit is {limits.MAX_LEVELS:,}")
    seen: set[str] = set()
    for label in labels:
        if not isinstance(label, Label) or (isinstance(label, float) and not math.isfinite(label)):
            raise InputError(f"{label!r:.60} is not text, a finite number, true or false")
        spelling = exact_spelling(label)
        if not spelling or (isinstance(label, str) and text_of(label) != label):
            raise InputError(
                f"an entry is blank, not valid text, or over {limits.MAX_CELL_CHARACTERS:,} "
                "characters long; remove it (blank cells are always missing)"
            )
        if spelling in seen:
            raise InputError(f"{label!r} is listed twice; remove one")
        seen.add(spelling)
    return labels


def _bound(given: object) -> float | str | None:
    given = given.item() if isinstance(given, np.number) else given
    if given is None or isinstance(given, str):
        return given
    if isinstance(given, bool) or not isinstance(given, int | float):
        if hasattr(given, "year") and (text := text_of(given)):
            return text
        raise InputError('must be a number, or a date such as "2024-01-31"')
    if not abs(given) <= limits.MAX_BOUND:
        raise InputError(f"must lie within \u00b1{limits.MAX_BOUND:g}; give a realistic bound")
    return given


def _size(given: object) -> object:
    if isinstance(given, str) or isinstance(bound := _bound(given), str):
        raise InputError("must be a number, without quotes")
    return bound


Size = Annotated[int | float | None, BeforeValidator(_size)]
Labels = Annotated[list[Label] | None, BeforeValidator(_labels)]
Bound = Annotated[int | float | str | None, BeforeValidator(_bound)]


class _Checked(BaseModel):
    """A frozen model whose faults are InputErrors that name the entry."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, /, **entries: Any) -> None:
        try:
            super().__init__(**entries)
        except ValidationError as error:
            fault = error.errors()[0]
            problem = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "extra_forbidden":
                problem = f"unknown key; use one of {', '.join(type(self).model_fields)}"
            elif fault["type"] in ("model_type", "dict_type"):
                problem = "must be a JSON object, in braces"
            entry = ".".join(str(part) for part in fault["loc"])
            raise InputError(f"{entry}: {problem}" if entry else problem) from None


class Column(_Checked):
    """What is declared about one column. Any detail may be left out, to be discovered.

    The type follows from the other details where it can. Date bounds are ISO text.
    `buckets` hashes undeclared levels into that many extra codes; with none, they are missing.
    A number may be written with its `unit`, or as a limit such as <5 if it is `censored`. In a number or a
    date, the cells listed under `missing` are missing too. With a `direction`, the prediction never falls
    (up), or never rises (down), as the value rises or along the listed levels.
    """

    type: ColumnType | None = None
    min: Bound = None
    max: Bound = None
    values: Labels = None
    buckets: StrictInt = Field(default=0, ge=0)
    unit: StrictStr | None = None
    censored: StrictBool = False
    missing: Labels = None
    direction: Literal["up", "down"] | None = None

    @model_validator(mode="before")
    @classmethod
    def _infer_type(cls, entries: Any) -> Any:
        if not isinstance(entries, dict) or entries.get("type") is not None:
            return entries
        if entries.get("values") is not None or entries.get("buckets"):
            return entries | {"type": "category"}
        for bound in (entries.get("min"), entries.get("max")):
            if bound is not None:
                is_date = isinstance(bound, str) or hasattr(bound, "year")
                return entries | {"type": "date" if is_date else "number"}
        is_measured = any(entries.get(detail) for detail in _VERSION_2_DETAILS)
        return entries | {"type": "number"} if is_measured else entries

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.type != "number" and (self.unit is not None or self.censored):
            raise InputError(f"a {self.type} has no unit, and is not censored")
        if self.unit not in (None, TIME) and not is_unit(self.unit or ""):
            raise InputError(f'unit must be as the cells write it, such as "kg", or "{TIME}"')
        if self.type == "category":
            if self.direction and (self.values is None or self.buckets):
                raise InputError("a direction needs the category's values, listed in order, and no buckets")
            if self.missing is not None:
                raise InputError("a category needs no list of missing cells; leave them out of its values")
            if self.min is not None or self.max is not None:
                raise InputError("a category has values, not min and max")
            if self.values == [] and not self.buckets:
                raise InputError("values is empty; list the levels, or leave it out")
            if self.level_count > limits.MAX_LEVELS:
                raise InputError(f"has more than the limit of {limits.MAX_LEVELS:,} levels")
            return self
        if self.values is not None or self.buckets:
            raise InputError(f"a {self.type} has min and max, not values or buckets")
        for entry, bound in (("min", self.min), ("max", self.max)):
            if self.type == "number" and isinstance(bound, str):
                raise InputError(f"{entry} must be a number, without quotes")
            is_date = isinstance(bound, str) and not math.isnan(parse_date(bound))
            if self.type == "date" and bound is not None and not is_date:
                raise InputError(f'{entry} must be a date such as "2024-01-31"')
        low, high = self.low, self.high
        if low is not None and high is not None and high - low < limits.MIN_WIDTH:
            raise InputError(f"min ({self.min}) must be below max ({self.max})")
        return self

    def within(self, low: float, high: float) -> Self:
        """Return this number or date with these bounds. A date's are seconds since 1970, rounded outwards."""
        ends = (
            (date_text(math.floor(low)), date_text(math.ceil(high))) if self.type == "date" else (low, high)
        )
        return type(self)(**dict(self) | {"min": ends[0], "max": ends[1]})

    def describe(self) -> str:
        """Say in a few words how the column is read."""
        if self.type == "category":
            parts = [f"{len(self.values or ()):,} named"] * (self.values is not None)
            parts += [f"{self.buckets:,} hashed"] * (self.buckets > 0)
            return f"category (levels: {', '.join(parts)})" if parts else "category"
        ends = [f"{end:,.10g}" if isinstance(end, float) else end for end in (self.min, self.max)]
        details: list[Any] = [
            self.is_complete and f"{ends[0]} to {ends[1]}",
            self.unit and ("times, as seconds" if self.unit == TIME else f"in {self.unit!r}"),
            self.censored and "a limit such as <5 counts as 5",
            self.missing and f"missing if {' or '.join(map(repr, self.missing))}",
        ]
        return f"{self.type} ({'; '.join(filter(None, details))})" if any(details) else self.type or "open"

    @property
    def low(self) -> float | None:
        """`min` as a number; for a date, seconds since 1970."""
        return _as_number(self.min)

    @property
    def high(self) -> float | None:
        """`max` as a number; for a date, seconds since 1970."""
        return _as_number(self.max)

    @property
    def level_count(self) -> int:
        """The number of codes: declared levels, then buckets."""
        return len(self.values or ()) + self.buckets

    @property
    def is_complete(self) -> bool:
        """Whether nothing is left to discover."""
        return self.values is not None or (self.min is not None and self.max is not None)


class DeclaredOutcome(_Checked):
    """An outcome that is not a class. Its bounds may be left out, to be discovered.

    A number may fix its `link`. A count may name the column of its `exposure`. A survival time names the
    column of its `event`, which is 1 or 0 unless `event_values` lists the codes that mean the event.
    """

    type: Literal["number", "count", "survival"]
    min: Size = None
    max: Size = None
    link: Literal["identity", "log"] | None = None
    exposure: StrictStr | None = None
    max_exposure: Size = None
    event: StrictStr | None = None
    event_values: Labels = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        for detail, kind in _OUTCOME_DETAILS.items():
            if getattr(self, detail) is not None and self.type != kind:
                raise InputError(f"{detail} goes with the type {kind}, not {self.type}")
        if self.type == "survival" and self.event is None:
            raise InputError("a survival time needs its event: the column that says whether it was seen")
        if self.type != "number" and self.min:
            raise InputError("a count or a time starts at 0; leave min out")
        low = self.min if self.type == "number" else 0
        if low is not None and self.max is not None and self.max - low < limits.MIN_WIDTH:
            raise InputError(f"min ({low}) must be below max ({self.max})")
        if self.link == "log" and (self.min is None or self.min < 0):
            raise InputError("the log link needs a min of 0 or more")
        if self.max_exposure is not None and (self.exposure is None or self.max_exposure < limits.MIN_WIDTH):
            raise InputError("max_exposure must be above 0, and needs an exposure")
        if self.event_values == []:
            raise InputError("event_values is empty; list the codes, or leave it out")
        return self

    @property
    def is_complete(self) -> bool:
        """Whether nothing is left to discover."""
        has_min = self.min is not None or self.type != "number"
        return has_min and self.max is not None and (self.exposure is None or self.max_exposure is not None)


class Weight(_Checked):
    """The column of the rows' weights, and their bound, which is discovered if it is left out."""

    column: StrictStr
    max: Size = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.max is not None and self.max < limits.MIN_WIDTH:
            raise InputError("max must be above 0")
        return self


class Schema(_Checked):
    """A table's target, outcome and feature columns. Everything in it is public.

    Fill it from general knowledge or a data dictionary, never from what you saw in the rows: it is stored
    in a release without noise. Whatever it leaves out is discovered privately, from the budget.

    Parameters
    ----------
    target : str
        The column to predict.
    classes : list of str, int, float or bool, optional
        Its labels. A row with another label contributes nothing.
    outcome : dict, optional
        In place of `classes`: its ``type`` (number, count or survival), ``min`` and ``max``, a count's
        ``exposure`` column, and a survival time's ``event`` column.
    weight : dict, optional
        The ``column`` of the rows' weights, and their ``max``.
    columns : dict of str to dict
        The features. Each may give its ``type`` (number, category or date), ``min`` and ``max``, or
        ``values`` and ``buckets``. A number may also give its ``unit``, whether it is ``censored``, and the
        cells that mean ``missing``. With a ``direction`` (up or down), the prediction never falls, or never
        rises, along the column. A column that is not listed is never read.

    Raises
    ------
    InputError
        If an entry breaks a rule or a limit. The message names the entry.

    Examples
    --------
    >>> from hushtab import Schema
    >>> columns = {"age": {"min": 0, "max": 120}, "ward": {"type": "category"}}
    >>> schema = Schema(target="outcome", classes=["no", "yes"], columns=columns)
    >>> schema.columns["age"].type
    'number'
    >>> schema.is_complete  # the wards are left to discover
    False
    """

    version: Literal[1, 2, 3] = 1  # the earliest that holds it
    target: StrictStr
    classes: Labels = None
    outcome: DeclaredOutcome | None = None
    weight: Weight | None = None
    columns: dict[StrictStr, Column]

    @model_validator(mode="before")
    @classmethod
    def _check_size(cls, entries: Any) -> Any:
        if not isinstance(entries, dict):
            return entries
        if entries.get("version", 1) not in (1, 2, 3):
            raise InputError("version: this hushtab reads versions 1 to 3; upgrade it")
        columns = entries.get("columns")
        if isinstance(columns, dict) and len(columns) > limits.MAX_COLUMNS:
            raise InputError(
                f"columns: {len(columns):,} are listed, and the limit is {limits.MAX_COLUMNS:,}; "
                "list fewer in a schema"
            )
        return entries

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.classes is not None and not 2 <= len(self.classes) <= limits.MAX_CLASSES:
            raise InputError(
                f"classes: {len(self.classes)} listed, but there must be at least 2, and the "
                f"limit is {limits.MAX_CLASSES}"
            )
        if not self.columns:
            raise InputError("columns: list at least one column besides the target")
        if self.classes is not None and self.outcome is not None:
            raise InputError("classes, outcome: give one of them, not both")
        seen: dict[str, str] = {}
        for name, role in (*self._roles(), *((name, "a feature") for name in self.columns)):
            if not tidy(name) or text_of(name) != name:
                raise InputError("target, columns: a name is blank, overlong or not valid text")
            if (other := seen.get(tidy(name))) == role:
                raise InputError(f"columns.{name}: listed twice; remove one")
            if other:
                raise InputError(f"columns.{name}: {other} cannot also be {role}; remove it")
            seen[tidy(name)] = role
        if sum(column.level_count for column in self.columns.values()) > limits.MAX_TOTAL_LEVELS:
            raise InputError(f"columns: more than the limit of {limits.MAX_TOTAL_LEVELS:,} levels in all")
        if any(getattr(column, detail) for column in self.columns.values() for detail in _VERSION_2_DETAILS):
            object.__setattr__(self, "version", 2)  # so that an older reader asks to be upgraded
        if self.outcome or self.weight:
            object.__setattr__(self, "version", 3)
        return self

    def _roles(self) -> list[tuple[str, str]]:
        named = {"the target": self.target, "the weight": self.weight and self.weight.column}
        if self.outcome:
            named |= {"the event": self.outcome.event, "the exposure": self.outcome.exposure}
        return [(name, role) for role, name in named.items() if isinstance(name, str)]

    @property
    def roles(self) -> dict[str, str]:
        """The columns that are read besides the features, and what each is."""
        return dict(self._roles())

    @property
    def kind(self) -> str:
        """The kind of outcome: class, number, count or survival."""
        return self.outcome.type if self.outcome else "class"

    @property
    def lacks_classes(self) -> bool:
        """Whether the outcome is a class, and its labels are left to discover."""
        return bool(self.target) and self.outcome is None and self.classes is None

    def require_classes(self, who: str) -> None:
        """Refuse any other outcome, and weights, on behalf of a command or a method that cannot take them."""
        if self.outcome:
            raise InputError(
                f"{who} takes classes only, and this outcome's type is {self.kind}. Group the target into "
                "classes, or release it with the steered method."
            )
        if self.weight:
            raise InputError(
                f"{who} takes no row weights. Leave them out, or release with the steered method."
            )

    def refuse_directions(self, who: str) -> None:
        """Refuse a declared direction, on behalf of a method that could not make it hold."""
        for name, column in self.columns.items():
            if column.direction:
                raise InputError(
                    f"{who} cannot keep to the direction of {name!r}. Take it out of the schema, or "
                    "release with the steered method."
                )

    def changed(self, **entries: Any) -> Self:
        """Return a checked copy with these entries replaced."""
        return type(self)(**dict(self) | entries)

    @property
    def is_complete(self) -> bool:
        """Whether nothing is left to discover."""
        if self.lacks_classes or (self.weight and self.weight.max is None):
            return False
        return all(each.is_complete for each in (*self.columns.values(), self.outcome) if each)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a schema from a JSON file.

        Parameters
        ----------
        path : str or path-like
            The file, as `save` or ``hushtab schema`` writes it.

        Returns
        -------
        Schema

        Examples
        --------
        >>> import pathlib, tempfile
        >>> schema = Schema(target="outcome", columns={"age": {"min": 0, "max": 120}})
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     schema.save(path := pathlib.Path(folder, "patients.schema.json"))
        ...     Schema.load(path) == schema
        True
        """
        try:
            with Path(path).open("rb") as file:
                raw = file.read(limits.MAX_SCHEMA_BYTES + 1)
            if len(raw) > limits.MAX_SCHEMA_BYTES:
                raise InputError(f"larger than the limit of {limits.MAX_SCHEMA_BYTES >> 20} MiB")
            entries = json.loads(raw, object_pairs_hook=_without_repeats)
            if not isinstance(entries, dict):
                raise InputError("must be a JSON object with target, classes and columns")
            return cls(**entries)
        except OSError as error:
            raise InputError(f"Cannot read the schema {path}: {error.strerror}.") from None
        except InputError as error:
            raise InputError(f"Schema {path}: {error}.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"Schema {path} is not valid JSON in UTF-8: {error}.") from None

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = True) -> None:
        """Write the schema as JSON, for `load` to read.

        Parameters
        ----------
        path : str or path-like
            The file, which appears whole or not at all.
        overwrite : bool, default True
            Whether a file of that name may be replaced.
        """
        if overwrite:
            refuse_to_replace(path, suffix=".json", mark='(?s){.*"columns"')
        with whole_file(Path(path), overwrite=overwrite) as temporary:
            temporary.write_text(self.to_json(), encoding="utf-8")

    def to_json(self) -> str:
        """Return the text of a schema file, with a line for each column.

        Examples
        --------
        >>> print(Schema(target="outcome", columns={"age": {"max": 120}}).to_json())
        {
          "target": "outcome",
          "columns": {
            "age": {"type": "number", "max": 120}
          }
        }
        <BLANKLINE>
        """
        entries = self.model_dump(exclude_defaults=True)
        columns = ",\n".join(
            f"    {_json(name)}: {_json(column)}" for name, column in entries.pop("columns").items()
        )
        head = "".join(f"  {_json(key)}: {_json(value)},\n" for key, value in entries.items())
        return f'{{\n{head}  "columns": {{\n{columns}\n  }}\n}}\n'


class Untargeted(Schema):
    """Columns to describe, with no outcome: every row counts, and no label is read. Never a user's schema."""

    target: Literal[""] = ""

    def _roles(self) -> list[tuple[str, str]]:
        return super()._roles()[1:]


def as_schema(schema: Any) -> Schema | None:
    if schema is None or isinstance(schema, Schema):
        return schema
    if isinstance(schema, Mapping):
        return Schema(**schema)
    if isinstance(schema, str | os.PathLike):
        return Schema.load(schema)
    raise InputError(f"schema must be a Schema or the path of one, not a {type(schema).__name__}.")


def _as_number(bound: float | str | None) -> float | None:
    if bound is None:
        return None
    return parse_date(bound) if isinstance(bound, str) else float(bound)


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise InputError(f"{key}: listed twice; remove one")
    return dict(pairs)
