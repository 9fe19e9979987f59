"""The verdict is that of the most exposed group, and it is rarely raised by luck."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier

from hushtab.audit import audit_estimator, audit_fitted, audit_predictions
from hushtab.errors import InputError
from support.audits import clinic, quick


class Deaf(ClassifierMixin, BaseEstimator):
    """Knows the true rule, and adds noise of its own. It ignores its rows."""

    def __init__(self, classes=6, random_state=None):
        self.classes, self.random_state = classes, random_state

    def fit(self, X, y):
        self.classes_ = np.arange(self.classes)
        return self

    def predict_proba(self, X):
        noise = np.random.default_rng(self.random_state).normal(size=(len(X), self.classes))
        return softmax(X[:, : self.classes] - 0.6 * self.classes_ + 0.3 * noise, axis=1)


def unequal_classes(rows, seed, classes=6):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, classes))
    return x, (x - 0.6 * np.arange(classes) + random.gumbel(size=x.shape)).argmax(axis=1)


def scored(exposed, rows=4000, rare_share=0.05):
    """Predictions in which only the members among `exposed(table)` get a surer answer."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "loan": np.where(random.random(rows) < rare_share, "bad", "good"),
            "region": random.choice(["north", "south", "isles", None], rows, p=[0.6, 0.3, 0.04, 0.06]),
            "age": random.uniform(20, 80, rows),
            "member": np.arange(rows) % 2,
        }
    )
    is_bad, bad = table["loan"] == "bad", random.uniform(0.01, 0.2, rows)
    bad = np.where(exposed(table) & table["member"], np.where(is_bad, bad + 0.5, bad / 100), bad)
    return table.assign(proba_bad=bad, proba_good=1 - bad)


def report_of(table, **plan):
    return audit_predictions(table, target="loan", member="member", plan=quick(**plan)).report


@pytest.mark.parametrize("rare_share", [0.05, 0.008])
def test_an_exposed_rare_class_sets_the_verdict(rare_share):
    report = report_of(scored(lambda table: table["loan"] == "bad", rare_share=rare_share))
    verdict, levels = report["verdict"], {group["value"]: group["level"] for group in report["groups"]}
    assert levels == {None: "low", "bad": "high", "good": "low"}
    assert (verdict["level"], verdict["auc"], verdict["tpr_at_no_false_alarm"]) == ("high", 1, 1)
    assert verdict["group"] == {"column": "loan", "value": "bad"}
    assert "where 'loan' is 'bad'" in verdict["finding"]


@pytest.mark.parametrize(
    ("by", "exposed", "value"),
    [
        ("region", lambda table: table["region"] == "isles", "isles"),
        ("region", lambda table: table["region"].isna(), "(missing)"),
        ("age", lambda table: table["age"] > 68, "over 6"),
    ],
)
def test_an_exposed_level_of_another_column_is_named(by, exposed, value):
    verdict = report_of(scored(exposed), by=by)["verdict"]
    assert (verdict["level"], verdict["group"]["column"]) == ("high", by)
    assert verdict["group"]["value"].startswith(value)


def test_levels_too_rare_to_measure_alone_are_measured_together():
    table = scored(lambda table: table.index < 80)
    table["clinic"] = [f"small {row // 4}" if row < 80 else "large" for row in table.index]
    assert report_of(table, by="clinic")["verdict"]["group"]["value"] == "(any rare value)"


def test_attack_p_is_calibrated_by_class():
    random = np.random.default_rng(0)
    y, member = random.integers(2, size=4000), np.arange(4000) % 2
    confidence = np.where(y, 0.2, 0.8) + 0.02 * (random.normal(size=4000) + 2 * member)
    bad = np.where(y, confidence, 1 - confidence)
    table = pd.DataFrame({"loan": y, "member": member, "proba_1": bad, "proba_0": 1 - bad})
    assert report_of(table)["attacks"]["attack-p"]["auc"] == pytest.approx(0.92, abs=0.015)  # 0.71 without


def test_a_model_that_ignores_its_rows_is_rarely_accused():
    plans = (quick(repeats=2, references=1, seed=seed, by=0) for seed in range(100))
    reports = (audit_estimator(Deaf(), *unequal_classes(300, plan.seed), plan).report for plan in plans)
    assert sum(report["verdict"]["level"] in ("moderate", "high") for report in reports) <= 5


def test_a_model_that_generalises_is_low_despite_a_small_class():
    report = audit_estimator(Deaf(), *unequal_classes(3000, 0), quick(repeats=5)).report
    assert (report["verdict"]["level"], report["verdict"]["doubts"]) == ("low", [])


def test_utility_shows_a_model_that_accuracy_hides():
    x, y = unequal_classes(3000, 0, classes=2)
    y = (y & (np.random.default_rng(0).random(3000) < 0.15)).astype(int)
    model = LogisticRegression().fit(x[:1500], y[:1500])
    utility = audit_fitted(model, (x[:1500], y[:1500]), (x[1500:], y[1500:]), quick()).report["utility"]
    given = model.predict_proba(x[1500:])
    assert utility["auc"] == pytest.approx(roc_auc_score(y[1500:], given[:, 1]))
    assert utility["log_loss"] == pytest.approx(log_loss(y[1500:], given))
    assert utility["log_loss"] < utility["base_rate_log_loss"]


@pytest.mark.parametrize(
    ("plan", "message"),
    [({"by": "absent"}, "no column 'absent'"), ({"by": "note"}, "at most 100"), ({"by": [1]}, "one column")],
)
def test_a_bad_column_is_refused(plan, message):
    table = clinic().assign(note=[f"n{row}" for row in range(300)])
    with pytest.raises(InputError, match=message):
        audit_estimator(
            KNeighborsClassifier(), table.drop(columns="outcome"), table["outcome"], quick(**plan)
        )
