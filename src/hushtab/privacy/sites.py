"""The guarantee of a model that pools several sites' releases.

Pooling is post-processing, so it is as private as handing over all the releases. Someone who is at one site
changes that site's release alone. Someone who is at several changes each, and the releases compose: their mu
add in squares (Dong, Roth and Su 2022), and their extra deltas add.
"""

import math
from collections.abc import Sequence

from hushtab.privacy.guarantee import Guarantee, epsilon_for


def guarantee_across(sites: Sequence[Guarantee], count: int) -> Guarantee:
    """What holds for someone who is one unit at each of any `count` of these sites.

    If only some sites protect persons, the unit is a row. Changing a row replaces its person, which is a
    removal and an addition, so those sites count double. If only some are for replace-one, the adjacency is
    add-remove, for which their curators ran at half their mu: they count in full all the same.
    """
    by_person = all(site.unit == "person" for site in sites)
    steps = [2 if site.unit == "person" and not by_person else 1 for site in sites]
    mus = sorted(step * site.mu for step, site in zip(steps, sites, strict=True))[-count:]
    extras = sorted(step * site.extra_delta for step, site in zip(steps, sites, strict=True))[-count:]
    mu = mus[0] if count == 1 else math.hypot(*mus) * (1 + 1e-15)
    extra, rest = math.fsum(extras), max(site.delta - site.extra_delta for site in sites)
    epsilon = epsilon_for(mu, rest)
    if count == 1 and max(steps) == 1:  # the sites' own figures hold too, and are rounder
        epsilon = min(epsilon, max(site.epsilon for site in sites))
    adjacency = sites[0].adjacency if len({site.adjacency for site in sites}) == 1 else "add-remove"
    delta = float(f"{rest + extra:.12g}")  # `epsilon_for` leaves a far wider margin than this rounding
    return Guarantee(epsilon, delta, mu, extra, adjacency, "person" if by_person else "row")
