"""One outcome from several sites' own: a link that they share, and a level that suits all their rows.

Nobody has those rows, so each site comes with invented ones. The pooled model is set to predict for them,
on average, what the sites' own models do.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from scipy.special import logsumexp

from hushtab.arrays import Floats
from hushtab.outcomes.classes import Classes
from hushtab.outcomes.interface import Outcome
from hushtab.outcomes.intervals import Intervals
from hushtab.outcomes.life_tables import Baseline
from hushtab.outcomes.number import Number
from hushtab.outcomes.scalar import Link
from hushtab.outcomes.survival import Survival
from hushtab.outcomes.tilting import RawDistribution

_LEVEL_STEPS, _MOST_KNOTS = 60, 24
_CUMULATIVE_HAZARDS = np.r_[0, np.geomspace(1e-9, 1e4, 600)]

T = TypeVar("T")


class Sample(NamedTuple):
    """A site's invented rows, as two models see them."""

    outcome: Outcome  # the site's own
    share: float  # of all the sites' rows
    own: Floats  # [width, rows]: the raw predictions of the site's model
    pooled: Floats  # the pooled model's, before its level is set


def shared_outcome(
    declared: Outcome, sites: Sequence[Outcome], weights: Floats
) -> tuple[Outcome, list[float]]:
    """The `declared` outcome with its link or shares, and what puts each site's effects into its units.

    Sites may have chosen a number's link differently. The weightier side's is kept, and the others' effects
    are converted at their site's mean.
    """
    if isinstance(declared, Survival):
        link = _all(Survival, sites)[int(weights.argmax())].link
        return replace(declared, link=link), [site.effect_scale / link.scale for site in sites]
    if not isinstance(declared, Number):
        shares = weights @ np.array([site.shares for site in _all(Classes, sites)])
        return Classes(declared.width, shares), [1.0] * len(sites)
    numbers = _all(Number, sites)
    are_log = np.array([site.link.is_log for site in numbers])
    may_be_log = declared.response.bounds.low >= 0 and all(site.mean > 0 for site in numbers)
    is_log = bool(are_log.all() or (may_be_log and weights @ are_log > weights.sum() / 2))
    link = numbers[int(np.where(are_log == is_log, weights, -1).argmax())].link
    slopes = [site.link.scale * site.mean ** (site.link.is_log - is_log) for site in numbers]
    return replace(declared, link=link), [slope / link.scale for slope in slopes]


def row_information(site: Outcome, shared: Outcome) -> float:
    """A row's Fisher information on an effect, up to a factor that is the same for every site."""
    if isinstance(site, Survival):
        return float(site.event_shares.sum())
    if isinstance(site, Number):
        return float((site.mean if shared.ratio_of else 1) / site.spread) ** 2
    assert isinstance(site, Classes)
    assert site.shares is not None
    return float(1 - site.shares @ site.shares)


def levelled(outcome: Outcome, samples: Sequence[Sample]) -> tuple[Outcome, Floats]:
    """The outcome from `shared_outcome` with all that a fit would measure of it, and the intercept."""
    raw = np.hstack([each.pooled for each in samples])
    weights = np.concatenate([np.full(s.pooled.shape[1], s.share / s.pooled.shape[1]) for s in samples])
    if isinstance(outcome, Survival):
        return _survival(outcome, samples, raw[0], weights), np.zeros(1)
    mean = sum(each.share * each.outcome.inverse_link(each.own).mean(axis=0) for each in samples)
    if isinstance(outcome, Number):
        return _number(outcome, samples, raw[0], weights, float(np.sum(mean))), np.zeros(1)
    intercept = np.zeros(outcome.width)
    for _ in range(_LEVEL_STEPS):  # iterative scaling
        intercept += np.log(
            (mean + 1e-12) / (weights @ outcome.inverse_link(raw + intercept[:, None]) + 1e-12)
        )
    return outcome, intercept - intercept.mean()


def _all(kind: type[T], sites: Sequence[Outcome]) -> list[T]:
    """Sites with one schema have one kind of outcome."""
    found: list[T] = [site for site in sites if isinstance(site, kind)]
    assert len(found) == len(sites)
    return found


