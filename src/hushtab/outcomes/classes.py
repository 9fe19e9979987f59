"""Classes: `y` is a class's index, the raw predictions are logits, and the inverse link is the softmax."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import special

from hushtab.arrays import Array, Floats, Integers, Tensors, constant, namespace, stored
from hushtab.outcomes.class_scores import ClassScore, row_scores, score_classes
from hushtab.outcomes.interface import Start, Wanted
from hushtab.preprocess.counts import FEWEST_ROWS, RowCount
from hushtab.privacy.queries import Asker, Rows, SparseSum, View
from hushtab.privacy.rowwise import AXIS_UNIT, snap, softmax
from hushtab.tables.schema import Schema

# Counting takes budget from the fit. The classes' share falls as the signal, rows times mu, grows.
_COUNT_SHARE, _LEAST_CLASS_SHARE, _MOST_CLASS_SHARE, _CLASS_SHARE_TIMES_SIGNAL = 0.01, 0.002, 0.04, 6
_PRIOR_DEVIATION = 2.2  # of a class's count, over the even count: less pulls harder towards even shares
_PSEUDOCOUNT = 0.1  # in deviations of the noise: keeps a class possible, but overstates an absent one
_LEAST_CURVATURE = 0.005  # bounds the first steps when one class has nearly every row
_CLEAR_DEVIATIONS, _HANDFUL = 3, 5  # a class's count must pass this noise and these rows to be believed


@dataclass(frozen=True, eq=False)
class Classes:
    """See `Outcome` for what each member must do."""

    width: int
    shares: Floats | None = None  # noisy; None where they have not been measured
    ratio_of = "odds"

    @property
    def dimensions(self) -> int:
        return self.width - 1

    @property
    def effect_scale(self) -> float:
        return 2.0 if self.width == 2 else 1.0

    @cached_property
    def contrasts(self) -> Floats:
        """Helmert's. They span the vectors that sum to 0, as every residual does."""
        size = np.arange(1, self.width)[:, None]
        helmert = np.tri(self.dimensions, self.width) - size * np.eye(self.dimensions, self.width, 1)
        return np.asarray(snap(helmert / np.sqrt(size * (size + 1))))

    def start(self, curator: Asker) -> Start:
        rows, sure_rows, shares = count_classes(curator, self.width)
        logits = np.log(shares) - np.log(shares).mean()
        curvature = max(float(1 - shares @ shares) / self.dimensions, _LEAST_CURVATURE)
        rarity = -logits / np.sqrt((logits**2).mean() + 1e-12)
        return Start(Classes(self.width, shares), rows, sure_rows, logits, curvature, rarity)

    def calibration_share(self, signal: float) -> float:
        return 0.0

    def calibrated(self, curator: Asker, raw: View[Floats], rows: float) -> "Classes":
        return self

    def cautions(self, rows: float, mu: float) -> list[str]:
        clear = _CLEAR_DEVIATIONS / (mu * _share_for_classes(rows, mu) ** 0.5) + _HANDFUL
        if self.shares is None or rows * self.shares.min() >= clear:
            return []
        return ["By its noisy count one class may have few rows or none, so the model is unreliable for it."]

    def tensors(self) -> Tensors:
        return {} if self.shares is None else {"class_shares": self.shares}

    def restore(self, tensors: Tensors) -> "Classes":
        return Classes(self.width, stored(tensors, "class_shares", "f8", (self.width,)))

    def derivatives(self, raw: Array, y: Integers) -> "LogLoss":
        return LogLoss(softmax(raw), y)

    def mean_hessian(self, raw: Floats) -> Floats:
        p = special.softmax(np.maximum(raw - raw.max(axis=1, keepdims=True), -20), axis=1)
        return np.asarray(np.diag(p.sum(axis=0)) - p.T @ p)

    def inverse_link(self, raw: Floats) -> Floats:
        return np.asarray(special.softmax(raw.T, axis=1))

    def rowwise_inverse_link(self, raw: Floats) -> Floats:
        return np.asarray(softmax(raw).T)

    def advise(self, wanted: Wanted) -> None:
        wanted.refuse_all_but()

    def output_columns(self, predictions: Floats, schema: Schema, wanted: Wanted) -> dict[str, pa.Array]:
        labels = [str(label) for label in schema.classes or ()]
        shares = {f"proba_{label}": pa.array(p) for label, p in zip(labels, predictions.T, strict=True)}
        return {"prediction": pa.array(labels).take(predictions.argmax(axis=1)), **shares}

    def effects(self, raw: Floats, schema: Schema) -> tuple[list[str], Floats]:
        """The log odds of the second of two classes, or of each of more against the average class."""
        curves = np.diff(raw) if self.width == 2 else raw - raw.mean(axis=1, keepdims=True)
        return [str(label) for label in schema.classes or ()][-curves.shape[1] :], curves

    def row_scores(self, predictions: Floats, y: Integers) -> Floats:
        return row_scores(predictions, y)

    def score(self, curator: Asker) -> ClassScore:
        return score_classes(curator, self.width)


