"""scikit-learn's X and y, as a table and a schema."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.exceptions import DataConversionWarning

from hushtab.errors import InputError
from hushtab.privacy.rows.dask_frames import DaskTable, is_dask
from hushtab.tables.drafting import excluding, template, with_outcome
from hushtab.tables.parse.keys import LevelMatcher
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.spelling import fold, text_of
from hushtab.tables.read.frames import is_records
from hushtab.tables.read.records import name_of
from hushtab.tables.read.source import ReadOptions, open_table
from hushtab.tables.read.table import Table
from hushtab.tables.remembering import TrainingTable, open_to_predict
from hushtab.tables.schema import Label, Schema, as_schema

_LABEL_TYPES: dict[str, type[Label]] = {"b": bool, "i": int, "u": int, "f": float}
_ROLES = {"event": "event", "exposure": "exposure", "column": "weight"}  # by the detail that names each


class Labelled(NamedTuple):
    table: Table
    schema: Schema
    person: str | None
    label_type: type[Label]
    inputs: list[str]  # the names of X's columns
    classes: list[Label] | None  # as they were declared

    @property
    def shared_inputs(self) -> list[str]:
        """`inputs` for a release, without the names of the columns that it was told not to read."""
        listed = set(map(fold, [*self.schema.columns, *list(self.schema.roles)[1:]]))
        return [name if fold(name) in listed or is_positional(name) else "" for name in self.inputs]


def labelled_table(
    X: Any,
    y: Any,
    schema: Any,
    classes: Any,
    person: str | int | None,
    exclude: Any = None,
    options: ReadOptions | None = None,
    weight: Mapping[str, Any] | None = None,
    outcome: Mapping[str, Any] | None = None,
    kind: str = "class",
) -> Labelled:
    """Looks at names and types only, which count as public.

    The rest is as in `with_outcome`, but a column in `weight` or `outcome` may be a position, or its values.
    """
    declared, person = as_schema(schema), int(person) if isinstance(person, Integral) else person
    exclude = [] if exclude is None else [exclude] if isinstance(exclude, str | Integral) else list(exclude)
    details = {**(outcome or {}), "column": (weight or {}).get("column")}
    flagged = [person, *exclude, *map(details.get, _ROLES)]
    known = [*declared.roles, *declared.columns] if declared else [y] if isinstance(y, str) else []
    known += [name for name in flagged if isinstance(name, str)]
    table = table_of(X, known, options)
    if is_dask(y, "Series") and not is_dask(X):
        raise InputError("y is a Dask Series, but X is no Dask DataFrame. Pass y.compute().")
    if (
        declared
        and not goes_by_name(X, list(declared.columns))
        and not all(map(is_positional, declared.columns))
    ):
        names = list(declared.columns)
        if isinstance(person, int) and len(table.names) == len(names) + 1:
            names.insert(person % len(table.names), "person" + "_" * max(map(len, names)))
        table = named_by_position(table, names, names)
    inputs = table.names
    if declared and table.borrowed:  # any other name, and their order, may be one unit's
        inputs = list(declared.columns)
        if any(isinstance(each, Integral) for each in flagged):
            raise InputError(f"The columns of {table.borrowed.holders} have no positions. Give their names.")
    if not inputs:
        shape = getattr(X, "shape", (0, 0))
        raise InputError(
            f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required. Add a column."
        )
    if isinstance(person, int):
        person = _name_at(person, inputs, "person")
    exclude = [name if isinstance(name, str) else _name_at(name, inputs, "exclude") for name in exclude]
    if y is None and declared is None:
        raise InputError("fit requires y to be passed, but the target y is None and no schema names one.")
    target = declared.target if declared else y if isinstance(y, str) else _target_name(y, inputs)
    if y is not None and not isinstance(y, str):
        table = table.with_column(target, _one_column(y))
    elif declared and y is not None and table.resolve(y) != table.resolve(target):
        raise InputError(f"y names the column {y!r}, but the schema's target is {target!r}. Leave y out.")
    declared = declared or template(table, target, exclude=[] if person is None else [person])
    for key, role in _ROLES.items():
        table, details[key] = _as_column(table, inputs, details.get(key), role, declared)
    weight = {**(weight or {}), "column": details.pop("column")}
    declared = excluding(table, with_outcome(declared, details, weight, kind), exclude)
    label_type = str if declared.outcome else _label_type(y)
    declared = _with_classes(declared, classes, label_type)
    stored = declared.classes
    if stored and classes is None and y is not None and not isinstance(y, str):
        # A schema drafted from a file spells 0 and 1 as text. Whatever y's dtype, they are taken as numbers.
        stored = typed_like_y(stored, int, declared=True)
    return Labelled(table, declared.changed(classes=stored), person, label_type, inputs, declared.classes)


def _as_column(
    table: Table, inputs: list[str], given: Any, role: str, schema: Schema
) -> tuple[Table, str | None]:
    """The name of a column that is given by name, by position or by its values, and a table that has it."""
    if given is None or isinstance(given, str):
        return table, given
    if isinstance(given, Integral) and role == "exposure":
        return table, _name_at(int(given), inputs, role)
    if is_dask(given, "Series") and not isinstance(table, DaskTable):
        raise InputError(f"The {role} is a Dask Series, but X is no Dask DataFrame. Compute it first.")
    declared = [name for name, what in schema.roles.items() if what == f"the {role}"]
    taken = [
        *inputs,
        *(name for name in table.names if not table.borrowed or name not in table.borrowed.names),
    ]
    name = declared[0] if declared else _target_name(given if role == "event" else None, taken, role)
    return table.with_column(name, given), name


def with_columns(table: Table, given: Mapping[str, Any]) -> tuple[Table, dict[str, str | None]]:
    """For each role, a column's name or None. Values become a new column, named for their role."""
    names = {}
    for role, column in given.items():
        names[role] = column if isinstance(column, str | None) else _target_name(None, table.names, role)
        table = table if isinstance(column, str | None) else table.with_column(names[role] or role, column)
    return table, names


