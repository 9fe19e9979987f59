"""What an audit runs, and how thoroughly."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path

from hushtab.access import epsilon_or_default
from hushtab.errors import InputError
from hushtab.privacy.guarantee import Guarantee


@dataclass(frozen=True, kw_only=True)
class AuditPlan:
    """The settings that every kind of audit shares.

    Parameters
    ----------
    attacks : list of str, optional
        By default, all that apply to the model, apart from `active`. With fewer, no verdict is "low".
    attacker : "attention" or "probabilities"
        Whether attacks see a backbone's attention too, or only what a service would return.
    queries : int, default 20
        How many queries the attacks `crossover` and `jump` each put about a row.
    person : str or int, optional
        The column of person IDs. People are then split and scored whole, and a release protects people.
    by : str or int, optional
        A column whose levels each get a verdict, as the classes do.
    repeats : int, default 5
        How many times members are drawn and the model is fitted to them.
    references : int, default 4
        How many complementary pairs of reference models the attacker fits.
    rows : int, optional
        Audit a random sample of at most this many rows.
    epsilon, delta, mu : float
        The budget of a release method under audit, or of the private release that is set beside any other
        model: epsilon at delta, or mu in Gaussian DP. With neither, epsilon is 1.
    compare : bool, default True
        Whether to make and audit that private release.
    seed : int, default 0
        Fixes the splits, the attacks and the models, but never a release's noise.
    jobs : int, optional
        How many models to fit at once. By default one for each core, up to eight, and one
        for models that PyTorch already spreads over the cores.
    checkpoints : path, optional
        A folder for each finished model's answers, from which a stopped audit resumes.

    Examples
    --------
    >>> plan = AuditPlan(person="patient_id", by="ward", repeats=10)
    >>> round(plan.guarantee.mu, 3)
    0.268
    """

    attacks: Sequence[str] | None = None
    attacker: str = "attention"
    queries: int = 20
    person: str | int | None = None
    by: str | int | None = None
    repeats: int = 5
    references: int = 4
    rows: int | None = None
    epsilon: float | None = None
    delta: float = 1e-5
    mu: float | None = None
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
        object.__setattr__(self, "epsilon", epsilon_or_default(self.epsilon, self.mu))
        _ = self.guarantee  # a bad budget is refused now
        if not all(isinstance(column, str | int | None) for column in (self.person, self.by)):
            raise InputError("person and by each take the name of one column, or its position in an array.")
        if isinstance(self.attacks, str) or (self.attacks is not None and not self.attacks):
            raise InputError("attacks must be a list of one name or more, such as ['rmia', 'lira'].")

    @property
    def guarantee(self) -> Guarantee:
        return Guarantee.request(epsilon=self.epsilon, delta=self.delta, mu=self.mu)


def check_at_least(name: str, value: object, least: int) -> None:
    if not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
