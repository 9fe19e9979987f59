"""Nothing that a fitted estimator can be shared as holds a row, whatever its parameters were."""

import copy
import pickle

import cloudpickle
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from hushtab import InputError, PrivateClassifier, PrivateRegressor, PrivateSurvival, load
from hushtab.methods.registry import METHODS

LAB = np.random.default_rng(0).random(300)
LABELS = np.where(LAB > 0.5, "yes", "no")
TABLE = pa.table({"lab": LAB, "who": [f"MARKED-{row}" for row in range(300)], "outcome": LABELS})
SCHEMA = {"target": "outcome", "classes": ["no", "yes"], "columns": {"lab": {"min": 0, "max": 1}}}
SMALL = {"teachers": 4, "max_queries": 20, "max_answers": 20}
PUBLIC_ROWS = 40


class Carrier(str):
    rows = None


def carrying(text):
    carrier = Carrier(text)
    carrier.rows = TABLE
    return carrier


def shared_forms(model):
    for each in (model, copy.copy(model), copy.deepcopy(model)):
        yield from (pickle.dumps(each), cloudpickle.dumps(each))
    for each in (copy.copy(model), copy.deepcopy(model)):
        yield cloudpickle.dumps(vars(each))
    yield f"{model!r} {model._repr_html_()} {model._repr_mimebundle_()}".encode()


def assert_holds_no_row(model):
    marks = [b"MARKED"]
    for value in LAB[PUBLIC_ROWS:]:
        marks += [value.tobytes(), value.tobytes()[::-1], f"{value:.12f}"[:9].encode()]
    for form in shared_forms(model):
        assert not [mark for mark in marks if mark in form]


@pytest.mark.parametrize("method", METHODS)
def test_no_plain_parameter_brings_a_row_along(method):
    values = pd.Series(["no", "yes", *TABLE["who"].to_pylist()], dtype="category")[:2]
    model = PrivateClassifier(
        method=carrying(method),
        schema=SCHEMA | {"target": carrying("outcome"), "classes": values},
        classes=pd.Series(["no", "yes"], index=["MARKED-a", "MARKED-b"]),
        person=carrying("who"),
        adjacency=carrying("add-remove"),
        holdout=np.float32(0.25),
        options=SMALL if method == "tabpate" else None,
    ).fit(TABLE)
    expected = model.predict_proba(TABLE)
    assert_holds_no_row(model)
    restored = pickle.loads(pickle.dumps(model))
    assert np.array_equal(restored.predict_proba(TABLE), expected)
    assert restored.fit(TABLE).classes_.tolist() == ["no", "yes"]


@pytest.mark.parametrize(
    "model",
    [
        PrivateRegressor(outcome=carrying("number"), link=carrying("identity"), bounds=LAB[-2:] * [0, 9]),
        PrivateRegressor(exposure=carrying("years"), bounds=(0, np.float32(9))),
        PrivateSurvival(event=carrying("outcome"), event_values=[carrying("yes")], max_time=np.int8(9)),
    ],
    ids=["number", "count", "survival"],
)
def test_nor_does_a_parameter_of_the_other_estimators(model):
    table = TABLE.append_column("years", pa.array(LAB + 1))
    model.set_params(person=carrying("who"), holdout=0.25, check=False).fit(table, LAB, sample_weight=LAB)
    assert_holds_no_row(model)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(table), model.predict(table))


def closure_teacher():
    rows = TABLE
    return make_pipeline(FunctionTransformer(lambda x: x + 0 * len(rows)), LogisticRegression())


def local_teacher():
    rows = TABLE

    class Local(LogisticRegression):
        def rows(self):
            return rows

    return Local()


@pytest.mark.parametrize(
    "option",
    [
        {"public_queries": TABLE[:PUBLIC_ROWS]},
        {"public_queries": TABLE.to_pandas(types_mapper=pd.ArrowDtype).iloc[:PUBLIC_ROWS]},
        {"teacher": closure_teacher()},
        {"teacher": local_teacher()},
        {"teacher": make_pipeline(KMeans(2, init=LAB[-2:, None]), LogisticRegression())},
    ],
    ids=["arrow slice", "pandas slice", "closure", "local class", "rows as a parameter"],
)
def test_an_option_that_may_hold_rows_is_withheld_and_can_be_passed_again(option):
    model = PrivateClassifier(method="tabpate", schema=SCHEMA)
    if "teacher" in option:  # set afterwards, as not all of these can teach
        model.set_params(options=SMALL).fit(TABLE).set_params(options=SMALL | option)
    else:
        model.set_params(options=SMALL | option).fit(TABLE[PUBLIC_ROWS:])
    assert_holds_no_row(model)
    (name,) = option
    assert model.options[name] is option[name]
    with pytest.raises(InputError, match=f"{name}.*set_params"):
        clone(copy.deepcopy(model)).fit(TABLE)
    assert copy.deepcopy(model).set_params(options=SMALL).fit(TABLE).classes_.tolist() == ["no", "yes"]


