"""The most that any attacker can achieve against a mu-GDP release, beside what ours achieved."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtr, ndtri

from hushtab.audit.metrics import RATES, Json, binomial_interval
from hushtab.audit.roc import Roc

_TESTED_RATES = (0.001, 0.01, 0.1, 0.5)
_FALSE_ALARMS = 0.01  # over all the attacks, rates and directions together


def most_tpr(fpr: float, mu: float) -> float:
    return float(ndtr(ndtri(fpr) + mu))


def most_auc(mu: float) -> float:
    return float(ndtr(mu / math.sqrt(2)))


def bound_figures(mu: float, attacks: Mapping[str, Sequence[Roc]]) -> Json:
    """The ceiling at `mu`, and the attacks that pass it by more than their error."""
    tests = len(attacks) * len(_TESTED_RATES) * 2
    confidence = 1 - _FALSE_ALARMS / (2 * tests)  # each test bounds two rates
    rates = np.geomspace(1e-5, 1, 60).tolist()
    return {
        "mu": mu,
        "auc": most_auc(mu),
        "tpr_at_fpr": {key: most_tpr(rate, mu) for key, rate in RATES.items()},
        "roc": {"fpr": rates, "tpr": [most_tpr(rate, mu) for rate in rates]},
        "exceeded_by": [
            name
            for name, rocs in attacks.items()
            if _exceeds(rocs, mu, confidence) or _exceeds([roc.reversed() for roc in rocs], mu, confidence)
        ],
    }


def _exceeds(rocs: Sequence[Roc], mu: float, confidence: float) -> bool:
    for rate in _TESTED_RATES:
        false, true = np.sum([roc.counts_at(rate) for roc in rocs], axis=0)
        least_tpr = binomial_interval(true, sum(roc.members for roc in rocs), confidence)[0]
        most_fpr = binomial_interval(false, sum(roc.non_members for roc in rocs), confidence)[1]
        if least_tpr > most_tpr(most_fpr, mu):
            return True
    return False
