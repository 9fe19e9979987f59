"""What the optimiser, the additive model, the holdout and the card ask of an outcome.

A model gives each row `width` *raw predictions*, and the outcome's inverse link turns them into a prediction.
The loss is a negative log likelihood in the raw predictions, and a *residual* is minus its gradient.

The optimiser is tuned to the units of a softmax over `dimensions + 1` classes. An outcome scales and clips
its loss to those units, and the bounds in `Derivatives` are what the refining queries rely on.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import NamedTuple, Protocol

import pyarrow as pa

from hushtab.arrays import Array, Floats, Tensors
from hushtab.errors import InputError
from hushtab.outcomes.scores import Score
from hushtab.privacy.queries import Asker, View
from hushtab.tables.schema import Schema

MAX_RESIDUAL = 2**0.5


class Derivatives(Protocol):
    """Of the loss, at a block's raw predictions.

    These see private rows. No row may make them raise, or change a bit of another row's: see rowwise.py.
    `curvature` and `project` also run on PyTorch, to pretrain.
    """

    @property
    def residual(self) -> Floats:
        """[width, rows], in multiples of 2^-20. Bound: a row's is at most MAX_RESIDUAL long."""

    @property
    def curvature(self) -> Array:
        """[rows]: the Hessian's trace. Bound: from 0 to dimensions / (dimensions + 1)."""

    def project(self, axes: Array) -> tuple[Array, Array]:
        """The residual along `axes`, [axes, rows], and its largest squared norm for any outcome, [rows].

        The axes, [axes, width], are multiples of 2^-16 within 16 of zero.
        """

    def along(self, step: Floats) -> tuple[Floats, Floats]:
        """The log likelihood's slope and the loss's curvature, each [rows], along a step of [width, rows]."""


class Start(NamedTuple):
    """Where a fit starts: the best constant prediction, from noisy answers."""

    outcome: "Outcome"  # now holding what was measured, which a release stores
    rows: float  # the noisy count of units, held above zero
    sure_rows: float  # a lower confidence bound on that count
    raw: Floats  # [width]
    curvature: float  # the loss's, there: the mean over the dimensions
    rarity: Floats  # [width]: the direction of the unusual outcomes, with a mean square of 1


@dataclass(frozen=True)
class Wanted:
    """What a prediction is asked for, besides its usual columns."""

    at: Mapping[str, float] = field(default_factory=dict)  # times, by how they were written
    interval: float | None = None  # the share of outcomes that it should hold
    exposure: Floats | float = 1.0  # each row's

    def __post_init__(self) -> None:
        if not all(0 <= time < math.inf for time in self.at.values()):
            raise InputError("Times are numbers from 0 up, in the unit of the model's target.")
        if self.interval is not None and not (isinstance(self.interval, Real) and 0 < self.interval < 1):
            raise InputError(f"An interval's level is between 0 and 1, such as 0.8, not {self.interval!r}.")

    def refuse_all_but(self, *offered: str) -> None:
        if self.at and "at" not in offered:
            raise InputError("Only a model of survival times gives risks by a time. Leave out --at.")
        if self.interval is not None and "interval" not in offered:
            raise InputError("Only a model of a number or a count gives intervals. Leave out --interval.")


class Outcome(Protocol):
    """A frozen, picklable value. All that it holds is public, or follows from noisy answers."""

    @property
    def width(self) -> int:
        """The raw predictions that a row has."""

    @property
    def dimensions(self) -> int:
        """The directions in which they can change the prediction."""

    @property
    def contrasts(self) -> Floats:
        """An orthonormal basis of those directions, [dimensions, width], in multiples of 2^-20."""

    @property
    def ratio_of(self) -> str | None:
        """What `effects` are log ratios of: "odds", "mean", "rate" or "hazard". None for differences."""

    @property
    def effect_scale(self) -> float:
        """The factor from a raw prediction, centred over any classes, to its curve in `effects`."""

    def start(self, curator: Asker) -> Start:
        """Counts the units and measures the outcome alone, with a small share of the budget."""

    def calibration_share(self, signal: float) -> float:
        """Of the budget, to keep from the fit for `calibrated`. The signal is rows times mu."""

    def calibrated(self, curator: Asker, raw: View[Floats], rows: float) -> "Outcome":
        """Spends that share to suit the inverse link to the fit's raw predictions, [width, rows]."""

    def cautions(self, rows: float, mu: float) -> list[str]:
        """What the owner should be told of that measurement."""

    def tensors(self) -> Tensors:
        """That measurement, as a release stores it."""

    def restore(self, tensors: Tensors) -> "Outcome":
        """With the measurement from an untrusted file. Raises InputError."""

    def derivatives(self, raw: Array, y: Array) -> Derivatives:
        """At finite raw predictions, [width, rows]."""

    def mean_hessian(self, raw: Floats) -> Floats:
        """[width, width], up to a factor, over public raw predictions of [rows, width]."""

    def inverse_link(self, raw: Floats) -> Floats:
        """[width, rows] to predictions, [rows, outputs]."""

    def rowwise_inverse_link(self, raw: Floats) -> Floats:
        """The same for private rows: rounded a little, and free of the other rows to the last bit."""

    def advise(self, wanted: Wanted) -> None:
        """Refuses what this outcome cannot give, and warns of what it gives poorly."""

    def output_columns(self, predictions: Floats, schema: Schema, wanted: Wanted) -> dict[str, pa.Array]:
        """As `predict` writes them."""

    def effects(self, raw: Floats, schema: Schema) -> tuple[list[str], Floats]:
        """Changes in raw predictions, [rows, width], as a reader sees them: names, and [rows, curves]."""

    def row_scores(self, predictions: Floats, y: Array) -> Floats:
        """What `score` needs of each held-out row, [rows, any]. Private, with the duties of `Derivatives`."""

    def score(self, curator: Asker) -> Score:
        """Spends all of a curator whose rows hold `row_scores` as their `x`."""
