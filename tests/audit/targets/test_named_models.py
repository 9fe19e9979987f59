import numpy as np
import pytest

from hushtab.audit import UniformKAnonymity, audit_table
from hushtab.audit.targets import tuning
from hushtab.audit.targets.classical import FAMILIES, Family
from hushtab.audit.targets.interface import Answers
from hushtab.audit.targets.leaky import LeakyControl
from hushtab.tables.layout import Layout
from support.audits import clinic, encoded_rows, quick
from support.checkpoints import tiny_checkpoint

NEEDS = {"lightgbm": "lightgbm", "tabnet": "pytorch_tabnet"}


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_fits_awkward_rows_with_default_and_suggested_settings(name):
    pytest.importorskip(NEEDS.get(name, "sklearn"))
    optuna = pytest.importorskip("optuna")
    rows, family = encoded_rows(120, numbers=3), FAMILIES[name]
    x, y = rows.x, np.where(rows.x[:, 0] > 0, 3, 0)
    x[::7, 1], x[:, 2], x[3, 1], x[5, 3], y[0] = np.nan, np.nan, 1e90, np.nan, 2  # class 1 is absent
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=1)).ask()
    layout = Layout(rows.layout.columns, 4)
    for settings in (family.suggest(trial, *x.shape), family.defaults):
        probabilities = family.fit(settings, x, y, layout, 0)(x).probabilities
        np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
        assert (probabilities[:, 1] == 0).all()
    assert (probabilities.argmax(axis=1) == y).mean() > 0.6


def test_tuning_tries_thirty_settings_on_three_folds_and_keeps_the_best():
    pytest.importorskip("optuna")
    rows, sizes = encoded_rows(600), []

    def cut_at(settings, x, y, layout, seed):
        sizes.append(len(x))
        return lambda queries: Answers(np.eye(2)[1 * (queries[:, 0] + queries[:, 1] > settings["cut"])])

    family = Family(cut_at, {}, lambda trial, rows, columns: {"cut": trial.suggest_float("cut", -5, 5)})
    assert abs(tuning.tune(family, rows, quick())["cut"]) < 0.7
    assert sizes == [200] * 90


def test_tuned_settings_reach_the_report(monkeypatch):
    pytest.importorskip("optuna")
    pytest.importorskip("lightgbm")
    monkeypatch.setattr(tuning, "TRIALS", 2)
    plan = quick(repeats=1, references=0)
    settings = audit_table(clinic(100), target="outcome", model="lightgbm", tune=True, plan=plan).report[
        "model"
    ]["settings"]
    assert settings["tuned"]
    assert 3 <= settings["max_depth"] <= 12


def test_the_control_copes_with_constant_rows():
    rows = encoded_rows(20)
    rows.x[:] = 1
    probabilities = LeakyControl().condition(rows.x, rows.y, rows.layout).probabilities(rows.x[:1])
    assert probabilities[0, 1] == pytest.approx(rows.y.mean())


@pytest.mark.parametrize("name", ["icl", "tabicl", "tabpfn", "tabdpt"])
def test_amia_and_a_defence_run_on_every_backbone(name, tmp_path):
    if name != "icl":
        pytest.importorskip(name)
    weights = None if name == "icl" else tiny_checkpoint(name, tmp_path)
    plan = quick(repeats=1, attacks=["amia"])
    report = audit_table(
        clinic(80), target="outcome", model=name, weights=weights, defence=UniformKAnonymity(), plan=plan
    ).report
    before, after = (part["attacks"]["amia"] for part in (report, report["defended"]))
    assert len(before["layers"]) >= 2
    assert all(len(layer["heads"]) >= 2 for layer in before["layers"])
    assert after["histogram"]["edges"][-1] < before["histogram"]["edges"][-1]
