"""Several sites' models as one. It reads releases only, so it costs no privacy.

The sites' terms are averaged, each site weighted by its precision. That average is too timid: every site
shrank its effects for its own rows and noise. So each column's effect then takes a step that undoes that.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.methods.steered.directions import monotone
from hushtab.methods.steered.pooled_model import PooledModel
from hushtab.methods.steered.unshrinking import unshrinking
from hushtab.models.additive import AdditiveModel
from hushtab.models.posterior import bin_shares
from hushtab.models.rebinning import rebinned, scaled
from hushtab.models.terms import MainEffect, Product, Term
from hushtab.outcomes.interface import Outcome
from hushtab.outcomes.pooling import Sample, levelled, row_information, shared_outcome
from hushtab.outcomes.registry import outcome_of
from hushtab.preprocess.binning import RANK_BINS, Binning, roundest
from hushtab.privacy.rowwise import snap_weights
from hushtab.tables.layout import Layout, Range

_NOISE_A_COLUMN = 30  # the noise's variance over the sample's is about this, times columns / (rows mu^2)
_SHARED_INFORMATION = 0.3  # of the mean, added to each site's: a small site's base rate is itself noisy
_LEAST_PRESENT = 0.02  # a site that lacks a column keeps about this much of its weight there
_MOST_PRODUCTS, _LEAST_WEIGHT = (
    400,
    0.01,
)  # the strongest are kept, and no site's corrections with less weight
_INVENTED_ROWS, _FEWEST_INVENTED = 4000, 200  # in all, and for a site


class SiteModel(NamedTuple):
    """One release's model. An earlier pool has several sites, and an entry in each list for each."""

    additive: AdditiveModel
    rows: Floats  # noisy
    mu: Floats  # for adding or removing one unit
    within: Floats  # the sites' weights in this model
    codes: Sequence[Integers | None]  # for each column: its code for each pooled level, if they differ


