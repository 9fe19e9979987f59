"""What the optimiser carries from round to round. All of it follows from noisy answers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hushtab.arrays import Array, Floats, blend, like, namespace, sigmoid, to_numpy
from hushtab.methods.steered.axes import Axes
from hushtab.methods.steered.network import WIDTH, Weights, open_with
from hushtab.methods.steered.questions import Design, PackedTerms
from hushtab.methods.steered.terms import Terms
from hushtab.preprocess.basis import Basis, Kind

FIRST_CLIP = 0.6


@dataclass
class State:
    terms: Terms
    design: Design
    rows: float
    signal: float  # rows times mu: how far the sums stand above the noise
    rounds: int
    outline: Floats  # [OUTLINE_INPUTS]: what the steerer is told of the table, whatever the round
    schedule: Array  # the logarithms of the rounds' shares, at SCHEDULE_POINTS points
    base_logits: Floats  # [classes]
    base_stiffness: float  # the mean curvature at the base rate
    axes: Axes
    weights: Array  # [terms, axes]
    average: Array  # [terms, axes]: the running average of the weights
    step: Array  # [terms, axes]: the last one
    belief: Array  # [terms, axes]: the estimate of the true gradient at `weights`
    doubt: Array  # [terms, axes]: that estimate's variance
    shape: Floats  # [terms, terms]
    firmness: Array  # the mean curvature that steps assume
    curve: float  # the measured mean curvature, over that at the base rate
    memory: Array  # [terms, WIDTH]: the steerer's
    log_focus: Array  # [terms]
    log_axis_focus: Array  # [axes]
    clip: Array
    boldness: Array
    confidence: Array
    trust: float  # below 1 with almost no signal, or almost no rows

    @classmethod
    def first(cls, basis: Basis, network: Weights, mu: float) -> "State":
        """Starts at the base rate."""
        terms, shares, model = Terms.of(basis), basis.counts.class_shares, network["first_focus"]
        rows, classes = basis.counts.rows, len(shares)
        stiffness = max(float(1 - shares @ shares) / (classes - 1), 0.005)
        logits = np.log(shares) - np.log(shares).mean()
        axes = Axes.at_base_rate(logits)
        weights = np.eye(len(terms), 1) * (logits @ axes.duals)
        outline = _outline(rows, rows * mu, len(basis.marginals), classes, stiffness)
        opening = open_with(network, like(outline, model), like(terms.description, model))
        evidence = basis.counts.sure_rows * min(mu, 1.0)
        return cls(
            terms=terms,
            design=Design(PackedTerms(basis.lookup, terms.pairs), model),
            rows=rows,
            signal=rows * mu,
            rounds=count_rounds(rows, mu, classes),
            outline=outline,
            schedule=opening.schedule,
            base_logits=logits,
            base_stiffness=stiffness,
            axes=axes,
            weights=like(weights, model),
            average=like(weights, model),
            step=like(0 * weights, model),
            belief=like(0 * weights, model),
            doubt=like(np.ones(weights.shape), model),
            shape=np.diag(terms.variance),
            firmness=like(stiffness, model),
            curve=1.0,
            memory=like(np.zeros((len(terms), WIDTH)), model),
            log_focus=model[terms.kind] + opening.focus,
            log_axis_focus=like(np.zeros(classes - 1), model),
            clip=FIRST_CLIP * namespace(model).exp(opening.clip),
            boldness=sigmoid(2 * opening.boldness),
            confidence=like(1.0, model),
            trust=evidence**2 / (evidence**2 + (4 * classes) ** 2),
        )

    @property
    def classes(self) -> int:
        return len(self.base_logits)

    @property
    def stiffness(self) -> Array:
        """[axes]: the Hessian along an axis is taken to be `shape` times this."""
        return self.firmness * like(self.axes.curvatures, self.firmness)

    @property
    def rarity(self) -> Floats:
        """[axes]: the way towards the rarer classes, with a mean square of 1 over the classes."""
        return np.asarray(-self.base_logits / np.sqrt((self.base_logits**2).mean() + 1e-12) @ self.axes.duals)

    @property
    def usual_impurity(self) -> float:
        return self.base_stiffness * (self.classes - 1) * self.curve

    @property
    def impurity_to_refine(self) -> tuple[float, Floats]:
        """The usual impurity, kept above zero, and its part along each axis, [axes]."""
        impurity = max(self.usual_impurity, 0.02)
        return impurity, impurity * self.axes.curvatures / (self.classes - 1)

    @property
    def importance(self) -> Floats:
        spread = np.sqrt(self.terms.variance) * np.exp(to_numpy(self.log_focus))
        return np.asarray(sizes(to_numpy(self.weights) * self.axes.curvatures**0.5) * spread)

    @property
    def model(self) -> Array:
        """The weights to release, [terms, classes]: the running average, scaled about the base rate."""
        base_rate = like(np.eye(len(self.terms), 1) * self.base_logits, self.average)
        return blend(base_rate, self.by_class(self.average), self.trust * self.confidence)

    def by_class(self, weights: Array) -> Array:
        """[terms, axes] to [terms, classes]."""
        return weights @ like(self.axes.directions.T, weights)

    def turn_to(self, axes: Axes) -> None:
        """The doubt's correlations between the new axes are dropped: the axes turn slowly."""
        of_weights = like(self.axes.directions.T @ axes.duals, self.weights)
        of_gradients = like(self.axes.duals.T @ axes.directions, self.weights)
        self.weights, self.average = self.weights @ of_weights, self.average @ of_weights
        self.step, self.belief = self.step @ of_weights, self.belief @ of_gradients
        self.doubt, self.axes = self.doubt @ of_gradients**2, axes

    def add_pairs(self, network: Weights) -> None:
        xp, old = namespace(self.weights), len(self.terms)
        self.terms = terms = self.terms.with_pairs(self.importance, self.signal)
        if len(terms) == old:
            return

        def grown(array: Array, fill: float = 0.0) -> Array:
            return xp.concat([array, like(np.full((len(terms) - old, *array.shape[1:]), fill), array)])

        self.design = Design(PackedTerms(self.design.packed.lookup, terms.pairs), self.design.model)
        self.weights, self.average, self.step = grown(self.weights), grown(self.average), grown(self.step)
        self.belief, self.doubt, self.memory = grown(self.belief), grown(self.doubt, 1.0), grown(self.memory)
        inherited = (self.log_focus[terms.pairs[0]] + self.log_focus[terms.pairs[1]]) / 2
        self.log_focus = xp.concat([self.log_focus, inherited + network["first_focus"][int(Kind.PAIR)]])
        known, self.shape = self.shape, np.diag(2 * terms.variance)
        self.shape[:old, :old] = known


