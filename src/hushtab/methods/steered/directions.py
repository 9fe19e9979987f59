"""Makes each declared direction hold exactly.

A column with a direction joins no product, pair, random grid or Fourier feature, so its main effect is all
that it adds. That is replaced by the nearest monotone one, held in integers so that no rounding can undo it.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import isotonic_regression

from hushtab.arrays import Floats
from hushtab.methods.steered.model import SteeredModel
from hushtab.preprocess.basis import Basis
from hushtab.preprocess.binning import Packed
from hushtab.preprocess.marginals import KNOT_OF_BIN, KNOTS
from hushtab.privacy.rowwise import FEATURE_UNIT, MAX_FEATURES, pack, snap_weights

MOST_MARGINS = MAX_FEATURES // 2  # leaves room for the other columns' features
_LEAST_SHARE = 1e-9  # a bin with no rows still takes a place in the order
_STEP = 0.25  # a monotone feature's weight: the effect reaches 127 times this, in 256ths of it


def with_directions(model: SteeredModel, basis: Basis) -> SteeredModel:
    """Such a column gets new features: its margins, each monotone. Its fine effect is folded into them."""
    directed = np.flatnonzero(basis.directions).tolist()
    to_margins, from_margins = _margins(model.outcome.width)
    tables = list(model.lookup.tables)
    constant, *weights, of_pairs = np.split(model.weights, np.cumsum([1, *(t.shape[1] for t in tables)]))
    for column in directed:
        effect = model.additive.main_effect(column).T
        tables[column] = _monotone(to_margins @ effect / _STEP, basis, column)
        weights[column] = _STEP * from_margins
    growth = np.cumsum(
        [new.shape[1] - old.shape[1] for new, old in zip(tables, model.lookup.tables, strict=True)]
    )
    return replace(
        model,
        lookup=replace(model.lookup, tables=tuple(tables)),
        pairs=model.pairs + growth[basis.column[model.pairs]],
        weights=np.vstack([constant, *weights, of_pairs]),
        corrections=tuple(term for term in model.corrections if term.columns[0] not in directed),
    )


def monotone(effect: Floats, shares: Floats, *, rises: bool) -> Floats:
    """For an effect that is stored as it is, [bins, width]. It is on the weights' lattice, and so exact."""
    width = effect.shape[1]
    margins = snap_weights(_isotonic(_margins(width)[0] @ effect.T, shares[:-1] + _LEAST_SHARE, rises))
    if width == 1:
        return margins
    logits = np.column_stack([-margins, np.zeros(len(margins))])
    return np.asarray(logits - snap_weights(logits.mean(axis=1, keepdims=True)))


def _margins(width: int) -> tuple[Floats, Floats]:
    """What must rise for the prediction to rise, and the way back: both [margins, width].

    That is the one raw prediction, or else the last class's lead over each other class. The way back is on
    the weights' lattice, so that one margin changes no other.
    """
    if width == 1:
        return np.ones((1, 1)), np.ones((1, 1))
    others = np.eye(width - 1, width)
    return np.eye(1, width, width - 1) - others, round(FEATURE_UNIT / width) / FEATURE_UNIT - others


def _monotone(margins: Floats, basis: Basis, column: int) -> Packed:
    """[margins, bins] to [bins, margins]. Missing values, in the last bin, have no place in the order."""
    marginal, rises = basis.marginals[column], bool(basis.directions[column] > 0)
    shares = marginal.given
    if basis.lookup.binning.is_number(column):
        shares = np.interp(KNOT_OF_BIN, np.arange(KNOTS), shares)
    return pack(_isotonic(margins, shares, rises))


def _isotonic(margins: Floats, shares: Floats, rises: bool) -> Floats:
    fitted = [isotonic_regression(each[:-1], weights=shares, increasing=rises).x for each in margins]
    return np.vstack([np.transpose(fitted), margins[:, -1]])
