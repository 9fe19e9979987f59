import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, r2_score, roc_auc_score

from hushtab import InputError, PrivateClassifier, Schema, evaluate, load
from hushtab.estimator import estimator_for
from support.browser import open_page
from support.cli import hushtab
from support.outcomes import cohort, schema_of
from support.patients import SCHEMA, patients
from support.seeded import seeded_secrets

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
HOSTILE = "<img src=x onerror=alert(1)> $x^$\x1b[2J"


@pytest.fixture(scope="module")
@seeded_secrets()
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("evaluate") / "risk.hush"
    PrivateClassifier(epsilon=10, schema=SCHEMA).fit(patients(6000)).save(path)
    return path


@pytest.fixture
def run(model, tmp_path):
    def run(rows, *flags, command="evaluate", release=model):
        rows.to_csv(tmp_path / "rows.csv", index=False)
        return hushtab(command, release, tmp_path / "rows.csv", *flags)

    return run


def test_the_json_is_of_the_models_own_predictions_overall_and_by_subgroup(run, model):
    rows = patients(900, seed=1)
    found, p = json.loads(run(rows, "--by", "WARD", "--json").out), load(model).predict_proba(rows)[:, 1]
    assert (found["private"], found["rows"], list(found["by"])) == (False, 900, ["east", "north", "south"])
    assert found["metrics"]["auc"]["value"] == pytest.approx(roc_auc_score(rows.outcome, p))
    east = (rows.ward == "east").to_numpy()
    assert found["by"]["east"]["metrics"]["auc"]["value"] == pytest.approx(
        roc_auc_score(rows.outcome[east], p[east])
    )
    in_python = evaluate(model, rows[["age", "ward"]].to_numpy(), rows.outcome, by=rows.ward.to_numpy())
    assert in_python.as_json()["by"] == found["by"]
    other = json.loads(run(rows, "--positive", "no", "--thresholds", "0.3", "--json").out)
    assert other["thresholds"][0]["sensitivity"]["value"] == pytest.approx(
        np.mean(p[rows.outcome == "no"] <= 0.7)
    )


def test_it_says_when_the_model_predicts_too_low_and_which_column_moved(run):
    rows = patients(2000, seed=2)
    assert not any(shift["shifted"] for shift in json.loads(run(rows, "--json").out)["shift"])
    rows.loc[::2, "outcome"], rows.loc[:999, "ward"] = "yes", "east"
    text = " ".join(run(rows[rows.age > 40]).out.split())
    for phrase in ("NOT PRIVATE", "it predicts too low", "higher here", "east: 6"):
        assert phrase in text
    rows.loc[::2, "age"] = np.nan
    assert "missing: 50% here" in run(rows).out


def test_a_subgroup_with_one_class_has_blanks_and_names_stay_text(run, tmp_path):
    rows = patients(400).assign(site="big")
    rows.loc[rows.index[rows.outcome == "no"][:30], "site"] = HOSTILE
    rows.loc[399, "site"] = None
    found = json.loads(run(rows, "--by", "site", "--json").out)["by"]
    assert found[HOSTILE]["metrics"]["auc"] == {"value": None, "low": None, "high": None}
    assert found[HOSTILE]["metrics"]["observed"]["high"] > found[HOSTILE]["metrics"]["observed"]["value"] == 0
    assert found["(missing)"]["rows"] == 1
    assert "\x1b" not in run(rows, "--by", "site", "--html", tmp_path / "page.html").out
    with open_page(tmp_path / "page.html", width=420) as page:
        assert "not private" in page.inner_text("#not-private")
        assert HOSTILE[:30] in page.inner_text("#subgroups")
        assert page.locator("img").count() == 0
        assert page.get_by_label("Net benefit by threshold").is_visible()


def test_missing_outcomes_are_left_out_and_misspelt_ones_refused(run, model):
    rows = patients(400)
    rows.loc[:299, "outcome"], rows.loc[300:302, "outcome"] = None, "maybe"
    found = json.loads(run(rows, "--json").out)
    assert (found["rows"], sorted(found["left_out"].values())) == (97, [3, 300])
    misspelt = patients(400).replace({"yes": "readmitted"})
    refused = run(misspelt)
    assert (refused.code, "'readmitted'" in refused.err, "'no', 'yes'" in refused.err) == (2, True, True)
    assert run(misspelt, "--no-check").code == 0
    with pytest.raises(InputError) as error:
        evaluate(model, misspelt)
    assert "readmitted" not in str(error.value)  # a program's errors end up in logs
    assert "No row" in run(rows[:300]).err
    assert "no column named 'outcome'" in run(rows[["age", "ward"]]).err


def test_a_column_of_many_values_makes_few_subgroups(model):
    rows, number = patients(600), np.arange(600)
    found = evaluate(model, rows, by="age")
    assert [each.rows for each in found.by.values()] == pytest.approx([150] * 4, abs=3)
    days = np.datetime64("2020-06-01") + number
    assert list(evaluate(model, rows, by=days).by) == ["2020", "2021", "2022"]
    found = evaluate(model, rows, by=[f"site {n % 60}" for n in number], thresholds=[0.5])
    assert (len(found.by), found.by["(all others)"].rows) == (50, 110)
    with pytest.raises(InputError, match="as an ID would"):
        evaluate(model, rows, by=[f"p{n}" for n in number])


