"""The privacy filter: shares of mu squared, counted exactly, under a cap fixed beforehand.

Each share may depend on earlier noisy answers. The whole is still mu-GDP as long as the shares never
pass the cap (Smith and Thakurta 2022).
"""

import math
from fractions import Fraction

from hushtab.errors import BudgetError


class PrivacyFilter:
    """One whole, handed out in shares."""

    def __init__(self) -> None:
        self._left = Fraction(1)

    @property
    def remaining(self) -> float:
        """Rounded down, so that it can always be spent."""
        left = float(self._left)
        return left if Fraction(left) <= self._left else math.nextafter(left, 0)

    def spend(self, *shares: float) -> None:
        """Takes all the shares, or none."""
        if not all(0 < share <= 1 for share in shares) or sum(map(Fraction, shares)) > self._left:
            raise BudgetError(f"Cannot spend shares {shares} of the budget: {self.remaining} is left.")
        self._left -= sum(map(Fraction, shares))
