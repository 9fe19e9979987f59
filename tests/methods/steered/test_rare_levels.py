import warnings

import numpy as np
import pandas as pd
import pytest

from hushtab import PrivateClassifier, load
from hushtab.methods.steered.method import Steered
from hushtab.methods.steered.rare_levels import LevelCounts
from hushtab.preprocess.binning import Binning
from hushtab.privacy import noise
from hushtab.privacy.simulated import PlainRows, SimulatedCurator
from hushtab.tables.layout import Layout, Levels, Range
from support.cli import hushtab
from support.patients import WARDS, patients, schema_with


def graded(shares, effects, mu, seed):
    """The fitted log odds of each grade, and then of a missing one; and the model."""
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(size=(2800, 7)), grade := rng.choice(len(shares), 2800, p=shares)])
    y = (rng.logistic(size=2800) < x[:, 0] + 0.5 * x[:, 1] + np.array(effects)[grade] - 0.6) * 1
    layout = Layout((Range(-10, 10),) * 7 + (Levels(len(shares)),), 2)
    model = Steered().fit(SimulatedCurator(x, y, mu, np.random.default_rng(seed).standard_normal), layout)
    rows = [np.column_stack([x[:300, :7], np.full(300, level)]) for level in [*range(len(shares)), np.nan]]
    return np.array([np.diff(model.additive.raw(each), axis=0).mean() for each in rows]), model


@pytest.mark.parametrize("mu", [0.27, 0.72, 2.0])
@pytest.mark.parametrize("shares", [(0, 0.27, 0.73), (0, 1)])
def test_a_level_with_no_rows_stays_near_the_others_and_so_does_a_missing_one(shares, mu):
    for seed in range(6):
        odds, _ = graded(shares, (0, 0, 0.5), mu, seed)
        assert np.abs(odds[[0, -1]] - odds[1]).max() < np.log(2.5)


def test_a_small_level_that_shows_through_the_noise_keeps_its_effect():
    odds, model = graded((0.015, 0.285, 0.7), (3, 0, 0.5), mu=2.0, seed=0)
    assert odds[0] - odds[1] > 2
    assert not model.unseen_levels


def test_a_row_adds_at_most_one_to_the_counts_whatever_the_other_rows():
    x = np.random.default_rng(0).choice([0, 1, 2, np.nan, 1e300], (200, 3))
    query = LevelCounts(Binning((3, 3, np.zeros(1))), np.array([0, 0, 1, 2]), np.array([0, 2, 1, 2]))
    vectors = query.vectors(PlainRows(x, x))
    assert set(np.linalg.norm(vectors, axis=1).round(12)) == {0, query.bound}
    assert np.array_equal(query.vectors(PlainRows(x[1:], x[1:])), vectors[1:])
    assert query.vectors(PlainRows(x[:0], x[:0])).shape == (0, 4)


@pytest.fixture
def release(tmp_path, monkeypatch):
    monkeypatch.setattr(noise, "add_noise", lambda totals, scale: totals)
    schema = schema_with(age={"min": 0, "max": 120}, ward={"values": [*WARDS, "isolation"]})
    PrivateClassifier(epsilon=3, schema=schema).fit(patients(2000)).save(tmp_path / "m.hush")
    return tmp_path / "m.hush"


NEW = pd.DataFrame({"age": [30, 40, 50], "ward": ["north", "isolation", "east"]})


def test_python_warns_of_an_unseen_level_and_names_it_only_if_asked(release):
    model = load(release)
    with pytest.warns(match="too few to show through the noise: 'ward' in 1 row") as caught:
        model.predict(NEW)
    assert "isolation" not in str(caught[0].message)
    with pytest.warns(match="'isolation'"):
        model.predict(NEW, show_values=True)
    with warnings.catch_warnings(action="error"):
        model.predict(NEW.drop(index=1))


def test_the_command_names_the_unseen_level_and_its_line(release, tmp_path):
    NEW.to_csv(tmp_path / "new.csv", index=False)
    assert "'ward' in 1 row ('isolation'; line 3)" in hushtab("predict", release, tmp_path / "new.csv").err
