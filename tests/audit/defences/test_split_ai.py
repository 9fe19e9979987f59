import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from hushtab.audit import HardenedClassifier, LeaveNearestOut, NeighbourKAnonymity, audit_estimator
from hushtab.audit.defences.split_ai import SplitAI
from hushtab.audit.targets.interface import Answers
from hushtab.errors import InputError
from support.audits import clinic, encoded_rows, quick

ROWS = encoded_rows(120)


def seen_when_asked(x, queries, persons=None):
    """[queries, rows]: whether the model that answers a query was fitted to a row."""

    def fit_rows(rows):
        seen = np.isin(np.arange(len(x)), rows)
        return lambda asked: Answers(np.tile(seen, (len(asked), 1)))

    layout, y = replace(ROWS.layout, classes=len(x)), np.arange(len(x)) % 2
    return SplitAI(fit_rows, x, y, layout, LeaveNearestOut(noise=0), 0, persons)(queries).probabilities


def test_no_row_is_answered_by_a_model_that_saw_it_even_when_nudged():
    x = ROWS.x.copy()
    x[::7, 2] = x[::5, -1] = np.nan
    for queries in (x, x + 0.01 * (np.arange(9) < 8)):
        seen = seen_when_asked(x, queries)
        assert not seen.diagonal().any()
        assert seen.mean() == pytest.approx(0.9, abs=0.01)


def test_copies_and_near_copies_are_left_out_together():
    jitter = np.random.default_rng(0).normal(0, 0.01, ROWS.x.shape) * (np.arange(9) < 8)
    x = np.vstack([ROWS.x, ROWS.x, ROWS.x + jitter, ROWS.x - jitter])
    assert not seen_when_asked(x, x)[np.tile(np.eye(120, dtype=bool), (4, 4))].any()


def test_a_persons_rows_are_left_out_together_and_so_are_other_peoples_copies():
    x, persons = np.vstack([ROWS.x, ROWS.x[:20]]), np.append(np.arange(120) // 4, 100 + np.arange(20))
    seen = seen_when_asked(x, x, persons)
    assert not seen[:120][persons[:120, None] == persons].any()
    assert not seen.diagonal().any()


def test_rows_that_cannot_fill_two_folds_are_refused():
    with pytest.raises(InputError, match="all alike"):
        seen_when_asked(np.zeros((5, 9)), ROWS.x)
    with pytest.raises(InputError, match="more people"):
        seen_when_asked(ROWS.x, ROWS.x, np.zeros(120, int))


def test_the_noise_keeps_the_class_and_follows_from_the_query_alone():
    def hardened(noise):
        return HardenedClassifier((ROWS.x, ROWS.y), LeaveNearestOut(noise=noise), model=LogisticRegression())

    queries = encoded_rows(300, seed=1).x
    exact, noisy = hardened(0).predict_proba(queries), hardened(2).predict_proba(queries)
    assert (exact.argmax(axis=1) == noisy.argmax(axis=1)).all()
    assert 0.01 < np.abs(exact - noisy).mean() < 0.1
    np.testing.assert_allclose(noisy.sum(axis=1), 1)
    np.testing.assert_allclose(hardened(2).predict_proba(queries[::-3]), noisy[::-3])  # another server


def test_it_hides_the_members_of_a_model_that_memorises():
    rows, plan = encoded_rows(600), quick(repeats=2, attacks=["rmia", "attack-p", "adaptive"])
    model = KNeighborsClassifier(15, weights="distance")
    report = audit_estimator(model, rows.x, rows.y, plan, defence=LeaveNearestOut()).report
    assert report["attacks"]["attack-p"]["auc"] > 0.95
    assert max(attack["auc_two_sided"] for attack in report["defended"]["attacks"].values()) < 0.6
    assert report["defended"]["accuracy_lost"] < 0.05


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_pipeline_is_given_the_frames_own_columns(library):
    frame = pytest.importorskip(library).DataFrame
    table = clinic(300).assign(id=np.arange(300) // 2)
    new = clinic(200, seed=1).replace({"ward": {"east": "annex"}})
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["ward"]), remainder="passthrough"
    )
    model = HardenedClassifier(
        frame(table.to_dict("list")),
        LeaveNearestOut(folds=4),
        target="outcome",
        person="id",
        model=make_pipeline(columns, LogisticRegression()),
    )
    model = pickle.loads(pickle.dumps(model))
    assert (model.predict(frame(new.iloc[:, ::-1].to_dict("list"))) == new["outcome"]).mean() > 0.7
    with pytest.raises(InputError, match="lacks the column 'ward'"):
        model.predict(frame(new.drop(columns="ward").to_dict("list")))


def test_a_named_model_is_served_by_person_and_can_be_pickled():
    table = pd.concat([clinic(60), clinic(60, seed=1)]).assign(id=[*range(60)] * 2)
    model = HardenedClassifier(table, LeaveNearestOut(folds=2), target="outcome", person="id", model="forest")
    probabilities = pickle.loads(pickle.dumps(model)).predict_proba(table.drop(columns="id"))
    assert 0.55 < (model.classes_[probabilities.argmax(axis=1)] == table["outcome"]).mean() < 0.85  # not 1


@pytest.mark.parametrize(
    ("data", "defence", "model", "message"),
    [
        ((ROWS.x, ROWS.y), NeighbourKAnonymity(), LogisticRegression(), "edits attention"),
        ((ROWS.x, ROWS.y), LeaveNearestOut(), LogisticRegression, "a name or a scikit-learn classifier"),
        ("clinic.csv", LeaveNearestOut(), LogisticRegression(), "pandas or Polars frame"),
    ],
)
def test_bad_input_is_refused(data, defence, model, message):
    with pytest.raises(InputError, match=message):
        HardenedClassifier(data, defence, model=model)
