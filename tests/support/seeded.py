"""Seeded stand-ins for a release's secret draws, for tests of accuracy, which must never fail by chance."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from hushtab.privacy import noise


@contextmanager
def seeded_secrets():
    rng = np.random.default_rng(0)

    def add_noise(totals, scale):
        return totals + np.rint(rng.normal(0, scale, np.shape(totals))).astype(np.int64)

    with patch.object(noise, "add_noise", add_noise), patch("secrets.token_bytes", rng.bytes):
        yield
