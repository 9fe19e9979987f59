"""What the optimiser carries from round to round. All of it follows from noisy answers.

Weights and gradients are [features, axes]. A gradient is of the mean log likelihood, so steps go along it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hushtab.arrays import Array, Floats, blend, like, namespace, to_numpy
from hushtab.methods.steered.axes import Axes
from hushtab.methods.steered.features import MOST_PRODUCTS, FeatureSet
from hushtab.methods.steered.person_clip import PersonClip
from hushtab.methods.steered.sampling import Sampler
from hushtab.methods.steered.steerer import SCALE_BY_KIND, WIDTH, Steerer, open_fit
from hushtab.outcomes.interface import Start
from hushtab.outcomes.registry import outcome_of
from hushtab.preprocess.basis import Basis, Kind, fit_basis, fit_binning
from hushtab.privacy.queries import Rationing, Splittable
from hushtab.tables.layout import Layout, Range

_FEWEST_ROUNDS, _SIGNAL_FOR_MORE_ROUNDS = 8, 200  # more rounds converge further, but each is noisier
_ROUNDS_A_HALVING = 3  # of the noise, by the persons' clip
_MOST_ROUNDS = 15, 18  # that the steerer was trained on, with one dimension and with several
_MOST_FOR_OUTCOME, _MOST_FOR_COLUMNS = 0.6, 0.8  # of the budget that each finds: only odd tables reach these
_LOCATING_PART = 0.04  # of the budget, if numbers are located on a sample
_FIRST_LOCATING_PART = 0.7  # of that, which nothing else can use; zooming takes at most a quarter
_MOST_PERSON_DIMENSIONS = 15  # with more, forming each person's mean gradient is slow
_LEAST_CURVATURE = 0.02  # keeps refining's clip norms useful when the fit is nearly perfect
_EVIDENCE_PER_CLASS = 4  # with only this much signal, or so few rows, the weights are halved


class Problem(NamedTuple):
    """What stays the same throughout a fit."""

    start: Start
    basis: Basis
    steerer: Steerer
    signal: float  # rows times mu: how far the sums stand above the noise
    rounds: int
    outline: Floats  # [OUTLINE_INPUTS]: what the steerer is told of the table
    schedule: Array  # the logarithms of the rounds' shares, at SCHEDULE_POINTS points
    reliability: float  # scales the released weights: below 1 with almost no signal, or almost no rows


@dataclass
class Iterate:
    weights: Array
    step: Array  # the last one
    average: Array  # the running average of the weights, which is released
    output_scale: Array  # the steerer's factor on that average


@dataclass
class GradientEstimate:
    """Of the true gradient at the present weights. The entries' errors are taken to be independent."""

    mean: Array
    variance: Array


class Measurement(NamedTuple):
    """One round's gradient, and where and how it was asked. Kept for `Evidence`; no round reads it."""

    gradient: GradientEstimate
    weights: Array
    axes: Axes
    feature_scale: Array


@dataclass
class GradientTotal:
    """The basis features' measured gradients, summed over the rounds with each weighted by its precision."""

    value: Floats  # [basis features, width]
    variance: Floats  # [basis features]: of the noise, summed over the width
    squared_z: Floats  # [basis features]: the highest so far, since a gradient fades as its feature is fitted

    def add(self, measured: GradientEstimate, axes: Axes) -> None:
        mean, variance = (to_numpy(each)[: len(self.value)] for each in (measured.mean, measured.variance))
        precision = 1 / (variance @ (axes.duals**2).sum(axis=0))
        self.value += precision[:, None] * (mean @ axes.duals.T)
        self.variance += precision
        excess = (self.value**2).sum(axis=1) / self.variance - 1
        # With this power, noise passes a high mark about as seldom on several axes as on one.
        self.squared_z = np.maximum(self.squared_z, 1 + excess * mean.shape[1] ** 0.75)


@dataclass
class Hessian:
    """A Kronecker product: along an axis it is `gram` times `scale` times that axis's curvature."""

    gram: Floats  # [features, features]: their second moments, weighted by curvature
    scale: Array  # the mean curvature that steps assume
    curvature_ratio: float  # the measured mean curvature, over that at the start


