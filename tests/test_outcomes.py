"""Numbers, counts, survival times and weights, as a user meets them."""

import io
import json
from functools import cache

import numpy as np
import pandas as pd
import pytest

from hushtab import InputError, PrivateClassifier, PrivateRegressor, PrivateSurvival, Schema, load
from hushtab.access import PrivacyTerms, open_private
from hushtab.estimator import estimator_for
from hushtab.outcomes.concordance import concordance
from hushtab.preprocess.counts import RowCount
from hushtab.privacy.ledger import Ledger
from hushtab.tables.check.owner import check_table
from hushtab.tables.drafting import template
from hushtab.tables.encode import read_encoded
from hushtab.tables.read.source import open_table
from support.cli import hushtab
from support.outcomes import KINDS, cohort, effect, schema_of, true_survival
from support.seeded import seeded_secrets

TABLE, NEW = cohort(6000), cohort(20_000, seed=1)
X = TABLE[["age", "ward"]]


@pytest.fixture(autouse=True)
def seeded():
    with seeded_secrets():
        yield


@cache
def fitted(kind, declared=True):
    schema = schema_of(kind, declared)
    with seeded_secrets():
        return estimator_for(schema.kind)(epsilon=3, schema=schema, holdout=0.3).fit(TABLE)


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(("kind", "link"), [("number", "identity"), ("cost", "log"), ("count", "log")])
def test_the_mean_is_found_and_intervals_cover(kind, link, declared):
    model, ratio = fitted(kind, declared), np.exp(effect(NEW))
    truth = {"number": 120 + 12 * effect(NEW), "cost": 320 * ratio, "count": 0.4 * ratio * NEW.years}[kind]
    y, (low, high) = NEW[model.schema_.target], model.predict_interval(NEW).T
    assert model.link_ == link
    assert np.sqrt(np.mean((model.predict(NEW) - truth) ** 2)) < 0.15 * y.std()
    assert 0.76 < y.between(low, high).mean() < 0.84


@pytest.mark.parametrize("declared", [True, False])
def test_each_survival_curve_is_near_the_true_one(declared):
    times = [0, 365, 1000, 1825]
    curves = fitted("survival", declared).predict_survival(NEW, times)
    assert (curves[:, 0] == 1).all()
    assert np.abs(curves - true_survival(NEW, times)).mean(axis=0).max() < 0.03


def test_holdout_intervals_hold_the_scores_on_new_rows():
    number, survival = fitted("number"), fitted("survival")
    errors, score = NEW.pressure - number.predict(NEW), number.holdout_score_
    at = [survival.holdout_score_.horizon]
    for estimate, value in [
        (score.r2, number.score(NEW, NEW.pressure)),
        (score.rmse, np.sqrt(np.mean(errors**2))),
        (score.mae, errors.abs().mean()),
        (survival.holdout_score_.concordance, survival.score(NEW)),
        (
            survival.holdout_score_.excess_risk,
            np.mean(survival.predict_survival(NEW, at) - true_survival(NEW, at)),
        ),
    ]:
        assert estimate.low < value < estimate.high < estimate.low + 0.25 * max(value, 0.5)


def test_concordance_counts_every_comparable_pair():
    rng = np.random.default_rng(0)
    times, events, scores = rng.integers(12, size=200), rng.integers(2, size=200), rng.integers(9, size=200)
    first = (events[:, None] == 1) & ((times[:, None] < times) | ((times[:, None] == times) & (events == 0)))
    expected = ((np.sign(scores[:, None] - scores) + 1) / 2)[first].mean()
    assert concordance(np.column_stack([times, events]), scores) == pytest.approx(expected)


