"""Columns that were mostly misread. The owner's check and every prediction refuse them by the same rules."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field
from scipy.special import bdtr

from hushtab.tables.check.anomalies import Anomalies
from hushtab.tables.check.diagnostics import ColumnDiagnostics, Diagnostics

_NEARLY_ALL, _SOME = 0.9, 0.05
_CLIPPED_VALUES = 3  # fewer distinct ones are a code, such as -1 or 9999-12-31, that is meant to be clipped
_FEW_CELLS = 20  # so few may all be new levels, or all small, by chance
_FEW_BUCKETS = 3  # discovery gives so few only if few cells need them
_PER_CENT_SCALE = 64  # a discovered range this wide suggests values well above 1
_BY_CHANCE = 1e-4  # that rows like the model's own misfit as badly, were its coverage at the lower bound


class Coverage(BaseModel):
    """Lower bounds on two shares of a discovered column's filled cells, from discovery's noisy counts."""

    model_config = ConfigDict(frozen=True)

    fitting: float = Field(0.0, ge=0, le=1)  # are read, and lie in its range or among its named levels
    beyond_one: float = Field(0.0, ge=0, le=1)  # are numbers beyond -1 to 1


class Misfit(NamedTuple):
    problem: str
    cells: Anomalies
    advice: str
    is_sure: bool  # if not, the model's own table may have misfit too, through discovery's noise


def misfits(
    diagnostics: Diagnostics, discovered: Mapping[str, Coverage] | None = None, fewest: int = 2
) -> Iterator[Misfit]:
    """Any column that was not `discovered` was declared. Under `fewest` odd values prove nothing."""
    for seen in diagnostics.columns:
        coverage, start = (discovered or {}).get(seen.name), f"Most of column {seen.name!r}"
        fitting = coverage.fitting if coverage else 1.0
        for problem, odd, advice in _misread(seen, diagnostics.rows, coverage is not None, fewest):
            is_sure = _is_too_few(seen.filled - odd.count, seen.filled, fitting)
            yield Misfit(f"{start} {problem}", odd, advice, is_sure)
        if coverage and _is_shrunk(seen):
            problem = f"{start} is far smaller than the model expects"
            advice = "A spreadsheet's 12% cell holds 0.12; if the model knows it as 12, write that."
            is_sure = _is_too_few(0, seen.filled, coverage.beyond_one)
            yield Misfit(problem, Anomalies(seen.fractions), advice, is_sure)


def _misread(
    seen: ColumnDiagnostics, rows: int, is_discovered: bool, fewest: int
) -> Iterator[tuple[str, Anomalies, str]]:
    """Each way in which most cells do not fit: the problem, those cells, and advice."""
    if seen.column.type is not None and _is_mostly(seen, seen.unreadable, rows):
        yield f"cannot be read as a {seen.column.type}", seen.unreadable, seen.advice
    if seen.undeclared.count >= fewest and _has_other_levels(seen, rows, is_discovered):
        advice = "Spell them as the schema does, or give --encoding if letters are garbled."
        yield "holds levels that the schema does not list", seen.undeclared, advice
    if seen.clipped.is_most_of(seen.filled):
        problem = "lies outside its range, and would be clipped"
        if seen.per_cent.is_most_of(seen.filled):
            yield problem, seen.clipped, "12% is read as 12; if the model knows it as 0.12, write that."
        elif seen.clipped.count >= fewest and len(seen.clipped.examples) >= _CLIPPED_VALUES:
            yield problem, seen.clipped, "Check its unit and scale, and --decimal."


def _is_too_few(count: int, cells: int, share: float) -> bool:
    """A one-sided binomial test: whether `count` of so many cells is too few for this `share` of them."""
    return bool(bdtr(count, cells, share) < _BY_CHANCE)


def _is_mostly(seen: ColumnDiagnostics, odd: Anomalies, rows: int) -> bool:
    """Most of the column or, where it is often blank, nearly all that it holds."""
    return odd.is_most_of(rows) or odd.count > max(_NEARLY_ALL * seen.filled, _SOME * rows, _FEW_CELLS)


def _has_other_levels(seen: ColumnDiagnostics, rows: int, is_discovered: bool) -> bool:
    buckets = seen.column.buckets
    if not seen.column.values or (buckets and not is_discovered):
        return False
    if buckets > _FEW_BUCKETS:  # rare levels may well be most of the column, but hardly all
        return seen.undeclared.count >= max(seen.filled, _FEW_CELLS * buckets)
    return _is_mostly(seen, seen.undeclared, rows)


def _is_shrunk(seen: ColumnDiagnostics) -> bool:
    if seen.per_cent.is_most_of(seen.filled):  # 0.5% is small on purpose
        return False
    is_wide = (seen.column.high or 0) >= _PER_CENT_SCALE
    return is_wide and seen.largest <= 1 and seen.fractions >= max(_FEW_CELLS, seen.filled / 2)
