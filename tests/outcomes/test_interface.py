"""The optimiser, refining and the additive model must work for an outcome that is not a class."""

from typing import NamedTuple

import numpy as np

from hushtab.methods.steered import state
from hushtab.methods.steered.method import Steered
from hushtab.outcomes.interface import Start
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.layout import Layout, Range


class HalvedSquares(NamedTuple):
    """A squared error with the curvature of two even classes."""

    residual: np.ndarray

    @property
    def curvature(self):
        return np.full(self.residual.shape[1], 0.5)

    def project(self, axes):
        projected = axes @ self.residual
        return projected, np.maximum((projected**2).sum(0), (axes**2).sum())

    def along(self, step):
        return (self.residual * step)[0], 0.5 * step[0] ** 2


class StandardNumber:
    width, dimensions, contrasts, effect_scale = 1, 1, np.ones((1, 1)), 1.0

    def start(self, curator):
        return Start(self, 6000, 6000, np.zeros(1), 0.5, np.ones(1))

    def calibration_share(self, signal):
        return 0.0

    def calibrated(self, curator, raw, rows):
        return self

    def derivatives(self, raw, y):
        return HalvedSquares(np.clip(0.5 * (y - raw), -1.4, 1.4))

    def mean_hessian(self, raw):
        return np.ones((1, 1))

    def inverse_link(self, raw):
        return raw.T


def test_a_number_is_fitted_and_refined(monkeypatch):
    monkeypatch.setattr(state, "outcome_of", lambda _: StandardNumber())
    rng = np.random.default_rng(0)
    x = rng.random((8000, 3))
    mean = 2 * x[:, 0] - 1 + 0.7 * np.sin(50 * x[:, 1])  # no smooth feature can follow the second part
    y = mean + rng.normal(0, 0.5, len(x))
    curator = SimulatedCurator(x[:6000], y[:6000], 4.0, rng.standard_normal)
    model = Steered().fit(curator, Layout((Range(0, 1),) * 3, 2))
    assert np.mean((model.probabilities(x[6000:])[:, 0] - mean[6000:]) ** 2) < 0.05
