import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from hushtab.pretrain.causal_mechanisms import NetworkFamily, TreeFamily, standardised
from hushtab.pretrain.causal_prior import draw_group


def test_tasks_are_z_scored_and_both_sides_hold_every_class():
    rng = np.random.default_rng(0)
    tasks = [task for _ in range(25) for task in draw_group(rng, 100, 60, 30, 10)]
    assert len(tasks) == 100
    for task in tasks:
        assert task.x.shape[0] == 160
        assert 1 <= task.x.shape[1] <= 30
        np.testing.assert_allclose(task.x.mean(0), 0, atol=1e-6)
        np.testing.assert_allclose(task.x.std(0), 1, atol=0.1)
        assert set(task.y[:100]) == set(task.y[100:]) == set(range(task.y.max() + 1))
    classes = np.array([task.y.max() + 1 for task in tasks])
    assert 0.45 < np.mean(classes == 2) < 0.85
    assert (classes.min(), classes.max() > 5) == (2, True)


def test_a_seed_decides_the_tasks():
    first, second = (draw_group(np.random.default_rng(3), 50, 50, 10, 10)[-1] for _ in range(2))
    assert np.array_equal(first.x, second.x)


@pytest.mark.parametrize("family", [NetworkFamily, TreeFamily])
def test_the_features_tell_of_the_target(family):
    rng, scores = np.random.default_rng(0), []
    for _ in range(12):
        x, target = map(standardised, family.draw(rng)(rng, 400, 4))
        forest = ExtraTreesRegressor(10, min_samples_leaf=2, random_state=0).fit(x[:300], target[:300])
        scores.append(forest.score(x[300:], target[300:]))
    assert np.median(scores) > 0.3
