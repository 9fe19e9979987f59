"""On a large table, a step that needs little precision reads only a secret sample of the units.

Samples are whole shards, and their sizes follow from the noisy count. Steps that follow one another take
disjoint samples, so each may spend the share of them all (`Curator.split`). No amplification is claimed.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from hushtab.arrays import Array
from hushtab.privacy.queries import SHARDS, Answer, Asker, Splittable, Sum

# A sample has this many units at least, and this many for each weight. Fewer are quicker and less accurate.
_FEWEST_UNITS, _UNITS_A_WEIGHT = 50_000, 200
# It grows in proportion where the budget is smaller than this, or the outcome rarer.
_USUAL_MU, _USUAL_CURVATURE = 0.25, 0.2
_MOST_SHARDS = SHARDS // 4  # a table that holds fewer than four samples is always read whole


class Sample(NamedTuple):
    """A share of a curator's budget, to spend on its units. They are this fraction of the table's."""

    curator: Asker
    share: float
    fraction: float = 1.0

    def ask(self, query: Sum) -> Answer:
        return self.curator.ask(query, self.share)

    def scaled(self) -> Asker:
        """Its curator, with answers that stand for the whole table."""
        return self.curator if self.fraction == 1 else _Scaled(self.curator, self.fraction)


class Sampler:
    def __init__(self, rows: float, mu: float, curvature: float, weights: int) -> None:
        """From the noisy count of units, the rows' mean curvature, and the number of weights to fit."""
        growth = max(_USUAL_MU / mu, _USUAL_CURVATURE / curvature, 1)
        self._shards = SHARDS * growth * max(_FEWEST_UNITS, _UNITS_A_WEIGHT * weights) / rows

    @property
    def is_worthwhile(self) -> bool:
        return self._shards <= _MOST_SHARDS

    def one(self, curator: Splittable, share: float, stage: str, size: float = 1) -> Sample:
        """A sample of `size` times the usual, or the whole table if that is no larger."""
        return self.several(curator, share, stage, 1, size)[0]

    def several(
        self, curator: Splittable, share: float, stage: str, steps: int, size: float = 1
    ) -> list[Sample]:
        """Spends `share` on a sample for each step, in as few sweeps of the table as will hold them."""
        shards = math.ceil(size * self._shards)
        if not self.is_worthwhile or shards >= SHARDS:
            return [Sample(curator, share / steps)] * steps
        sweeps = math.ceil(steps / (SHARDS // shards))
        samples = []
        for sweep in range(sweeps):
            count, each = len(range(sweep, steps, sweeps)), min(share / sweeps, curator.remaining)
            samples += [
                Sample(one, 1.0, shards / SHARDS) for one in curator.split(each, count, shards, stage)
            ]
        return samples


class _Scaled:
    """Divides a sample's answers by its fraction. Its mu is the one that would give the table that noise."""

    def __init__(self, curator: Asker, fraction: float) -> None:
        self.mu, self.unit, self._curator, self._fraction = (
            curator.mu * fraction,
            curator.unit,
            curator,
            fraction,
        )

    @property
    def remaining(self) -> float:
        return self._curator.remaining

    def ask(self, query: Sum, share: Array) -> Answer:
        return self.ask_together((query, share))[0]

    def ask_together(self, *requests: tuple[Sum, Array]) -> Sequence[Answer]:
        answers = self._curator.ask_together(*requests)
        return [Answer(value / self._fraction, sigma / self._fraction) for value, sigma in answers]
