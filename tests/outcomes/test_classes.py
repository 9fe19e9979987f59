import numpy as np
import pytest
from scipy.special import log_softmax

from hushtab.outcomes.classes import Classes
from hushtab.outcomes.interface import MAX_RESIDUAL
from hushtab.privacy.rowwise import AXIS_UNIT, snap

ROWS = np.arange(300)


def block(classes, scale):
    rng = np.random.default_rng(classes)
    return rng.normal(0, scale, (classes, len(ROWS))), rng.integers(classes, size=len(ROWS)), rng


@pytest.mark.parametrize("classes", [2, 5])
def test_the_derivatives_are_those_of_the_log_loss(classes):
    raw, y, rng = block(classes, 1)
    loss = Classes(classes).derivatives(raw, y)

    def differences(step, size=1e-3):
        down, here, up = (log_softmax(raw + k * size * step, axis=0)[y, ROWS] for k in (-1, 0, 1))
        return np.array([(up - down) / (2 * size), (2 * here - up - down) / size**2])

    slopes, curvatures = np.stack([differences(unit[:, None]) for unit in np.eye(classes)], axis=1)
    assert loss.residual == pytest.approx(slopes, abs=1e-3)
    assert loss.curvature == pytest.approx(curvatures.sum(axis=0), abs=1e-3)
    step = rng.uniform(-1, 1, raw.shape)
    assert np.array(loss.along(step)) == pytest.approx(differences(step), abs=1e-3)


@pytest.mark.parametrize("scale", [0, 3, 1e6])
@pytest.mark.parametrize("classes", [2, 5, 50])
def test_the_derivatives_keep_their_bounds(classes, scale):
    (raw, y, _), outcome = block(classes, scale), Classes(classes)
    loss, axes = outcome.derivatives(raw, y), snap(outcome.contrasts, AXIS_UNIT)
    assert np.linalg.norm(loss.residual, axis=0).max() <= MAX_RESIDUAL + 1e-5
    assert -1e-5 <= loss.curvature.min() <= loss.curvature.max() <= 1 - 1 / classes + 1e-5
    by_label = [outcome.derivatives(raw, 0 * y + label).project(axes)[0] for label in range(classes)]
    assert loss.project(axes)[1] == pytest.approx(np.square(by_label).sum(axis=1).max(axis=0), abs=1e-9)


def test_a_class_lost_in_the_noise_draws_a_caution():
    assert Classes(2, np.array([0.999, 0.001])).cautions(2000, 0.3)
    assert not Classes(2, np.array([0.7, 0.3])).cautions(2000, 0.3)
    assert not Classes(2).cautions(2000, 0.3)
