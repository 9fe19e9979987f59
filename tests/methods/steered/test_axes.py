import numpy as np
import pytest

from hushtab.methods.steered.axes import Axes
from hushtab.outcomes.classes import Classes
from hushtab.outcomes.interface import Start

SHARES = np.array([0.5, 0.3, 0.15, 0.05])
BASE = np.log(SHARES) - np.log(SHARES).mean()
START = Start(Classes(4, SHARES), 1000, 1000, BASE, 0.2, -BASE)


def test_at_the_base_rate_the_axes_take_the_hessian_apart():
    axes, hessian = Axes.at_start(START), np.diag(SHARES) - np.outer(SHARES, SHARES)
    along = axes.directions.T @ hessian @ axes.directions * 3 / hessian.trace()
    assert along == pytest.approx(np.diag(axes.curvatures), abs=0.03)
    assert axes.directions.T @ axes.duals == pytest.approx(np.eye(3), abs=1e-5)


def test_weights_that_grade_the_classes_get_a_broad_flat_axis_of_their_own():
    axes, ladder = Axes.at_start(START), np.array([-3, -1, 1, 3]) / 20**0.5
    slopes = np.outer(np.random.default_rng(0).normal(0, 2, 12), ladder)
    weights = np.vstack([BASE, slopes]) @ axes.duals
    refitted = axes.refitted(START, weights, np.eye(13), np.ones(13), np.full(3, 8.0))
    broadest = refitted.prior_variances.argmax()
    assert abs(refitted.directions[:, broadest] @ ladder) > 0.95
    assert refitted.prior_variances[broadest] > 2
    assert refitted.curvatures[broadest] < 0.8
