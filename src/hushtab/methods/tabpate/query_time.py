"""Query-Time: no model is released. The teachers vote on each row asked about, and each answer is paid for.

It is sample-and-aggregate (Nissim, Raskhodnikova and Smith 2007), and one of the TabPATE paper's baselines.
"""

import math
import os
import threading
from collections.abc import Callable
from functools import partial

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.backbones import load_backbone
from hushtab.backbones.checks import check_rows
from hushtab.errors import BudgetError, InputError, after_spending
from hushtab.methods.tabpate.choices import MOST_QUERIES, Choices, check_count
from hushtab.methods.tabpate.plan import size_panel
from hushtab.methods.tabpate.teachers import backbone_voter, rehearse
from hushtab.outcomes.classes import count_classes
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import DEFAULT_DELTA, Adjacency, Guarantee, Unit
from hushtab.privacy.ledger import Ledger, charge_or_say, resolve_ledger
from hushtab.privacy.rows.intake import columns_read, encode_rows, rows_of
from hushtab.privacy.votes import GNMax, Panel
from hushtab.progress import notice
from hushtab.tables.check.owner import check_table
from hushtab.tables.encode import layout_of
from hushtab.tables.layout import Layout
from hushtab.tables.predictions import encoded_chunks
from hushtab.tables.read.source import open_table
from hushtab.tables.schema import Label, Schema

_COUNTS_SHARE = 0.05  # the most that counting takes
_ANSWERS_SHARE = (1 - _COUNTS_SHARE) * (1 - 1e-9)  # a little less, so that rounding never refuses the last


class Answerer:
    """Answers encoded rows. `record` hears of each share of the budget before it is spent, and may refuse."""

    def __init__(
        self,
        curator: Curator,
        layout: Layout,
        choices: Choices,
        max_answers: int,
        record: Callable[[float], None] = lambda share: None,
    ) -> None:
        check_count("max_answers", max_answers or 0, MOST_QUERIES)
        self._voter = backbone_voter(load_backbone(choices.backbone, choices.weights), layout, "own rows")
        rehearse(self._voter, layout)
        self._curator, self._layout, self._teachers, self._record = curator, layout, choices.teachers, record
        self._panel: Panel | None = None
        self.left = self._most = max_answers
        self._lock = threading.Lock()

    def answer(self, x: Floats) -> Integers:
        """The noisy winner for each row, or nothing at all if the budget cannot pay for every row."""
        self._curator.refuse_fork()
        with self._lock:
            return self._answer(check_rows(x, self._layout))

    def _answer(self, x: Floats) -> Integers:
        if len(x) > self.left:
            raise BudgetError(
                f"The budget pays for {self.left:,} more of its {self._most:,} answers, not for {len(x):,}. "
                "To predict without limit, release a model instead."
            )
        if not len(x):
            return np.zeros(0, np.int64)
        share = _ANSWERS_SHARE * len(x) / self._most
        self._record(share + _COUNTS_SHARE * (self._panel is None))
        self.left -= len(x)
        with after_spending():
            self._panel = self._panel or self._convene()
            return np.asarray(self._curator.run(GNMax(self._panel, x), share).counts.argmax(axis=1))

    def _convene(self) -> Panel:
        counts = count_classes(self._curator, self._layout.classes)
        if self._curator.remaining < _ANSWERS_SHARE:
            raise RuntimeError("Counting cost more than was recorded for it.")
        sigma = math.sqrt(2 * self._most / _ANSWERS_SHARE) / self._curator.mu
        teachers, seats = size_panel(self._layout, counts, self._teachers, enough=max(30 * sigma, 60))
        return Panel(self._voter, teachers, seats, self._layout.classes)


class QueryTime:
    """Private answers from a table that holds the schema's target. It keeps the rows, so it is no release.

    The budget covers `max_answers` rows in all. Each call charges the ledger for the rows that it answers.
    """

    def __init__(
        self,
        data: object,
        schema: Schema,
        *,
        max_answers: int,
        epsilon: float | None = None,
        delta: float = DEFAULT_DELTA,
        mu: float | None = None,
        adjacency: Adjacency = "add-remove",
        person: str | None = None,
        ledger: Ledger | str | os.PathLike[str] | None = None,
        check: bool = True,
        backbone: str = "icl",
        weights: str | None = None,
        teachers: int | None = None,
    ) -> None:
        unit: Unit = "row" if person is None else "person"
        self.guarantee = Guarantee.request(
            epsilon=epsilon, delta=delta, mu=mu, adjacency=adjacency, unit=unit
        )
        self.schema = schema
        layout, names = layout_of(schema), columns_read(schema, person)
        table = open_table(data, expect=names)
        if table.multiline is None:
            raise InputError("Private rows cannot be read by guessing at quoted line breaks. Set multiline.")
        declared = table.resolve_all(columns_read(schema, None))
        if person is not None and table.resolve(person) in declared:
            raise InputError(f"The person column {person!r} cannot be in the schema too. Remove it there.")
        rows = rows_of(table, schema, person)
        curator = Curator(rows, self.guarantee)
        encode_rows(curator, schema)
        choices = Choices(backbone=backbone, weights=weights, teachers=teachers)
        record = partial(_charge, resolve_ledger(ledger), self.guarantee, person)
        self._answerer = Answerer(curator, layout, choices, max_answers, record)
        for caution in self.guarantee.cautions():
            notice(f"Warning: {caution}")
        if check:
            check_table(table, schema, person).report()
        rows.blocks()  # now, so that the rows asked about are those that were checked

    @property
    def answers_left(self) -> int:
        return self._answerer.left

    def predict(self, rows: object) -> list[Label]:
        """A class for each row. Raises `BudgetError`, and spends nothing, if too few answers are left."""
        classes = self.schema.classes or []
        return [classes[code] for code in self._answerer.answer(read_queries(rows, self.schema))]


def read_queries(rows: object, schema: Schema) -> Floats:
    """Refuses rows that seem misread, on which answers would be wasted."""
    names, parts = list(schema.columns), [np.empty((0, len(layout_of(schema).columns)))]
    table = open_table(rows, expect=names)
    for _, x in encoded_chunks(table, schema):
        parts.append(x)
        if sum(map(len, parts)) > MOST_QUERIES:
            raise InputError(f"Query-Time answers at most {MOST_QUERIES:,} rows. Release a model instead.")
    return np.concatenate(parts)


def _charge(ledger: Ledger | None, whole: Guarantee, person: str | None, share: float) -> None:
    part = Guarantee.request(
        mu=whole.mu * math.sqrt(share), delta=whole.delta, adjacency=whole.adjacency, unit=whole.unit
    )
    charge_or_say(ledger, part, "query-time", person)
