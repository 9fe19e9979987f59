"""Attacks on the curator itself, with queries whose rows break their bound on purpose."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hushtab.access import internal_curator
from hushtab.arrays import Floats, Integers
from hushtab.audit.verify.canary import attack, attack_sum
from hushtab.audit.verify.checks import Check, CheckResult, Repeats
from hushtab.errors import BudgetError
from hushtab.preprocess.counts import RowCount
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.one_hot import OneHot
from hushtab.privacy.parts import PART_ROWS
from hushtab.privacy.queries import SHARDS, OuterSum, Rows, SparseSum, VectorSum
from hushtab.privacy.rows.sources import LocalRows

_WIDTH = 9  # each entry is cut to the bound anyway, so an unclipped row would be three times too long


@dataclass(frozen=True)
class RawVectors(VectorSum):
    bound = 1.0
    shape = (_WIDTH,)

    def vectors(self, rows: Rows) -> Floats:
        return rows.x


@dataclass(frozen=True)
class RawEntries(SparseSum):
    bound = 1.0
    shape = (_WIDTH,)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        return np.tile(np.arange(_WIDTH), (len(rows), 1)), rows.x


@dataclass(frozen=True)
class RawProducts(OuterSum):
    bound = 1.0
    shape = (3, _WIDTH - 3)

    def factors(self, rows: Rows) -> tuple[Floats, Floats]:
        return rows.x[:, :3], rows.x[:, 3:]


@dataclass(frozen=True)
class RawCells(OuterSum):
    """Each row adds its values to one cell of each of two grids."""

    bound = 1.0
    shape = (_WIDTH, 3)

    def factors(self, rows: Rows) -> tuple[Floats, OneHot]:
        return rows.x, OneHot(np.zeros((len(rows), 2), np.int64), np.array([2, 1]))


@dataclass(frozen=True)
class LongProducts(RawProducts):
    """Each row may be four times as long as a person's mean."""

    row_bound = 4.0


def curator_checks() -> list[Check]:
    nobody, long, many = _table(), _table(5.0), 3 * PART_ROWS + 1
    person = Guarantee.request(mu=1, unit="person")
    replaced = Guarantee.request(mu=1, adjacency="replace-one")
    attacks: dict[str, Callable[[Repeats], CheckResult]] = {
        "a vector past its bound": partial(attack_sum, RawVectors(), (nobody, long)),
        "a histogram row past its bound": partial(attack_sum, RawEntries(), (nobody, long)),
        "an outer product past its bound": partial(attack_sum, RawProducts(), (nobody, long)),
        "a row in several cells past its bound": partial(attack_sum, RawCells(), (nobody, long)),
        "an infinite row": partial(attack_sum, RawVectors(), (nobody, _table(np.inf))),
        "a person with 20 rows": partial(
            attack_sum, RawVectors(), (nobody, _table(*[5.0] * 20, persons=[0] * 20)), claim=person
        ),
        "a person's mean past its bound": partial(
            attack_sum, LongProducts(), (nobody, _table(*[5.0] * 20, persons=[0] * 20)), claim=person
        ),
        "a person in several parts": partial(
            attack_sum, LongProducts(), (nobody, _table(*[5.0] * many, persons=[0] * many)), claim=person
        ),
        "a row replaced by its opposite": partial(
            attack_sum, RawVectors(), (_table(-5.0), long), claim=replaced
        ),
        "asking until refused": partial(attack, _counts_until_refused, (nobody, long)),
        "samples and the whole table together": partial(attack, _counts_with_samples, (nobody, long)),
        "a holdout shares no unit": _holdout_is_disjoint,
        "samples share no unit": _samples_are_disjoint,
    }
    return [Check("curator", name, run) for name, run in attacks.items()]


def _table(*values: float, persons: list[int] | None = None) -> LocalRows:
    x = np.outer(values, np.ones(_WIDTH))
    return LocalRows.of_arrays(x, np.zeros(len(x), np.int64), None if persons is None else np.array(persons))


def _counts_until_refused(curator: Curator) -> bool:
    """Counts the rows with all the budget there is, across a recoding, and weighs the counts together."""
    answers = [curator.ask(RowCount(), 0.75)]
    curator.recode(lambda block: [block])
    try:
        while len(answers) < 16:
            answers.append(curator.ask(RowCount(), 0.5))
    except BudgetError:
        pass
    return bool(sum((answer.value[0] - 0.5) / answer.sigma**2 for answer in answers) > 0)


def _counts_with_samples(curator: Curator) -> bool:
    """Counts the rows in several samples of every shard, and again with what the curator says is left."""
    answers = [curator.split(0.1, 1, SHARDS, "counts")[0].ask(RowCount(), 1.0) for _ in range(6)]
    answers.append(curator.ask(RowCount(), curator.remaining))
    return bool(sum((answer.value[0] - 0.5) / answer.sigma**2 for answer in answers) > 0)


def _holdout_is_disjoint(_: Repeats) -> CheckResult:
    """Under noise of deviation 0.001, each side must count one person of 8 rows wholly or not at all."""
    splits, faulty = 40, 0
    for _split in range(splits):
        kept = internal_curator(
            _table(*[1.0] * 8, persons=[0] * 8), Guarantee.request(mu=1000, unit="person")
        )
        counts = [side.ask(RowCount(), 1.0).value[0] for side in (kept, kept.set_aside(0.5))]
        faulty += not np.allclose(sorted(counts), [0, 1], atol=0.05)
    return CheckResult(not faulty, f"a person was on both sides, or neither, in {faulty} of {splits} splits")


def _samples_are_disjoint(_: Repeats) -> CheckResult:
    """Likewise, just one of the curators that a split makes must count a row, or a person of many rows."""
    splits, faulty, many = 20, 0, 2 * PART_ROWS + 1
    for split in range(splits):
        table = _table(*[1.0] * many, persons=[0] * many) if split % 2 else _table(1.0)
        whole = internal_curator(table, Guarantee.request(mu=1000, unit="person" if split % 2 else "row"))
        counts = [each.ask(RowCount(), 1.0).value[0] for each in whole.split(1.0, 4, SHARDS // 4, "counts")]
        faulty += whole.remaining > 0 or not np.allclose(sorted(counts), [0, 0, 0, 1], atol=0.05)
    return CheckResult(not faulty, f"a unit was not in just one paid sample in {faulty} of {splits} splits")
