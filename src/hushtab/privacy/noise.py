"""Secure integer noise: OpenDP's exact discrete Gaussian, from the system's entropy. There is no seed."""

import math
from functools import cache, partial
from typing import Any

import numpy as np
from opendp.domains import atom_domain, vector_domain
from opendp.measurements import make_gaussian
from opendp.metrics import l2_distance
from opendp.mod import enable_features

from hushtab.arrays import Integers
from hushtab.threads import on_every_core

# The discrete Gaussian alone is not exactly mu-GDP. But one of variance s^2 + r^2 is a continuous
# Gaussian of deviation s followed by a randomised rounding, which is post-processing, up to a relative
# error near 4 exp(-2 pi^2 r^2) a coordinate (Peikert 2010). At r = 256 that is exp(-1,290,000), which
# stays negligible even times exp(MAX_EPSILON). Bounds are at least 2^20, so r costs no accuracy.
ROUNDING_WIDTH = 256
_WORTH_A_THREAD = 1024  # draws: starting a thread, or one more call, costs as much as 20
_MOST_RUNS = 8


def noise_scale(sensitivity: float, mu: float) -> float:
    """The deviation that makes an integer vector of this L2 sensitivity mu-GDP, rounded up."""
    if not (sensitivity > 0 and 0 < mu < math.inf):
        raise ValueError("Noise needs a positive sensitivity and a positive, finite mu.")
    scale = math.hypot(sensitivity / mu, ROUNDING_WIDTH) * (1 + 1e-12)
    return float(math.ceil(scale))  # OpenDP samples faster at a whole number


@cache
def _space() -> tuple[Any, Any]:
    return vector_domain(atom_domain(T="i64")), l2_distance(T="f64")


def add_noise(totals: Integers, scale: float) -> Integers:
    """Adds fresh noise to every entry. OpenDP saturates at the limits of 64 bits: post-processing."""
    if not scale >= ROUNDING_WIDTH:  # OpenDP would accept zero, and add nothing
        raise ValueError("The noise scale must come from noise_scale.")
    enable_features("contrib")
    flat = np.array(totals, dtype=np.int64).ravel()
    if flat.size < _WORTH_A_THREAD:
        return _noised(flat, scale).reshape(np.shape(totals))
    # Every entry's noise is independent, so long runs may be drawn apart.
    runs = np.array_split(flat, min(2 * (flat.size // _WORTH_A_THREAD), _MOST_RUNS))
    return np.concatenate(list(on_every_core(partial(_noised, scale=scale), runs))).reshape(np.shape(totals))


def _noised(flat: Integers, scale: float) -> Integers:
    gaussian = make_gaussian(*_space(), scale=scale)
    return np.array(gaussian(flat) if flat.size else [], dtype=np.int64)
