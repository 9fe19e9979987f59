"""The privacy filter: shares of mu squared, counted exactly, under a cap fixed beforehand.

Each share may depend on earlier noisy answers. The whole is still mu-GDP as long as the shares never
pass the cap (Smith and Thakurta 2022).
"""

import math
import os
import threading
from fractions import Fraction

from hushtab.errors import BudgetError


class PrivacyFilter:
    """One whole, handed out in shares."""

    def __init__(self) -> None:
        self._left = Fraction(1)
        self._process, self._lock = os.getpid(), threading.Lock()  # a lock cannot be pickled or copied either

    @property
    def remaining(self) -> float:
        """Rounded down, so that it can always be spent."""
        left = float(self._left)
        return left if Fraction(left) <= self._left else math.nextafter(left, 0)

    def refuse_fork(self) -> None:
        """A forked process has a copy of the filter, and would spend the same shares again."""
        if os.getpid() != self._process:
            raise BudgetError(
                "This privacy budget belongs to the process that made it, and a fork cannot spend it too. "
                "Ask from that process, or release a model, which any number of processes may use."
            )

    def spend(self, *shares: float) -> None:
        """Takes all the shares, or none."""
        self.refuse_fork()
        with self._lock:
            if not all(0 < share <= 1 for share in shares) or sum(map(Fraction, shares)) > self._left:
                raise BudgetError(f"Cannot spend shares {shares} of the budget: {self.remaining} is left.")
            self._left -= sum(map(Fraction, shares))