def test_a_fitted_teacher_is_shared_unfitted():
    teacher = KNeighborsClassifier(3).fit(LAB[:, None], LABELS)
    model = PrivateClassifier(method="tabpate", schema=SCHEMA, options=SMALL | {"teacher": teacher}).fit(
        TABLE
    )
    assert_holds_no_row(model)
    assert pickle.loads(pickle.dumps(model)).fit(TABLE).options["teacher"].n_neighbors == 3


def test_an_unfitted_estimator_keeps_its_options_for_parallel_workers():
    model = pickle.loads(pickle.dumps(PrivateClassifier(options={"public_queries": TABLE})))
    assert model.options["public_queries"].equals(TABLE)


def test_a_frozen_teacher_is_refused():
    x = np.random.default_rng(0).random((50, 1))
    frozen = make_pipeline(
        FunctionTransformer(lambda x: x[:, :1]),
        FrozenEstimator(StandardScaler().fit(x)),
        LogisticRegression(),
    )
    with pytest.raises(InputError, match="stays fitted"):
        PrivateClassifier(method="tabpate", schema=SCHEMA, options={"teacher": frozen}).fit(TABLE)


@pytest.mark.parametrize(
    ("classes", "odd"), [(["0", "1"], None), (["0", "1"], "?"), ([0, 1], None), ([0, 1], "?"), (None, None)]
)
def test_a_row_that_changes_the_dtype_of_the_labels_does_not_show(classes, odd, tmp_path):
    y, found = (LAB > 0.5).astype(int), set()
    for name, labels in {"plain": y, "promoted": np.append(y, np.nan if odd is None else odd)}.items():
        model = PrivateClassifier(epsilon=10, classes=classes).fit(np.resize(LAB, (len(labels), 1)), labels)
        model.save(tmp_path / name)
        for shared in (load(tmp_path / name), pickle.loads(pickle.dumps(model))):
            found.add(repr((shared.schema_.classes, shared.classes_)))
    assert len(found) == 1


def test_the_owners_own_estimator_predicts_in_the_type_of_y():
    y = (LAB > 0.5).astype(int)
    assert PrivateClassifier(epsilon=10, classes=["0", "1"]).fit(LAB[:, None], y).score(LAB[:, None], y) > 0.8


@pytest.mark.parametrize("dtype", [int, float, str])
def test_a_schemas_whole_number_labels_are_stored_as_numbers_whatever_the_type_of_y(dtype, caplog):
    y = (LAB > 0.5).astype(dtype if dtype is not str else int).astype(dtype)
    model = PrivateClassifier(epsilon=10, schema=SCHEMA | {"classes": ["0", "1"]}).fit(LAB[:, None], y)
    assert model.score(LAB[:, None], y) > 0.8
    assert repr(pickle.loads(pickle.dumps(model)).classes_.tolist()) == "[0, 1]"
    assert ("pickles predict" in caplog.text) == (dtype is str)


def test_a_pipeline_or_a_search_prints_no_row_and_still_clones_the_options():
    teacher = KMeans(2, init=np.array([[0.987654], [0.5]]))
    options = {"public_queries": TABLE.to_pandas()[:2], "teacher": teacher, "teachers": 4}
    model = PrivateClassifier(method="tabpate", options=options)
    for outer in (make_pipeline(StandardScaler(), model), GridSearchCV(model, {"epsilon": [1]})):
        for each in (outer, clone(outer), clone(clone(outer))):
            shown = f"{each!r} {each._repr_html_()} {each.get_params()}"
            assert [mark for mark in ("MARKED", "987654") if mark in shown] == []
            assert "'teachers': 4" in shown
    cloned = clone(model).options
    assert model.options is options
    assert cloned["public_queries"].equals(options["public_queries"])
    assert cloned["teacher"] is not teacher
    assert np.array_equal(cloned["teacher"].init, teacher.init)
