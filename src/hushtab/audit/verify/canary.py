"""Tells two neighbouring tables apart as well as possible, and turns the errors into a bound on mu.

Under mu-GDP, any test's two error rates a and b satisfy mu >= -Phi^-1(a) - Phi^-1(b). Each test here is
fixed before its runs begin, so Clopper and Pearson's upper limits on a and b give a valid lower bound.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from hushtab.access import internal_curator
from hushtab.arrays import Floats
from hushtab.audit.metrics import binomial_interval
from hushtab.audit.verify.checks import CheckResult, Repeats
from hushtab.privacy.clipped_sum import integer_bound
from hushtab.privacy.curator import Curator, exact_totals
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.queries import OuterSum, Sum
from hushtab.privacy.rows.sources import RowSource

CLAIM = Guarantee.request(mu=1)
Neighbours = tuple[RowSource, RowSource]  # without the canary, and with it


def attack(
    sees_canary: Callable[[Curator], bool],
    tables: Neighbours,
    repeats: Repeats,
    claim: Guarantee = CLAIM,
) -> CheckResult:
    """Gives `sees_canary` a fresh curator on each table, `repeats.runs` times."""
    errors = [
        sum(sees_canary(internal_curator(table, claim)) != present for _ in range(repeats.runs))
        for present, table in zip((False, True), tables, strict=True)
    ]
    lower = lower_bound(errors, repeats, claim.extra_delta)
    estimate = _mu([(count + 0.5) / (repeats.runs + 1) for count in errors])
    return CheckResult(lower <= claim.mu, f"mu >= {lower:.2f} (estimate {estimate:.2f}, claim {claim.mu:g})")


def attack_sum(query: Sum, tables: Neighbours, repeats: Repeats, claim: Guarantee = CLAIM) -> CheckResult:
    """Spends the whole budget on one sum. The attacker knows both exact sums: a likelihood-ratio test."""
    absent, present = (exact_value(table, query) for table in tables)
    direction, middle = present - absent, (present + absent) / 2
    if is_symmetric(query):  # the diagonal is noisier, and the rest comes twice
        direction = direction + direction.T - np.diag(direction.diagonal())
    return attack(
        lambda curator: bool(np.vdot(curator.ask(query, 1.0).value - middle, direction) > 0),
        tables,
        repeats,
        claim,
    )


def is_symmetric(query: Sum) -> bool:
    return isinstance(query, OuterSum) and query.symmetric


def exact_value(table: RowSource, query: Sum) -> Floats:
    """What the curator would answer if it added no noise."""
    value = exact_totals(table, [query])[0] * (query.bound / integer_bound(query))
    return np.asarray((value + value.T) / 2 if is_symmetric(query) else value)


def lower_bound(errors: Sequence[int], repeats: Repeats, extra_delta: float = 0.0) -> float:
    """On mu, from the wrong guesses on each table. It is too high with probability `repeats.false_alarm`."""
    confidence = 1 - repeats.false_alarm / 2
    return _mu([binomial_interval(count, repeats.runs, confidence)[1] + extra_delta for count in errors])


def least_visible_mu(repeats: Repeats) -> float:
    """The true mu that a perfect canary would expose half the time. Infinite if the runs are too few."""
    for mu in np.arange(CLAIM.mu, 10, 0.05):
        if lower_bound([round(repeats.runs * ndtr(-mu / 2))] * 2, repeats) > CLAIM.mu:
            return float(mu)
    return np.inf


def _mu(error_rates: list[float]) -> float:
    return max(0.0, -float(ndtri(np.minimum(error_rates, 1)).sum()))
