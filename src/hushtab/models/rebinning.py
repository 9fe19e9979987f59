"""An additive model in other bins and other units, so that several can be added together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.models.additive import AdditiveModel
from hushtab.models.evidence import ColumnEvidence
from hushtab.models.terms import FourierFeatures, MainEffect, Product, ResidualHistogram, Term
from hushtab.preprocess.binning import Binning


def rebinned(model: AdditiveModel, binning: Binning, old_bins: Sequence[Integers]) -> AdditiveModel:
    """`old_bins` gives, for each column, the model's own bin that each new one is to be read as."""
    evidence = tuple(
        replace(
            site,
            columns=tuple(
                _evidence(seen, model.binning.columns[j], binning.columns[j], old_bins[j])
                for j, seen in enumerate(site.columns)
            ),
        )
        for site in model.evidence
    )
    unseen = {}
    for column, bins in enumerate(old_bins):
        if not binning.is_number(column):  # a level that the model reads as missing is one that it never saw
            own = model.unseen_levels.get(column, np.zeros(model.binning.count(column) - 1, bool))
            unseen[column] = np.append(own, True)[bins[:-1]]
    terms = tuple(_term(term, old_bins) for term in model.terms)
    return replace(model, binning=binning, terms=terms, unseen_levels=unseen, evidence=evidence)


def scaled(term: Term, factor: float) -> Term:
    """With its effect multiplied by a positive factor, and not yet rounded."""
    if isinstance(term, MainEffect):
        return replace(term, values=factor * term.values)
    if isinstance(term, ResidualHistogram):
        return replace(term, weight=factor * term.weight)
    return replace(term, weights=factor * term.weights)


def _term(term: Term, old_bins: Sequence[Integers]) -> Term:
    bins = [old_bins[column] for column in term.columns]
    if isinstance(term, MainEffect):
        return replace(term, values=term.values[:, bins[0]])
    if isinstance(term, Product):
        return replace(term, factors=(term.factors[0][bins[0]], term.factors[1][bins[1]]))
    if isinstance(term, FourierFeatures):
        return replace(term, phases=tuple(table[own] for table, own in zip(term.phases, bins, strict=True)))
    offsets = tuple(table[own] for table, own in zip(term.grids.offsets, bins, strict=True))
    return replace(term, grids=replace(term.grids, offsets=offsets))


def _evidence(seen: ColumnEvidence, old: Floats | int, new: Floats | int, bins: Integers) -> ColumnEvidence:
    """An old bin's rows are shared among the new bins that are read as it, or else go to the next such."""
    can_hold = np.ones(len(bins))
    if not isinstance(new, int):
        can_hold[1:-2] = np.diff(new) > 0
    elif isinstance(old, int):
        can_hold[:-1] = bins[:-1] < old
    holders = np.bincount(bins, can_hold, len(seen.shares))
    held = np.flatnonzero(holders[:-1])
    home = np.arange(len(seen.shares))
    if len(held):
        home[:-1] = held[np.searchsorted(held, home[:-1]).clip(max=len(held) - 1)]
    shares = np.bincount(home, seen.shares, len(home)) / np.maximum(holders, 1)
    return seen._replace(table=seen.table[bins], shares=shares[bins] * can_hold + 0.0)
