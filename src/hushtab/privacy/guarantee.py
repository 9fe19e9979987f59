"""Gaussian differential privacy (mu-GDP; Dong, Roth and Su 2022), and its (epsilon, delta) reading."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Literal, get_args

from scipy.special import log_ndtr

from hushtab.errors import InputError

Adjacency = Literal["add-remove", "replace-one"]
Unit = Literal["row", "person"]

DEFAULT_DELTA = 1e-5
MAX_EPSILON = 1e6  # noise.py's argument for the discrete Gaussian needs an upper limit
MIN_MU = 1e-7  # below this, the noise would not fit in 64 bits
MIN_DELTA = 1e-100
DISCOVERY_SHARE_OF_DELTA = 0.1
_MARGIN = 1 - 1e-7  # on delta: far more than floating-point error, far less than anyone would notice


def delta_for(mu: float, epsilon: float) -> float:
    """The least delta for which mu-GDP implies (epsilon, delta)-DP."""
    upper = float(log_ndtr(mu / 2 - epsilon / mu))
    lower = epsilon + float(log_ndtr(-mu / 2 - epsilon / mu))
    return -math.exp(upper) * math.expm1(min(lower - upper, 0.0))


def mu_for(epsilon: float, delta: float) -> float:
    """The largest mu that gives (epsilon, delta)-DP, rounded down."""
    return _last_safe(lambda mu: delta_for(mu, epsilon) <= delta * _MARGIN, safe=1e-12, unsafe=1e4)


def epsilon_for(mu: float, delta: float) -> float:
    """The least epsilon that mu-GDP gives at this delta, rounded up. Never negative."""
    if mu == 0 or delta_for(mu, 0.0) <= delta * _MARGIN:
        return 0.0
    enough = mu * (mu / 2 + 40)  # delta is below 1e-300 there
    return _last_safe(lambda epsilon: delta_for(mu, epsilon) <= delta * _MARGIN, safe=enough, unsafe=0.0)


def _last_safe(is_safe: Callable[[float], bool], safe: float, unsafe: float) -> float:
    """Bisects, and always returns a point on the safe side."""
    while (middle := (safe + unsafe) / 2) not in (safe, unsafe):
        safe, unsafe = (middle, unsafe) if is_safe(middle) else (safe, middle)
    return safe


@dataclass(frozen=True)
class Guarantee:
    """mu-GDP except with probability `extra_delta`, and so (epsilon, delta)-DP. Delta includes it."""

    epsilon: float
    delta: float
    mu: float
    extra_delta: float = 0.0
    adjacency: Adjacency = "add-remove"
    unit: Unit = "row"

    @classmethod
    def request(
        cls,
        *,
        epsilon: float | None = None,
        delta: float = DEFAULT_DELTA,
        mu: float | None = None,
        adjacency: Adjacency = "add-remove",
        unit: Unit = "row",
        discovers_keys: bool = False,
    ) -> "Guarantee":
        """Checks a user's budget, given as epsilon or as mu, and works out the other."""
        if adjacency not in get_args(Adjacency):
            raise InputError(f"The adjacency must be 'add-remove' or 'replace-one', not {adjacency!r}.")
        if not (_is_number(delta) and MIN_DELTA <= delta < 1):
            raise InputError(f"Delta must be at least {MIN_DELTA} and below 1, not {delta!r}. Try 1e-5.")
        # As plain values: a subclass could carry anything into a fitted estimator.
        delta, adjacency = float(delta), "add-remove" if adjacency == "add-remove" else "replace-one"
        extra = delta * DISCOVERY_SHARE_OF_DELTA if discovers_keys else 0.0
        if (epsilon is None) == (mu is None):
            raise InputError("Give the privacy budget once: as epsilon (1 is a common choice) or as mu.")
        if mu is None:
            epsilon = _positive("Epsilon", epsilon, MAX_EPSILON)
            mu = mu_for(epsilon, delta - extra)
        else:
            mu = _positive("Mu", mu, 1000)
            epsilon = epsilon_for(mu, delta - extra)
        if mu < MIN_MU:
            raise InputError(f"This budget is too small to use (mu below {MIN_MU}). Raise epsilon or delta.")
        return cls(epsilon, delta, mu, extra, adjacency, unit)

    @property
    def steps(self) -> int:
        """How many additions and removals lie between neighbours. Mechanisms run at mu over this."""
        return 2 if self.adjacency == "replace-one" else 1

    def cautions(self) -> list[str]:
        """What a user should hear about an unusual budget."""
        found = []
        if self.mu < mu_for(0.02, DEFAULT_DELTA):
            found.append(
                f"Epsilon {self.epsilon:.3g} is tiny: the model is uninformative unless the table is huge."
            )
        if self.epsilon > 20:
            found.append(f"Epsilon {self.epsilon:.3g} is barely private. Values from 0.3 to 10 are usual.")
        if self.delta > 1e-3:
            found.append(
                f"Delta {self.delta:.3g} is large: it is the chance that the bound fails. "
                "Keep it well below one over the number of rows."
            )
        return found


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _positive(name: str, value: float | None, largest: float) -> float:
    if value is None or not (_is_number(value) and 0 < value <= largest):
        raise InputError(f"{name} must be a number above 0 and at most {largest:,.0f}, not {value!r}.")
    return float(value)