def table_of(X: Any, expect: Sequence[str], options: ReadOptions | None = None) -> Table:
    if is_dask(X) and options and options.notation() != Notation():
        raise InputError("A Dask DataFrame takes no reading options. Convert its numbers and dates in Dask.")
    return DaskTable(X) if is_dask(X) else open_table(X, options, expect=expect)


def table_to_predict(
    X: Any, options: ReadOptions, training: TrainingTable, inputs: list[str], who: str = "the model"
) -> Table:
    """`inputs` are the fitted table's columns, which an array's are taken to be."""
    needed = list(training.schema.columns)
    table = table_of(X, needed, options) if is_dask(X) or not goes_by_name(X, inputs) else X
    if not goes_by_name(X, inputs):
        table = named_by_position(table, inputs, needed, who)
    return open_to_predict(table, options, training)


def refuse_renumbered(y: Any, classes: list[Label] | None) -> None:
    """`cross_val_predict` hands over 0, 1, 2 and so on for the sorted labels, and expects that order back."""
    if not classes or not isinstance(y, np.ndarray) or y.dtype.kind != "i" or y.ndim != 1:
        return
    codes, ordered = np.unique(y).tolist(), sorted(classes, key=lambda label: (isinstance(label, str), label))
    read_as = [LevelMatcher(ordered).code(str(code), Notation()) for code in codes]
    are_codes = 1 < len(codes) <= len(classes) and codes == list(range(len(codes)))
    if are_codes and read_as != codes and (len(codes) == len(classes) or None in read_as):
        raise InputError(
            "y holds 0, 1 and so on in place of the declared classes, as when scikit-learn's "
            "cross_val_predict or StackingClassifier renumbers labels, and they would be mixed up. "
            "Declare the classes as those numbers, or write y as the classes are."
        )


def goes_by_name(X: Any, names: list[str]) -> bool:
    """Whether X's columns are matched to these by name. Integer labels count if the names are such."""
    if has_names(X):
        return True
    labels = [name_of(label) for label in getattr(X, "columns", ())]
    if labels == [str(place) for place in range(len(labels))]:  # pandas' default, which names nothing
        return set(labels) == set(names)
    return all(re.fullmatch("-?[0-9]*", name) for name in names)


def has_names(X: Any) -> bool:
    if isinstance(X, str | os.PathLike | Mapping | Table) or is_records(X):
        return True
    names = getattr(X, "column_names", None) or getattr(getattr(X, "dtype", None), "names", None)
    names = list(getattr(X, "columns", ())) if names is None else names
    return any(isinstance(name, str) for name in names) or hasattr(X, "collect")


def is_positional(name: str) -> bool:
    """Whether this is the name that an array's column gets."""
    return re.fullmatch(r"x[0-9]+", name) is not None


