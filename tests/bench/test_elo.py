import math

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from hushtab.bench import elo


def tournament(errors):
    return np.array([elo.wins([[error] for error in task]) for task in errors])


def test_winning_ten_times_in_eleven_is_a_lead_of_400():
    ratings = elo.rate(tournament([[0, 1]] * 1000 + [[1, 0]] * 100), anchor=1, bootstraps=2000)
    assert ratings.elo == pytest.approx([1400, 1000], abs=0.1)
    deviation = 400 / math.log(10) * math.sqrt(1 / 1000 + 1 / 100)  # of a log odds ratio
    assert ratings.resampled.std(axis=0) == pytest.approx([deviation, 0], rel=0.08)


def test_ratings_agree_with_a_logistic_regression_on_the_games():
    errors = np.random.default_rng(0).normal([0, 0.5, 1, 2], 1, (200, 4))
    pairs = [(a, b) for a in range(4) for b in range(a)]
    design = np.concatenate([np.tile(np.eye(4)[a] - np.eye(4)[b], (200, 1)) for a, b in pairs])
    won = np.concatenate([errors[:, a] < errors[:, b] for a, b in pairs])
    logits = LogisticRegression(C=1e9, fit_intercept=False, tol=1e-9).fit(design, won).coef_[0]
    expected = 1000 + 400 / math.log(10) * (logits - logits[2])
    assert elo.rate(tournament(errors), anchor=2, bootstraps=1).elo == pytest.approx(expected, abs=0.2)


def test_ties_count_half_and_draws_meet_one_by_one():
    won = elo.wins([[0.1, 0.1, 0.2, 0.9], [0.2]])
    assert won == pytest.approx(np.array([[0.5, 0.625], [0.375, 0.5]]))


def test_a_strict_order_gives_finite_ratings_in_that_order():
    ratings = elo.rate(tournament([range(12)] * 50), anchor=0, bootstraps=10)
    assert np.isfinite(ratings.resampled).all()
    assert (np.diff(ratings.elo) < 0).all()