def pool_models(sites: Sequence[SiteModel], layout: Layout) -> tuple[PooledModel, Floats]:
    """The model, and each release's weight in it. The weights add up to 1."""
    outcomes, rows = [site.additive.outcome for site in sites], np.array([site.rows.sum() for site in sites])
    shares = rows / rows.sum()
    outcome, factors = shared_outcome(outcome_of(layout), outcomes, shares)
    weights = _weights(sites, outcome, shares, len(layout.columns))
    binning = Binning.over(layout, lambda j: _shared_edges(sites, j, weights))
    values = [_bin_values(binning, layout, j) for j in range(len(layout.columns))]
    own = [rebinned(site.additive, binning, _own_bins(site, values)) for site in sites]
    models = [_in_units(model, outcome, factor) for model, factor in zip(own, factors, strict=True)]

    unseen = {
        j: np.all([model.unseen_levels[j] for model in models], axis=0) for j in models[0].unseen_levels
    }
    evidence = (
        [each for model in models for each in model.evidence] if all(m.evidence for m in models) else []
    )
    unseen = {j: levels for j, levels in unseen.items() if levels.any()}
    model = AdditiveModel(binning, np.zeros(outcome.width), (), outcome, unseen, tuple(evidence))
    within = [site.within for site in sites]
    mains = (
        _main_effect(model, models, weights, within, j, c.direction) for j, c in enumerate(layout.columns)
    )
    model = replace(model, terms=(*mains, *_other_terms(models, weights)))

    rng, count = np.random.default_rng(0), max(_INVENTED_ROWS // len(sites), _FEWEST_INVENTED)
    invented = ((each, _invented_rows(each, values, count, rng)) for each in own)
    samples = [
        Sample(m.outcome, s, m.raw(x), model.raw(x)) for (m, x), s in zip(invented, shares, strict=True)
    ]
    outcome, intercept = levelled(outcome, samples)
    pooled = PooledModel(float(rows.sum()), replace(model, outcome=outcome, intercept=intercept))
    return PooledModel.restore(layout, pooled.state()[1]), weights  # rounded, as a file would be


def _weights(sites: Sequence[SiteModel], shared: Outcome, shares: Floats, columns: int) -> Floats:
    """By precision: the inverse of the variance that the sample and the noise give an effect.

    The evidence has such variances too, but their own noise costs more than they add.
    """
    information = np.array([row_information(site.additive.outcome, shared) for site in sites])
    information += _SHARED_INFORMATION * shares @ information
    worth = [np.sum(site.rows / (1 + _NOISE_A_COLUMN * columns / (site.rows * site.mu**2))) for site in sites]
    return np.asarray(information * worth / (information @ worth))


def _in_units(model: AdditiveModel, outcome: Outcome, factor: float) -> AdditiveModel:
    """Its terms and evidence, in the raw predictions of the shared outcome."""
    terms, evidence = (
        (scaled(term, factor) for term in model.terms),
        (e.scaled(factor) for e in model.evidence),
    )
    return replace(model, terms=tuple(terms), outcome=outcome, evidence=tuple(evidence))


def _main_effect(
    pooled: AdditiveModel,
    models: Sequence[AdditiveModel],
    weights: Floats,
    within: Sequence[Floats],
    column: int,
    direction: int,
) -> MainEffect:
    weights = weights * [1 + _LEAST_PRESENT - bin_shares(model, column)[-1] for model in models]
    weights, shares = weights / weights.sum(), bin_shares(pooled, column)
    bins = {column: np.arange(len(shares), dtype=np.int32)}
    effect = np.tensordot(weights, [model.terms[column].effect(bins).T for model in models], 1)
    if pooled.evidence:
        step = unshrinking(pooled.evidence, _by_site(weights, within), pooled.outcome, column)
        for model, weight, inner in zip(models, weights, within, strict=True):
            if len(inner) > 1:  # an earlier pool has taken a step already
                step -= weight * unshrinking(model.evidence, inner, pooled.outcome, column)
        has_rows = shares > 0
        has_rows[:-1] &= ~pooled.unseen_levels.get(column, np.False_)  # the sites held those near their mean
        effect += (step - shares @ step) * has_rows[:, None]
    effect -= shares @ effect
    return MainEffect(
        (column,), snap_weights(monotone(effect, shares, rises=direction > 0) if direction else effect).T
    )


def _by_site(weights: Floats, within: Sequence[Floats]) -> Floats:
    return np.concatenate([weight * inner for weight, inner in zip(weights, within, strict=True)])


def _shared_edges(sites: Sequence[SiteModel], column: int, weights: Floats) -> Floats:
    """Evenly spaced in the rank of a mixture of the sites' values."""
    edges = [np.atleast_1d(site.additive.binning.columns[column]) for site in sites]
    shares = np.concatenate([np.full(len(own), w / len(own)) for own, w in zip(edges, weights, strict=True)])
    ranks = (np.arange(RANK_BINS - 1) + 0.5) / (RANK_BINS - 1)
    return np.asarray(np.quantile(np.concatenate(edges), ranks, weights=shares, method="inverted_cdf"))


def _bin_values(binning: Binning, layout: Layout, column: int) -> Floats:
    """An encoded value for each bin, the missing one included."""
    bounds, edges = layout.columns[column], binning.columns[column]
    if not isinstance(bounds, Range):
        return np.append(np.arange(bounds.count), np.nan)
    ends = np.clip(np.r_[bounds.low, edges, bounds.high], bounds.low, bounds.high)
    high = np.append(np.nextafter(ends[1:-1], -np.inf), ends[-1])
    return np.append(roundest(ends[:-1], np.maximum(high, ends[:-1])), np.nan)


def _own_bins(site: SiteModel, values: Sequence[Floats]) -> list[Integers]:
    """For each column, the site's own bin for each pooled one."""
    found = []
    for edges, codes, own in zip(site.additive.binning.columns, site.codes, values, strict=True):
        encoded = own if codes is None else np.append(codes, np.nan)
        found.append(Binning((edges,)).of(encoded[:, None])[0].astype(np.int64))
    return found


def _other_terms(models: Sequence[AdditiveModel], weights: Floats) -> list[Term]:
    """The sites' products and corrections, side by side."""
    products, corrections = [], []
    for model, weight in zip(models, weights, strict=True):
        for term in (scaled(each, weight) for each in model.terms):
            if isinstance(term, Product):
                products.append(term)
            elif not isinstance(term, MainEffect) and weight > _LEAST_WEIGHT * weights.max():
                corrections.append(term)
    strongest = sorted(products, key=lambda term: -float(term.weights @ term.weights))[:_MOST_PRODUCTS]
    return [*strongest, *corrections]


def _invented_rows(
    model: AdditiveModel, values: Sequence[Floats], count: int, rng: np.random.Generator
) -> Floats:
    """Each column follows the site's noisy histogram, independently of the others."""
    ranks = (np.arange(count) + 0.5) / count
    bins = (np.searchsorted(np.cumsum(bin_shares(model, j))[:-1], ranks) for j in range(len(values)))
    return np.column_stack([rng.permutation(own[each]) for own, each in zip(values, bins, strict=True)])
