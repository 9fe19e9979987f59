"""What a check is, and how many are run under one limit on false alarms."""

from collections.abc import Callable
from dataclasses import dataclass

FALSE_ALARMS = 0.001  # over all checks together
NEGLIGIBLE = 1e-10  # the false alarms of a check that needs no share of those


@dataclass(frozen=True)
class Repeats:
    runs: int  # on each of the two neighbours
    false_alarm: float  # the most that one check may have

    @classmethod
    def among(cls, checks: int, runs: int) -> "Repeats":
        return cls(runs, FALSE_ALARMS / checks)


@dataclass(frozen=True)
class CheckResult:
    passed: bool
    evidence: str


@dataclass(frozen=True)
class Check:
    stage: str
    name: str
    run: Callable[[Repeats], CheckResult]
