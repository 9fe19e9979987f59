import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.special import softmax
from sklearn.base import is_regressor
from sklearn.exceptions import DataConversionWarning
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from hushtab import InputError, PrivateClassifier, PrivateRegressor, load
from support.patients import SCHEMA, patients
from support.seeded import seeded_secrets

TABLE = patients(2000)
X, Y = TABLE[["age", "ward"]], TABLE.outcome

FRESH_NOISE = "It compares two fits, and each draws fresh noise: repeated noise would cancel out."
NO_ROW_RAISES = "Without the owner's check, no row and no lack of rows may raise: the error would tell of it."
EXPECTED_FAILURES = {
    "check_fit_idempotent": FRESH_NOISE,
    "check_supervised_y_2d": FRESH_NOISE,
    "check_sample_weight_equivalence_on_dense_data": "A weighted row is one unit; repeated rows are many.",
    "check_sample_weight_equivalence_on_sparse_data": "Likewise. Only scikit-learn 1.6 runs it on our tags.",
    "check_all_zero_sample_weights_error": NO_ROW_RAISES,
}
OF_REGRESSORS = dict.fromkeys(
    ["check_regressor_data_not_an_array", "check_regressors_int"], FRESH_NOISE
) | dict.fromkeys(["check_estimators_empty_data_messages", "check_supervised_y_no_nan"], NO_ROW_RAISES)


@parametrize_with_checks(
    [PrivateClassifier(epsilon=1e4, check=False), PrivateRegressor(epsilon=1e4, check=False)],
    expected_failed_checks=lambda model: EXPECTED_FAILURES | (OF_REGRESSORS if is_regressor(model) else {}),
)
@seeded_secrets()
def test_scikit_learn_accepts_it(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [PrivateClassifier, PrivateRegressor])
@seeded_secrets()
def test_a_column_vector_y_draws_scikit_learns_warning_and_is_fitted(kind):
    y = (X["age"] > X["age"].median()).to_numpy(int)
    with pytest.warns(DataConversionWarning, match="column-vector y"):
        assert kind(epsilon=10).fit(X, y[:, None]).score(X, y) > 0.7


@pytest.fixture(scope="module")
def model():
    return PrivateClassifier(epsilon=3, schema=SCHEMA).fit(X, Y)


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas, pd.DataFrame.to_numpy])
@seeded_secrets()
def test_every_kind_of_table_is_read_alike(convert, model):
    assert np.array_equal(model.predict_proba(convert(X)), model.predict_proba(X))
    assert PrivateClassifier(epsilon=3, schema=SCHEMA).fit(convert(X), Y.to_numpy()).score(X, Y) > 0.6


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("labels", [["no", "yes"], ["0", "1"], [3, 10], [False, True], [0.0, 2.0]])
@seeded_secrets()
def test_labels_keep_their_type_through_a_save_and_a_load(labels, declared, tmp_path):
    y = np.array(labels)[(Y == "yes").astype(int)]
    fitted = PrivateClassifier(epsilon=3, classes=labels if declared else None).fit(X, y)
    fitted.save(tmp_path / "model.hush")
    # Floats that were not declared are stored as integers, since one blank turns integers into floats.
    stored = [int(k) if type(k) is float and not declared else k for k in labels]
    for each, expected in ((fitted, labels), (load(tmp_path / "model.hush"), stored)):
        assert [(type(label), label) for label in each.classes_.tolist()] == [(type(k), k) for k in expected]
        assert np.array_equal(each.predict_proba(X), fitted.predict_proba(X))
        assert (each.predict(X) == y).mean() > 0.6


@seeded_secrets()
def test_probabilities_follow_classes_whatever_the_schemas_order():
    backwards = SCHEMA.model_copy(update={"classes": ["yes", "no"]})
    estimator = PrivateClassifier(epsilon=3, schema=backwards)
    assert cross_val_score(estimator, X, Y, cv=2, scoring="roc_auc").min() > 0.62


def test_explanations_add_up_to_the_logits(model):
    parts, base, effects = model.explain(X[:50])
    assert parts[:2] == [("age",), ("ward",)]
    assert softmax(base + effects.sum(axis=1), axis=1) == pytest.approx(model.predict_proba(X[:50]))


def test_a_saved_release_is_never_overwritten(model, tmp_path):
    (path := tmp_path / "model.hush").write_text("precious")
    with pytest.raises(InputError, match="never overwritten"):
        model.save(path)
    assert path.read_text() == "precious"


def test_there_is_no_seed():
    assert "random_state" not in PrivateClassifier().get_params()


@pytest.mark.parametrize("odd", ["?", None, 0.5, [1, 2]])
@pytest.mark.parametrize("labels", [[0, 1], [False, True]])
def test_one_odd_label_changes_neither_the_classes_nor_the_guarantee(labels, odd):
    y = [labels[answer == "yes"] for answer in Y[:300]]
    usual, with_odd = (
        PrivateClassifier(epsilon=3, check=False).fit(X[:300], each) for each in (y, [odd, *y[1:]])
    )
    assert repr(with_odd.classes_) == repr(usual.classes_) == repr(np.array(labels))
    assert with_odd.guarantee_ == usual.guarantee_
