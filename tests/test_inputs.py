"""A value means the same in any container, and labels are honoured or refused by name."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_predict

from hushtab import InputError, load
from support.risks import auc, classifier, risks
from support.seeded import seeded_secrets

LEVEL, OUTCOME = risks()


@seeded_secrets()
def test_arrays_records_and_files_predict_alike_before_and_after_a_save(tmp_path):
    stay = pd.to_timedelta((LEVEL * 30 * 86_400).round(), unit="s")
    table = pd.DataFrame({"note": [f"n{row}" for row in range(2000)], "hiv_test": LEVEL, "stay": stay})
    fitted = classifier(exclude=["hiv_test"]).fit(table, OUTCOME)
    fitted.save(tmp_path / "m.hush")
    table.to_csv(tmp_path / "t.csv", index=False)
    assert list(fitted.schema_.columns) == ["stay"]
    assert b"hiv_test" not in (tmp_path / "m.hush").read_bytes()
    assert pickle.loads(pickle.dumps(fitted)).exclude == ["hiv_test"]
    for model in (fitted, load(tmp_path / "m.hush")):
        for rows in (table.to_numpy(), table.to_dict("records"), tmp_path / "t.csv"):
            assert np.array_equal(model.predict_proba(rows), fitted.predict_proba(table))


@seeded_secrets()
def test_records_can_be_fitted_and_columns_excluded_by_position():
    records = [{"lab": level, "other": 1 - level} for level in LEVEL]
    fitted = classifier(exclude=[1]).fit(records, OUTCOME)
    assert list(fitted.schema_.columns) == ["lab"]
    assert auc(fitted, records, OUTCOME) > 0.75


def test_integer_labels_are_names_unless_they_are_pandas_default():
    table = pd.DataFrame({2023: LEVEL, 2024: LEVEL[::-1]})
    fitted = classifier().fit(table, OUTCOME)
    for rows in (table.iloc[:, ::-1], pd.DataFrame(table.to_numpy()), table.to_numpy()):
        assert np.array_equal(fitted.predict_proba(rows), fitted.predict_proba(table))
    with pytest.raises(InputError, match="'2023'"):
        fitted.predict(table.set_axis([2024, 2025], axis=1))


def test_labels_whose_index_is_in_another_order_are_refused():
    with pytest.raises(InputError, match="index"):
        classifier().fit(pd.DataFrame({"lab": LEVEL}), pd.Series(OUTCOME).sample(frac=1, random_state=0))


@pytest.mark.parametrize(
    ("classes", "works"),
    [([1, 2, 3], False), (["Yes", "no"], False), (["a", "b"], False), (["no", "yes"], True)],
)
@seeded_secrets()
def test_renumbered_labels_are_right_or_refused_by_name(classes, works):
    y = np.array(classes)[(LEVEL * len(classes)).astype(int)]
    arguments = classifier(classes=classes), LEVEL[:, None], y
    if works:
        shares = cross_val_predict(*arguments, cv=2, method="predict_proba")
        assert (np.unique(y)[shares.argmax(axis=1)] == y).mean() > 0.9
    else:
        with pytest.raises(InputError, match="cross_val_predict"):
            cross_val_predict(*arguments, cv=2, method="predict_proba")


def test_a_misspelt_reading_option_is_refused():
    with pytest.raises(TypeError, match="date_order"):
        classifier().fit({"lab": LEVEL}, OUTCOME, dateorder="dmy")


def test_a_numpy_integer_is_a_position_too():
    X, y = np.column_stack([LEVEL, LEVEL, np.arange(len(LEVEL))]), LEVEL > 0.5
    model = classifier(person=np.int64(2), exclude=np.int64(1)).fit(X, y)
    assert (list(model.schema_.columns), model.guarantee_.unit) == (["x0"], "person")
