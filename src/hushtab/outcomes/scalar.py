"""What outcomes with one raw prediction a row have in common: the link, and the units of their loss.

In the optimiser's units, two even classes have a curvature of 1/2 and a residual whose variance is 1/2. These
outcomes scale their raw prediction so that the two agree here as well, and the curvature is at most 1/2.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hushtab.arrays import Array, Floats, Tensors, constant, namespace, stored
from hushtab.errors import InputError
from hushtab.outcomes.interface import MAX_RESIDUAL
from hushtab.privacy import rowwise
from hushtab.tables.schema import Schema

MOST_CURVATURE = 0.5
_CURVATURE_ON_LOG_SCALE = 0.3  # at the start: it leaves room for the rows whose rate is higher
_MOST_LOG_SCALE = 2**0.5  # that of a rare class's log odds
_FARTHEST_RESIDUAL = 2.0**10  # keeps the squares finite; every query clips far sooner
_LARGE_RESIDUAL, _LESS_FOR_CURVATURE = 2.0, 2.5  # a line through two classes' worst squared residual


@dataclass(frozen=True)
class Link:
    """The linear predictor is `offset + scale * raw`. The prediction is that, or its exponential."""

    is_log: bool = False
    offset: float = 0.0
    scale: float = 1.0

    def linear(self, raw: Array) -> Array:
        return self.offset + self.scale * raw

    def relative(self, raw: Array) -> Array:
        """With a log link, the prediction over that at the start. Free of other rows to the last bit."""
        return rowwise.exp(self.scale * raw)

    def tilted(self, shift: float, stretch: float, centre: float) -> "Link":
        """As if raw predictions were shifted, and stretched by this part about their centre."""
        return Link(self.is_log, self.linear(shift - stretch * centre), self.scale * (1 + stretch))

    def tensors(self) -> Tensors:
        return {"outcome/link": np.array([self.is_log, self.offset, self.scale], np.float64)}

    @classmethod
    def restore(cls, tensors: Tensors) -> "Link":
        is_log, offset, scale = stored(tensors, "outcome/link", "f8", (3,)).tolist()
        if is_log not in (0, 1) or scale <= 0:
            raise InputError("its link is out of range")
        return cls(bool(is_log), offset, scale)


def log_scale(information: float) -> float:
    """The scale of a log link, given a typical row's Fisher information on its linear predictor."""
    return float(min((_CURVATURE_ON_LOG_SCALE / information) ** 0.5, _MOST_LOG_SCALE))


class ScalarLoss(NamedTuple):
    """See `Derivatives`. All the arithmetic is on one row's numbers at a time."""

    slope: Array  # [rows]: of the log likelihood, unclipped
    information: Array  # [rows]: the expected curvature, from 0 to MOST_CURVATURE

    @classmethod
    def tempered(cls, slope: Array, information: Array) -> "ScalarLoss":
        """Weighs down the rows whose curvature is too high.

        The weight follows from the prediction and not from the outcome, so it biases nothing.
        """
        weight = MOST_CURVATURE / constant(information).clip(min=MOST_CURVATURE)
        slope = (weight * slope).clip(-_FARTHEST_RESIDUAL, _FARTHEST_RESIDUAL)
        return cls(slope, constant(information).clip(max=MOST_CURVATURE))

    @property
    def residual(self) -> Floats:
        """Bound: it is clipped, to a multiple of 2^-20 below MAX_RESIDUAL."""
        most = np.floor(MAX_RESIDUAL * 2**20) / 2**20
        return np.asarray(rowwise.snap(self.slope.clip(-most, most))[None])

    @property
    def curvature(self) -> Array:
        return self.information

    def project(self, axes: Array) -> tuple[Array, Array]:
        """No outcome is the worst, so a large residual stands in, unless the row's own is larger."""
        large = _LARGE_RESIDUAL - _LESS_FOR_CURVATURE * self.information
        worst = namespace(large).maximum(self.slope * self.slope, large)
        return axes * self.slope, (axes * axes).sum() * worst

    def along(self, step: Floats) -> tuple[Floats, Floats]:
        return self.slope * step[0], self.information * step[0] * step[0]


class Scalar:
    """The members of `Outcome` that follow from there being one raw prediction."""

    link: Link
    width, dimensions = 1, 1

    @property
    def contrasts(self) -> Floats:
        return np.ones((1, 1))

    @property
    def effect_scale(self) -> float:
        return self.link.scale

    def mean_hessian(self, raw: Floats) -> Floats:
        return np.ones((1, 1))

    def cautions(self, rows: float, mu: float) -> list[str]:
        return []

    def effects(self, raw: Floats, schema: Schema) -> tuple[list[str], Floats]:
        """Changes in the linear predictor."""
        return [schema.target], self.link.scale * raw
