"""The models that people really have: pipelines, boosters, their files, releases and hardened models."""

import json
import pickle

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from hushtab import PrivateClassifier
from hushtab.audit import (
    HardenedClassifier,
    LeaveNearestOut,
    NeighbourKAnonymity,
    audit_estimator,
    audit_fitted,
    audit_table,
)
from hushtab.audit.targets.boosters import as_classifier, read_booster
from hushtab.errors import InputError
from support.audits import clinic, quick
from support.cli import hushtab

TABLE = clinic(600).rename(columns={"test0": "first test"})
X, LABELS = TABLE.drop(columns="outcome").astype({"ward": "category"}), TABLE["outcome"]
NUMBERS, Y = X.drop(columns="ward"), (LABELS == "no").to_numpy().astype(int)  # not in sorted order
EVERY_ATTACK = ["rmia", "rmia-online", "lira", "lira-online", "attack-p", "label-only"]


@pytest.fixture
def xgboost():
    return pytest.importorskip("xgboost")


def report_on(model, x, y, **plan):
    return audit_fitted(model, (x[:300], y[:300]), (x[300:], y[300:]), quick(references=1, **plan)).report


@pytest.mark.parametrize("encoder", [OneHotEncoder, OrdinalEncoder])
@pytest.mark.parametrize("row", [0, 599])
def test_a_level_of_one_row_stops_no_attack(encoder, row):
    x = X.astype({"ward": str})
    x.loc[row, "ward"] = "annex"
    encode = make_column_transformer((encoder(), ["ward"]), remainder="passthrough")
    model = make_pipeline(encode, DecisionTreeClassifier()).fit(x[:300], Y[:300])
    assert list(report_on(model, x, Y)["attacks"]) == EVERY_ATTACK
    assert list(audit_estimator(model, x, Y, quick()).report["attacks"]) == EVERY_ATTACK
    assert model[0].transformers_[0][1].handle_unknown == "error"


class Fussy(DecisionTreeClassifier):
    def fit(self, X, y):
        if not set(NUMBERS["test1"][:300]) <= set(X["test1"]):
            raise KeyError("a private value")
        return super().fit(X, y)


def test_references_that_cannot_be_fitted_cost_only_their_attacks():
    model = Fussy().fit(NUMBERS[:300], Y[:300])
    report = report_on(model, NUMBERS, Y)
    assert list(report["attacks"]) == ["attack-p", "label-only"]
    assert report["skipped"] == dict.fromkeys(EVERY_ATTACK[:4], "no reference model could be fitted")
    assert report["protocol"]["references"] == 0
    assert "a private value" not in json.dumps(report)
    assert list(report_on(model, NUMBERS, Y, attacks=["rmia"])["attacks"]) == ["attack-p"]
    with pytest.raises(InputError, match=r"could not be fitted .* KeyError"):
        audit_estimator(Fussy(), NUMBERS, Y, quick())


def test_xgboost_may_stop_early_and_have_a_class_of_one_row(xgboost):
    x, y = NUMBERS.to_numpy(), np.append(1, 2 * Y[1:])
    model = xgboost.XGBClassifier(n_estimators=200, early_stopping_rounds=3, n_jobs=1)
    assert (
        list(audit_estimator(make_pipeline(StandardScaler(), model), x, y, quick()).report["attacks"])
        == EVERY_ATTACK
    )
    model.fit(x[:300], y[:300], eval_set=[(x[300:], y[300:])], verbose=False)
    report = report_on(model, x, y)
    assert list(report["attacks"]) == EVERY_ATTACK
    assert report["utility"]["accuracy"] == model.score(x[300:], y[300:])


@pytest.mark.filterwarnings("ignore:The argument 'eval_set'")
def test_lightgbm_may_stop_early_and_its_references_stop_where_it_did():
    from hushtab.audit.targets.sklearn_api import refittable

    model = lightgbm.LGBMClassifier(n_estimators=500, early_stopping_rounds=3, n_jobs=1, verbose=-1)
    assert list(audit_estimator(model, X, LABELS, quick()).report["attacks"]) == EVERY_ATTACK
    model.fit(X[:300], LABELS[:300], eval_set=[(X[300:], LABELS[300:])])
    assert list(report_on(model, X, LABELS)["attacks"]) == EVERY_ATTACK
    assert refittable(model).fit(X, LABELS).model_.n_iter_ == model.best_iteration_ < 500


def trained(library, x, y, classes=2):
    """A booster, and its probabilities for all of `x`."""
    if library == "lightgbm":
        goal = {"objective": "multiclass", "num_class": classes} if classes > 2 else {"objective": "binary"}
        booster = lightgbm.train({**goal, "verbose": -1}, lightgbm.Dataset(x[:300], y[:300]), 60)
        return booster, booster.predict(x)
    xgboost = pytest.importorskip("xgboost")
    goal = {"objective": "multi:softprob", "num_class": classes}
    settings = {"eta": 0.15, "max_depth": 5, **(goal if classes > 2 else {"objective": "binary:logistic"})}
    booster = xgboost.train(settings, xgboost.DMatrix(x[:300], y[:300], enable_categorical=True), 30)
    return booster, booster.predict(xgboost.DMatrix(x, enable_categorical=True))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    ("library", "suffix"), [("lightgbm", ".txt"), ("xgboost", ".json"), ("xgboost", ".ubj")]
)
def test_a_booster_and_its_file_are_read_as_the_library_reads_them(library, suffix, classes, tmp_path):
    y = np.where((X["ward"] == "north") & (X["test2"] > -1), classes - 1, Y)
    booster, given = trained(library, X, y, classes)
    given = np.column_stack([1 - given, given]) if classes == 2 else given
    expected = -np.log(given[np.arange(600), y])[300:].mean()
    booster.save_model(path := tmp_path / f"model{suffix}")
    table = X[X.columns[::-1]].assign(y=np.array(["well", "ill", "away"])[y], used=np.arange(600) < 300, id=1)
    table.to_csv(tmp_path / "rows.csv", index=False)
    flags = "--target", "y", "--member", "used", "--references", 1, "--jobs", 1, "--by", "ward"
    done = hushtab("audit", tmp_path / "rows.csv", "--model", path, *flags, "-o", tmp_path / "audit")
    assert done.code == 0, done.err
    from_table = json.loads((tmp_path / "audit" / "report.json").read_text())
    for report in (report_on(booster, X, y), report_on(path, X[X.columns[::-1]], y), from_table):
        assert report["utility"]["log_loss"] == pytest.approx(expected, rel=1e-4)
        assert list(report["attacks"]) == EVERY_ATTACK
        assert report["verdict"]["level"] in ("moderate", "high")