class State:
    def __init__(self, curator: Splittable, layout: Layout, steerer: Steerer, simple: bool = False) -> None:
        """Measures the outcome and the columns, and starts at the best constant prediction."""
        start, mu, template = (
            outcome_of(layout).start(Rationing(curator, _MOST_FOR_OUTCOME)),
            curator.mu,
            steerer[SCALE_BY_KIND],
        )
        basis, signal = _measure_columns(curator, layout, start, simple), start.rows * mu
        self.rows, self.outcome, self.simple = start.rows, start.outcome, simple
        self.nominal_classes = start.outcome.dimensions + 1  # the units of every outcome: see `Outcome`
        self.features, self.axes = FeatureSet.of(basis, template), Axes.at_start(start)
        outline = _outline(start, signal, len(layout.columns))
        schedule, self.clipping = open_fit(steerer, outline, self.features)
        evidence, rounds = start.sure_rows * min(mu, 1.0), _count_rounds(signal, mu, self.outcome.dimensions)
        reliability = evidence**2 / (evidence**2 + (_EVIDENCE_PER_CLASS * self.nominal_classes) ** 2)
        self.problem = Problem(start, basis, steerer, signal, rounds, outline, schedule, reliability)

        weights = like(np.eye(len(self.features), 1) * (start.raw @ self.axes.duals), template)
        self.iterate = Iterate(weights, 0 * weights, weights, like(1.0, template))
        self.gradient = GradientEstimate(0 * weights, 0 * weights + 1)
        size = len(self.features)
        self.gradient_total = GradientTotal(np.zeros((size, self.outcome.width)), *np.zeros((2, size)))
        self.measurements: list[Measurement] = []
        self.hessian = Hessian(np.diag(self.features.variance), like(start.curvature, template), 1.0)
        self.memory = like(np.zeros((len(self.features), WIDTH)), template)  # the steerer's
        by_person = curator.unit == "person" and self.outcome.dimensions <= _MOST_PERSON_DIMENSIONS
        self.person_clip = PersonClip(start.rows, mu) if by_person else None
        dimensions = self.outcome.dimensions
        self.sampler = Sampler(
            start.rows, mu, start.curvature * dimensions, (size + MOST_PRODUCTS) * dimensions
        )

    @property
    def person_ratio(self) -> float | None:
        """The clip of a person's mean gradient over that of a row's, if persons are clipped."""
        entries = len(self.features) * self.outcome.dimensions
        return self.person_clip.ratio(entries) if self.person_clip else None

    @property
    def person_factor(self) -> float:
        """How much that clip shortens the gradient."""
        entries = len(self.features) * self.outcome.dimensions
        return self.person_clip.factor(entries) if self.person_clip else 1.0

    @property
    def person_gain(self) -> float:
        """How many times smaller that clip makes the gradient's noise: 1 at least."""
        return max(self.person_factor / (self.person_ratio or 1), 1.0)

    @property
    def sample_size(self) -> float:
        """The number of unrelated rows that would have the same error of sampling."""
        return self.rows * self.person_clip.rows_worth if self.person_clip else self.rows

    @property
    def axis_curvatures(self) -> Array:
        """[axes]: the Hessian along an axis is `hessian.gram` times this."""
        return self.hessian.scale * like(self.axes.curvatures, self.hessian.scale)

    @property
    def mean_curvature(self) -> float:
        """The rows' mean of `Derivatives.curvature`, as last measured."""
        return self.problem.start.curvature * self.outcome.dimensions * self.hessian.curvature_ratio

    @property
    def floored_curvature(self) -> tuple[float, Floats]:
        """The mean curvature, kept above zero, and its part along each axis, [axes]."""
        trace = max(self.mean_curvature, _LEAST_CURVATURE)
        return trace, trace * self.axes.curvatures / self.outcome.dimensions

    @property
    def rarity(self) -> Floats:
        """[axes]: the direction of the unusual outcomes."""
        return np.asarray(self.problem.start.rarity @ self.axes.duals)

    @property
    def upward(self) -> Floats:
        """[axes], of length 1: the way in which the prediction, or the last class's probability, rises."""
        contrasts = self.outcome.contrasts
        rising = contrasts[:, -1] @ contrasts
        return np.asarray(rising / np.linalg.norm(rising) @ self.axes.duals)

    @property
    def importance(self) -> Floats:
        """[features]: how much each moves the loss, and is favoured by the steerer."""
        deviation = np.sqrt(self.features.variance) * np.exp(to_numpy(self.clipping.log_feature_scale))
        return np.asarray(magnitudes(to_numpy(self.iterate.weights) * self.axes.curvatures**0.5) * deviation)

    @property
    def fitted_weights(self) -> Array:
        """What to release, [features, width]: the running average, scaled about the start."""
        average, scale = self.iterate.average, self.problem.reliability * self.iterate.output_scale
        at_start = like(np.eye(len(self.features), 1) * self.problem.start.raw, average)
        return blend(at_start, self.to_raw(average), scale)

    def to_raw(self, weights: Array) -> Array:
        """[features, axes] to [features, width]."""
        return weights @ like(self.axes.directions.T, weights)

    def rotate_to(self, axes: Axes) -> None:
        """The gradient's correlations between the new axes are dropped: the axes turn slowly."""
        at, gradient = self.iterate, self.gradient
        of_weights = like(self.axes.directions.T @ axes.duals, at.weights)
        of_gradients = like(self.axes.duals.T @ axes.directions, at.weights)
        at.weights, at.average, at.step = (each @ of_weights for each in (at.weights, at.average, at.step))
        gradient.mean, gradient.variance = gradient.mean @ of_gradients, gradient.variance @ of_gradients**2
        self.axes = axes

    def add_rounds_for_persons(self) -> None:
        """With less noise, convergence is more of the limit. Call it before the first round."""
        problem, most = self.problem, _MOST_ROUNDS[self.outcome.dimensions > 1]
        gain = self.person_gain * min(problem.signal / _SIGNAL_FOR_MORE_ROUNDS, 1)
        more = round(_ROUNDS_A_HALVING * np.log2(max(gain, 1)))
        self.problem = problem._replace(rounds=min(problem.rounds + more, most))

    def add_products(self) -> None:
        """They start at zero, with the mean scale of their factors."""
        at, gradient, xp, old = self.iterate, self.gradient, namespace(self.memory), len(self.features)
        self.features = features = self.features.with_products(self.importance, self.problem.signal)

        def grown(array: Array, fill: float = 0.0) -> Array:
            return xp.concat([array, like(np.full((len(features) - old, *array.shape[1:]), fill), array)])

        at.weights, at.average, at.step = grown(at.weights), grown(at.average), grown(at.step)
        gradient.mean, gradient.variance = grown(gradient.mean), grown(gradient.variance, 1.0)
        self.memory = grown(self.memory)
        scale, (first, second) = self.clipping.log_feature_scale, features.pairs
        inherited = (scale[first] + scale[second]) / 2 + self.problem.steerer[SCALE_BY_KIND][int(Kind.PAIR)]
        self.clipping = self.clipping._replace(log_feature_scale=xp.concat([scale, inherited]))
        known, self.hessian.gram = self.hessian.gram, np.diag(2 * features.variance)
        self.hessian.gram[:old, :old] = known


