"""A public table that is like the private one. Its rows are read exactly, with no privacy."""

import time
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hushtab.analysis.planning.trials import MOST_CLASSES, Trial, affordable_rows
from hushtab.arrays import Array, Floats, Integers
from hushtab.errors import InputError
from hushtab.progress import notice, progress
from hushtab.tables.check.owner import check_table
from hushtab.tables.drafting import filled_from_public
from hushtab.tables.encode import layout_of, read_encoded
from hushtab.tables.layout import Layout
from hushtab.tables.read.frames import open_frame
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Schema

_FEWEST_ROWS, TEST_SHARE = 50, 0.2
_KEPT_ROWS, _KEPT_CELLS, _MOST_TESTED = (1900, 30_000), 600_000, 5000
_FEWEST_OF_CLASS = 5  # a class with fewer rows is no class to choose for a simulation


@dataclass(frozen=True, eq=False)
class PublicTable:
    layout: Layout
    x: Floats
    y: Array
    found: float  # the rows with an outcome, of which these are a sample
    is_whole: bool  # False if time ran out before the end of the file
    rows: float  # of the private table

    @property
    def columns(self) -> int:
        return len(self.layout.columns)

    def trial(self, number: int) -> Trial:
        """A random split. The test rows take their turns, so five splits test every row once."""
        folds = round(1 / TEST_SHARE)
        rng = np.random.default_rng([2, number // folds])
        layout, order, y = self._some_classes(rng, rng.permutation(len(self.y)))
        # Dealt in order of class, so that a rare one is in every fold.
        dealt = np.argsort(np.argsort(y[order], kind="stable")) if layout.classes else np.arange(len(order))
        is_tested, factor = dealt % folds == number % folds, len(order) / len(self.y)
        fitted = max(round(min(self.rows * factor, affordable_rows(layout))), 2)
        test, train = order[is_tested][:_MOST_TESTED], order[~is_tested][:fitted]
        return Trial(layout, self.x[train], y[train], self.x[test], y[test], number, factor, factor)

    def _some_classes(self, rng: np.random.Generator, order: Integers) -> tuple[Layout, Integers, Array]:
        if self.layout.classes <= MOST_CLASSES:
            return self.layout, order, self.y
        counts = np.bincount(self.y, minlength=self.layout.classes)
        chosen = np.sort(np.argsort(rng.random(len(counts)) + (counts < _FEWEST_OF_CLASS))[:MOST_CLASSES])
        layout = replace(self.layout, classes=MOST_CLASSES)
        return layout, order[np.isin(self.y[order], chosen)], np.searchsorted(chosen, self.y)


def read_public(table: Table, declared: Schema, rows: float | None, seconds: float) -> PublicTable:
    """Keeps a random sample of what can be read in that time."""
    sample, read, is_whole = _sample(table, [*declared.columns, *declared.roles], seconds)
    kept, schema = open_frame(sample, table.notation, ()), declared
    if declared.is_complete:
        check_table(kept, declared).raise_refusals()  # a misread table would give a wrong plan
    else:
        schema, notices = filled_from_public(kept, declared)
        for text in notices:
            notice(text)
    x, y = read_encoded(kept, schema)
    if len(y) < _FEWEST_ROWS:
        raise InputError(
            f"The public table has {len(y)} rows with an outcome, and a plan needs {_FEWEST_ROWS}. "
            "Give a larger table, or plan from guesses."
        )
    found = read * len(y) / len(sample)
    if rows is None and not is_whole:
        raise InputError("The public table is too long to count in time. Give the rows, with --rows.")
    return PublicTable(layout_of(schema), x, y, found, is_whole, found if rows is None else rows)


def _sample(table: Table, names: list[str], seconds: float) -> tuple[pa.Table, int, bool]:
    """The rows with the lowest random keys, the number read, and whether that was all of them."""
    rng, most = np.random.default_rng(0), int(np.clip(_KEPT_CELLS / len(names), *_KEPT_ROWS))
    parts: list[pa.Table] = []
    keys, read, deadline = np.zeros(0), 0, time.monotonic() + seconds
    with progress("Reading the public table") as advance:
        for cells in table.chunks(names):
            if read >= most and time.monotonic() > deadline:
                return parts[0], read, False
            keys, read = np.r_[keys, rng.random(len(cells))], read + len(cells)
            lowest = np.sort(np.argsort(keys)[:most])
            parts, keys = [_joined([*parts, pa.table(cells.batch)]).take(lowest)], keys[lowest]
            advance()
    if not parts:
        raise InputError("The public table has no rows. Give one that has, or plan from guesses.")
    return parts[0], read, True


def _joined(parts: list[pa.Table]) -> pa.Table:
    """A column may be numbers in one chunk and text in another."""
    first, last = parts[0].schema, parts[-1].schema
    common = pa.schema(a if a == b else a.with_type(pa.string()) for a, b in zip(first, last, strict=True))
    return pa.concat_tables(part.cast(common) for part in parts)