@pytest.mark.parametrize("kind", KINDS)
def test_a_release_is_saved_explained_and_predicted_from_the_command_line(kind, tmp_path):
    model, rows, path = fitted(kind), NEW[:50], tmp_path / "m.hush"
    model.save(path)
    rows.to_csv(tmp_path / "new.csv", index=False)
    loaded = load(path)
    assert type(loaded) is type(model)
    assert loaded.holdout_score_ == model.holdout_score_
    asked = ["--at", "365,1825"] if kind == "survival" else ["--interval", 0.8]
    for _ in range(2):  # an earlier output may be replaced
        arguments = ["predict", path, tmp_path / "new.csv", *asked, "--keep", model.schema_.target]
        assert hushtab(*arguments, "-o", tmp_path / "out.csv").code == 0
    out, (_, base, effects) = pd.read_csv(tmp_path / "out.csv"), loaded.explain(rows)
    linear = base + effects.sum(axis=1)
    if kind == "survival":
        assert out.risk_score.to_numpy() == pytest.approx(linear)
        assert out[["risk_at_365", "risk_at_1825"]].to_numpy() == pytest.approx(
            1 - model.predict_survival(rows, [365, 1825])
        )
    else:
        assert out.prediction.to_numpy() == pytest.approx(model.predict(rows))
        assert out[["low", "high"]].to_numpy() == pytest.approx(model.predict_interval(rows))
        assert out.get("rate", out.prediction).to_numpy() == pytest.approx(
            linear if kind == "number" else np.exp(linear)
        )
    other = hushtab(
        "predict", path, tmp_path / "new.csv", *(["--interval", 0.8] if kind == "survival" else ["--at", 5])
    )
    assert (other.code, other.out) == (2, "")
    assert json.loads(hushtab("inspect", path, "--json").out)["outcome"] == model.schema_.kind
    assert hushtab("inspect", path, "--html", tmp_path / "card.html").code == 0
    card = " ".join((tmp_path / "card.html").read_text("utf-8").split())
    said = {
        "number": "raises or lowers",
        "cost": "the mean of",
        "count": "the rate of",
        "survival": "the hazard of",
    }
    assert said[kind] in card
    assert "odds" not in card


def test_a_count_without_its_exposure_is_a_rate_and_says_so():
    with pytest.warns(UserWarning, match="exposure of 1"):
        rates = fitted("count").predict(NEW[["age", "ward"]])
    assert rates * NEW.years.to_numpy() == pytest.approx(fitted("count").predict(NEW))
    with pytest.warns(UserWarning, match="no usable exposure"):
        assert np.isnan(fitted("count").predict(NEW[:2].assign(years=[-1, None]))).all()


def test_a_time_past_the_follow_up_draws_a_warning():
    with pytest.warns(UserWarning, match="Few rows were followed past"):
        fitted("survival", False).predict_survival(NEW[:1], [6000])
    with pytest.raises(InputError, match="from 0 up"):
        fitted("survival").predict_survival(NEW[:1], [-1])


@pytest.mark.parametrize(
    "flags",
    [
        ["--target", "days", "--outcome", "survival", "--event", "died"],
        ["--target", "visits", "--exposure", "years", "--weight", "share", "--person", "who"],
        ["--target", "died", "--weight", "share", "--max-weight", 3],
    ],
)
def test_the_flags_release_with_no_schema_and_no_named_column_is_a_feature(flags, tmp_path):
    named = [name for name in TABLE if name in flags]
    TABLE[["age", "ward", *named]].to_csv(table := tmp_path / "t.csv", index=False)
    assert hushtab("check", table, *flags).code == 0
    assert hushtab("release", table, *flags, "--epsilon", 3, "-o", tmp_path / "m.hush").code == 0
    assert list(load(tmp_path / "m.hush").schema_.columns) == ["age", "ward"]
    assert len(pd.read_csv(io.StringIO(hushtab("predict", tmp_path / "m.hush", table).out))) == len(TABLE)


def test_survival_takes_y_in_each_form():
    structured = np.rec.fromarrays([TABLE.died == 1, TABLE.days], names="died,days")
    both, worded = TABLE[["age", "ward", "days", "died"]], TABLE.died.map({1: "dead", 0: "lost"})
    for model, table, y in [
        (PrivateSurvival(), both, structured),
        (PrivateSurvival(event="died"), X, TABLE[["days", "died"]]),
        (PrivateSurvival(event="died"), both, "days"),
        (PrivateSurvival(event="fate", event_values=["dead"]), X.assign(fate=worded), TABLE.days),
    ]:
        assert list(model.fit(table, y).schema_.columns) == ["age", "ward"]
        assert model.score(table, y) == pytest.approx(fitted("survival").score(TABLE), abs=0.01)
    with pytest.raises(InputError, match="which of y's fields"):
        PrivateSurvival().fit(X, TABLE[["days", "died"]])


