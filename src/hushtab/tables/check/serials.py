"""Tell a serial number from a measurement, and see whether a column gives the outcome away."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from hushtab.arrays import Floats, Integers
from hushtab.tables.kinds import SERIAL_RUN, fills_its_runs

_FEWEST_NEIGHBOURS = 20
_DENSE_SHARE = 0.3  # of the values, whose successor is there too
_IN_ORDER = 0.98  # of the steps down the file
_SEPARATED = 0.02  # of the changes of label that chance would give, along the column
_BLOCKS = 10
_BY_CHANCE = 1e-6


class Numbering(NamedTuple):
    is_serial: bool  # whatever the outcome
    may_be_serial: bool  # it is one if it also separates the outcomes
    is_dense: bool = False  # a serial number, and dense enough for discovery to drop it


def numbering(numbers: Floats, share: float) -> Numbering:
    """Judge a column's finite values, in the file's order, from this `share` of the table.

    Distinct values prove nothing: a precise measurement has them. But measurements that often differ by
    one step also tie, about half as often. Numbers that were handed out never do.
    """
    if (
        len(numbers) <= _FEWEST_NEIGHBOURS
        or (numbers > np.floor(numbers)).any()
        or np.abs(numbers).max() > 2**53
    ):
        return Numbering(False, False)
    gaps = np.diff(np.sort(numbers.astype(np.int64)))
    ties, neighbours = (gaps == 0).sum(), ((gaps == np.gcd.reduce(gaps)) & (gaps > 0)).sum()
    never_ties = neighbours >= _FEWEST_NEIGHBOURS and ties <= neighbours / 10
    in_order = max((np.diff(numbers) > 0).mean(), (np.diff(numbers) < 0).mean()) > _IN_ORDER
    is_serial = never_ties and (in_order or neighbours >= _DENSE_SHARE * share * len(numbers))
    if not is_serial:
        return Numbering(False, bool(never_ties or in_order))
    # A sample of a shuffled file thins the runs out, so they are widened to match.
    runs = len(np.unique(numbers // (SERIAL_RUN if in_order else SERIAL_RUN / share)))
    is_dense = fills_its_runs(len(numbers) - ties, runs) and np.median(numbers) > 0
    return Numbering(True, True, bool(is_dense))


def separates(numbers: Floats, labels: Integers) -> bool:
    """Say whether each label has a stretch of the numbers almost to itself."""
    by_chance = len(labels) - (np.bincount(labels) ** 2).sum() / max(len(labels), 1)
    return bool((np.diff(labels[np.argsort(numbers, kind="stable")]) != 0).sum() < _SEPARATED * by_chance)


def deciles(numbers: Floats) -> Integers:
    """Return each number's block, from 0 to 9."""
    return np.digitize(numbers, np.quantile(numbers, np.arange(1, _BLOCKS) / _BLOCKS)).astype(np.int64)


def association(groups: Integers, labels: Integers) -> float:
    """Return Cramér's V of two codings of some rows; 0 if chance may well explain it."""
    rows, columns = (np.unique(codes, return_inverse=True)[1] for codes in (groups, labels))
    if not len(rows) or not rows.any() or not columns.any():
        return 0.0
    seen = np.zeros((rows.max() + 1, columns.max() + 1))
    np.add.at(seen, (rows, columns), 1)
    expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / len(rows)
    chi_squared = ((seen - expected) ** 2 / expected).sum()
    if chdtrc(rows.max() * columns.max(), chi_squared) > _BY_CHANCE:
        return 0.0
    return float(np.sqrt(chi_squared / len(rows) / (min(seen.shape) - 1)))
