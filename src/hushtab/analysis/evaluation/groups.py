"""Parts the rows by the column of --by, into few enough subgroups to read."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtab.arrays import Array, Floats, Integers
from hushtab.errors import InputError
from hushtab.tables.encode import read_values
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.kernels import mask
from hushtab.tables.schema import Column

MOST_GROUPS = 50
_MOST_VALUES_OF_A_NUMBER = 12  # if the model reads the column as one
_MISSING, _OTHERS = "(missing)", "(all others)"
_READABLE = 0.95  # of the cells that are present


def subgroups(cells: Cells, name: str, column: Column | None, notes: list[str]) -> dict[str, Integers]:
    """Each subgroup's rows. `column` is how the model reads it, if it does. It may add to `notes`."""
    keys = cells.keys(name).dictionary_encode()
    codes, count = keys.indices.fill_null(-1).to_numpy(), len(keys.dictionary)
    kind, present = column and column.type, codes >= 0
    numbers = read_values(cells, name, column) if column and kind == "number" else cells.numbers(name)
    are_numbers = kind == "number" or np.isfinite(numbers).sum() >= _READABLE * present.sum()
    if kind != "category" and count > (_MOST_VALUES_OF_A_NUMBER if kind else MOST_GROUPS):
        if are_numbers and np.isfinite(numbers).any():
            notes.append(f"{name!r} has many values, so it was cut at its quartiles.")
            return _rows_by(*_quartiles(numbers))
        if np.isfinite(dates := cells.dates(name)).sum() >= _READABLE * present.sum():
            notes.append(f"{name!r} holds dates, so it was grouped by year.")
            return _rows_by(*_largest(*_years(dates), name, notes))
    # Spellings such as "North" and "north " are one level, shown as it was first written.
    firsts = np.flatnonzero(present)[np.unique(codes[present], return_index=True)[1]]
    labels = pc.utf8_trim_whitespace(cells.texts(name).take(pa.array(firsts)))
    is_missing = mask(labels.is_null())
    order = np.lexsort((pc.rank(keys.dictionary).to_numpy(), numbers[firsts], is_missing))
    ranks = np.append(np.argsort(order), -1)
    return _rows_by(*_largest(labels.take(pa.array(order)).to_pylist(), ranks[codes], name, notes))


def _quartiles(numbers: Floats) -> tuple[list[str], Array]:
    cuts = np.unique(np.nanquantile(numbers, [0.25, 0.5, 0.75], method="lower"))
    texts = [f"{cut:.10g}" for cut in cuts]
    between = (f"over {low}, up to {high}" for low, high in pairwise(texts))
    labels = [f"up to {texts[0]}", *between, f"over {texts[-1]}"]
    return labels, np.where(np.isnan(numbers), -1, np.searchsorted(cuts, numbers))


def _years(seconds: Floats) -> tuple[list[str], Array]:
    known, codes = np.isfinite(seconds), np.full(len(seconds), -1)
    years, codes[known] = np.unique(seconds[known].astype("M8[s]").astype("M8[Y]"), return_inverse=True)
    return [*map(str, years)], codes


def _largest(labels: list[str], codes: Array, name: str, notes: list[str]) -> tuple[list[str], Array]:
    if len(labels) <= MOST_GROUPS:
        return labels, codes
    sizes = np.bincount(codes[codes >= 0])
    if len(labels) > sizes.sum() / 2:
        raise InputError(
            f"{name!r} has {len(labels):,} values in {sizes.sum():,} rows, as an ID would. "
            "Give --by a column that parts the rows into groups. For a person's ID, use --person."
        )
    kept = np.sort(np.argsort(-sizes, kind="stable")[: MOST_GROUPS - 1])
    renumbered = np.append(np.full(len(labels), len(kept)), -1)
    renumbered[kept] = np.arange(len(kept))
    notes.append(f"{name!r} has {len(labels):,} values. All but the commonest {len(kept)} share one group.")
    return [*(labels[code] for code in kept), _OTHERS], renumbered[codes]


def _rows_by(labels: list[str], codes: Array) -> dict[str, Integers]:
    groups: dict[str, Integers] = {}
    for code, label in (*enumerate(labels), (-1, _MISSING)):
        if (rows := np.flatnonzero(codes == code)).size:
            groups[label] = np.union1d(groups[label], rows) if label in groups else rows
    return groups