@pytest.mark.parametrize("max_weight", [4, None])
def test_weights_move_each_outcome_to_the_weighted_answer(max_weight):
    heavy, terms = np.arange(len(X)) % 2 == 0, {"epsilon": 5, "max_weight": max_weight}
    weights = np.where(heavy, 4, 1)
    classifier = PrivateClassifier(**terms).fit(X, heavy, sample_weight=weights)
    assert classifier.schema_.weight.max == 4
    assert classifier.predict_proba(X)[:, 1].mean() == pytest.approx(0.8, abs=0.02)
    for outcome in ("number", "count"):
        regressor = PrivateRegressor(outcome=outcome, **terms).fit(X.assign(w=weights), 10 + 10 * heavy, "w")
        assert regressor.predict(X).mean() == pytest.approx(18, abs=0.3)
    y = np.rec.fromarrays([heavy, np.where(heavy, TABLE.age, 200)], names="died,days")
    survival = PrivateSurvival(**terms).fit(X[["ward"]], y, weights)
    assert survival.predict_survival(X, [150]).mean() == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize(
    ("kind", "cells", "y", "said"),
    [
        ("survival", {"days": -3}, None, "negative time; left out"),
        ("survival", {"died": 2}, None, "event code other than"),
        ("survival", {"died": ""}, None, "no event code; left out"),
        ("survival", {"days": 9000, "died": "yes"}, [7300, 0], "censored there"),
        ("count", {"visits": -1}, None, "negative count; left out"),
        ("count", {"years": 0}, None, "exposure that is not a number above zero"),
        ("count", {"visits": 8, "years": 40}, [4, 20], "scaled down"),
        ("count", {"visits": 1.5, "years": 1}, [1.5, 1], "not whole; kept"),
        ("number", {"pressure": "high"}, None, "cannot be read; left out"),
        ("number", {"pressure": -5}, [0], "clipped"),
        ("number", {"share": -1}, None, "weight that is not a number above zero"),
    ],
)
def test_an_odd_row_follows_a_fixed_rule_and_draws_a_notice(kind, cells, y, said):
    table = open_table(pd.concat([TABLE[:200], TABLE[:1].assign(**cells)]).astype(str))
    schema = schema_of(kind, weighted=True)
    findings = check_table(table, schema)
    assert not findings.refusals
    assert said in " ".join(findings.notices)
    assert read_encoded(table, schema)[1][200:].tolist() == ([] if y is None else [y])


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["release", "--target", "days", "--event", "one_or_two"], "--event-value"),
        (["release", "--target", "days", "--event", "died", "--event-value", "dead"], "no row has the event"),
        (["release", "--target", "days", "--outcome", "survival"], "--event"),
        (["release", "--target", "days", "--event", "days"], "cannot also be"),
        (["release", "--target", "ward", "--outcome", "number"], "cannot be read"),
        (["release", "--target", "cost"], "--outcome number"),
        (["release", "--target", "died", "--max-weight", 2], "--weight"),
        (["release", "--schema", "s.json", "--outcome", "count"], "Give it once"),
        (["release", "--schema", "s.json", "--method", "privtab"], "classes only"),
        (["release", "--schema", "s.json", "--method", "tabpate"], "classes only"),
        (["release", "--target", "died", "--weight", "share", "--method", "tabpate"], "no row weights"),
        (["audit", "--schema", "s.json", "--model", "forest"], "classes only"),
        (["harden", "--schema", "s.json", "--model", "icl"], "classes only"),
    ],
)
def test_what_cannot_work_is_refused_before_any_spend(arguments, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE[:300].drop(columns="who").assign(one_or_two=TABLE.died + 1).to_csv("t.csv", index=False)
    schema_of("number").save("s.json")
    ledger = Ledger.create(tmp_path / "ledger", mu=5)
    spending = ["--epsilon", 1, "--ledger", "ledger"] * (arguments[0] == "release")
    outcome = hushtab(arguments[0], "t.csv", *arguments[1:], *spending, "-o", "out")
    assert (outcome.code, ledger.statement()["spent"]["mu"]) == (2, 0)
    assert said in " ".join(outcome.err.split())


def test_the_wrong_estimator_names_the_right_one():
    with pytest.raises(InputError, match="Use PrivateSurvival"):
        PrivateRegressor(schema=schema_of("survival")).fit(TABLE)
    with pytest.raises(InputError, match="Use PrivateRegressor"):
        PrivateClassifier(schema=schema_of("count")).fit(TABLE)


@pytest.mark.parametrize("person", [None, "who"])
def test_a_table_opens_with_no_target_and_every_row_counts(person):
    table = open_table(TABLE[["age", "ward", "who"]].assign(label=["yes", None] * 3000))
    declared = template(table, None, exclude=["who"])
    with open_private(table, declared, PrivacyTerms(mu=5, person=person, internal=True), "test") as private:
        assert private.schema.is_complete
        assert list(private.schema.columns) == ["age", "ward", "label"]
        assert private.curator.ask(RowCount(), 1.0).value[0] == pytest.approx(3000 if person else 6000, abs=2)
    for entries in ({}, {"target": ""}):
        with pytest.raises(InputError, match="target"):
            Schema(columns={"age": {}}, **entries)
