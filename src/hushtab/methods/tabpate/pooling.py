"""From noisy histograms to labels. All of it is post-processing.

At a small budget one query's histogram is mostly noise, but similar queries get similar votes. So each is
pulled towards a regression across all the queries, as far as the known noise demands. With little noise
it stays where it is.
"""

from typing import NamedTuple

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.methods.tabpate.features import Features

_ROUNDS, _HANDICAP_STEPS = 8, 200
_PLAUSIBLE = np.array([0.5, 1, 0.15, 0.05, 0.25, 0.3])  # each kind of feature's variance, by comparison
_COMMON_SENSE = 2.0  # how many observations the plausible variance counts for


class Pooled(NamedTuple):
    labels: Integers  # [answered]
    weights: Floats  # [features, classes]: the regression


def pool(features: Features, queries: Floats, counts: Floats, sigma: float, class_shares: Floats) -> Pooled:
    """`counts` [answered, classes] have noise of deviation `sigma`."""
    if not len(queries):
        return Pooled(np.zeros(0, np.int64), np.zeros((len(features.kind), counts.shape[1])))
    design = features.of(queries)
    design = design - design.mean(axis=0)
    # In units of the noise. Centring each class keeps a rare one from being outvoted everywhere.
    margins = (counts - counts.mean(axis=0)) / sigma
    margins = margins - margins.mean(axis=1, keepdims=True)
    answered, free = len(margins), margins.shape[1] - 1
    gram, moments = design.T @ design, design.T @ margins
    plausible = _PLAUSIBLE[features.kind]
    signal = max((margins**2).sum() / (answered * free) - 1, 0) + 4 / answered
    level = signal / max(plausible @ gram.diagonal() / answered, 1e-9)
    variances, unexplained = level * plausible, 1.0
    for _ in range(_ROUNDS):  # expectation maximisation, under a heavy-tailed prior on each weight
        covariance = np.linalg.inv(gram / unexplained + np.diag(1 / variances))
        weights = covariance @ moments / unexplained
        learnt, size = 1 - covariance.diagonal() / variances, (weights**2).sum(axis=1) / free
        misfit = ((margins - design @ weights) ** 2).sum() / free
        unexplained = max(misfit / max(answered - 1 - learnt.sum(), 1), 1.0)
        level = ((size / plausible).sum() + level) / (learnt.sum() + 1)
        evidence = size + covariance.diagonal()
        variances = (evidence + _COMMON_SENSE * level * plausible) / (1 + _COMMON_SENSE)
    fitted = design @ weights
    return Pooled(_winners(fitted + (1 - 1 / unexplained) * (margins - fitted), class_shares), weights)


def _winners(margins: Floats, class_shares: Floats) -> Integers:
    """Handicaps the classes until their shares of the labels lie halfway between even and the table's.

    A student ranks rows well only near the boundary that it is shown. An even split puts that boundary far
    from a rare class, and the table's own shares leave the class too few examples.
    """
    margins, wanted = margins / (margins.std() + 1e-12), (class_shares + 1 / len(class_shares)) / 2
    for _ in range(_HANDICAP_STEPS):
        won = np.bincount(margins.argmax(axis=1), minlength=len(wanted)) / len(margins)
        margins = margins + 0.3 * (wanted - won)
    return np.asarray(margins.argmax(axis=1))
