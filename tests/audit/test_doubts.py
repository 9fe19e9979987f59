"""Audits that find no leak because they cannot, and so must not say "low"."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from hushtab.audit import audit_estimator, audit_fitted, audit_predictions, audit_table
from hushtab.audit.splits import draw_splits
from hushtab.tables.schema import Column, Schema
from support.audits import encoded_rows, quick
from support.seeded import seeded_secrets

ROWS = encoded_rows(2000, numbers=3)


def visits(jitter, people=150, each=12, columns=6):
    random = np.random.default_rng(0)
    x = np.repeat(random.normal(size=(people, columns)), each, axis=0)
    table = pd.DataFrame(x + jitter * random.normal(size=x.shape)).add_prefix("x")
    return table, np.repeat(random.integers(2, size=people), each), np.repeat(np.arange(people), each)


def judged(audit):
    verdict = audit.report["verdict"]
    return verdict["level"], [doubt["kind"] for doubt in verdict["doubts"]]


def halves(x, y):
    return (x[: len(y) // 2], y[: len(y) // 2]), (x[len(y) // 2 :], y[len(y) // 2 :])


@pytest.mark.parametrize(
    "shape", [(0,), (0.001,), (0.2,), (0.05, 600, 3), (0.5, 150, 12, 20), (0.01, 150, 12, 2), (0.05, 30, 150)]
)
def test_copies_and_near_copies_forbid_low(shape):
    x, y, _ = visits(*shape)
    level, kinds = judged(audit_estimator(KNeighborsClassifier(1), x, y, quick(references=1)))
    assert level != "low"
    assert kinds == ["copies"]


def test_a_table_with_a_fifth_of_its_rows_twice_is_in_doubt():
    rows = ROWS.take(np.r_[:2000, :500])
    assert judged(audit_estimator(LogisticRegression(), rows.x, rows.y, quick())) == (
        "inconclusive",
        ["copies"],
    )


def coarse():
    random = np.random.default_rng(0)
    x = random.integers(3, size=(2000, 4))
    return x, x[:, 0] + random.normal(size=2000) > 1


@pytest.mark.parametrize(
    "table",
    [
        coarse,
        lambda: (ROWS.x[:, :1], ROWS.y),
        lambda: (ROWS.x[:, :2] @ np.arange(16).reshape(2, 8), ROWS.y),
        *(lambda load=load: load(return_X_y=True) for load in (load_iris, load_breast_cancer, load_digits)),
    ],
)
def test_rows_that_are_alike_by_coincidence_raise_no_doubt(table):
    assert judged(audit_estimator(GaussianNB(), *table(), quick(repeats=1, references=1)))[1] == []


def test_a_column_that_identifies_people_is_named():
    x, y, person = visits(10)
    audit = audit_estimator(DummyClassifier(), x.assign(case=person), y, quick())
    assert judged(audit) == ("inconclusive", ["same-person"])
    assert "'case'" in audit.report["verdict"]["doubts"][0]["text"]


@seeded_secrets()
def test_repeated_ids_forbid_low_even_if_a_persons_rows_are_not_alike():
    table = pd.DataFrame(ROWS.x).add_prefix("x").assign(y=ROWS.y, patient_id=np.arange(2000) % 500)
    schema = Schema(target="y", columns={"x0": Column()})
    audits = [
        audit_table(table, model="steered", schema=schema, plan=quick(repeats=1, attacks=["attack-p"])),
        audit_estimator(DummyClassifier(), table.drop(columns="y"), ROWS.y, quick()),
    ]
    for audit in audits:
        assert judged(audit)[0] == "inconclusive"
        assert "'patient_id'" in audit.report["verdict"]["doubts"][0]["text"]


def test_by_person_the_leak_is_found_and_a_harmless_model_is_cleared(tmp_path):
    x, y, person = visits(0.001)
    table, plan = x.assign(id=[f"P{code}" for code in person]), quick(person="id")
    audit = audit_estimator(KNeighborsClassifier(1), table, y, plan)
    assert judged(audit) == ("high", [])
    assert (audit.report["rows"]["persons"], audit.report["table"]["columns"]) == (150, 6)
    assert audit.report["groups"][0]["members"] == pytest.approx(150 * 3 / 8, abs=1)
    x, y, person = visits(0.001, people=2500, each=2, columns=2)
    table = np.column_stack([person, x])
    assert judged(audit_estimator(LogisticRegression(), table, y, quick(person=0, repeats=5))) == ("low", [])


@pytest.mark.parametrize("coin_flips", [False, True])
def test_no_split_parts_a_persons_rows(coin_flips):
    person = np.random.default_rng(0).integers(300, size=2000)
    splits = draw_splits(ROWS.y, quick(), coin_flips=coin_flips, persons=person)
    assert not set(person[splits.pool]) & set(person[splits.population])
    for member in splits.targets + splits.references:
        assert not set(person[splits.pool[member]]) & set(person[splits.pool[~member]])


def test_a_release_that_is_audited_by_person_protects_people(monkeypatch):
    from hushtab.release import build

    x, y, person = visits(0.001, people=200, each=4, columns=2)
    units, real = [], build.fit_encoded

    def watched(x, y, layout, guarantee, method, options, persons):
        units.append((guarantee.unit, set(np.bincount(persons)), np.ptp(x[persons == 0], axis=0).max() < 0.1))
        return real(x, y, layout, guarantee, method, options, persons)

    monkeypatch.setattr(build, "fit_encoded", watched)
    plan = quick(person="id", mu=0.5, repeats=1, attacks=["attack-p"], rows=600)
    report = audit_table(x.assign(y=y, id=person), model="steered", target="y", plan=plan).report
    assert units == [("person", {4}, True)]
    assert (report["bound"]["mu"], report["bound"]["applies"], report["rows"]["persons"]) == (0.5, True, 150)


@pytest.mark.parametrize("shared", [40, 150])
def test_people_on_both_sides_of_a_fitted_model_forbid_low(shared):
    x, y, person = visits(10)
    member = np.where(person < shared, np.arange(1800) % 2, person % 2) == 1
    model, table = GaussianNB().fit(x[member], y[member]), x.assign(id=person)
    audit = audit_fitted(model, (table[member], y[member]), (table[~member], y[~member]), quick(person="id"))
    assert "same-person" in judged(audit)[1]
    assert audit.report["rows"]["same_person"] == (240 if shared == 40 else 0)


@pytest.mark.parametrize("hide", [FrozenEstimator, lambda fitted: FunctionTransformer(fitted.transform)])
def test_a_step_that_was_fitted_beforehand_forbids_low(hide):
    model = make_pipeline(hide(StandardScaler().fit(ROWS.x)), LogisticRegression())
    assert judged(audit_estimator(model, ROWS.x, ROWS.y, quick())) == ("inconclusive", ["fitted-beforehand"])


def test_a_fitted_model_inside_a_closure_is_found():
    tree = DecisionTreeClassifier().fit(ROWS.x, ROWS.y)
    model = make_pipeline(FunctionTransformer(lambda x: tree.predict_proba(x)), LogisticRegression())
    assert judged(audit_estimator(model, ROWS.x, ROWS.y, quick())) == ("inconclusive", ["fitted-beforehand"])


def shifted(kind):
    random = np.random.default_rng(0)
    x, later = random.normal(size=(2000, 3)), np.arange(2000) >= 1000
    x[:, 0] *= np.where(later & (kind == "cells"), 0.2, 1)
    slope = np.where(later & (kind == "rule"), 0.5, 4)
    intercept = np.where(later & (kind == "classes"), -5, 0)
    return x, (slope * x[:, 0] + intercept > random.logistic(size=2000)).astype(int)


@pytest.mark.parametrize("kind", ["cells", "rule", "classes"])
def test_sides_that_differ_without_a_model_are_no_leak_and_no_safety(kind):
    sides = halves(*shifted(kind))
    audit = audit_fitted(LogisticRegression().fit(*sides[0]), *sides, quick())
    assert judged(audit) == ("inconclusive", ["unlike-sides"])


def test_a_leak_far_beyond_the_difference_of_the_sides_still_counts():
    x, y = ROWS.x.copy(), np.random.default_rng(0).integers(2, size=2000)
    x[1000:, 0] += 0.7
    sides = halves(x, y)
    audit = audit_fitted(RandomForestClassifier(10, random_state=0).fit(*sides[0]), *sides, quick())
    assert judged(audit) == ("high", ["unlike-sides"])


def test_a_leak_counts_between_sides_that_were_split_by_person():
    sides = halves(*visits(0.01)[:2])
    assert judged(audit_fitted(KNeighborsClassifier(1).fit(*sides[0]), *sides, quick()))[0] == "high"


def test_like_sides_can_be_low_but_not_with_attacks_left_out():
    sides = halves(ROWS.x, ROWS.y)
    model = LogisticRegression().fit(*sides[0])
    assert judged(audit_fitted(model, *sides, quick())) == ("low", [])
    for plan in (quick(attacks=["rmia"]), quick(references=0)):
        audit = audit_fitted(model, *sides, plan)
        assert judged(audit) == ("inconclusive", ["skipped-attacks"])
        assert "lira" in audit.report["skipped"]
    table = pd.DataFrame(model.predict_proba(ROWS.x)).add_prefix("proba_")
    audit = audit_predictions(table.assign(y=ROWS.y, m=ROWS.positions < 1000), target="y", member="m")
    assert judged(audit) == ("inconclusive", ["skipped-attacks"])
