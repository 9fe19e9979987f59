"""Real releases of made-up tables, with a tap on the curator's door.

The tap finds the stages: whatever a method asks is attacked, whether or not anyone thought to list it.
"""

import io
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from hushtab.methods.interface import Options
from hushtab.privacy.curator import Curator, Mechanism
from hushtab.privacy.ledger import Ledger
from hushtab.privacy.queries import Sum
from hushtab.privacy.rows.sources import RowSource
from hushtab.release.build import make_release
from hushtab.release.manifest import Release
from hushtab.release.plan import Plan
from hushtab.tables.read.source import Table, open_table
from hushtab.tables.schema import Column, Schema

WILD_ROWS = 48
_MU = 4  # so that a small table earns the steps that methods keep for large ones
_SCHEMA = Schema(
    target="outcome",
    columns={"dose": Column(), "count": Column(min=0, max=10**9), "ward": Column(), "note": Column()},
)


@dataclass(frozen=True)
class Question:
    """One passage through the door."""

    query: Sum | Mechanism[Any]
    answer: Any
    rows: RowSource
    curator: Curator
    mu: float  # what it cost
    charged_mu: float  # what the ledger held by then


@dataclass(frozen=True)
class Setting:
    method: str
    options: Options = field(default_factory=dict)
    rows: int = 600


@dataclass(frozen=True)
class Rehearsal:
    setting: Setting
    questions: list[Question]
    release: Release


def rehearse(setting: Setting, script: Sequence[Question] = ()) -> Rehearsal:
    """Releases with discovery and a holdout.

    Given the `script` of an earlier rehearsal, it releases another, smaller table, and the method hears the
    script's answers in place of its own.
    """
    table = _made_up_table(setting.rows * 4 // 5, seed=1) if script else _made_up_table(setting.rows, seed=0)
    method, options = setting.method, setting.options
    with tempfile.TemporaryDirectory() as folder, redirect_stderr(io.StringIO()):
        ledger = Ledger.create(Path(folder, "ledger"), mu=10 * _MU)  # never the user's
        plan = Plan(mu=_MU, method=method, options=options, ledger=ledger, check=False, holdout=0.3)
        with _Tap(ledger, script).installed() as questions:
            return Rehearsal(setting, questions, make_release(table, _SCHEMA, plan))


def _made_up_table(rows: int, seed: int) -> Table:
    """Each column needs another kind of discovery. The first rows are wild, to serve as canaries."""
    random = np.random.default_rng(seed)
    dose, count = random.normal(50 + 9 * seed, 10, rows), random.normal(7e6, 2e4, rows)
    ward = random.choice(["north", "south", "east"], rows)
    outcome = np.digitize(dose + 9 * (ward == "north") + random.normal(-9 * seed, 4, rows), [48, 58])
    dose[:WILD_ROWS] *= random.choice([-1e9, 0.2, 0.5, 1.5, 1e9, np.nan], WILD_ROWS)
    count[: WILD_ROWS // 2] *= random.choice([-1, 0.99, 1.01, 1e9, np.nan], WILD_ROWS // 2)
    ward[:WILD_ROWS:5] = ""
    outcome[:WILD_ROWS] = random.integers(3, size=WILD_ROWS)
    notes = [f"note {seed} {row}" for row in range(rows)]
    labels = np.array(["low", "middle", "high"])[outcome]
    return open_table({"dose": dose, "count": count, "ward": ward, "note": notes, "outcome": labels})


class _Tap:
    """Listens on its own thread alone, so a release that runs on another is left as it is."""

    def __init__(self, ledger: Ledger, script: Sequence[Question]) -> None:
        self._ledger, self._script, self._thread = ledger, script, threading.get_ident()
        self._questions: list[Question] = []

    @contextmanager
    def installed(self) -> Iterator[list[Question]]:
        real_ask, real_run = Curator.ask_together, Curator.run

        def ask_together(curator: Curator, *requests: tuple[Sum, float]) -> list[Any]:
            answers = real_ask(curator, *requests)
            return [
                self._hear(curator, *each, answer) for each, answer in zip(requests, answers, strict=True)
            ]

        def run(curator: Curator, mechanism: Mechanism[Any], share: float, *more: Any, **named: Any) -> Any:
            return self._hear(curator, mechanism, share, real_run(curator, mechanism, share, *more, **named))

        with patch.multiple(Curator, ask_together=ask_together, run=run):
            yield self._questions

    def _hear(self, curator: Curator, query: Sum | Mechanism[Any], share: float, answer: Any) -> Any:
        if threading.get_ident() != self._thread:
            return answer
        place, charged = len(self._questions), self._ledger.statement()["spent"]["mu"]
        cost = curator.mu * float(share) ** 0.5
        self._questions.append(Question(query, deepcopy(answer), curator._source, curator, cost, charged))
        if place >= len(self._script) or not _alike(self._script[place].query, query):
            return answer
        scripted = deepcopy(self._script[place].answer)
        return answer._replace(value=scripted.value) if isinstance(query, Sum) else scripted


def _alike(one: Sum | Mechanism[Any], other: Sum | Mechanism[Any]) -> bool:
    return type(one) is type(other) and getattr(one, "shape", None) == getattr(other, "shape", None)