def magnitudes(values: Floats) -> Floats:
    """[features, axes] to a root mean square over the nominal classes."""
    return np.asarray(np.sqrt((values * values).sum(1) / (values.shape[1] + 1) + 1e-12))


def _measure_columns(curator: Splittable, layout: Layout, start: Start, simple: bool) -> Basis:
    rationed = Rationing(curator, _MOST_FOR_COLUMNS)
    sampler = Sampler(start.rows, curator.mu, start.curvature * start.outcome.dimensions, len(layout.columns))
    if sampler.is_worthwhile and any(isinstance(column, Range) for column in layout.columns):
        locating = sampler.one(curator, _LOCATING_PART * curator.remaining, "locating").scaled()
        binning = fit_binning(locating, layout, start.rows, simple, _FIRST_LOCATING_PART)
    else:
        binning = fit_binning(rationed, layout, start.rows, simple)
    return fit_basis(rationed, layout, start.rows, binning)


def _outline(start: Start, signal: float, columns: int) -> Floats:
    """Each size is capped near the largest seen in pretraining, and divided by a typical one."""
    sizes = [start.rows, signal, columns, start.outcome.dimensions + 1]
    ratios = np.minimum(sizes, [10_000, 60_000, 200, 16]) / [1000, 500, 15, 2]
    return np.asarray(np.log([*ratios, start.curvature]) / 2)


def _count_rounds(signal: float, mu: float, dimensions: int) -> int:
    """Several dimensions converge more slowly than one, and a large mu leaves convergence as the limit."""
    if dimensions > 1:
        base, per_doubling, most = 9, 1.2, 18 if mu > 1 else 16
    else:
        base, per_doubling, most = (10, 1, 15) if mu > 1 else (8, 1 if mu > 0.5 else 0.5, 12)
    return int(np.clip(base + per_doubling * np.log2(signal / _SIGNAL_FOR_MORE_ROUNDS), _FEWEST_ROUNDS, most))
