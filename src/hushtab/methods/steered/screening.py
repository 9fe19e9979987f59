"""Finds columns that matter only together, which their own effects do not give away.

One gradient covers the products of many pairs, far more cheaply than a grid for each would.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from hushtab.arrays import Integers
from hushtab.methods.steered.questions import Fitting, PackedTerms
from hushtab.methods.steered.refining_questions import ResidualGradient
from hushtab.methods.steered.state import State
from hushtab.methods.steered.steps import Logits
from hushtab.methods.steered.terms import products
from hushtab.preprocess.basis import Kind
from hushtab.privacy.queries import Asker, Rows, View
from hushtab.privacy.rowwise import RowVectors, snap_scale

_CONVINCING, _MOST_PAIRS = 4.5, 3  # a z-score


@dataclass(frozen=True, eq=False)
class Products(View[RowVectors]):
    packed: PackedTerms
    pairs: Integers  # [2, pairs]

    def compute(self, rows: Rows) -> RowVectors:
        return RowVectors(products(rows.derived(self.packed), self.pairs))


def interacting_columns(
    curator: Asker, state: State, logits: Logits, columns: list[int], share: float
) -> list[int]:
    """Those in the few pairs whose product clearly goes with the residuals."""
    terms, (impurity, curvature) = state.terms, state.impurity_to_refine
    preference = np.where(terms.kind == Kind.LINEAR, np.inf, state.importance + terms.variance)
    leading = [int(np.where(terms.column == column, preference, -1).argmax()) for column in columns]
    pairs = np.array(list(itertools.combinations(leading, 2))).T
    variances = terms.variance[pairs].prod(0)
    focus = snap_scale(np.full(len(variances), variances.sum() ** -0.5))
    fitting = Fitting(
        Products(state.design.packed, pairs),
        np.zeros((len(focus), state.classes)),
        focus,
        state.axes.directions.T,
        clip=1.5 * impurity**0.5,
        boldness=0.5,
        earlier=logits,
    )
    seen, sigma = curator.ask(ResidualGradient(fitting), share)
    of_sampling = state.rows * curvature[:, None] * variances * focus**2
    scores = (np.abs(seen) / np.sqrt(sigma**2 + of_sampling)).max(axis=0)
    found = [pair for pair in np.argsort(-scores)[:_MOST_PAIRS] if scores[pair] > _CONVINCING]
    return [int(column) for pair in found for column in terms.column[pairs[:, pair]]]
