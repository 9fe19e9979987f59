"""Reads the two columns that organise an audit's rows: whose they are, and which group they fall in."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hushtab.audit.dataset import Category, Dataset
from hushtab.audit.protocol import AuditPlan
from hushtab.errors import InputError
from hushtab.progress import notice
from hushtab.tables.check.persons import names_a_person, people_repeat
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.spelling import text_of
from hushtab.tables.read.table import Table

_MOST_NUMBERS = 20  # a column of more distinct numbers is cut at its quartiles
_MOST_LEVELS = 100
_MISSING = "(missing)"

NamedCells = tuple[str, Cells]  # one whole column, and its name


def with_categories(
    dataset: Dataset, names: Sequence[Any], read: Callable[[Any], NamedCells], plan: AuditPlan
) -> Dataset:
    """`names` are all the columns of the table that the dataset came from, and `read` gives a whole one."""
    person, by = (None if name is None else read(name) for name in (plan.person, plan.by))
    for column in (person, by):
        if column and column[0] == dataset.target:
            raise InputError(f"{column[0]!r} is the target. Name another column for --person or --by.")
    suspects = (read(name) for name in names if not person and names_a_person(str(name)))
    return replace(
        dataset,
        persons=_persons(*person).take(dataset.positions) if person else None,
        by=_levels(*by).take(dataset.positions) if by else None,
        likely_id=next((name for name, cells in suspects if people_repeat(cells, name, 1.0)), None),
    )


def column_of(table: Table, name: str | int) -> NamedCells:
    name = table.resolve(str(name))
    texts = pa.chunked_array([cells.texts(name) for cells in table.chunks([name])], pa.string())
    return name, Cells(pa.record_batch({name: texts.combine_chunks()}), table.notation)


def column_from(name: str | int, values: Iterable[object]) -> NamedCells:
    return str(name), Cells(pa.record_batch({str(name): pa.array(map(text_of, values), pa.string())}))


def _persons(name: str, cells: Cells) -> Category:
    codes = cells.identifiers(name).dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64)
    if blank := int((codes < 0).sum()):
        notice(f"Rows with no {name!r}, each of which counts as a person of its own: {blank:,}.")
        codes[codes < 0] = codes.max() + 1 + np.arange(blank)
    return Category(name, codes)


def _levels(name: str, cells: Cells) -> Category:
    keys, numbers = cells.keys(name), cells.numbers(name)
    is_missing, known = np.asarray(keys.is_null()), numbers[~np.isnan(numbers)]
    is_numeric = len(known) == (~is_missing).sum()
    if is_numeric and len(np.unique(known)) > _MOST_NUMBERS:
        cuts = np.unique(np.quantile(known, [0.25, 0.5, 0.75], method="lower"))
        levels = [f"up to {cuts[0]:g}", *map("over {:g}, up to {:g}".format, cuts, cuts[1:])]
        codes = np.where(is_missing, len(cuts) + 1, np.searchsorted(cuts, numbers))
        return Category(name, codes, (*levels, f"over {cuts[-1]:g}", _MISSING))
    values = numbers if is_numeric else keys.fill_null("").to_numpy(zero_copy_only=False)
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    if len(first) > _MOST_LEVELS:
        raise InputError(
            f"{name!r} has {len(first):,} different values, and --by takes at most {_MOST_LEVELS}. "
            "Merge them into broader groups."
        )
    spellings = cells.texts(name).take(first).to_pylist()
    levels = [
        _MISSING if is_missing[row] else text.strip() for row, text in zip(first, spellings, strict=True)
    ]
    return Category(name, codes, tuple(levels))
