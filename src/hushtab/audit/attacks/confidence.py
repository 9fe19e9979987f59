"""Attacks on the probability that a model gives to a row's true label.

Attack-P is from Ye and others (2022), RMIA from Zarifzadeh, Liu and Shokri (2023), and LiRA from
Carlini and others (2022), each as Carvalho and Cordy (2026) apply it.
"""

import numpy as np

from hushtab.arrays import Bools, Floats
from hushtab.audit.evidence import Evidence
from hushtab.audit.roc import Roc

_CLIP = 1e-7
_POOLED_WEIGHT = 8  # in degrees of freedom
_LEAST_VARIANCE = 1e-12
_SLOPES = np.linspace(0, 1, 11)
_UNTUNED_SLOPE = 0.3


def logit(probabilities: Floats) -> Floats:
    clipped = probabilities.clip(_CLIP, 1 - _CLIP)
    return np.asarray(np.log(clipped / (1 - clipped)))


def mean_where(values: Floats, chosen: Bools) -> Floats:
    """The mean over the first axis, of the chosen entries."""
    return np.asarray(np.mean(values, axis=0, where=chosen))


def attack_p(evidence: Evidence) -> list[Floats]:
    return [_share_beaten(seen.confidence, seen.population_confidence) for seen in evidence.targets]


def rmia(evidence: Evidence) -> list[Floats]:
    """Offline: only the references fitted without a row speak for it."""
    confidence, population = _reference_confidence(evidence)
    slope = _tuned_slope(confidence, evidence.reference_members)
    expected = _expected(mean_where(confidence, ~evidence.reference_members), slope)
    return _ratio_scores(evidence, expected, _expected(population, slope))


def rmia_online(evidence: Evidence) -> list[Floats]:
    confidence, population = _reference_confidence(evidence)
    return _ratio_scores(evidence, confidence.mean(axis=0), population)  # half are in, half are out


def lira(evidence: Evidence) -> list[Floats]:
    """Offline. The score is z, not the normal CDF of z, which ranks alike until it rounds to one."""
    mean, variance = _gaussians(evidence, ~evidence.reference_members)
    return [(logit(seen.confidence) - mean) / np.sqrt(variance) for seen in evidence.targets]


def lira_online(evidence: Evidence) -> list[Floats]:
    inside = _gaussians(evidence, evidence.reference_members)
    outside = _gaussians(evidence, ~evidence.reference_members)
    logits = [logit(seen.confidence) for seen in evidence.targets]
    return [_log_density(value, *inside) - _log_density(value, *outside) for value in logits]


def _reference_confidence(evidence: Evidence) -> tuple[Floats, Floats]:
    """[references, candidates], and the mean for the population, which is out of every model."""
    return (
        np.stack([seen.confidence for seen in evidence.references]),
        np.mean([seen.population_confidence for seen in evidence.references], axis=0),
    )


def _expected(outside: Floats, slope: float) -> Floats:
    """The mean of a row's confidence in and out, if in = slope * out + 1 - slope."""
    return (1 + slope) / 2 * outside + (1 - slope) / 2


def _tuned_slope(confidence: Floats, members: Bools) -> float:
    """The slope that best attacks the first pair of references, using the other pairs."""
    if len(confidence) == 2:
        return _UNTUNED_SLOPE
    outside = mean_where(confidence[2:], ~members[2:])
    aucs = [
        Roc.of(_ratio(confidence[:2], _expected(outside, slope)).ravel(), members[:2].ravel()).auc
        for slope in _SLOPES
    ]
    return float(_SLOPES[np.argmax(aucs)])


def _ratio(confidence: Floats, expected: Floats) -> Floats:
    return (confidence + _CLIP) / (expected + _CLIP)


def _ratio_scores(evidence: Evidence, expected: Floats, population_expected: Floats) -> list[Floats]:
    return [
        _share_beaten(
            _ratio(seen.confidence, expected), _ratio(seen.population_confidence, population_expected)
        )
        for seen in evidence.targets
    ]


def _share_beaten(values: Floats, population: Floats) -> Floats:
    """The share of the population below each value, with ties broken by the value itself.

    Rows that beat the whole population would otherwise tie, and the attack could never name a
    member without a false alarm.
    """
    beaten = np.searchsorted(np.sort(population), values)
    return np.asarray((beaten + values / (1 + values)) / (len(population) + 1))


def _gaussians(evidence: Evidence, chosen: Bools) -> tuple[Floats, Floats]:
    """Each row's mean and variance of the logit, over the chosen references.

    A few references say little about one row's variance, so it is drawn towards that of all rows.
    One reference says nothing, and then any constant gives the same ranking.
    """
    logits = logit(_reference_confidence(evidence)[0])
    mean = mean_where(logits, chosen)
    freedom = len(logits) // 2 - 1
    if not freedom:
        return mean, np.ones_like(mean)
    squares = np.sum((logits - mean) ** 2, axis=0, where=chosen)
    variance = (squares + _POOLED_WEIGHT * squares.mean() / freedom) / (freedom + _POOLED_WEIGHT)
    return mean, np.maximum(variance, _LEAST_VARIANCE)


def _log_density(value: Floats, mean: Floats, variance: Floats) -> Floats:
    return np.asarray(-((value - mean) ** 2 / variance + np.log(variance)) / 2)
