import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from hushtab import PrivateClassifier
from hushtab.audit import audit_estimator, audit_fitted, frames
from hushtab.errors import InputError
from support.audits import clinic, encoded_rows, quick

ROWS = encoded_rows(400)
X, Y = ROWS.x, np.array(["no", "yes"])[ROWS.y]


def tree():
    return DecisionTreeClassifier(random_state=0).fit(X[:200], Y[:200])


@pytest.mark.parametrize("library", [pd.DataFrame, lambda frame: pl.DataFrame(frame.to_dict("list"))])
def test_a_pipeline_gets_its_own_columns_and_labels(library):
    table = library(clinic())
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["ward"]), ("passthrough", ["test0", "test1"])
    )
    pipeline = make_pipeline(encoder, DecisionTreeClassifier(class_weight={"yes": 2, "no": 1}))
    features = table[["ward", "test0", "test1"]]
    reports = [audit_estimator(pipeline, features, table["outcome"], quick()).report for _ in range(2)]
    assert reports[0]["attacks"]["rmia"]["auc"] == reports[1]["attacks"]["rmia"]["auc"] > 0.6
    assert reports[0]["table"] == {"target": "outcome", "classes": ["no", "yes"], "columns": 3}
    assert not hasattr(pipeline[-1], "tree_")


def test_rows_are_decoded_with_their_types_and_missing_cells():
    table = pd.DataFrame(
        {
            "count": pd.array([1, None, 3, 3], dtype="Int64"),
            "ward": pd.Categorical(["a", None, "b", "a"]),
            "seen": pd.to_datetime(["2020-01-01", None, "2021-05-06", "2020-01-01"]),
            7: [0.5, np.nan, np.inf, -1],
            "ill": [True, False, True, True],
        },
        index=[9, 9, 2, 1],
    )
    dataset, decode, _ = frames.encode(table, [0, 1, 0, 1])
    pd.testing.assert_frame_equal(decode(dataset.x[::-1]), table[::-1].reset_index(drop=True))
    mixed = np.array([["a", 1], [None, 2.5], ["b", 1], ["a", 1]], dtype=object)
    dataset, decode, _ = frames.encode(mixed, [0, 1, 0, 1])
    assert decode(dataset.x).tolist() == mixed.tolist()


def test_a_classifier_without_probabilities_is_audited_on_its_margins():
    report = audit_estimator(RidgeClassifier(), X, Y, quick()).report
    assert report["utility"]["accuracy"] > 0.7
    assert np.count_nonzero(report["attacks"]["attack-p"]["histogram"]["members"]) > 10


def test_a_fitted_model_is_attacked_but_not_changed():
    model = tree()
    fitted_tree = model.tree_
    report = audit_fitted(model, (X[:200], Y[:200]), (X[200:], Y[200:]), quick()).report
    assert model.tree_ is fitted_tree
    assert report["utility"]["accuracy"] == model.score(X[200:], Y[200:])
    assert report["attacks"]["rmia"]["auc_interval"][0] > 0.6
    assert report["protocol"]["repeats"] == 1
    json.dumps(report, allow_nan=False)


def test_a_model_that_only_predicts_gets_the_attacks_that_need_no_references():
    class Service:
        classes_ = np.array(["yes", "no"])
        predict = staticmethod(tree().predict)

    sides = (X[:200], Y[:200]), (X[200:], Y[200:])
    report = audit_fitted(Service(), *sides, quick()).report
    assert list(report["attacks"]) == ["attack-p", "label-only"]
    assert report["utility"]["train_accuracy"] == 1
    with pytest.raises(InputError, match="reference models"):
        audit_fitted(Service(), *sides, quick(attacks=["lira"]))


def test_a_class_among_non_members_only_is_matched_by_value_and_counted():
    labels = Y[200:].astype(object)
    labels[:7] = "absent"  # sorts first, so matching by position would shift every class
    model = tree()
    report = audit_fitted(model, (X[:200], Y[:200]), (X[200:], labels), quick()).report
    assert report["rows"]["unseen_class"] == 7
    assert report["utility"]["train_accuracy"] == 1
    assert report["utility"]["accuracy"] == model.score(X[200:], labels)


def test_rows_that_are_both_members_and_non_members_are_counted():
    report = audit_fitted(tree(), (X[:200], Y[:200]), (X[150:], Y[150:]), quick()).report
    assert (report["rows"]["overlap"], report["rows"]["duplicates"]) == (50, 50)
    same = audit_fitted(tree(), (X[:200], Y[:200]), (X[:200], Y[:200]), quick(references=0)).report
    assert same["rows"]["overlap"] == 200
    assert same["attacks"]["attack-p"]["auc"] == 0.5
    assert same["verdict"]["level"] == "inconclusive"


def test_a_private_classifier_is_never_refitted():
    with pytest.raises(InputError, match="budget"):
        audit_estimator(make_pipeline(PrivateClassifier(epsilon=1)), X, Y)
    model = PrivateClassifier(epsilon=10, classes=["no", "yes"]).fit(X[:200], Y[:200])
    report = audit_fitted(model, (X[:200], Y[:200]), (X[200:], Y[200:])).report
    assert report["protocol"]["references"] == 0


def test_a_private_classifier_is_audited_on_rows_that_its_check_would_refuse():
    schema = {"target": "y", "classes": ["no", "yes"], "columns": {"x0": {"min": 1000, "max": 1001}}}
    rows = np.random.default_rng(0).random((400, 1))
    model = PrivateClassifier(schema=schema, check=False).fit(rows[:200], Y[:200])
    with pytest.raises(InputError, match="check=False"):
        model.predict(rows)
    report = audit_fitted(model, (rows[:200], Y[:200]), (rows[200:], Y[200:])).report
    assert report["rows"]["members"] == 200


@pytest.mark.parametrize(
    ("features", "labels", "message"),
    [
        (X, Y[1:], "one label for each row"),
        (X[:, 0], Y, "rows by columns"),
        (X, X[:, 0], "400 distinct labels"),
        (X, np.zeros(400), "1 distinct"),
        (X, [None, *Y[1:]], "missing"),
        (X, np.append(np.nan, ROWS.y[1:]), "missing"),
        (X[:39], Y[:39], "at least 40"),
    ],
)
def test_bad_rows_are_refused(features, labels, message):
    with pytest.raises(InputError, match=message):
        audit_estimator(DecisionTreeClassifier(), features, labels, quick())


def test_bad_fitted_models_are_refused():
    for model, members, message in [
        (DecisionTreeClassifier(), (X[:200], Y[:200]), "fitted classifier"),
        (DecisionTreeClassifier().fit(X, ROWS.y), (X[:200], Y[:200]), "same type"),
        (tree(), (X[:200, :3], Y[:200]), "same columns"),
        (tree(), (X[:5], Y[:5]), "at least 10"),
    ]:
        with pytest.raises(InputError, match=message):
            audit_fitted(model, members, (X[200:], Y[200:]), quick())


def test_the_package_is_light_and_black_box_audits_need_no_pytorch():
    script = """
import sys, hushtab.audit
assert not {"sklearn", "scipy", "joblib"} & set(sys.modules)
import numpy as np, sklearn.tree
x = np.random.default_rng(0).random((60, 2))
plan = hushtab.audit.AuditPlan(jobs=1, repeats=1, references=1)
audit = hushtab.audit.audit_estimator(sklearn.tree.DecisionTreeClassifier(), x, x[:, 0] > 0.5, plan)
assert "private_release" in audit.report and hushtab.audit.audit_table
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
