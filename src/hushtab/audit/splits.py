"""Who is a member of which model: the splits of an audit."""

from dataclasses import dataclass, field, replace

import numpy as np

from hushtab.arrays import Bools, Integers
from hushtab.audit.protocol import AuditPlan
from hushtab.errors import InputError

LEAST_ROWS = 40
LEAST_PER_SIDE = 10


def _no_rows() -> Integers:
    return np.empty(0, dtype=np.int64)


@dataclass(frozen=True)
class Splits:
    """Row numbers refer to the dataset, and each mask to `pool`."""

    pool: Integers  # rows that some models are fitted to
    population: Integers  # rows that no model sees
    targets: list[Bools]  # the members of each repeat
    references: list[Bools]  # 2i and 2i + 1 are complements, drawn without regard to the targets
    attacked: Integers  # positions in the pool whose membership is to be guessed
    poison: Integers = field(default_factory=_no_rows)  # rows that every model also gets, mislabelled
    poison_labels: Integers = field(default_factory=_no_rows)

    @property
    def candidates(self) -> Integers:
        return self.pool[self.attacked]


def draw_splits(y: Integers, plan: AuditPlan, *, coin_flips: bool = False) -> Splits:
    """Keeps a stratified quarter as the population, and halves the rest afresh for each model.

    With `coin_flips`, each row joins a model independently of the others. A member's world and
    a non-member's then differ by adding one row, which is the case that a guarantee bounds.
    """
    if len(y) < LEAST_ROWS:
        raise InputError(f"An audit needs at least {LEAST_ROWS} labelled rows, and this has {len(y)}.")
    kept_out = _every(4, y, np.random.default_rng([plan.seed, 0]))
    pool = np.flatnonzero(~kept_out)
    random = np.random.default_rng([plan.seed, 1])
    targets = [
        _coin_flips(len(pool), random) if coin_flips else _every(2, y[pool], random)
        for _ in range(plan.repeats)
    ]
    return Splits(pool, np.flatnonzero(kept_out), targets, _pairs(y[pool], plan), np.arange(len(pool)))


def given_splits(y: Integers, member: Bools, plan: AuditPlan) -> Splits:
    """The splits for a model that someone else has fitted to the rows `member`."""
    if min(member.sum(), (~member).sum()) < LEAST_PER_SIDE:
        raise InputError(
            f"An audit needs at least {LEAST_PER_SIDE} labelled members and as many non-members. "
            f"This has {member.sum()} and {(~member).sum()}."
        )
    rows = np.arange(len(y))
    return Splits(rows, _no_rows(), [member], _pairs(y, plan), rows)


def with_poison(splits: Splits, y: Integers, classes: int, seed: int) -> Splits:
    """The active attacker's splits: it plants a mislabelled copy of each row that it asks about.

    A poisoned row takes over the model's answer unless the true row is there to contradict it.
    """
    random = np.random.default_rng([seed, 3])
    count = int(np.clip(len(splits.pool) // 10, LEAST_ROWS, 200))
    attacked = np.sort(random.permutation(len(splits.pool))[:count])
    poison = splits.pool[attacked]
    wrong = (y[poison] + random.integers(1, classes, len(poison))) % classes
    return replace(splits, attacked=attacked, poison=poison, poison_labels=wrong)


def random_half(y: Integers, seed: int) -> Bools:
    """A stratified half that has nothing to do with any model's members."""
    return _every(2, y, np.random.default_rng([seed, 4]))


def _pairs(y: Integers, plan: AuditPlan) -> list[Bools]:
    random = np.random.default_rng([plan.seed, 2])
    halves = [_every(2, y, random) for _ in range(plan.references)]
    return [side for half in halves for side in (half, ~half)]


def _every(step: int, y: Integers, random: np.random.Generator) -> Bools:
    """One row in `step` from each class. Even a class of one row is chosen with that chance."""
    class_order = random.permutation(int(y.max()) + 1)
    order = np.lexsort((random.random(len(y)), class_order[y]))
    chosen = np.zeros(len(y), dtype=bool)
    chosen[order[random.integers(step) :: step]] = True
    return chosen


def _coin_flips(rows: int, random: np.random.Generator) -> Bools:
    return random.random(rows) < 0.5
