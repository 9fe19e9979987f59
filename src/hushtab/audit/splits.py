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
    persons: Integers | None = None  # [dataset]: a person's rows are always on one side, and scored together
    is_given: bool = False  # whether the user chose the members, and not chance
    shared_persons: float = 0.0  # the share of given non-member rows whose person is a member

    @property
    def candidates(self) -> Integers:
        return self.pool[self.attacked]


def draw_splits(
    y: Integers, plan: AuditPlan, *, coin_flips: bool = False, persons: Integers | None = None
) -> Splits:
    """Keeps a stratified quarter as the population, and halves the rest afresh for each model.

    With `coin_flips`, each person joins a model independently of the others. A member's world and
    a non-member's then differ by adding one person, which is the case that a guarantee bounds.
    """
    labels, person = _people(y, persons)
    if len(labels) < LEAST_ROWS:
        raise InputError(
            f"An audit needs at least {LEAST_ROWS} {_unit(persons)}, and this has {len(labels)}."
        )
    kept_out = _every(4, labels, np.random.default_rng([plan.seed, 0]))[person]
    pool = np.flatnonzero(~kept_out)
    labels, person = _people(y[pool], person[pool])
    random = np.random.default_rng([plan.seed, 1])
    targets = [
        (_coin_flips(len(labels), random) if coin_flips else _every(2, labels, random))[person]
        for _ in range(plan.repeats)
    ]
    references = _pairs(labels, person, plan)
    return Splits(pool, np.flatnonzero(kept_out), targets, references, np.arange(len(pool)), persons=persons)


def given_splits(y: Integers, member: Bools, plan: AuditPlan, persons: Integers | None = None) -> Splits:
    """The splits for a model that someone else has fitted to the rows `member`.

    A member's other rows are no non-members, so they are left out, if that leaves enough to audit.
    """
    pool, shared = np.arange(len(y)), np.zeros(len(y), dtype=bool)
    if persons is not None:
        shared = ~member & np.isin(persons, persons[member])
        if len(np.unique(persons[~member & ~shared])) >= LEAST_PER_SIDE:
            pool = pool[~shared]
        persons = 2 * persons + member
    labels, person = _people(y[pool], None if persons is None else persons[pool])
    sides = [len(np.unique(person[member[pool] == side])) for side in (True, False)]
    if min(sides) < LEAST_PER_SIDE:
        raise InputError(
            f"An audit needs at least {LEAST_PER_SIDE} {_unit(persons)} as members, and as many as "
            f"non-members. This has {sides[0]} and {sides[1]}."
        )
    splits = Splits(pool, _no_rows(), [member[pool]], _pairs(labels, person, plan), np.arange(len(pool)))
    return replace(splits, persons=persons, is_given=True, shared_persons=float(shared[~member].mean()))


def with_poison(splits: Splits, y: Integers, classes: int, seed: int) -> Splits:
    """The active attacker's splits: it plants a mislabelled copy of each row that it asks about.

    A poisoned row takes over the model's answer unless the true row is there to contradict it. But a
    model that checks itself on its own rows, as `icl` does, would learn from those contradictions to
    distrust an exact match. So as many other rows are planted twice each, with labels that agree.
    """
    random = np.random.default_rng([seed, 3])
    count = int(np.clip(len(splits.pool) // 10, LEAST_ROWS, 200))
    attacked = np.sort(random.permutation(len(splits.pool))[:count])
    poison = np.concatenate([splits.pool[attacked], random.permutation(splits.population)[:count]])
    wrong = (y[poison] + random.integers(1, classes, len(poison))) % classes
    poison, wrong = (np.concatenate([part, part[len(attacked) :]]) for part in (poison, wrong))
    return replace(splits, attacked=attacked, poison=poison, poison_labels=wrong)


def random_half(y: Integers, seed: int) -> Bools:
    """A stratified half that has nothing to do with any model's members."""
    return _every(2, y, np.random.default_rng([seed, 4]))


def _people(y: Integers, persons: Integers | None) -> tuple[Integers, Integers]:
    """Each person's stratum, which is their rarest class, and each row's person, numbered from 0."""
    if persons is None:
        return y, np.arange(len(y))
    rarest_first = np.argsort(np.bincount(y)[y], kind="stable")
    people, first = np.unique(persons[rarest_first], return_index=True)
    return y[rarest_first[first]], np.searchsorted(people, persons)


def _unit(persons: Integers | None) -> str:
    return "labelled rows" if persons is None else "people"


def _pairs(labels: Integers, person: Integers, plan: AuditPlan) -> list[Bools]:
    random = np.random.default_rng([plan.seed, 2])
    halves = [_every(2, labels, random)[person] for _ in range(plan.references)]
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
