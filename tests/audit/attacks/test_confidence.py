import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

from hushtab.audit.attacks import confidence
from hushtab.audit.evidence import Evidence, Observation
from hushtab.audit.roc import Roc


def seen(values, population=()):
    return Observation(np.array(values, float), np.array(population, float), np.ones(len(values), bool))


# Row 0 is in the first reference, and rows 1 and 2 are in the second.
ONE_PAIR = Evidence(
    [seen([0.9, 0.6, 0.2], [0.5, 0.7])],
    [seen([1.0, 0.1, 0.4], [0.4, 0.9]), seen([0.8, 0.7, 0.6], [0.6, 0.7])],
    np.array([[True, False, False], [False, True, True]]),
)


def beaten(scores):
    return np.floor(scores[0] * 3).tolist()


def test_scores_follow_the_published_formulas():
    assert beaten(confidence.attack_p(ONE_PAIR)) == [2, 1, 0]
    # Offline at slope 0.3, the ratios are 1.03, 1.45 and 0.33, and the population's 0.74 and 0.80.
    ratios = np.array([0.9, 0.6, 0.2]) / (0.65 * np.array([0.8, 0.1, 0.4]) + 0.35)
    assert confidence.rmia(ONE_PAIR)[0] * 3 == pytest.approx([2, 2, 0] + ratios / (1 + ratios))
    # Online they are 1, 1.5 and 0.4, and the population's 1 and 0.875.
    assert beaten(confidence.rmia_online(ONE_PAIR))[1:] == [2, 0]
    assert confidence.lira(ONE_PAIR)[0] == pytest.approx(np.log([9 / 4, 1.5 * 9, 0.25 * 1.5]))


def test_lira_with_many_references_nears_the_best_possible_test():
    random, rows, pairs = np.random.default_rng(0), 4000, 16
    difficulty = 2 * random.normal(size=rows)
    halves = random.random((pairs + 1, rows)) < 0.5

    def model(member):
        return seen(expit(difficulty + member + random.normal(size=rows)))

    members = np.array([side for half in halves[1:] for side in (half, ~half)])
    evidence = Evidence([model(halves[0])], [model(member) for member in members], members)
    best = norm.cdf(1 / np.sqrt(2))
    for attack in (confidence.lira, confidence.lira_online):
        assert Roc.of(attack(evidence)[0], halves[0]).auc == pytest.approx(best, abs=0.03)
    assert Roc.of(confidence.attack_p(evidence)[0], halves[0]).auc < best - 0.1


def test_rows_above_the_whole_population_are_still_ranked():
    scores = confidence.attack_p(Evidence([seen([0.98, 0.99, 1.0], [0.5])], [], np.empty((0, 3), bool)))[0]
    assert scores[0] < scores[1] < scores[2] <= 1


@pytest.mark.parametrize("attack", ["rmia", "rmia_online", "lira", "lira_online"])
def test_probabilities_of_zero_and_one_give_finite_scores(attack):
    certain = seen([0, 1, 0, 1], [0, 1])
    members = np.array([[True, True, False, False], [False, False, True, True]] * 2)
    assert np.isfinite(getattr(confidence, attack)(Evidence([certain], [certain] * 4, members))).all()
