"""Estimates with 95% intervals for the noise, and the rules that call one lost in it.

The noise is Gaussian, independent and of known size, so no interval costs any budget. Each is for the table's
own figure: it leaves out the error of taking the table as a sample.
"""

import math
from typing import NamedTuple

from hushtab.arrays import Floats

Z = 1.959964
_WIDEST_SHARE = 0.5  # a share whose interval is wider says next to nothing


class Noisy(NamedTuple):
    value: float
    variance: float

    def less(self, other: "Noisy") -> "Noisy":
        """The two must be independent."""
        return Noisy(self.value - other.value, self.variance + other.variance)


class Interval(NamedTuple):
    value: float | None  # None if it is lost in the noise
    low: float
    high: float

    def lost_if(self, is_lost: bool) -> "Interval":
        return self._replace(value=None) if is_lost else self


def count(noisy: Noisy) -> Interval:
    """Lost if it cannot be told from none."""
    margin = Z * math.sqrt(noisy.variance)
    low, high = max(math.floor(noisy.value - margin), 0), math.ceil(max(noisy.value, 0) + margin)
    return Interval(round(noisy.value), low, high).lost_if(low == 0)


def ratio(top: Noisy, bottom: Noisy, least: float, most: float) -> Interval:
    """Fieller's interval, for independent terms whose true ratio is known to lie from `least` to `most`."""
    if bottom.value <= Z * math.sqrt(bottom.variance):
        return Interval(None, least, most)
    value = top.value / bottom.value
    doubt = Z**2 * bottom.variance / bottom.value**2  # below 1
    margin = Z / bottom.value * math.sqrt((1 - doubt) * top.variance + value**2 * bottom.variance)
    low, high = (value - margin) / (1 - doubt), (value + margin) / (1 - doubt)
    shift = min(max(value, least), most) - value  # noise past an end must not narrow the interval to nothing
    return Interval(value + shift, max(low + shift, least), min(high + shift, most))


def share(part: Noisy, whole: Noisy, plus: float = 0.0) -> Interval:
    """`plus + part / whole`. Lost if it cannot be told from none, or is too vague."""
    value, low, high = ratio(part, whole, -plus, 1 - plus)
    found = Interval(None if value is None else value + plus, low + plus, min(high + plus, 1.0))
    return found.lost_if(found.low <= 0 or high - low > _WIDEST_SHARE)


def cell(cells: Floats, variance: float, size: Noisy, chosen: slice) -> tuple[Interval, Interval]:
    """The count and the share of some cells of a table whose true total is `size`.

    Each cell's noise has this variance. The cells' differences from their mean are independent of their sum,
    and so of `size`, which may have been estimated with that sum.
    """
    taken = len(cells[chosen])
    part = taken / len(cells)
    excess = Noisy(float(cells[chosen].sum() - part * cells.sum()), variance * taken * (1 - part))
    number = count(Noisy(excess.value + part * size.value, excess.variance + part**2 * size.variance))
    return number, share(excess, size, part).lost_if(number.value is None)


def weighted_mean(values: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Of independent estimates along the first axis, with its variance."""
    variance = 1 / (1 / variances).sum(axis=0)
    return variance * (values / variances).sum(axis=0), variance
