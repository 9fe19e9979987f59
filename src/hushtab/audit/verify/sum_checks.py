"""A worst-case canary for any sum that a rehearsal saw."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from hushtab.audit.verify.canary import attack_sum
from hushtab.audit.verify.checks import Outcome, Trial
from hushtab.audit.verify.rehearsal import WILD_ROWS
from hushtab.privacy.blocks import Block
from hushtab.privacy.curator import exact_totals
from hushtab.privacy.queries import Sum
from hushtab.privacy.sources import LocalRows, RowSource
from hushtab.privacy.tally import integer_bound

_SATURATED = 0.99  # of the bound: the search can stop


def check_sum(askings: Sequence[tuple[Sum, RowSource]], trial: Trial) -> Outcome:
    """Of all the times that one kind of sum was asked, attacks the one that a single row moves most."""
    query, block, canary = _worst_case(askings)
    everyone = np.arange(min(block.size, WILD_ROWS))
    tables = only(block, np.delete(everyone, canary)), only(block, everyone)
    absent, present, alone = (exact_totals(rows, [query])[0] for rows in (*tables, only(block, [canary])))
    squared = sum(entry * entry for entry in (present - absent).ravel().tolist())  # Python's integers
    reach = f"the canary reaches {squared**0.5 / integer_bound(query):.0%} of the bound"
    if not np.array_equal(present - absent, alone):
        return Outcome(False, f"a row's contribution depends on the other rows; {reach}")
    attacked = attack_sum(query, tables, trial)
    return Outcome(attacked.passed and squared <= integer_bound(query) ** 2, f"{attacked.evidence}; {reach}")


def _worst_case(askings: Sequence[tuple[Sum, RowSource]]) -> tuple[Sum, Block, int]:
    found = []
    for query, rows in askings:
        block = first_block(rows)
        totals = (exact_totals(only(block, [row]), [query])[0] for row in range(min(block.size, WILD_ROWS)))
        reaches = [np.linalg.norm(total) / integer_bound(query) for total in totals]
        found.append((max(reaches), (query, block, int(np.argmax(reaches)))))
        if max(reaches) > _SATURATED:
            break
    return max(found, key=lambda each: each[0])[1]


def first_block(rows: RowSource) -> Block:
    blocks = []

    def keep(block: Block) -> list[Block]:
        blocks.append(block)
        return [block]

    next(rows.transform(keep).gather(len))
    return blocks[0]


def only(block: Block, rows: ArrayLike) -> LocalRows:
    return LocalRows(lambda: [block.where(np.isin(np.arange(block.size), rows))])