def test_the_settings_that_an_xgboost_file_lacks_are_read_off_its_trees(tmp_path):
    trained("xgboost", NUMBERS, Y)[0].save_model(tmp_path / "model.json")
    settings = as_classifier(read_booster(tmp_path / "model.json")).refit.estimator.get_params()
    assert (settings["learning_rate"], settings["max_depth"], settings["n_estimators"]) == (0.15, 5, 30)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_unnamed_columns_go_by_position_and_a_misread_booster_is_refused(library, tmp_path):
    trained(library, NUMBERS.to_numpy(), Y)[0].save_model(path := tmp_path / "model.json")

    def audit(table):
        table = table.assign(y=Y, used=np.arange(600) < 300)
        return audit_table(table, model=path, target="y", member="used", plan=quick(references=0)).report

    assert audit(NUMBERS)["utility"]["train_accuracy"] > 0.95
    for table, message in [
        (-NUMBERS, "misread"),
        (NUMBERS.assign(more=1.5), "takes 8 columns"),
        (NUMBERS.assign(test1="text"), "'test1'"),
    ]:
        with pytest.raises(InputError, match=message):
            audit(table)


def test_files_that_are_no_classifier_are_refused(tmp_path):
    text = trained("lightgbm", NUMBERS, Y)[0].model_to_string().encode()
    regressor = lightgbm.train({"verbose": -1}, lightgbm.Dataset(NUMBERS, Y), 2).model_to_string().encode()
    for content, message in [
        (pickle.dumps(DecisionTreeClassifier()), "pickle"),
        (b"a,b\n1,2\n", "not a release"),
        (b"", "not a release"),
        (text[: len(text) // 2], "cut short"),
        (regressor, "needs a classifier"),
        (b'{"target": "y"}', "xgboost"),
        (text, "--member"),
    ]:
        (tmp_path / "model").write_bytes(content)
        with pytest.raises(InputError, match=message):
            audit_table(TABLE, model=tmp_path / "model", target="outcome")


def test_a_release_file_is_held_to_its_own_guarantee_and_charges_no_ledger(tmp_path, monkeypatch):
    model = PrivateClassifier(epsilon=8, classes=["no", "yes"]).fit(X[:300], LABELS[:300])
    model.save(path := tmp_path / "model.hush")
    monkeypatch.setenv("HUSHTAB_LEDGER", str(tmp_path / "absent.ledger"))  # any charge would fail
    TABLE.assign(used=np.arange(600) < 300).to_csv(tmp_path / "rows.csv", index=False)
    flags = "--member", "used", "--references", 1, "--jobs", 1, "-o", tmp_path
    done = hushtab("audit", tmp_path / "rows.csv", "--model", path, *flags)
    assert done.code == 0, done.err
    report = json.loads((tmp_path / "report.json").read_text())
    assert list(report["attacks"]) == EVERY_ATTACK
    for found in (report, report_on(path, X, LABELS)):
        assert (found["bound"]["epsilon"], found["bound"]["applies"]) == (8, True)
        assert found["utility"]["accuracy"] == model.score(X[300:], LABELS[300:])


def test_a_hardened_backbone_faces_the_attacks_on_its_attention_and_its_defence():
    model = HardenedClassifier(
        TABLE[:300], NeighbourKAnonymity(k=20), target="outcome", backbone="leaky-control"
    )
    report = report_on(model, X, LABELS)
    assert list(report["attacks"]) == [*EVERY_ATTACK, "amia", "nudged", "adaptive"]
    assert report["utility"]["accuracy"] == np.mean(model.predict(X[300:]) == LABELS[300:])
    assert report["model"]["holds_rows"]
    assert "amia" not in report_on(model, X, LABELS, attacker="probabilities")["attacks"]


def test_a_hardened_classifier_of_ones_own_faces_the_attacks_on_its_routing():
    model = HardenedClassifier(
        (NUMBERS[:300], Y[:300]), LeaveNearestOut(folds=3), model=DecisionTreeClassifier()
    )
    report = report_on(model, NUMBERS, Y, queries=10)
    assert {"adaptive", "crossover", "jump"} <= set(report["attacks"])
    assert report["utility"]["gap"] < 0.1


def test_sides_with_different_levels_stay_categorical():
    sides = [
        pd.DataFrame({"ward": pd.Categorical(levels * 50), "age": range(100)})
        for levels in (["b", "a"], ["b", "c"])
    ]
    model = lightgbm.LGBMClassifier(n_estimators=2, verbose=-1).fit(sides[0], Y[:100])
    report = audit_fitted(model, (sides[0], Y[:100]), (sides[1], Y[100:200]), quick()).report
    assert report["utility"]["accuracy"] == model.score(sides[1], Y[100:200])
