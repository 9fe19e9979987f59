"""What an audit runs, and how thoroughly."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

from hushtab.errors import InputError
from hushtab.privacy.guarantee import Guarantee


@dataclass(frozen=True, kw_only=True)
class AuditPlan:
    """The settings that every kind of audit shares.

    attacks: their names. By default, all that apply to the model, apart from `active`.
    attacker: "attention" shows the attacks a backbone's attention too, and "probabilities" only
        what a service would return.
    queries: how many queries the attacks `crossover` and `jump` each put about a row.
    repeats: how many times members are drawn and the model is fitted to them.
    references: how many complementary pairs of reference models the attacker fits.
    rows: audit a random sample of at most this many rows.
    epsilon, delta: the budget of a release method under audit. For any other model, the budget
        of the private release that is set beside it.
    compare: whether to make and audit that private release.
    seed: fixes the splits, the attacks and the models, but never a release's noise.
    jobs: how many models to fit at once. By default one for each core, up to eight, and one
        for models that PyTorch already spreads over the cores.
    checkpoints: a folder for each finished model's answers, from which a stopped audit resumes.
    """

    attacks: Sequence[str] | None = None
    attacker: str = "attention"
    queries: int = 20
    repeats: int = 5
    references: int = 4
    rows: int | None = None
    epsilon: float = 1.0
    delta: float = 1e-5
    compare: bool = True
    seed: int = 0
    jobs: int | None = None
    checkpoints: str | Path | None = None

    def __post_init__(self) -> None:
        check_at_least("repeats", self.repeats, 1)
        check_at_least("references", self.references, 0)
        check_at_least("queries", self.queries, 10)
        if self.attacker not in ("probabilities", "attention"):
            raise InputError(f"attacker must be 'probabilities' or 'attention', not {self.attacker!r}.")
        check_at_least("seed", self.seed, 0)
        for name, value in (("rows", self.rows), ("jobs", self.jobs)):
            if value is not None:
                check_at_least(name, value, 1)
        Guarantee.request(epsilon=self.epsilon, delta=self.delta)
        if isinstance(self.attacks, str) or (self.attacks is not None and not self.attacks):
            raise InputError("attacks must be a list of one name or more, such as ['rmia', 'lira'].")

    @property
    def guarantee(self) -> Guarantee:
        return Guarantee.request(epsilon=self.epsilon, delta=self.delta)


def check_at_least(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
