"""Each metric against another library's, and each interval against the truth."""

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import logit
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sksurv import metrics as survival_metrics
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv
from statsmodels.stats.proportion import proportion_confint

from hushtab.analysis.evaluation import ranking
from hushtab.analysis.evaluation.intervals import Metric, Sample
from hushtab.analysis.evaluation.survival import censoring_weights, kaplan_meier_risk
from support.validation import AT, CASES, coverage, drawn, risks_of


def judged(case, rows=3000, decimals=None, **design):
    sample, y, predictions = drawn(case, np.random.default_rng(1), rows, **design)
    if decimals is not None:  # for ties
        predictions, y = predictions.round(decimals).clip(min=0.01), y.round(decimals)
    return CASES[case][0](sample, y, predictions), sample, y, predictions


def assert_values(found, **expected):
    assert {name: found.metrics[name].value for name in expected} == pytest.approx(expected, rel=1e-6)


def assert_like(metric, fit, place=-1):
    """Ours is a little wider, by Student's quantile."""
    assert metric.value == pytest.approx(fit.params[place], rel=1e-6)
    assert 0.999 < (metric.high - metric.low) / np.ptp(fit.conf_int()[place]) < 1.06


@pytest.mark.parametrize("weighted", [False, True])
def test_two_classes_agree_with_scikit_learn(weighted):
    found, sample, y, predictions = judged("Two classes", decimals=2, weighted=weighted)
    y, p, weights = y[:, 0], predictions[:, 1], {"sample_weight": sample.weights}
    assert_values(
        found,
        auc=metrics.roc_auc_score(y, p, **weights),
        log_loss=metrics.log_loss(y, p, **weights),
        brier=metrics.brier_score_loss(y, p, **weights),
    )
    for each in found.thresholds:
        (tn, fp), (fn, tp) = metrics.confusion_matrix(y, p >= each.threshold, normalize="all", **weights)
        benefit = tp - fp * each.threshold / (1 - each.threshold)
        ours = [
            part.value for part in (each.sensitivity, each.specificity, each.ppv, each.npv, each.net_benefit)
        ]
        assert ours == pytest.approx(
            [tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn), benefit]
        )
    assert metrics.auc(*np.transpose(found.roc)) == pytest.approx(found.metrics["auc"].value, abs=1e-3)


@pytest.mark.parametrize("copies", [1, 3])
def test_calibration_agrees_with_statsmodels(copies):
    found, sample, y, predictions = judged("Two classes", copies=copies)
    y, linear, family = y[:, 0], logit(predictions[:, 1]), sm.families.Binomial()
    how = (
        {"cov_type": "cluster", "cov_kwds": {"groups": sample.persons}} if copies > 1 else {"cov_type": "HC0"}
    )
    assert_like(found.metrics["calibration_slope"], sm.GLM(y, sm.add_constant(linear), family).fit(**how))
    in_the_large = sm.GLM(y, np.ones(len(y)), family, offset=linear).fit(**how)
    assert_like(found.metrics["calibration_intercept"], in_the_large)
    caught = (predictions[y == 1, 1] >= 0.5)[::copies]
    wilson = proportion_confint(caught.sum(), len(caught), method="wilson")
    assert found.thresholds[1].sensitivity[1:] == pytest.approx(wilson)


def test_the_calibration_plot_agrees_with_scikit_learn():
    found, _, y, predictions = judged("Two classes")
    curve = calibration_curve(y[:, 0], predictions[:, 1], n_bins=10, strategy="quantile")
    ours = [(each.observed.value, each.predicted) for each in found.calibration]
    assert np.transpose(ours) == pytest.approx(np.array(curve))


def test_the_aucs_variance_is_delongs():
    _, sample, y, predictions = judged("Two classes", 400, decimals=1)
    is_case, p = y[:, 0] == 1, predictions[:, 1]
    wins = (np.sign(p[is_case, None] - p[~is_case]) + 1) / 2
    delong = wins.mean(axis=1).var() / len(wins) + wins.mean(axis=0).var() / len(wins.T)
    assert (ranking.auc(sample, is_case, p).influence ** 2).sum() == pytest.approx(delong)


def test_three_classes_agree_with_scikit_learn():
    found, _, y, p = judged("Three classes")
    y = y[:, 0]
    assert_values(
        found,
        auc=metrics.roc_auc_score(y, p, multi_class="ovr"),
        log_loss=metrics.log_loss(y, p),
        accuracy=metrics.accuracy_score(y, p.argmax(axis=1)),
        brier=sum(metrics.brier_score_loss(y == k, p[:, k]) for k in range(3)),
    )
    assert_values(found.classes["b"], auc=metrics.roc_auc_score(y == 1, p[:, 1]))


