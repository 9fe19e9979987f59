import csv
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from hushtab import InputError, PrivateClassifier, Schema, load
from hushtab.analysis.effects import HEADER, effects_of
from hushtab.methods.steered.model import SteeredModel
from hushtab.preprocess.binning import roundest
from hushtab.tables.encode import layout_of
from support.cli import hushtab
from support.known_effects import OUTCOMES, draw, quick_fit, schema_for, true_effect
from support.patients import SCHEMA, patients

FIXTURES = Path(__file__).parents[1] / "release" / "fixtures"


def records_of(x, y, schema, mu, seed=0, **options):
    return effects_of(quick_fit(x, y, schema, mu, seed, **options), schema).records()


def width(record):
    low, high = record["low"], record["high"]
    return high - low if record["measure"] == "difference" else np.log(high / low)


@pytest.mark.parametrize("kind", OUTCOMES)
def test_intervals_hold_the_true_effects_and_are_narrow(kind):
    fits = [records_of(*draw(kind, 1500, seed), schema_for(kind), 0.27, seed) for seed in range(15)]
    records = [record for fit in fits for record in fit if record["value"] != "(missing)"]
    assert np.mean([r["low"] <= true_effect(r) <= r["high"] for r in records]) >= 0.9
    assert all(r["low"] <= r["effect"] <= r["high"] for r in records)
    assert np.mean([width(r) for r in records if r["column"] == "smokes"]) < 0.85
    measure = {
        "number": "difference",
        "cost": "mean ratio",
        "count": "rate ratio",
        "survival": "hazard ratio",
    }
    assert {r["measure"] for r in records} == {measure.get(kind, "odds ratio")}


def test_with_no_noise_to_speak_of_an_interval_is_about_a_logistic_regression_s():
    x, y = draw("two classes", 600, seed=0)
    design = np.column_stack([np.ones(600), x[:, 0], x[:, 1] == 1, x[:, 1] == 2, (x[:, 2] - 60) / 30])
    p = 1 / (1 + np.exp(-design @ [0, 0.8, -0.5, 0.3, 1]))
    wald = 2 * 1.96 * np.linalg.inv(design.T * (p * (1 - p)) @ design)[1, 1] ** 0.5
    quiet, noisy = (
        width(records_of(x, y, schema_for("two classes"), mu, simple=True)[0]) for mu in (50, 0.05)
    )
    assert wald < quiet < 1.5 * wald
    assert noisy > 2 * quiet


def test_a_rare_first_level_is_not_the_reference_and_a_level_with_no_rows_is_left_open():
    x, y = draw("two classes", 3000, seed=0)
    schema = schema_for("two classes", ward={"values": ["none", "a", "b", "c"]})
    x[:, 1] = np.maximum(x[:, 1] + 1, 2 * (np.arange(3000) % 2))
    wards = {r["value"]: r for r in records_of(x, y, schema, 0.27) if r["column"] == "ward"}
    assert {r["reference"] for r in wards.values()} == {"b"}
    assert wards["none"]["low"] < 0.3 < 3 < wards["none"]["high"]


def test_numbers_dates_and_missing_values_are_named_as_a_reader_would():
    rng, columns = np.random.default_rng(0), {"seen": {"min": "2000-01-01", "max": "2030-01-01"}}
    schema = Schema(target="y", classes=[0, 1], columns=columns | {"falls": {"min": 0, "max": 50}})
    falls = np.where(rng.random(4000) < 0.2, np.nan, rng.poisson(0.1, 4000))
    x = np.column_stack([rng.uniform(1.5e9, 1.6e9, 4000), falls])
    records = records_of(x, (rng.random(4000) < 0.3 + 0.4 * np.isnan(falls)).astype(int), schema, 0.5)
    *counts, missing = (r for r in records if r["column"] == "falls")
    assert counts
    assert all(r["reference"] == 0 and isinstance(r["value"], int) for r in counts)
    assert missing["value"] == "(missing)"
    assert missing["low"] < (0.7 / 0.3) ** 2 < missing["high"]
    dates = [r["value"] for r in records if r["column"] == "seen" and r["value"] != "(missing)"]
    assert len(dates) == 4
    assert all(len(date) == 10 and "2017" < date < "2021" for date in dates)


