"""An attack's figures over repeats, with their uncertainty, as they stand in report.json."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from hushtab.arrays import Bools, Floats
from hushtab.audit.roc import Roc
from hushtab.audit.splits import LEAST_PER_SIDE

Json = dict[str, Any]

RATES = {"0.01": 0.01, "0.001": 0.001, "0": 0.0}
_CONFIDENCE = 0.975  # each end of a 95% interval
_CURVE_POINTS = 40
_BINS = 30


def curves(scores: Sequence[Floats], members: Sequence[Bools]) -> list[Roc]:
    return [Roc.of(score, member) for score, member in zip(scores, members, strict=True)]


def mean_auc(rocs: Sequence[Roc]) -> float:
    return float(np.mean([roc.auc for roc in rocs]))


def two_sided(auc: float) -> float:
    """An AUC under a half is no safety: the attacker negates the score."""
    return max(auc, 1 - auc)


def deviation(values: Sequence[float]) -> float:
    return float(np.std(values, ddof=1)) if len(values) > 1 else 0.0


def attack_figures(rocs: Sequence[Roc]) -> Json:
    """The raw figures, and beside them those of an attacker who may negate the score."""
    auc = mean_auc(rocs)
    low, high = auc_interval(rocs)
    better = [roc.reversed() for roc in rocs] if auc < 0.5 else rocs
    rates = np.geomspace(1 / min(roc.non_members for roc in rocs), 1, _CURVE_POINTS)
    return {
        "auc": auc,
        "auc_sd": deviation([roc.auc for roc in rocs]),
        "auc_interval": [low, high],
        **_tpr_figures(rocs),
        "auc_two_sided": two_sided(auc),
        "advantage": float(np.mean([roc.advantage for roc in rocs])),
        "two_sided": {
            "negated": auc < 0.5,
            "auc_interval": [1 - high, 1 - low] if auc < 0.5 else [low, high],
            **_tpr_figures(better),
            "roc": {
                "fpr": rates.tolist(),
                "tpr": np.mean([roc.curve(rates) for roc in better], axis=0).tolist(),
            },
        },
    }


def class_figures(rocs: Sequence[Roc]) -> Json | None:
    """An attack's figures within one class, or None if it has too few people to say anything."""
    if min((min(roc.members, roc.non_members) for roc in rocs), default=0) < LEAST_PER_SIDE:
        return None
    return {
        "auc": mean_auc(rocs),
        "auc_sd": deviation([roc.auc for roc in rocs]),
        "auc_interval": auc_interval(rocs),
        "tpr_at_fpr": _tpr_figures(rocs)["tpr_at_fpr"],
    }


def histogram(scores: Sequence[Floats], members: Sequence[Bools]) -> Json:
    """The share of each side in equal bins. The end bins take in the outermost 1%, so no row stands out."""
    score, member = np.concatenate(scores), np.concatenate(members)
    low, high = np.quantile(score, [0.01, 0.99])
    if high - low <= 1e-9 * max(1, abs(high)):
        low, high = low - 0.5, high + 0.5
    edges = np.linspace(low, high, _BINS + 1)
    score = score.clip(low, high)
    return {
        "edges": edges.tolist(),
        "members": (np.histogram(score[member], edges)[0] / member.sum()).tolist(),
        "non_members": (np.histogram(score[~member], edges)[0] / (~member).sum()).tolist(),
    }


def binomial_interval(hits: int, trials: int, confidence: float = _CONFIDENCE) -> tuple[float, float]:
    """Clopper and Pearson's bounds on a rate, each of which holds with `confidence`."""
    low = betaincinv(hits, trials - hits + 1, 1 - confidence) if hits else 0.0
    high = betaincinv(hits + 1, trials - hits, confidence) if hits < trials else 1.0
    return float(low), float(high)


def _tpr_figures(rocs: Sequence[Roc]) -> Json:
    means, deviations, intervals = (dict.fromkeys(RATES) for _ in range(3))
    for key, rate in RATES.items():
        if all(roc.can_measure(rate) for roc in rocs):
            shares = [roc.counts_at(rate)[1] / roc.members for roc in rocs]
            means[key], deviations[key] = float(np.mean(shares)), deviation(shares)
            intervals[key] = _interval(shares, _tpr_sampling_interval(rocs, rate))
    return {"tpr_at_fpr": means, "tpr_at_fpr_sd": deviations, "tpr_at_fpr_interval": intervals}


def _tpr_sampling_interval(rocs: Sequence[Roc], rate: float) -> tuple[float, float]:
    """Two errors, added in quadrature: in which members were drawn, and in where the threshold fell."""
    members = sum(roc.members for roc in rocs)
    shift = float(ndtri(_CONFIDENCE)) * math.sqrt(rate / sum(roc.non_members for roc in rocs))
    fewer, found, more = (
        sum(roc.counts_at(moved)[1] for roc in rocs) for moved in (max(rate - shift, 0), rate, rate + shift)
    )
    tpr = found / members
    low, high = binomial_interval(found, members)
    return (
        tpr - math.hypot(tpr - low, (found - fewer) / members),
        tpr + math.hypot(high - tpr, (more - found) / members),
    )


def auc_interval(rocs: Sequence[Roc]) -> list[float]:
    margin = float(ndtri(_CONFIDENCE)) * math.sqrt(sum(roc.auc_variance for roc in rocs)) / len(rocs)
    auc = mean_auc(rocs)
    return _interval([roc.auc for roc in rocs], (auc - margin, auc + margin))


def _interval(values: Sequence[float], sampling: tuple[float, float]) -> list[float]:
    """Student's interval over repeats, widened to the sampling error: few repeats can agree by luck."""
    mean = float(np.mean(values))
    margin = 0.0
    if len(values) > 1:
        margin = float(stdtrit(len(values) - 1, _CONFIDENCE)) * deviation(values) / math.sqrt(len(values))
    return [max(0.0, min(mean - margin, sampling[0])), min(1.0, max(mean + margin, sampling[1]))]
