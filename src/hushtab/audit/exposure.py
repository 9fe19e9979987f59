"""How exposed each group is, corrected for the number of looks that the audit takes.

A model that ignores its rows gives the same scores whoever its members are. So the members of each
repeat are then a random draw from the ranking, and the chance of any figure follows from counting.
The cut-offs are hushtab's own, not a legal standard.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import chdtrc, ndtr
from scipy.stats import hypergeom

from hushtab.audit.metrics import Json, auc_interval, mean_auc, two_sided
from hushtab.audit.roc import Roc

# Worst first: the least two-sided AUC, or true-positive rate at 1% false positives, that earns a level.
CUT_OFFS = {"high": (0.7, 0.10), "moderate": (0.55, 0.03)}
LOW_BELOW_AUC = 0.6
FALSE_ALARMS = 0.02  # the most often that a model which ignores its rows is called moderate or high
_FALSE_SUSPICIONS = 0.1  # likewise, that some group keeps it from being called low
_RATE = 0.01


def exposure(attacks: Mapping[str, Sequence[Roc]], groups: int = 0, floor: float | None = None) -> Json:
    """The strongest attack on everyone, or on one of so many `groups`, and the `level` that it earns.

    `floor` is an AUC that is reached without the model, which an attack must then beat instead of
    chance. A group that is `suspected` would have shown a large leak under a looser test.
    """
    share = 0.5 / max(groups, 1)  # Bonferroni: everyone gets half of the errors, and the groups the rest
    aucs = {name: two_sided(mean_auc(rocs)) for name, rocs in attacks.items()}
    intervals = {name: auc_interval(_better_way(rocs)) for name, rocs in attacks.items()}
    both_ways = [way for rocs in attacks.values() for way in (rocs, [roc.reversed() for roc in rocs])]
    looks = 2 * len(both_ways)  # each way of each attack is tested by its AUC and by its TPR
    auc_tests = [(_credited_auc(rocs, groups), _auc_p_value(rocs, floor)) for rocs in both_ways]
    tpr_tests = [(_credited_tpr(rocs, groups), _tpr_p_value(rocs)) for rocs in both_ways if floor is None]

    def shown(error: float) -> tuple[float, float]:
        auc, tpr = (
            max((figure for figure, p_value in tests if p_value <= error * share / looks), default=0.0)
            for tests in (auc_tests, tpr_tests)
        )
        return auc, tpr

    level = _level(*shown(FALSE_ALARMS))
    likely_auc, likely_tpr = shown(_FALSE_SUSPICIONS)
    is_suspected = likely_auc >= LOW_BELOW_AUC or likely_tpr >= CUT_OFFS["high"][1]
    is_low = not is_suspected and all(high < LOW_BELOW_AUC for _, high in intervals.values())
    strongest = max(aucs, key=aucs.__getitem__)
    measurable = [rocs for rocs in both_ways if all(roc.can_measure(_RATE) for roc in rocs)]
    return {
        "level": level or ("low" if is_low else "inconclusive"),
        "suspected": is_suspected and level is None,
        "attack": strongest,
        "auc": aucs[strongest],
        "auc_interval": intervals[strongest],
        "tpr_at_1_percent": max(map(_tpr, measurable), default=None),
        "tpr_at_no_false_alarm": max(_tpr(rocs, 0) for rocs in both_ways),
    }


def _level(auc: float, tpr: float) -> str | None:
    return next((level for level, least in CUT_OFFS.items() if auc >= least[0] or tpr >= least[1]), None)


def _better_way(rocs: Sequence[Roc]) -> Sequence[Roc]:
    return [roc.reversed() for roc in rocs] if mean_auc(rocs) < 0.5 else rocs


def _tpr(rocs: Sequence[Roc], rate: float = _RATE) -> float:
    return float(np.mean([roc.counts_at(rate)[1] / roc.members for roc in rocs]))


def _credited_auc(rocs: Sequence[Roc], groups: int) -> float:
    """The most exposed group is partly the luckiest, so a small leak in it loses a standard error."""
    auc = mean_auc(rocs)
    return auc - _null_deviation(rocs) if groups and auc < LOW_BELOW_AUC else auc


def _credited_tpr(rocs: Sequence[Roc], groups: int) -> float:
    """Likewise. And to outscore all of m non-members is to accuse 1 in m + 1 new ones, not none."""
    tpr = _tpr(rocs) * min(1.0, _RATE * (min(roc.non_members for roc in rocs) + 1))
    placing = sum(math.floor(_RATE * roc.non_members) + 1 for roc in rocs)  # the rows that set the thresholds
    return tpr * (1 - placing**-0.5) if groups and tpr < CUT_OFFS["high"][1] else tpr


def _null_deviation(rocs: Sequence[Roc]) -> float:
    """Of the mean AUC, if scores say nothing of membership. Ties only make the true one smaller."""
    variance = sum((roc.members + roc.non_members + 1) / (12 * roc.members * roc.non_members) for roc in rocs)
    return math.sqrt(variance) / len(rocs)


def _auc_p_value(rocs: Sequence[Roc], floor: float | None) -> float:
    """Mann and Whitney's one-sided test, summed over repeats."""
    return float(ndtr(((floor or 0.5) - mean_auc(rocs)) / _null_deviation(rocs)))


def _tpr_p_value(rocs: Sequence[Roc]) -> float:
    """The exact chance of so many members at the top of each ranking, combined by Fisher's method."""
    found, members, others = np.array([(r.counts_at(_RATE)[1], r.members, r.non_members) for r in rocs]).T
    chances = hypergeom.sf(found - 1, members + others, members, found + np.floor(_RATE * others + 1e-9))
    return float(chdtrc(2 * len(rocs), -2 * np.log(chances.clip(1e-300, 1)).sum()))
