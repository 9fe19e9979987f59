"""Real releases of made-up tables, with an observer on the curator.

The observer finds the stages: whatever a method asks is attacked, whether or not anyone thought to list it.
"""

import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from hushtab.access import PrivacyTerms
from hushtab.analysis.describing.build import make_summary
from hushtab.analysis.describing.summary import Summary
from hushtab.arrays import Integers
from hushtab.methods.interface import Options
from hushtab.privacy.curator import Exchange
from hushtab.privacy.guarantee import Unit
from hushtab.privacy.ledger import Ledger
from hushtab.privacy.parts import PART_ROWS
from hushtab.privacy.queries import Sum
from hushtab.progress import LOG
from hushtab.release.build import make_release
from hushtab.release.manifest import Release
from hushtab.tables.read.source import Table, open_table
from hushtab.tables.schema import Column, Schema

WILD_ROWS = 48
DESCRIBE = "describe"  # it spends as a method does, and is verified as one
_MU = 4  # so that a small table earns the steps that methods keep for large ones
_SCHEMA = Schema(
    target="outcome",
    columns={name: Column() for name in ("dose", "ward", "note", "flag", "serial")}
    | {"count": Column(min=0, max=10**9), "grade": Column(values=[1, 2, 3])},
)
_SCHEMAS = {"class": _SCHEMA} | {
    outcome["type"]: Schema(
        target=target, outcome=outcome, weight={"column": "weight"}, columns={"dose": {}, "ward": {}}
    )
    for target, outcome in {
        "pressure": {"type": "number"},
        "visits": {"type": "count", "exposure": "years"},
        "days": {"type": "survival", "event": "died"},
    }.items()
}


@dataclass(frozen=True)
class Setting:
    method: str
    options: Options = field(default_factory=dict)
    rows: int = 600
    outcome: str = "class"  # any other is weighted too
    by: str | None = None  # if given, the table is described by this column, and no model is fitted
    by_person: bool = False


@dataclass(frozen=True)
class Rehearsal:
    setting: Setting
    exchanges: list[Exchange]
    charged_mu: float  # what the ledger held by the first of them
    release: Release | Summary
    claimed_mu: float


class Replay:
    """An observer that keeps every exchange, and answers from `script` wherever the queries match it."""

    def __init__(self, script: Sequence[Exchange] = ()) -> None:
        self._script, self.exchanges = script, list[Exchange]()

    def __call__(self, exchange: Exchange) -> Any:
        query, answer, place = exchange.query, exchange.answer, len(self.exchanges)
        self.exchanges.append(exchange._replace(answer=deepcopy(answer)))
        if place >= len(self._script) or type(self._script[place].query) is not type(query):
            return answer
        scripted = deepcopy(self._script[place].answer)
        if not isinstance(query, Sum):
            return scripted
        return answer._replace(value=scripted.value) if scripted.value.shape == answer.value.shape else answer


def rehearse(setting: Setting, script: Sequence[Exchange] = ()) -> Rehearsal:
    """Releases with discovery and a holdout, or describes with discovery.

    Given the `script` of an earlier rehearsal, it releases another, smaller table, and the method hears the
    script's answers in place of its own.
    """
    rows, seed = (setting.rows * 4 // 5, 1) if script else (setting.rows, 0)
    table, person = made_up_table(rows, seed, setting.by_person), "who" if setting.by_person else None
    replay, charged = Replay(script), list[float]()
    unit: Unit = "person" if person else "row"
    with tempfile.TemporaryDirectory() as folder, quietly():
        ledger = Ledger.create(Path(folder, "ledger"), mu=10 * _MU, unit=unit)  # never the user's

        def observe(exchange: Exchange) -> Any:
            if not charged:
                charged.append(ledger.statement()["spent"]["mu"])
            return replay(exchange)

        terms = PrivacyTerms(mu=_MU, person=person, ledger=ledger, check=False, observer=observe)
        if setting.by:
            summary = make_summary(table, _SCHEMAS[setting.outcome], terms, setting.by)
            return Rehearsal(setting, replay.exchanges, charged[0], summary, summary.guarantee.mu)
        terms = replace(terms, holdout=0.3)
        release = make_release(table, _SCHEMAS[setting.outcome], terms, setting.method, setting.options)
    return Rehearsal(setting, replay.exchanges, charged[0], release, release.manifest.guarantee.mu)


@contextmanager
def quietly() -> Iterator[None]:
    """Drops this thread's notices, which would be about a made-up table."""
    thread = threading.get_ident()
    LOG.addFilter(of_others := lambda record: record.thread != thread)
    try:
        yield
    finally:
        LOG.removeFilter(of_others)


def made_up_table(rows: int, seed: int, by_person: bool = False) -> Table:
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
    flag = np.append(5.0 ** np.arange(1, 9), random.integers(2, size=rows - 8))
    grade = np.append(np.full(10, 3), random.integers(1, 3, rows - 10))  # the third is too rare to be sure of
    columns = {"dose": dose, "count": count, "ward": ward, "note": notes, "flag": flag}
    columns |= {"grade": grade}
    columns |= {"serial": np.arange(rows), "outcome": labels} | _outcomes(outcome, random)
    return open_table(_with_persons(columns, rows) if by_person else columns)


def _with_persons(columns: dict[str, Any], rows: int) -> dict[str, Any]:
    """Two rows each. Most wild rows' persons have copies of them at the table's end, and one has hundreds."""
    copied = np.concatenate(
        [np.tile(np.flatnonzero(np.arange(WILD_ROWS) % 4), 2), np.ones(PART_ROWS, np.int64)]
    )
    source = np.append(np.arange(rows - len(copied)), copied)
    who = np.where(source < WILD_ROWS, source, WILD_ROWS + source // 2)
    return {name: np.asarray(values)[source] for name, values in columns.items()} | {"who": who}


def _outcomes(severity: Integers, random: np.random.Generator) -> dict[str, Any]:
    """The columns of the other outcomes. Wild rows have the full weight, so that they reach each bound."""
    rows, years = len(severity), random.uniform(0.5, 2, len(severity))
    columns = {
        "pressure": random.normal(120 + 10 * severity, 10),
        "visits": random.poisson(years * (1 + severity)).astype(float),
        "days": random.exponential(900 / (1 + severity)),
        "years": years,
    }
    for values in columns.values():
        values[:WILD_ROWS] *= random.choice([1e-9, 0.3, 1, 4, 1e9], WILD_ROWS)
    weight = random.choice([1.0, 2.0], rows)
    weight[:WILD_ROWS] = 2.0 ** np.arange(1, WILD_ROWS + 1)  # each alone in its bin, so that all are clipped
    return columns | {"died": random.integers(2, size=rows), "weight": weight}
