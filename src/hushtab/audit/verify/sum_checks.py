"""A worst-case canary for any sum that a rehearsal saw."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hushtab.arrays import Integers
from hushtab.audit.verify.canary import Neighbours, attack_sum
from hushtab.audit.verify.checks import CheckResult, Repeats
from hushtab.audit.verify.rehearsal import WILD_ROWS
from hushtab.methods.steered.refining_queries import CellSums, LineSearch
from hushtab.privacy.clipped_sum import integer_bound
from hushtab.privacy.curator import exact_totals
from hushtab.privacy.queries import Sum
from hushtab.privacy.rows.blocks import Block
from hushtab.privacy.rows.sources import LocalRows, RowSource

_SATURATED = 0.99  # of the bound: once a canary reaches this, the search is cut short
_SHORT_SEARCH = 4
_MOST_ENTRIES = 2000  # secure noise is slow, so a smaller sum is preferred to a stronger canary
_FEW_GRIDS, _FEW_CELLS = 4, 16


class _Canary(NamedTuple):
    query: Sum
    tables: Neighbours
    squared_shift: int
    is_its_own: bool  # the shift is what the unit adds when it is alone

    @property
    def reach(self) -> float:
        return math.sqrt(self.squared_shift) / integer_bound(self.query)


def check_sum(askings: Sequence[tuple[Sum, RowSource]], repeats: Repeats) -> CheckResult:
    """Checks exactly each time that one kind of sum was asked, and attacks the one that a unit moves most."""
    canaries: list[_Canary] = []
    for query, rows in [*askings, *_harder_cases(askings)]:
        saturated = any(each.reach > _SATURATED and _is_small(each.query) for each in canaries)
        canaries.append(_find_canary(query, first_block(rows), _SHORT_SEARCH if saturated else WILD_ROWS))
    if not all(each.is_its_own for each in canaries):
        return CheckResult(False, "a unit's contribution depends on the other units")
    within_bound = all(each.squared_shift <= integer_bound(each.query) ** 2 for each in canaries)
    worst = max(canaries, key=lambda each: (_is_small(each.query) or not within_bound, each.reach))
    attacked = attack_sum(worst.query, worst.tables, repeats)
    evidence = f"{attacked.evidence}; the canary reaches {worst.reach:.0%} of the bound"
    return CheckResult(attacked.passed and within_bound, evidence)


def _is_small(query: Sum) -> bool:
    return math.prod(query.shape) <= _MOST_ENTRIES


def _harder_cases(askings: Sequence[tuple[Sum, RowSource]]) -> Iterator[tuple[Sum, RowSource]]:
    """Other public settings of two sums: one is too large to repeat, and the other seldom nears its bound."""
    for query, rows in askings:
        if isinstance(query, LineSearch):
            yield replace(query, step=query.step.weighted(20.0)), rows
        if isinstance(query, CellSums) and len(query.grids[0]) > 1:
            offsets = tuple(each[:, :_FEW_GRIDS] for each in query.grids[0].offsets)
            yield replace(query, grids=(replace(query.grids[0], offsets=offsets, size=_FEW_CELLS),)), rows


def _find_canary(query: Sum, block: Block, candidates: int) -> _Canary:
    units = _units_of(block)
    block, units = block.where(units < WILD_ROWS), units[units < WILD_ROWS]
    rows_of = [np.flatnonzero(units == unit) for unit in np.unique(units)[:candidates]]
    alone = [exact_totals(only(block, rows), [query])[0] for rows in rows_of]
    unit = int(np.argmax([np.linalg.norm(total) for total in alone]))
    tables = only(block, np.flatnonzero(units != unit)), only(block, np.arange(block.size))
    absent, present = (exact_totals(table, [query])[0] for table in tables)
    shift = present - absent
    squared = sum(entry * entry for entry in shift[shift != 0].tolist())  # in Python's unbounded integers
    return _Canary(query, tables, squared, np.array_equal(shift, alone[unit]))


def _units_of(block: Block) -> Integers:
    """Numbers each row's unit, in order of appearance. A unit is known by its 64 secret bits."""
    draws = block.open().units[["side", "lot"]]
    _, first, inverse = np.unique(draws, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(first))[inverse])


def first_block(rows: RowSource) -> Block:
    blocks = []

    def keep(block: Block) -> list[Block]:
        blocks.append(block)
        return [block]

    next(rows.transform(keep).gather(len))
    return blocks[0]


def only(block: Block, rows: ArrayLike) -> LocalRows:
    return LocalRows(lambda: [block.where(np.isin(np.arange(block.size), rows))])
