import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm
from sklearn.metrics import roc_auc_score, roc_curve

from hushtab.audit.bound import bound_figures
from hushtab.audit.exposure import exposure
from hushtab.audit.metrics import attack_figures, binomial_interval, class_figures, histogram
from hushtab.audit.roc import Roc


def shifted(shift, rows=2000, repeats=5, seed=0):
    """Curves whose members score `shift` deviations higher: exactly the trade-off of mu-GDP at that mu."""
    random = np.random.default_rng(seed)
    member = np.arange(2 * rows) < rows
    return [Roc.of(random.normal(size=2 * rows) + shift * member, member) for _ in range(repeats)]


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), max_size=60), st.sampled_from([0, 0.1, 0.5]))
def test_the_curve_agrees_with_scikit_learn_under_ties(rows, rate):
    scores, member = map(np.array, zip(*rows, (3, True), (3, False), strict=True))
    roc = Roc.of(scores.astype(float), member)
    fpr, tpr, _ = roc_curve(member, scores, drop_intermediate=False)
    assert roc.auc == pytest.approx(roc_auc_score(member, scores))
    assert roc.counts_at(rate)[1] / roc.members == pytest.approx(tpr[fpr <= rate].max())
    assert roc.reversed().true.tolist() == Roc.of(-scores.astype(float), member).true.tolist()


@pytest.mark.parametrize("repeats", [1, 5])
def test_the_auc_interval_covers_the_truth(repeats):
    intervals = [attack_figures(shifted(1, 100, repeats, seed))["auc_interval"] for seed in range(200)]
    assert np.mean([low <= norm.cdf(1 / np.sqrt(2)) <= high for low, high in intervals]) >= 0.91
    assert np.median([high - low for low, high in intervals]) < 0.16 / np.sqrt(repeats) + 0.02


def test_the_tpr_interval_allows_for_an_uncertain_threshold():
    truth = norm.cdf(norm.ppf(0.01) + 2)
    intervals = [
        attack_figures(shifted(2, 1000, 1, seed))["tpr_at_fpr_interval"]["0.01"] for seed in range(200)
    ]
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.9


def test_binomial_interval_is_clopper_pearson():
    for hits in (0, 3, 40):
        assert binomial_interval(hits, 40) == pytest.approx(binomtest(hits, 40).proportion_ci())


def test_a_rate_below_one_false_alarm_is_not_measured():
    measured = attack_figures(shifted(1, rows=999))["tpr_at_fpr"]
    assert measured["0.001"] is None
    assert measured["0.01"] == pytest.approx(norm.cdf(norm.ppf(0.01) + 1), abs=0.03)
    assert attack_figures(shifted(1, rows=1000))["tpr_at_fpr"]["0.001"] is not None


def test_an_auc_near_zero_is_a_high_leak():
    figures = attack_figures(shifted(-3))
    assert figures["auc"] < 0.03
    assert figures["auc_two_sided"] == 1 - figures["auc"]
    assert figures["tpr_at_fpr"]["0.01"] == 0
    assert figures["two_sided"]["tpr_at_fpr"]["0.01"] > 0.7
    assert exposure({"amia": shifted(-3)})["level"] == "high"


@pytest.mark.parametrize(
    ("shift", "rows", "level"),
    [(0, 2000, "low"), (0.4, 2000, "moderate"), (1, 2000, "high"), (0, 10, "inconclusive")],
)
def test_verdict_levels(shift, rows, level):
    assert exposure({"rmia": shifted(shift, rows)})["level"] == level


def test_a_precise_weak_attack_does_not_hide_an_uncertain_strong_one():
    uncertain = [*shifted(0.2, repeats=1), *shifted(0.6, repeats=1)]
    verdict = exposure({"attack-p": shifted(0), "rmia": uncertain})
    assert (verdict["level"], verdict["attack"]) == ("moderate", "rmia")


def test_a_few_certain_members_are_a_high_leak_whatever_the_auc():
    member = np.arange(4000) < 2000
    scores = np.random.default_rng(0).random(4000) + (np.arange(4000) < 300)
    verdict = exposure({"lira": [Roc.of(scores, member)]})
    assert verdict["auc"] < 0.6
    assert verdict["level"] == "high"


def test_the_bound_passes_an_optimal_attack_and_catches_a_better_one():
    figures = bound_figures(0.27, {"at it": shifted(0.27), "over": shifted(0.54), "negated": shifted(-0.54)})
    assert figures["exceeded_by"] == ["over", "negated"]
    assert figures["auc"] == pytest.approx(attack_figures(shifted(0.27))["auc"], abs=0.01)


def test_a_small_class_gets_no_figures_and_an_outlier_no_bin():
    y, member = (np.arange(400) < 19).astype(int), np.arange(400) % 2 == 0
    scores = np.append(member[:-1] * 1.0, 1e9)
    assert class_figures([Roc.of(scores[y == 1], member[y == 1])]) is None
    assert class_figures([Roc.of(scores[y == 0], member[y == 0])])["auc"] > 0.99
    assert max(histogram([scores], [member])["edges"]) == 1


def test_repeats_that_disagree_do_not_soften_a_leak_that_each_shows():
    unsure = [*shifted(0.8, 500, 1, 0), *shifted(2, 500, 1, 1)]
    assert attack_figures(unsure)["auc_interval"][0] < 0.5
    assert exposure({"unsure": unsure})["level"] == "high"
