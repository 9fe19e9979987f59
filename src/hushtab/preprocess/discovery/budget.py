"""What each step of discovery spends. Every step takes budget from the fit, so each buys just enough."""

from typing import NamedTuple


class Price(NamedTuple):
    """A step's share of mu squared: `rate` times its bound over the signal, kept within two limits."""

    rate: float
    least: float
    most: float

    def share(self, bound: float, rows: float, mu: float) -> float:
        return float(min(max(self.rate * bound / (rows * mu), self.least), self.most))


COUNT_SHARE = 0.01
CLASSES = Price(30, 0.02, 0.25)  # the dearest, since a class that is missed loses all its rows
TYPES = Price(3.5, 0.003, 0.15)
LEVELS = Price(10, 0.01, 0.12)
REPEATS = Price(10, 0.01, 0.08)
