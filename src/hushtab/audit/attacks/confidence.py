"""Attacks on the probability that a model gives to a row's true label.

Attack-P is from Ye and others (2022), RMIA from Zarifzadeh, Liu and Shokri (2023), and LiRA from
Carlini and others (2022), each as Carvalho and Cordy (2026) apply it.

A model is surer of some classes than of others, so every attack calibrates by class. RMIA and LiRA
compare a row with itself under other models, which does that and more; LiRA also pools its variances
within a class. Attack-P compares a row with the other rows of its class.
"""

import numpy as np
from scipy.stats import kruskal, rankdata

from hushtab.arrays import Bools, Floats, Integers
from hushtab.audit.evidence import Evidence
from hushtab.audit.roc import Roc

_CLIP = 1e-7
_POOLED_WEIGHT = 8  # in degrees of freedom
_LEAST_VARIANCE = 1e-12
_SLOPES = np.linspace(0, 1, 11)
_UNTUNED_SLOPE = 0.3
_CLASSES_DIFFER = 0.01  # the p-value of Kruskal and Wallis's test
_LEAST_IN_CLASS = 20  # rows: smaller classes are calibrated together


def logit(probabilities: Floats) -> Floats:
    clipped = probabilities.clip(_CLIP, 1 - _CLIP)
    return np.asarray(np.log(clipped / (1 - clipped)))


def mean_where(values: Floats, chosen: Bools) -> Floats:
    """The mean over the first axis, of the chosen entries."""
    return np.asarray(np.mean(values, axis=0, where=chosen))


def attack_p(evidence: Evidence) -> list[Floats]:
    """A row's rank in its class. The candidates count too, since a rare class has few other rows.

    If the model is no surer of one class than of another, that would only add noise, and is not done.
    """
    classes = _classes(evidence)
    scores = []
    for seen in evidence.targets:
        confidence = np.concatenate([seen.confidence, seen.population_confidence])
        by_class = [confidence[classes == code] for code in np.unique(classes)]
        if len(by_class) > 1 and np.ptp(confidence) and kruskal(*by_class).pvalue < _CLASSES_DIFFER:
            ranks = np.empty(len(confidence))
            for code, own in enumerate(by_class):
                ranks[classes == code] = (rankdata(own) - 0.5) / len(own)
            scores.append(ranks[: len(seen.confidence)])
        else:
            scores.append(_share_beaten(seen.confidence, seen.population_confidence))
    return scores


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


def _classes(evidence: Evidence) -> Integers:
    """The class of each candidate and then of the population, numbered from 0, with the rare ones as one."""
    seen, labels = evidence.targets[0], evidence.labels
    if labels is None:
        return np.zeros(len(seen.confidence) + len(seen.population_confidence), dtype=np.int64)
    return np.unique(
        np.where(np.bincount(labels)[labels] < _LEAST_IN_CLASS, -1, labels), return_inverse=True
    )[1]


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

    A few references say little about one row's variance, so it is drawn towards that of its class.
    One reference says nothing, and then any constant gives the same ranking.
    """
    logits = logit(_reference_confidence(evidence)[0])
    mean = mean_where(logits, chosen)
    freedom = len(logits) // 2 - 1
    if not freedom:
        return mean, np.ones_like(mean)
    squares = np.sum((logits - mean) ** 2, axis=0, where=chosen)
    classes = _classes(evidence)[: len(mean)]
    pooled = np.bincount(classes, squares)[classes] / np.bincount(classes)[classes]
    variance = (squares + _POOLED_WEIGHT * pooled / freedom) / (freedom + _POOLED_WEIGHT)
    return mean, np.maximum(variance, _LEAST_VARIANCE)


def _log_density(value: Floats, mean: Floats, variance: Floats) -> Floats:
    return np.asarray(-((value - mean) ** 2 / variance + np.log(variance)) / 2)
