"""Columns that were mostly misread. The owner's check and every prediction refuse them by the same rules."""

import math
from collections.abc import Collection, Iterator
from typing import NamedTuple

from hushtab.tables.check.anomalies import Anomalies
from hushtab.tables.check.diagnostics import ColumnDiagnostics, Diagnostics
from hushtab.tables.kinds import FALLBACK_TOP

_NEARLY_ALL, _SOME = 0.9, 0.05
_CLIPPED_VALUES = 3  # fewer distinct ones are a code, such as -1 or 9999-12-31, that is meant to be clipped
_FEW_CELLS = 20  # so few may all be new levels, or all small, by chance
_FEW_BUCKETS = 3  # discovery gives so few only if few cells need them
_PER_CENT_SCALE = 64  # a discovered range this wide was fitted on values well above 1
# Rows times mu, for each root column. Below the first, discovery can miss a column's sign, its whole range or
# its levels; below the second, anything. The model's own table would then misfit, so these prove nothing.
_WEAK_SIGNAL, _NO_SIGNAL = 100, 25


class Misfit(NamedTuple):
    problem: str
    cells: Anomalies
    advice: str


def misfits(
    diagnostics: Diagnostics, discovered: Collection[str] = (), signal: float = math.inf, fewest: int = 2
) -> Iterator[Misfit]:
    """`discovered` columns were found with this much `signal`. Under `fewest` odd values prove nothing."""
    for seen in diagnostics.columns:
        column, is_discovered = seen.column, seen.name in discovered
        is_weak = is_discovered and signal < _WEAK_SIGNAL
        if is_weak and (signal < _NO_SIGNAL or (column.min, column.max) == (0, FALLBACK_TOP)):
            continue
        start = f"Most of column {seen.name!r}"
        if column.type is not None and _is_mostly(seen, seen.unreadable, diagnostics.rows):
            yield Misfit(f"{start} cannot be read as a {column.type}", seen.unreadable, seen.advice)
        if seen.undeclared.count >= fewest and _has_other_levels(
            seen, diagnostics.rows, is_discovered, is_weak
        ):
            advice = "Spell them as the schema does, or give --encoding if letters are garbled."
            yield Misfit(f"{start} holds levels that the schema does not list", seen.undeclared, advice)
        if seen.per_cent.is_most_of(seen.filled):
            if seen.clipped.is_most_of(seen.filled):
                advice = "12% is read as 12; if the model knows it as 0.12, write that."
                yield Misfit(f"{start} lies outside its range, and would be clipped", seen.clipped, advice)
        elif seen.clipped.count >= fewest and _is_out_of_range(seen, is_weak):
            advice = "Check its unit and scale, and --decimal."
            yield Misfit(f"{start} lies outside its range, and would be clipped", seen.clipped, advice)
        elif is_discovered and _is_shrunk(seen):
            advice = "A spreadsheet's 12% cell holds 0.12; if the model knows it as 12, write that."
            yield Misfit(f"{start} is far smaller than the model expects", Anomalies(seen.fractions), advice)


def _is_mostly(seen: ColumnDiagnostics, odd: Anomalies, rows: int) -> bool:
    """Most of the column or, where it is often blank, nearly all that it holds."""
    return odd.is_most_of(rows) or odd.count > max(_NEARLY_ALL * seen.filled, _SOME * rows, _FEW_CELLS)


def _has_other_levels(seen: ColumnDiagnostics, rows: int, is_discovered: bool, is_weak: bool) -> bool:
    buckets = seen.column.buckets
    if not seen.column.values or (buckets and not is_discovered):
        return False
    if is_weak or buckets > _FEW_BUCKETS:  # rare levels may well be most of the column, but hardly all
        return seen.undeclared.count >= max(seen.filled, _FEW_CELLS * buckets)
    return _is_mostly(seen, seen.undeclared, rows)


def _is_out_of_range(seen: ColumnDiagnostics, is_weak: bool) -> bool:
    may_lack_a_sign = is_weak and seen.largest <= max(abs(seen.column.low or 0), abs(seen.column.high or 0))
    is_varied = len(seen.clipped.examples) >= _CLIPPED_VALUES
    return seen.clipped.is_most_of(seen.filled) and is_varied and not may_lack_a_sign


def _is_shrunk(seen: ColumnDiagnostics) -> bool:
    is_wide = (seen.column.high or 0) >= _PER_CENT_SCALE
    return is_wide and seen.largest <= 1 and seen.fractions >= max(_FEW_CELLS, seen.filled / 2)
