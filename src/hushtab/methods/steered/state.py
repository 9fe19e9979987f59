"""What the optimiser carries from round to round. All of it follows from noisy answers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hushtab.arrays import Array, Floats, like, namespace, to_numpy
from hushtab.methods.steered.network import WIDTH, Weights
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
    base_stiffness: Floats  # [classes]: each class's curvature at the base rate
    rarity: Floats  # [classes]: sums to 0, has a mean square of 1, and is highest for the rarest class
    weights: Array  # [terms, classes]
    average: Array  # [terms, classes]: the running average of the weights, which is released
    step: Array  # [terms, classes]: the last one
    belief: Array  # [terms, classes]: the estimate of the true gradient at `weights`
    doubt: Array  # [terms]: that estimate's variance
    shape: Floats  # [terms, terms]
    stiffness: Array  # [classes]
    curve: float  # the mean curvature, over that at the base rate
    memory: Array  # [terms, WIDTH]: the steerer's
    log_focus: Array  # [terms]
    clip: Array
    boldness: Array

    @classmethod
    def first(cls, basis: Basis, network: Weights, mu: float) -> "State":
        """Starts at the base rate."""
        terms, shares, model = Terms.of(basis), basis.census.class_shares, network["first_focus"]
        base = np.maximum(shares * (1 - shares) * len(shares) / (len(shares) - 1), 0.005)
        weights = np.zeros((len(terms), len(shares)))
        weights[0] = np.log(shares) - np.log(shares).mean()
        return cls(
            terms=terms,
            design=Design(PackedTerms(basis.lookup, terms.pairs), model),
            rows=basis.census.rows,
            signal=basis.census.rows * mu,
            rounds=count_rounds(basis.census.rows * mu, len(shares)),
            base_stiffness=base,
            rarity=-weights[0] / sizes(weights[:1]),
            weights=like(weights, model),
            average=like(weights, model),
            step=like(0 * weights, model),
            belief=like(0 * weights, model),
            doubt=like(np.ones(len(terms)), model),
            shape=np.diag(terms.variance),
            stiffness=like(base, model),
            curve=1.0,
            memory=like(np.zeros((len(terms), WIDTH)), model),
            log_focus=model[terms.kind],
            clip=like(FIRST_CLIP, model),
            boldness=like(0.5, model),
        )

    @property
    def classes(self) -> int:
        return len(self.base_stiffness)

    @property
    def usual_impurity(self) -> float:
        return float(self.base_stiffness.sum() * (self.classes - 1) / self.classes * self.curve)

    @property
    def importance(self) -> Floats:
        spread = np.sqrt(self.terms.variance) * np.exp(to_numpy(self.log_focus))
        return np.asarray(sizes(to_numpy(self.weights)) * spread)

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


def count_rounds(signal: float, classes: int) -> int:
    """More rounds converge further, but each is noisier. Several classes converge more slowly than two."""
    doublings = np.log2(signal / 200)
    return int(np.clip(8 + doublings, 8, 12) if classes == 2 else np.clip(9 + 1.2 * doublings, 8, 16))


class Reading(NamedTuple):
    """One round's noisy gradient."""

    gradient: Array  # [terms, classes], a mean over rows
    noise: Array  # [terms]: the variance of its noise
    focus: Array  # [terms]


def sizes(values: Floats) -> Floats:
    """The root mean square over classes."""
    return np.asarray(np.sqrt((values * values).mean(1) + 1e-12))