class LogLoss(NamedTuple):
    """The log loss's derivatives. Every factor is on a lattice, so the sums over classes are exact."""

    p: Array  # [classes, rows]
    y: Integers

    @property
    def residual(self) -> Floats:
        """Bound: the label and p are two points of the simplex, whose diameter is sqrt(2)."""
        return np.asarray((np.arange(len(self.p))[:, None] == self.y) - self.p)

    @property
    def curvature(self) -> Array:
        """Bound: the squared probabilities sum to at least 1 / classes, and to at most 1."""
        return 1 - (constant(self.p) ** 2).sum(0)

    def project(self, axes: Array) -> tuple[Array, Array]:
        mean = snap(axes @ self.p, AXIS_UNIT)  # [axes, rows]
        residual, fixed = axes[:, self.y] - mean, constant(mean)
        # With label k, |residual|^2 = |axes[:, k]|^2 - 2 axes[:, k] . mean + |mean|^2.
        by_label = (axes * axes).sum(0)[:, None] - 2 * axes.T @ fixed
        return residual, namespace(axes).max(by_label, axis=0) + (fixed * fixed).sum(0)

    def along(self, step: Floats) -> tuple[Floats, Floats]:
        mean = (self.p * step).sum(0)
        return step[self.y, np.arange(len(self.y))] - mean, (self.p * step**2).sum(0) - mean * mean


@dataclass(frozen=True)
class ClassCounts(SparseSum):
    """Bound: each row adds 1 to one class."""

    classes: int
    stage = "counts"
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.classes,)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        return rows.y[:, None], np.ones((len(rows), 1))


class NoisyCounts(NamedTuple):
    rows: float  # the noisy count, held at FEWEST_ROWS or more
    sure_rows: float  # two deviations below the noisy count, and at least 0
    class_shares: Floats


def count_classes(curator: Asker, classes: int) -> NoisyCounts:
    """The shares are pulled towards even, as far as the noise and a small sample demand."""
    first = curator.ask(RowCount(), _COUNT_SHARE)
    counts, sigma = curator.ask(ClassCounts(classes), _share_for_classes(float(first.value[0]), curator.mu))
    precisions = np.array([first.sigma**-2, sigma**-2 / classes])
    rows = float(precisions @ [first.value[0], counts.sum()] / precisions.sum())
    rows, sure_rows = max(rows, FEWEST_ROWS), max(rows - 2 * precisions.sum() ** -0.5, 0.0)
    even, prior_variance = rows / classes, (_PRIOR_DEVIATION * sure_rows / classes) ** 2
    gain = prior_variance / (prior_variance + sigma**2 + 1)
    smoothed = np.maximum(even + gain * (counts - even), 0) + _PSEUDOCOUNT * min(sigma + 1, even)
    return NoisyCounts(rows, sure_rows, smoothed / float(smoothed.sum()))


def _share_for_classes(rows: float, mu: float) -> float:
    signal = max(rows, FEWEST_ROWS) * mu
    return min(_MOST_CLASS_SHARE, _LEAST_CLASS_SHARE + _CLASS_SHARE_TIMES_SIGNAL / signal)
