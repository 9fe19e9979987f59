"""What each step of discovery spends. Every step takes budget from the fit, so each buys just enough."""

from typing import NamedTuple


class Price(NamedTuple):
    """A step's share of mu squared: `rate` times its bound over the signal, kept within two limits."""

    rate: float
    least: float
    most: float

    def share(self, bound: float, rows: float, mu: float) -> float:
        return float(min(max(self.rate * bound / (rows * mu), self.least), self.most))


class Precision(NamedTuple):
    """A step that buys noise of `wanted` times the row count. It is skipped if `most` leaves it `useless`."""

    wanted: float
    useless: float
    most: float

    def share(self, bound: float, rows: float, mu: float) -> float | None:
        noise_at_full_budget = bound / (rows * mu)
        if noise_at_full_budget > self.useless * self.most**0.5:
            return None
        return float(min(max((noise_at_full_budget / self.wanted) ** 2, _LEAST_SHARE), self.most))


_LEAST_SHARE = 0.001
COUNT_SHARE = 0.01
CLASSES = Price(30, 0.02, 0.25)  # the dearest, since a class that is missed loses all its rows
CLASSES_SHARE_OF_DELTA = 0.5  # of the extra delta; levels and units get the rest
OUTCOME = Price(9, 0.003, 0.1)  # of its range: a wrong one would spoil the whole model
WEIGHTS = Price(20, 0.005, 0.1)
TYPES = Price(3.5, 0.003, 0.15)
LEVELS = Price(10, 0.01, 0.12)
REPEATS = Price(10, 0.01, 0.08)
UNITS = Price(10, 0.005, 0.05)
RANGES = Price(7, 0.005, 0.05)  # of measurements, whose cells the first histogram could not read
COUNTS = Precision(0.004, 0.025, 0.02)
SERIALS = Precision(0.015, 0.035, 0.03)


class Prices(NamedTuple):
    """Those that a caller may raise, if it needs more of what they buy than a model does."""

    outcome: Price = OUTCOME
    types: Price = TYPES
    levels: Price = LEVELS


FOR_A_MODEL = Prices()