def test_roundest_takes_the_fewest_digits():
    low, high = np.array(
        [[-0.2, 0.7], [0.27, 0.34], [41.5, 44.4], [950, 1400], [-12.6, -9.1], [3.25, 3.25]]
    ).T
    assert roundest(low, high).tolist() == [0, 0.3, 43, 1000, -10, 3.25]


def test_an_effect_is_what_the_saved_model_predicts(tmp_path):
    model = PrivateClassifier(schema=SCHEMA, options={"simple": True}).fit(patients(2000))
    model.save(tmp_path / "model.hush")
    assert load(tmp_path / "model.hush").effects() == model.effects()
    for r in model.effects():
        values = [None if v == "(missing)" else v for v in (r["reference"], r["value"])]
        rows = pd.DataFrame({"age": 50, "ward": "north"} | {r["column"]: values})
        assert np.exp(np.diff(logit(model.predict_proba(rows)[:, 1]))) == pytest.approx(r["effect"], rel=1e-3)


def test_inspect_writes_the_same_records_and_replaces_only_earlier_effects(tmp_path):
    table = patients(1000).rename(columns={"ward": "=ward"})
    schema = SCHEMA.changed(columns=dict(zip(["age", "=ward"], SCHEMA.columns.values(), strict=True)))
    (model := PrivateClassifier(schema=schema).fit(table)).save(path := tmp_path / "model.hush")
    assert [hushtab("inspect", path, "--effects", tmp_path / "out.csv").code for _ in range(2)] == [0, 0]
    written = pd.read_csv(tmp_path / "out.csv")
    assert tuple(written) == HEADER
    assert written["high"].tolist() == pytest.approx([r["high"] for r in model.effects()])
    assert set(written["column"]) == {"age", "'=ward"}
    table.to_csv(tmp_path / "patients.csv")
    assert "would be lost" in hushtab("inspect", path, "--effects", tmp_path / "patients.csv").err
    assert hushtab("inspect", path, "--effects", "-", "--json").code == 2


@pytest.mark.parametrize("name", ["format-1-steered", "format-1-discovered", "format-2-waves"])
def test_an_older_release_gives_effects_without_intervals(name):
    records = load(FIXTURES / f"{name}.hush").effects()
    assert records
    assert all(r["effect"] > 0 and r["low"] is r["high"] is None for r in records)
    done = hushtab("inspect", FIXTURES / f"{name}.hush", "--effects", "-")
    assert {row["low"] for row in csv.DictReader(io.StringIO(done.out))} == {""}
    assert "no intervals" in done.err


def test_another_method_s_release_is_refused():
    with pytest.raises(InputError, match="steered"):
        load(FIXTURES / "format-1-tabpate.hush").effects()


def test_evidence_is_small_beside_the_model_and_checked_when_read():
    rng, schema = (
        np.random.default_rng(0),
        SCHEMA.changed(columns={f"c{j}": {"min": 0, "max": 1} for j in range(40)}),
    )
    model = quick_fit(rng.random((300, 40)), rng.integers(2, size=300), schema, 0.27, 0)
    whole, bare = (each.state()[1] for each in (model, replace(model, evidence=None)))
    assert sum(t.nbytes for t in whole.values()) < 1.2 * sum(t.nbytes for t in bare.values())
    for name in ("evidence/features", "evidence/shares", "evidence/overall", "evidence/rows"):
        with pytest.raises(InputError, match="out of range"):
            SteeredModel.restore(layout_of(schema), whole | {name: 0 * whole[name]})
