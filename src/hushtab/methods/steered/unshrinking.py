"""Undoes the shrinkage that suited each site alone, and is too much for all of them together.

With known priors and Hessians, that could be done exactly. The sites know theirs only roughly, so the step
keeps the exact one's form, with constants fitted by log loss on four equal sites.
"""

from collections.abc import Sequence

import numpy as np

from hushtab.arrays import Floats
from hushtab.models.evidence import Evidence
from hushtab.outcomes.classes import Classes
from hushtab.outcomes.interface import Outcome
from hushtab.preprocess.basis import VARIANCE_FLOOR
from hushtab.privacy.rowwise import FEATURE_UNIT

_PRIOR_VARIANCE = 0.025  # of a typical feature's effect: one measured with this error was about halved
_STRETCH, _NEWTON_PART = 0.85, 0.16  # the step is short, since correlated features all take it at once
# Other outcomes were calibrated at each site. A mean on a log link takes none, as its tail would overshoot.
_CALIBRATED_STRETCH = 0.5
# Fits of a rare class stop further short, and those that have flattened the loss less so: in logs of each.
_FOR_IMBALANCE, _FOR_FLATTENING, _LEAST_BALANCE, _FLATTENINGS = 0.35, 0.45, 0.1, (0.3, 1.2)


def unshrinking(sites: Sequence[Evidence], weights: Floats, outcome: Outcome, column: int) -> Floats:
    """What to add to the weighted mean of the sites' effects in one column, [bins, width].

    Each weight is stretched as far as its error had it shrunk, and takes part of a Newton step on the
    gradient that its site left. A site that has all the weight adds nothing.
    """
    steps = []
    for site, weight in zip(sites, weights, strict=True):
        seen = site.columns[column]
        table = seen.table / FEATURE_UNIT
        variance = (seen.shares @ table**2)[:, None] + VARIANCE_FLOOR
        error = seen.noise / variance + site.sampling  # the variance of each feature's effect, at this site
        stretch = _stretch(site, outcome) * error / (_PRIOR_VARIANCE + error)
        prior = variance * seen.weights**2 + _PRIOR_VARIANCE
        newton = prior / (prior + weight * error) * seen.gradient / variance
        steps.append(weight * (1 - weight) * table @ (stretch * seen.weights + _NEWTON_PART * newton))
    return np.asarray(np.sum(steps, axis=0))


def _stretch(site: Evidence, outcome: Outcome) -> float:
    if not isinstance(outcome, Classes) or outcome.shares is None:
        return 0.0 if outcome.ratio_of in ("mean", "rate") else _CALIBRATED_STRETCH
    at_start = max(1 - float(outcome.shares @ outcome.shares), _LEAST_BALANCE / 2)
    at_end = outcome.dimensions**2 / outcome.width / (site.sampling.mean() * site.rows)  # the same curvature
    flattening, balance = np.clip(at_end / at_start, *_FLATTENINGS), min(2 * at_start, 1)
    return float(_STRETCH + _FOR_FLATTENING * np.log(flattening) - _FOR_IMBALANCE * np.log(balance))
