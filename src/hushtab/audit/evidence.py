"""What an attacker has seen of the target and of its own reference models."""

from dataclasses import dataclass

from hushtab.arrays import Bools, Floats, Integers


@dataclass(frozen=True)
class Observation:
    """One model's answers. The first axis runs over the candidates unless it says otherwise."""

    confidence: Floats  # in the true label
    population_confidence: Floats  # [population]
    correct: Bools
    peaks: Floats | None = None  # as in `Answers`
    layers: Integers | None = None
    flagged: Bools | None = None
    robustness: Floats | None = None
    signals: Floats | None = None  # [the row, then each nudge; candidates; signals]
    crossover: Floats | None = None  # [candidates, signals], as is the next
    jump: Floats | None = None
    fit_seconds: float = 0.0
    query_seconds: float = 0.0
    label_only_seconds: float = 0.0
    nudged_seconds: float = 0.0
    probabilities: Floats | None = None  # [candidates, classes]: kept for targets, to measure utility


@dataclass(frozen=True)
class Evidence:
    """All that an attack is given. The targets' members are not in it, so nothing can be tuned on them."""

    targets: list[Observation]  # one for each repeat
    references: list[Observation]  # 2i and 2i + 1 have complementary members
    reference_members: Bools  # [references, candidates]
    labels: Integers | None = None  # of the candidates, then the population; without them, all are one class