@pytest.mark.parametrize("weighted", [False, True])
def test_numbers_agree_with_both(weighted):
    found, sample, y, predictions = judged("A number", weighted=weighted)
    pair, weights = (y[:, 0], predictions[:, 0]), {"sample_weight": sample.weights}
    assert_values(
        found,
        r2=metrics.r2_score(*pair, **weights),
        rmse=metrics.root_mean_squared_error(*pair, **weights),
        mae=metrics.mean_absolute_error(*pair, **weights),
    )
    line = sm.WLS(pair[0], sm.add_constant(pair[1]), sample.weights).fit(cov_type="HC3")
    assert_like(found.metrics["calibration_slope"], line)


def test_counts_agree_with_both():
    found, _, y, rates = judged("A count")
    (counts, years), rates, family = y.T, rates[:, 0], sm.families.Poisson()
    expected = rates * years
    assert_values(
        found,
        r2=metrics.r2_score(counts, expected),
        poisson_deviance=metrics.mean_poisson_deviance(counts, expected),
    )
    line = sm.GLM(counts, sm.add_constant(np.log(rates)), family, exposure=years).fit(cov_type="HC0")
    assert_like(found.metrics["calibration_slope"], line)
    level = sm.GLM(counts, np.ones(len(y)), family, exposure=expected).fit(cov_type="HC0")
    assert_like(found.metrics["calibration_intercept"], level)


def test_survival_agrees_with_scikit_survival():
    found, _, y, scores = judged("Survival", 800)
    outcomes, scores = Surv.from_arrays(y[:, 1] > 0, y[:, 0]), scores[:, 0]
    assert_values(
        found,
        auc=survival_metrics.cumulative_dynamic_auc(outcomes, outcomes, scores, AT)[0][0],
        brier=survival_metrics.brier_score(outcomes, outcomes, 1 - risks_of(scores), AT)[1][0],
    )
    cox = sm.PHReg(y[:, 0], scores[:, None], status=y[:, 1]).fit(groups=np.arange(len(y)))
    assert_like(found.metrics["calibration_slope"], cox)


def test_so_it_does_with_tied_times_and_scores():
    found, sample, y, scores = judged("Survival", 800, decimals=1)
    times, is_event = y[:, 0], y[:, 1] > 0
    assert_values(
        found,
        concordance=survival_metrics.concordance_index_censored(is_event, times, scores[:, 0])[0],
        calibration_slope=CoxPHSurvivalAnalysis().fit(scores, Surv.from_arrays(is_event, times)).coef_[0],
    )
    curve, risk = sm.SurvfuncRight(times, is_event), kaplan_meier_risk(sample, times, is_event, AT)
    last = np.searchsorted(curve.surv_times, AT, "right") - 1
    greenwood = [1 - curve.surv_prob[last], curve.surv_prob_se[last]]
    assert [risk.value, np.linalg.norm(risk.influence)] == pytest.approx(greenwood)
    known = sample.times(censoring_weights(sample, times, is_event, AT))
    assert known.mean(is_event & (times <= AT)).value == pytest.approx(risk.value)


def test_a_whole_weight_is_as_that_many_rows():
    rng, judge = np.random.default_rng(2), CASES["Survival"][0]
    _, y, scores = drawn("Survival", rng, 300)
    weights = rng.integers(1, 4, len(y))
    copied = judge(Sample(np.ones(weights.sum())), y.repeat(weights, axis=0), scores.repeat(weights, axis=0))
    assert_values(judge(Sample(1.0 * weights), y, scores), **{n: m.value for n, m in copied.metrics.items()})


@pytest.mark.parametrize("case", ["Two classes", "A count", "Survival"])
def test_intervals_cover_with_weights_and_several_rows_a_person(case):
    found = coverage(case, 200, 120, 60_000, weighted=True, copies=2)
    assert min(found.values()) > 0.85, found
    assert 0.92 < np.mean([*found.values()]) < 0.98


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", CASES)
def test_tiny_and_constant_samples_give_numbers_or_blanks(case):
    rng = np.random.default_rng(3)
    for rows, alike in np.ndindex(14, 3):
        sample, *parts = drawn(case, rng, rows + 1)
        parts = [each[[0] * len(each)] if place == alike else each for place, each in enumerate(parts)]
        found = CASES[case][0](sample, *parts)
        for value, low, high in found.metrics.values():
            assert low is None or low <= value <= high
        assert alike != 1 or found.metrics["calibration_slope"] == Metric()
