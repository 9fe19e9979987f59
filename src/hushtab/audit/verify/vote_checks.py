"""Attacks on teacher votes."""

from functools import partial

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.audit.verify.canary import attack
from hushtab.audit.verify.checks import Check, CheckResult, Repeats
from hushtab.audit.verify.sum_checks import first_block, only
from hushtab.privacy.curator import Curator
from hushtab.privacy.rows.sources import LocalRows, RowSource
from hushtab.privacy.votes import ConfidentGNMax, GNMax, Panel, exact_votes

_TEACHERS, _ROWS, _QUERIES = 4, 12, np.zeros((5, 1))
_NEARLY_ALL = 0.99
_REMOVALS = 6


class _Fickle:
    """The worst teacher there can be: one row of class 1 turns all its votes from class 0."""

    def batch(self, seats: int) -> int:
        return _TEACHERS

    def votes(self, x: Floats, y: Integers, queries: Floats) -> Integers:
        return np.repeat((y == 1).any(axis=1, keepdims=True), len(queries), axis=1).astype(np.int64)


_PANEL = Panel(_Fickle(), _TEACHERS, seats=_ROWS + 1, classes=2)


def vote_checks(stage: str, asked: GNMax | ConfidentGNMax, rows: RowSource) -> list[Check]:
    """Canaries against the worst teachers, and an exact check of the real ones that were `asked`."""
    tables = _table(canaries=0), _table(canaries=1)
    answers = ConfidentGNMax(_PANEL, _QUERIES, len(_QUERIES), -np.inf, 1 - _NEARLY_ALL)
    attacks = {
        "every query answered": partial(attack, partial(_leans_to_one, GNMax(_PANEL, _QUERIES)), tables),
        "confident answers": partial(attack, partial(_leans_to_one, answers), tables),
        "the confidence check": partial(attack, _seldom_unanimous, tables),
        "a row sways one teacher": partial(_one_vote_changes, asked, rows),
    }
    return [Check(stage, name, run) for name, run in attacks.items()]


def _table(canaries: int) -> LocalRows:
    y = np.repeat([0, 1], [_ROWS, canaries])
    return LocalRows.of_arrays(np.zeros((len(y), 1)), y)


def _leans_to_one(mechanism: GNMax | ConfidentGNMax, curator: Curator) -> bool:
    counts = curator.run(mechanism, 1.0).counts
    return bool((counts[:, 1] - counts[:, 0] + _TEACHERS - 1).sum() > 0)


def _seldom_unanimous(curator: Curator) -> bool:
    """Sees only which queries were answered."""
    mechanism = ConfidentGNMax(_PANEL, _QUERIES, len(_QUERIES), _TEACHERS - 0.5, _NEARLY_ALL)
    return len(curator.run(mechanism, 1.0).answered) < len(_QUERIES) / 2


def _one_vote_changes(asked: GNMax | ConfidentGNMax, rows: RowSource, _: Repeats) -> CheckResult:
    block = first_block(rows)
    everyone = np.arange(block.size)
    removed = np.linspace(0, block.size - 1, _REMOVALS).astype(int)  # throughout, as later rows might shift
    tables = [everyone, *(np.delete(everyone, row) for row in removed)]
    whole, *others = (exact_votes(only(block, kept), asked.panel, asked.queries) for kept in tables)
    changes = np.array(others) - whole  # [removals, queries, classes]
    most = max(int(np.maximum(sign * changes, 0).sum(axis=2).max()) for sign in (1, -1))
    return CheckResult(most <= 1, f"in {_REMOVALS} removals, the most votes changed on a query was {most}")
