"""The ROC curve of one attack on one model, in exact counts."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hushtab.arrays import Bools, Floats, Integers


@dataclass(frozen=True)
class Roc:
    """The rows accused as the threshold falls, from none to all. Tied rows are accused together."""

    false: Integers
    true: Integers

    @classmethod
    def of(cls, scores: Floats, member: Bools) -> Self:
        """Higher scores mean "member"."""
        order = np.argsort(-scores)
        ranked = scores[order]
        accused = np.flatnonzero(np.append(ranked[1:] != ranked[:-1], True)) + 1
        true = np.cumsum(member[order])[accused - 1]
        return cls(np.append(0, accused - true), np.append(0, true))

    @property
    def members(self) -> int:
        return int(self.true[-1])

    @property
    def non_members(self) -> int:
        return int(self.false[-1])

    @property
    def auc(self) -> float:
        return float(np.trapezoid(self.true, self.false) / (self.members * self.non_members))

    @property
    def auc_variance(self) -> float:
        """DeLong's estimate. It is zero when the sides do not mix, so one row's worth is the least."""
        auc = self.auc
        beaten = 1 - (self.false[1:] + self.false[:-1]) / (2 * self.non_members)
        beating = (self.true[1:] + self.true[:-1]) / (2 * self.members)
        variance = np.diff(self.true) @ (beaten - auc) ** 2 / self.members**2
        variance += np.diff(self.false) @ (beating - auc) ** 2 / self.non_members**2
        return max(float(variance), min(self.members, self.non_members) ** -2)

    @property
    def advantage(self) -> float:
        """The largest |TPR - FPR| at any threshold. Being the best of many, it is above zero by chance."""
        return float(np.abs(self.true / self.members - self.false / self.non_members).max())

    def reversed(self) -> Self:
        """The curve of the negated scores."""
        return type(self)(self.non_members - self.false[::-1], self.members - self.true[::-1])

    def can_measure(self, rate: float) -> bool:
        """Whether one false alarm fits within `rate`. A rate of zero means that none was seen."""
        return rate == 0 or rate * self.non_members >= 1

    def counts_at(self, rate: float) -> tuple[int, int]:
        """False and true alarms at the lowest threshold whose false-positive rate is within `rate`."""
        last = np.searchsorted(self.false, rate * self.non_members + 1e-9, side="right") - 1
        return int(self.false[last]), int(self.true[last])

    def curve(self, rates: Floats) -> Floats:
        """True-positive rates, for an attacker who breaks ties at random."""
        return np.interp(rates, self.false / self.non_members, self.true / self.members)