def _outline(rows: float, signal: float, columns: int, classes: int, stiffness: float) -> Floats:
    """Each is capped near the largest seen in pretraining."""
    ratios = [min(rows, 10_000) / 1000, min(signal, 6e4) / 500, min(columns, 200) / 15, min(classes, 16) / 2]
    return np.asarray(np.log([*ratios, stiffness]) / 2)


def count_rounds(rows: float, mu: float, classes: int) -> int:
    """More rounds converge further, but each is noisier. Several classes converge more slowly than two."""
    doublings = np.log2(rows * mu / 200)
    if classes > 2:
        return int(np.clip(9 + 1.2 * doublings, 8, 18 if mu > 1 else 16))
    if mu > 1:
        return int(np.clip(10 + doublings, 8, 15))
    return int(np.clip(8 + doublings * (1 if mu > 0.5 else 0.5), 8, 12))


class Reading(NamedTuple):
    """One round's noisy gradient."""

    gradient: Array  # [terms, axes], a mean over rows
    noise: Array  # [terms, axes]: the variance of its noise
    focus: Array  # [terms]


def sizes(values: Floats) -> Floats:
    """[terms, axes] to a root mean square over the classes."""
    return np.asarray(np.sqrt((values * values).sum(1) / (values.shape[1] + 1) + 1e-12))
