"""Chooses how far a person's mean gradient is clipped, from noisy answers alone.

A person's rows pull in different directions, so their mean is shorter than a row, and needs less noise. A
lower clip means less noise and more bias. It is set to cut off a part of the persons' total norm that is in
proportion to the noise, so the bias fades as the table or the budget grows.
"""

import numpy as np

from hushtab.arrays import Floats
from hushtab.privacy.person_norms import NORM_EDGES, InverseSizes, PersonNorms
from hushtab.privacy.queries import Answer, Asker

OPENING_SHARE, ROUND_PART = 0.015, 0.03  # of the budget, before the first round; and of each round's share
_SIZES_PART = 1 / 3  # of the opening
_CUT_PER_NOISE, _MOST_CUT = 20, 0.33  # the noise is its norm on the mean gradient, at the whole budget
_MEMORY = 0.7  # the weight that earlier counts keep each round, as the fit moves on
_LEAST_FACTOR = 0.5  # keeps noisy counts from lengthening the steps much
_SAMPLE_POWER, _MOST_ROWS_WORTH = 0.8, 4  # a person's m rows are alike, so they are worth fewer than m
_NORMS_A_BIN = 4
_NORMS = np.geomspace(
    1, NORM_EDGES[-1], _NORMS_A_BIN * len(NORM_EDGES), endpoint=False
)  # over the rows' clip


class PersonClip:
    def __init__(self, persons: float, mu: float) -> None:
        self._persons, self._mu = persons, mu
        self._inverse_size = 1.0  # the persons' mean of 1 / m
        self._weighted: Floats = np.zeros(len(NORM_EDGES))  # the counts, each times its precision
        self._precision = 0.0

    @property
    def is_measured(self) -> bool:
        return self._precision > 0

    @property
    def rows_worth(self) -> float:
        """How many unrelated rows a person counts as, in the error of sampling."""
        return float(min(self._inverse_size**-_SAMPLE_POWER, _MOST_ROWS_WORTH))

    def measure(self, curator: Asker, norms: PersonNorms, share: float) -> None:
        requests = (InverseSizes(), _SIZES_PART * share), (norms, (1 - _SIZES_PART) * share)
        (total, sigma), counts = curator.ask_together(*requests)
        self._inverse_size = float(min(max(total[0], sigma) / self._persons, 1))
        self.add(counts)

    def add(self, counts: Answer) -> None:
        """Takes in an answer to `PersonNorms`."""
        self._weighted = _MEMORY * self._weighted + counts.value / counts.sigma**2
        self._precision = _MEMORY * self._precision + counts.sigma**-2

    def ratio(self, entries: int) -> float:
        """The clip for a gradient of so many entries, over the rows' clip: at most 1."""
        noise, shares = entries**0.5 / (self._persons * self._mu), self._shares()
        # Where persons have one row, the rows' clip has struck the balance already.
        wanted = min(_CUT_PER_NOISE * noise, _MOST_CUT) * (1 - self._inverse_size)
        cut = np.maximum(_NORMS - _NORMS[:, None], 0) @ shares
        return float(np.interp(wanted * (_NORMS @ shares), cut, _NORMS))

    def mean_factor(self, ratio: float) -> float:
        """The persons' mean of the factor by which that clip shortens them."""
        return max(1 - float(np.maximum(1 - ratio / _NORMS, 0) @ self._shares()), _LEAST_FACTOR)

    def _shares(self) -> Floats:
        """Of the persons, at each of _NORMS. None is negative, and they add up to 1 at most."""
        beyond = np.maximum.accumulate(np.append(0, np.cumsum(self._weighted / self._precision)))
        return np.diff(np.minimum(beyond / self._persons, 1)).repeat(_NORMS_A_BIN) / _NORMS_A_BIN