def test_chunks_change_nothing_and_copies_of_a_person_narrow_no_interval(model, monkeypatch):
    rows = patients(700).assign(who=np.arange(700))
    whole = evaluate(model, rows, by="ward")
    monkeypatch.setattr("hushtab.tables.read.table.CHUNK_CELLS", 16 * 256)
    assert evaluate(model, rows, by="ward").as_json() == whole.as_json()
    copied = evaluate(model, pd.concat([rows] * 3), person="who")
    assert copied.metrics["auc"] == pytest.approx(whole.metrics["auc"])


@pytest.mark.parametrize("kind", ["cost", "count", "survival", "classes"])
@seeded_secrets()
def test_every_outcome_is_evaluated(kind, run, tmp_path):
    schema = Schema(target="share", classes=[1, 2, 3], columns=schema_of("cost").columns)
    schema = schema if kind == "classes" else schema_of(kind)
    fitted, rows = (
        estimator_for(schema.kind)(epsilon=10, schema=schema).fit(cohort(1500)),
        cohort(500, seed=1),
    )
    fitted.save(release := tmp_path / "model.hush")
    done = run(rows, "--json", "--html", tmp_path / "page.html", release=release)
    found = json.loads(done.out)["metrics"]
    if kind == "survival":
        assert found["concordance"]["value"] == pytest.approx(fitted.score(rows))
        y = np.rec.fromarrays([rows.died > 0, rows.days], names="dead,time")
        assert fitted.evaluate(rows[["age", "ward"]], y).metrics["brier"].value == found["brier"]["value"]
        assert "No row was followed past" in run(rows, "--at", 5000, release=release).err
        assert run(rows.assign(died=rows.died + 1), release=release).code == 2
    elif kind == "classes":
        auc = roc_auc_score(rows.share, fitted.predict_proba(rows), multi_class="ovr")
        assert found["auc"]["value"] == pytest.approx(auc)
    else:
        assert found["r2"]["value"] == pytest.approx(r2_score(rows[schema.target], fitted.predict(rows)))
        assert run(rows, "--thresholds", 0.1, release=release).code == 2
        assert fitted.evaluate(rows.assign(**{schema.target: [1e200, *rows[schema.target][1:]]})).rows == 499
        assert "it predicts too high" in " ".join(str(fitted.evaluate(rows.assign(visits=0, cost=0))).split())
    text = str(fitted.evaluate(rows, by="ward"))
    assert "Calibration slope" in text
    assert kind != "cost" or "A few large errors" in text


@pytest.mark.parametrize("method", ["steered", "privtab", "tabpate"])
def test_stored_releases_of_every_method_are_evaluated_without_a_shift(method, request):
    path = request.config.rootpath / "tests" / "release" / "fixtures" / f"format-1-{method}.hush"
    stored, rows = load(path), patients(200).assign(dose=np.nan, admitted=None)
    rows[stored.schema_.target] = stored.classes_[(rows.outcome == "yes").to_numpy(int)]
    found = evaluate(stored, rows, check=False)
    loss = log_loss(
        rows[stored.schema_.target], stored.predict_proba(rows, check=False), labels=stored.classes_
    )
    assert found.metrics["log_loss"].value == pytest.approx(loss)
    assert "keeps no histograms" in str(found)


def test_predict_flags_from_a_threshold_up(run, model):
    rows = patients(300)
    for flags, label, other in (([], "yes", "no"), (["--positive", "no"], "no", "yes")):
        out = pd.read_csv(io.StringIO(run(rows, "--threshold", 0.3, *flags, command="predict").out))
        expected = np.where(out[f"proba_{label}"] >= 0.3, label, other)
        assert list(out.prediction) == list(expected)
        assert list(load(model).predict(rows, threshold=0.3, positive=label)) == list(expected)
    for flags in (["--threshold", 5], ["--threshold", 0.3, "--positive", "maybe"], ["--positive", "no"]):
        assert run(rows, *flags, command="predict").code == 2


def test_the_positive_class_is_the_schemas_last_however_they_sort():
    fitted = PrivateClassifier(epsilon=10, schema=SCHEMA.changed(classes=["yes", "no"])).fit(
        rows := patients(500)
    )
    is_flagged = fitted.predict_proba(rows)[:, list(fitted.classes_).index("no")] >= 0.35
    assert np.array_equal(fitted.predict(rows, threshold=0.35) == "no", is_flagged)


def test_predict_says_when_it_flags_nobody(run):
    rows = patients(600)
    young = rows[rows.age < 32]
    told = run(young, command="predict").err
    assert "flags nobody as 'yes'" in told
    assert f"these {len(young)} rows" in told
    assert "flags" not in run(young, "--threshold", 0.2, command="predict").err
    assert "flags" not in run(rows, command="predict").err