def _number(outcome: Number, samples: Sequence[Sample], raw: Floats, weights: Floats, mean: float) -> Number:
    sites, shares = _all(Number, [each.outcome for each in samples]), np.array([s.share for s in samples])
    is_log, scale = outcome.link.is_log, outcome.link.scale
    if is_log:
        offset = math.log(max(mean, 1e-300)) - float(logsumexp(scale * raw, b=weights))
    else:
        offset = mean - scale * float(weights @ raw)
    means, spreads = np.array([(site.mean, site.spread) for site in sites]).T
    spread = float(shares @ (spreads**2 + (means - shares @ means) ** 2)) ** 0.5
    outcome = replace(outcome, link=Link(is_log, offset, scale), mean=float(shares @ means), spread=spread)
    return replace(outcome, intervals=_intervals(outcome, sites, samples))


def _intervals(outcome: Number, sites: Sequence[Number], samples: Sequence[Sample]) -> Intervals:
    """A mixture of the sites' errors, each shifted by how far its site lies from the pooled level."""
    known = [site.intervals for site in sites if site.intervals]
    alike = [each for each in known if each.is_relative == outcome.link.is_log]
    shape = max(alike, key=lambda each: each.shares.size)
    middles = np.r_[shape.cuts[:1], (shape.cuts[1:] + shape.cuts[:-1]) / 2, shape.cuts[-1:]]
    typical = middles if len(middles) else np.array([outcome.mean])  # each group's prediction
    values = typical[:, None] + shape.edges * np.reshape(shape.scale(typical), (-1, 1))  # [groups, edges]
    shares = np.zeros(shape.shares.shape)
    for site, own, sample in zip(sites, known, samples, strict=True):
        there, pooled = site.inverse_link(sample.own).mean(), outcome.inverse_link(sample.pooled).mean()
        is_ratio = outcome.link.is_log or own.is_relative
        expected = (
            np.maximum(typical * there / (pooled + 1e-300), 1e-300) if is_ratio else typical + there - pooled
        )
        errors = (values - expected[:, None]) / np.reshape(own.scale(expected), (-1, 1))
        groups = own.shares[np.searchsorted(own.cuts, expected)]
        # Just past each edge, so that the outcomes of exactly zero count as below it.
        shares += [
            sample.share * np.interp(e + 1e-9, own.edges, g) for e, g in zip(errors, groups, strict=True)
        ]
    shares[:, 0], shares[:, -1] = 0, 1
    return replace(shape, shares=np.maximum.accumulate(shares.clip(0, 1), axis=1))


def _survival(outcome: Survival, samples: Sequence[Sample], raw: Floats, weights: Floats) -> Survival:
    """In each piece of time, the chance of the event is that among the sites that followed rows so far."""
    sites, shares = _all(Survival, [each.outcome for each in samples]), np.array([s.share for s in samples])
    every = np.unique(np.concatenate([site.baseline.times for site in sites]))
    times = np.unique(np.quantile(every, np.linspace(0, 1, _MOST_KNOTS), method="nearest"))
    alive = np.array(
        [
            site.survival(site.inverse_link(s.own)[:, 0], times).mean(axis=0)
            for site, s in zip(sites, samples, strict=True)
        ]
    ).clip(min=1e-12)
    following = shares[:, None] * [times[:-1] < site.baseline.times[-1] for site in sites]
    overall = np.cumprod(np.r_[1, (following * alive[:, 1:]).sum(0) / (following * alive[:, :-1]).sum(0)])
    link = replace(outcome.link, offset=-outcome.link.scale * float(weights @ raw))
    scores = link.linear(raw)
    surviving = np.exp(-np.outer(_CUMULATIVE_HAZARDS, np.exp(scores.clip(max=50)))) @ weights
    hazards = np.maximum.accumulate(np.r_[0, np.interp(-overall[1:], -surviving, _CUMULATIVE_HAZARDS)])
    events = [np.interp(times, site.baseline.times, np.r_[0, np.cumsum(site.event_shares)]) for site in sites]
    return replace(
        outcome,
        link=link,
        baseline=Baseline(times, hazards),
        event_shares=np.diff(shares @ events),
        median_time=float(shares @ [site.median_time for site in sites]),
        scores=RawDistribution(deviation=float(weights @ scores**2) ** 0.5),
    )