def named_by_position(table: Table, inputs: list[str], needed: list[str], who: str = "the schema") -> Table:
    """Names an array's columns as those of the fitted table, or else as the schema's."""
    width, was_array = len(table.header), all(map(is_positional, inputs))
    if was_array and inputs != [f"x{place}" for place in range(len(inputs))]:  # loaded, with columns dropped
        return table.renamed([f"x{place}" for place in range(width)])
    for names in [inputs] if was_array else [inputs, needed]:
        if width == len(names):
            return table.renamed(names)
    raise InputError(
        f"X has {width} features, but {who} is expecting {len(inputs)} features as input. "
        "Pass a table with column names, or the same columns in the same order."
    )


def typed_like_y(labels: list[Label], label_type: type[Label], *, declared: bool) -> list[Label]:
    """A release's labels in y's own type, so that scikit-learn can compare predictions with y.

    One blank turns a column of integers into floats, and one word into text. So this type never enters a
    release or a pickle.
    """
    if label_type is float and not declared and all(type(label) is int for label in labels):
        return [float(label) for label in labels]
    if label_type in (int, float) and all(re.fullmatch(r"0|-?[1-9][0-9]*", str(label)) for label in labels):
        return [int(label) for label in labels]
    return labels


def label_array(labels: list[Label]) -> NDArray[Any]:
    """Labels keep their types, even mixed ones."""
    is_numeric = len({type(label) for label in labels}) == 1 and not isinstance(labels[0], str)
    return np.array(labels, dtype=None if is_numeric else object)


def _name_at(place: int, inputs: list[str], parameter: str) -> str:
    if not -len(inputs) <= place < len(inputs):
        raise InputError(f"{parameter}={place} is no column of X, which has {len(inputs)}.")
    return inputs[place]


def _target_name(y: Any, inputs: list[str], stem: str = "target") -> str:
    """y's own name, so that a copy of the target left in X is replaced, and never becomes a feature."""
    name = getattr(y, "name", None)
    if isinstance(name, str) and name.strip():
        return name
    taken = {name.casefold() for name in inputs}
    return next(name for count in range(len(taken) + 1) if (name := stem + "_" * count) not in taken)


def _one_column(y: Any) -> Any:
    if len(getattr(y, "shape", ())) == 2 and y.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel().",
            DataConversionWarning,
            stacklevel=4,
        )
    return y


def _label_type(y: Any) -> type[Label]:
    """By y's dtype. If it has none, by most of its labels, so that an odd one changes nothing."""
    if y is None or isinstance(y, str):
        return str
    if is_dask(y, "Series"):
        y = y._meta  # an empty series of the same type
    y = y.to_arrow() if hasattr(y, "to_arrow") else y
    if isinstance(y, pa.Array | pa.ChunkedArray | pa.Table):
        kind = y.schema[0].type if isinstance(y, pa.Table) else y.type
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        tests = {bool: pa.types.is_boolean, int: pa.types.is_integer, float: pa.types.is_floating}
        return next((label_type for label_type, test in tests.items() if test(kind)), str)
    dtype = getattr(y, "dtype", None)
    dtype = getattr(getattr(dtype, "categories", None), "dtype", dtype)
    if getattr(dtype, "kind", "O") != "O" or str(dtype).startswith("str"):
        return _LABEL_TYPES.get(getattr(dtype, "kind", "O"), str)
    labels = np.asarray(y, dtype=object).ravel().tolist()
    kinds = Counter(_type_of(label) for label in labels if text_of(label))
    return kinds.most_common(1)[0][0] if kinds else str


def _type_of(label: object) -> type[Label]:
    label = label.item() if isinstance(label, np.generic) else label
    return next((kind for kind in (bool, int, float) if isinstance(label, kind)), str)


def _with_classes(schema: Schema, classes: Sequence[Label] | None, label_type: type[Label]) -> Schema:
    """Declares the classes. A boolean y has two by its type. Declared ones stay as they are."""
    given = Schema(target=schema.target, classes=classes, columns=schema.columns).classes
    if given and schema.classes and set(map(str, given)) != set(map(str, schema.classes)):
        raise InputError("classes and the schema's classes differ. Give them once.")
    labels: list[Label] | None = given or schema.classes or ([False, True] if label_type is bool else None)
    return schema.changed(classes=labels)
