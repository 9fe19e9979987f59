"""Discrimination: the AUC, its curve, and Harrell's concordance. Tied scores count a half."""

import numpy as np

from hushtab.analysis.evaluation.intervals import Sample, Statistic
from hushtab.arrays import Bools, Floats, Integers

_MOST_POINTS = 200


def auc(sample: Sample, is_case: Bools, scores: Floats) -> Statistic:
    ranks, cases, controls = _by_score(sample, is_case, scores)
    above, below = cases.sum() - np.cumsum(cases) + cases / 2, np.cumsum(controls) - controls / 2
    right = np.where(is_case, below[ranks], above[ranks])
    return _share_of_pairs(sample, right, np.where(is_case, controls.sum(), cases.sum()))


def roc_curve(sample: Sample, is_case: Bools, scores: Floats) -> list[list[float]]:
    """Some pairs of false and true positive rates, evenly spread along the curve."""
    _, cases, controls = _by_score(sample, is_case, scores)
    if not (cases.any() and controls.any()):
        return []
    points = np.column_stack([np.r_[0, np.cumsum(each[::-1])] / each.sum() for each in (controls, cases)])
    along = points.sum(axis=1)
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _MOST_POINTS)))
    return [*points[kept].tolist()]


def concordance(sample: Sample, times: Floats, is_event: Bools, scores: Floats) -> Statistic:
    """Of the pairs in which one row surely had the event first, the share in which it scores higher."""
    # At one time, the events come before the censoring. Rows that tie in this order are never compared.
    order, ranks = _ranks(2 * _ranks(times) - is_event), _ranks(scores)
    right, pairs, rows = np.zeros(len(times)), np.zeros(len(times)), np.argsort(ranks, kind="stable")
    for bit in reversed(range(int(order.max()).bit_length())):  # each pair differs first at one bit
        # The rows are sorted by the higher bits, and then by score.
        block, is_later = order[rows] >> (bit + 1), (order[rows] >> bit) % 2 == 1
        is_earlier, ties = is_event[rows] & ~is_later, block * len(times) + ranks[rows]
        (first, last), (tied_from, tied_to) = _runs(block), _runs(ties)
        later, earlier = (np.r_[0, np.cumsum(sample.weights[rows] * side)] for side in (is_later, is_earlier))
        lower = (later[tied_from] + later[tied_to]) / 2 - later[first]
        higher = earlier[last] - (earlier[tied_from] + earlier[tied_to]) / 2
        right[rows] += is_earlier * lower + is_later * higher
        pairs[rows] += is_earlier * (later[last] - later[first]) + is_later * (earlier[last] - earlier[first])
        rows = rows[np.argsort(order[rows] >> bit, kind="stable")]
    return _share_of_pairs(sample, right, pairs)


def _share_of_pairs(sample: Sample, right: Floats, pairs: Floats) -> Statistic:
    """From each row's partners: the weight of those that it is rightly ranked against, and of them all."""
    share = sample.mean(right).over(sample.mean(pairs))
    return Statistic(share.value, 2 * share.influence)  # a row also counts in its partners' totals


def _by_score(sample: Sample, is_case: Bools, scores: Floats) -> tuple[Integers, Floats, Floats]:
    """Each row's rank among the distinct scores, and the weight of the cases and controls at each."""
    ranks = _ranks(scores)
    cases, controls = (
        np.bincount(ranks, sample.weights * side).astype(float) for side in (is_case, ~is_case)
    )
    return ranks, cases, controls


def _runs(keys: Integers) -> tuple[Integers, Integers]:
    """For each of some sorted keys, where its run of equal ones starts and ends."""
    bounds = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True])
    return np.repeat(bounds[:-1], np.diff(bounds)), np.repeat(bounds[1:], np.diff(bounds))


def _ranks(values: Floats | Integers) -> Integers:
    return np.asarray(np.unique(values, return_inverse=True)[1], np.int64)
