"""Query-Time: no model is released. The teachers vote on each row asked about, and each answer is paid for.

It is sample-and-aggregate (Nissim, Raskhodnikova and Smith 2007), and one of the TabPATE paper's baselines.
"""

import math
import os
import threading
from collections.abc import Callable

import numpy as np

from hushtab.access import MeteredTable, PrivacyTerms
from hushtab.arrays import Floats, Integers
from hushtab.backbones import load_backbone
from hushtab.backbones.checks import check_rows
from hushtab.errors import BudgetError, InputError, after_spending
from hushtab.methods.tabpate.defaults import size_panel
from hushtab.methods.tabpate.options import MOST_QUERIES, TabPATEOptions, check_count
from hushtab.methods.tabpate.teachers import backbone_voter, rehearse
from hushtab.outcomes.classes import count_classes
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import DEFAULT_DELTA, Adjacency
from hushtab.privacy.ledger import Ledger
from hushtab.privacy.rows.intake import columns_read
from hushtab.privacy.votes import GNMax, Panel
from hushtab.progress import notice
from hushtab.tables.encode import layout_of
from hushtab.tables.layout import Layout
from hushtab.tables.predictions import encoded_chunks
from hushtab.tables.read.source import open_table
from hushtab.tables.remembering import TrainingTable
from hushtab.tables.schema import Label, Schema

_COUNTS_SHARE = 0.05  # the most that counting takes
_ANSWERS_SHARE = (1 - _COUNTS_SHARE) * (1 - 1e-9)  # a little less, so that rounding never refuses the last


class Answerer:
    """Answers encoded rows. `record` hears of each share of the budget before it is spent, and may refuse."""

    def __init__(
        self,
        curator: Curator,
        layout: Layout,
        options: TabPATEOptions,
        max_answers: int,
        record: Callable[[float], None] = lambda share: None,
    ) -> None:
        check_count("max_answers", max_answers or 0, MOST_QUERIES)
        self._voter = backbone_voter(load_backbone(options.backbone, options.weights), layout, "own rows")
        rehearse(self._voter, layout)
        self._curator, self._layout, self._teachers, self._record = curator, layout, options.teachers, record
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

    Parameters
    ----------
    data : table or path
    schema : Schema
        A complete one, with classes.
    max_answers : int
        The more there are, the noisier each is.
    epsilon, delta, mu, adjacency, person, ledger, partition, purpose, check
        As in `hushtab.PrivateClassifier`, but epsilon or mu must be given.
    backbone, weights
        The teachers' model, as in `hushtab.backbones.load_backbone`.
    teachers : int, optional
        By default, as many as the noisy count of rows allows.

    Attributes
    ----------
    answers_left : int

    Examples
    --------
    >>> dose = np.linspace(0, 1, 600)
    >>> schema = Schema(target="ill", classes=["no", "yes"], columns={"dose": {"min": 0, "max": 1}})
    >>> table = {"dose": dose, "ill": np.where(dose > 0.5, "yes", "no")}
    >>> panel = QueryTime(table, schema, max_answers=10, epsilon=10, teachers=10)
    >>> len(panel.predict({"dose": [0.1, 0.9]})), panel.answers_left
    (2, 8)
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
        partition: str | None = None,
        purpose: str | None = None,
        check: bool = True,
        backbone: str = "icl",
        weights: str | None = None,
        teachers: int | None = None,
    ) -> None:
        terms = PrivacyTerms(
            epsilon=epsilon,
            delta=delta,
            mu=mu,
            adjacency=adjacency,
            person=person,
            ledger=ledger,
            partition=partition,
            purpose=purpose,
            check=check,
        )
        schema.require_classes("Query-Time")
        schema.refuse_directions("Query-Time")
        layout_of(schema)  # refuses an incomplete one
        options = TabPATEOptions(backbone=backbone, weights=weights, teachers=teachers)
        table = MeteredTable(
            open_table(data, expect=columns_read(schema, person)), schema, terms, "query-time"
        )
        self.schema, self.guarantee = table.schema, table.curator.guarantee
        self._answerer = Answerer(table.curator, layout_of(self.schema), options, max_answers, table.charge)
        for caution in self.guarantee.cautions():
            notice(f"Warning: {caution}")

    @property
    def answers_left(self) -> int:
        return self._answerer.left

    def predict(self, rows: object, *, show_values: bool = False) -> list[Label]:
        """Answer each row with a class, and charge the ledger for those answers.

        Parameters
        ----------
        rows : table or path
            The rows to predict. The guarantee does not cover them.
        show_values : bool
            Whether warnings and errors may quote cells.

        Returns
        -------
        list
            A class label for each row.

        Raises
        ------
        BudgetError
            If too few answers are left. Nothing is spent then.
        """
        table, classes = open_table(rows, expect=list(self.schema.columns)), self.schema.classes or []
        parts = [np.empty((0, len(self.schema.columns)))]
        for _, x in encoded_chunks(table, TrainingTable(self.schema), show_values=show_values):
            parts.append(x)
            if sum(map(len, parts)) > MOST_QUERIES:
                raise InputError(
                    f"Query-Time answers at most {MOST_QUERIES:,} rows. Release a model instead."
                )
        return [classes[code] for code in self._answerer.answer(np.concatenate(parts))]
