"""A table that stands in for the private one, and the real method run on it through a simulated curator."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from hushtab.analysis.planning.metrics import METRICS, Metric
from hushtab.arrays import Array, Floats
from hushtab.methods.interface import Model
from hushtab.methods.steered.method import Steered
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.layout import Layout, Levels, Range

MOST_CLASSES = 6  # that are simulated: each class's fit depends on its own rows, so the rest can go
NEGLIGIBLE_NOISE = 30.0  # a mu
_ROWS, _WORK = (1500, 5000), 300_000  # the rows that are fitted, and their product with the features
_FEATURES_OF_NUMBER, _MOST_FEATURES_OF_CATEGORY = 4, 200
_MOST_HELD_OUT = 20_000


def features_of(column: Range | Levels) -> int:
    return _FEATURES_OF_NUMBER if isinstance(column, Range) else min(column.count, _MOST_FEATURES_OF_CATEGORY)


def affordable_rows(layout: Layout) -> int:
    """The most that a simulated fit takes. A larger table is played by these rows under less noise."""
    work = sum(map(features_of, layout.columns)) * max(layout.classes / 2, 1) ** 0.5
    return int(np.clip(_WORK / work, *_ROWS))


class Fit(NamedTuple):
    model: Model
    predictions: Floats  # of the test rows
    strength: float  # of their score


@dataclass(frozen=True, eq=False)
class Trial:
    layout: Layout
    x: Floats
    y: Array
    test_x: Floats
    test_y: Array
    seed: int
    # For each real row, the rows that would give this table the same noise: below 1 if it has fewer
    # classes or columns than the real one.
    row_factor: float = 1.0
    class_factor: float = 1.0  # the share of the real classes that it has

    @property
    def metric(self) -> Metric:
        return METRICS[self.layout.response.kind if self.layout.response else "class"]

    @cached_property
    def reference(self) -> Fit:
        """With no privacy."""
        return self._fit(NEGLIGIBLE_NOISE)

    def with_rows(self, rows: float) -> "Trial":
        """As if the real table had no more than these."""
        kept = max(round(rows * self.row_factor), 2)
        return self if kept >= len(self.y) else replace(self, x=self.x[:kept], y=self.y[:kept])

    def private(self, signal: float) -> Fit:
        """Noise acts on sums, so its harm follows from the signal, the real rows times mu."""
        mu = signal * self.row_factor / len(self.y)
        return self._fit(mu) if mu < NEGLIGIBLE_NOISE else self.reference

    def holdout_width(self, fit: Fit, rows: float, mu: float) -> float:
        """Of the 95% interval that a release would give its score, from this many held-out rows."""
        rng, outcome = np.random.default_rng(self.seed), fit.model.outcome
        rows = max(rows * self.class_factor, 1)
        drawn = rng.integers(len(self.test_y), size=round(min(rows, _MOST_HELD_OUT)))
        scores, excess = outcome.row_scores(fit.predictions, self.test_y), rows / len(drawn)
        # Past the cap, this mu keeps the noise in proportion to the sample's luck, and both shrink together.
        curator = SimulatedCurator(scores[drawn], self.test_y[drawn], mu * excess**0.5, rng.standard_normal)
        figure = outcome.score(curator).figures()[0]
        width = figure.estimate.high - figure.estimate.low
        return float(width * (self.class_factor / excess) ** 0.5 if figure.is_informative else width)

    def _fit(self, mu: float) -> Fit:
        # One seed serves every budget, so that their differences are not lost in the luck of the noise.
        curator = SimulatedCurator(self.x, self.y, mu, np.random.default_rng(self.seed).standard_normal)
        model = Steered().fit(curator, self.layout)
        predictions = model.probabilities(self.test_x)
        score = self.metric.measure(self.test_y, predictions)
        return Fit(model, predictions, float(self.metric.strength(score)))


class Source(Protocol):
    """Where trials come from: guesses, or a public table."""

    def trial(self, number: int) -> Trial:
        """The same for the same number."""
