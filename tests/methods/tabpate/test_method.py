import io
import pickle

import numpy as np
import pytest
import torch
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from hushtab.backbones import load_backbone
from hushtab.errors import InputError
from hushtab.methods.registry import find_method
from hushtab.methods.tabpate import method
from hushtab.methods.tabpate.defaults import configure
from hushtab.methods.tabpate.options import TabPATEOptions
from hushtab.methods.tabpate.student import Student
from hushtab.outcomes.classes import NoisyCounts
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.rows.sources import LocalRows
from hushtab.release.build import fit_encoded
from hushtab.tables.layout import Layout, Levels, Range
from support.checkpoints import tiny_checkpoint
from support.contexts import mixed_rows
from support.seeded import seeded_secrets

X, FIFTHS, _ = mixed_rows(2000, classes=5)
Y, LAYOUT = (FIFTHS == 4).astype(int), mixed_rows(1)[2]
TEST_X, TEST_FIFTHS, _ = mixed_rows(500, classes=5, seed=1)
TEST_Y = (TEST_FIFTHS == 4).astype(int)
SMALL = {"teachers": 40, "max_queries": 150}


def fitted(options=SMALL, x=X, y=Y, layout=LAYOUT, mu=4.0):
    return fit_encoded(x, y, layout, Guarantee.request(mu=mu), "tabpate", options)


@pytest.fixture(scope="module")
def student():
    with seeded_secrets():
        return fitted({})


def test_with_only_a_budget_it_learns_and_is_calibrated(student):
    chances = student.probabilities(TEST_X)[:, 1]
    assert roc_auc_score(TEST_Y, chances) > 0.85
    assert log_loss(TEST_Y, chances) < 0.8 * log_loss(TEST_Y, np.full(500, 0.2))
    assert chances.mean() == pytest.approx(0.2, abs=0.1)


@pytest.mark.parametrize(
    ("options", "stages"),
    [
        ({"alpha": 0}, set()),
        ({"queries": "range"}, set()),
        ({"public_queries": TEST_X}, set()),
        ({"queries": "marginal", "alpha": 0.3}, {"locating", "histograms"}),
        ({"queries": "joint", "alpha": 0.3}, {"locating", "histograms", "covariance"}),
        ({"alpha": 0, "teacher": LogisticRegression()}, set()),
    ],
)
@seeded_secrets()
def test_each_kind_of_query_learns_and_spends_its_share(options, stages):
    curator = Curator(LocalRows.of_arrays(X, Y), Guarantee.request(mu=4))
    model = find_method("tabpate", SMALL | options).fit(curator, LAYOUT)
    assert roc_auc_score(TEST_Y, model.probabilities(TEST_X)[:, 1]) > 0.8
    assert curator.spending.keys() == {"counts", "votes", "calibration"} | stages
    assert sum(curator.spending[stage] for stage in stages) == pytest.approx(options.get("alpha", 0))
    assert sum(curator.spending.values()) == pytest.approx(1)
    assert len(model.y) <= model.recipe["max_answers"] < 150


def test_no_answered_query_gives_the_base_rate(monkeypatch):
    monkeypatch.setattr(method, "confidence_threshold", lambda *_: 1e9)
    model = fitted()
    assert len(model.y) == 0
    restored = find_method("tabpate").restore(LAYOUT, *model.state(), None)
    assert restored.probabilities(TEST_X) == pytest.approx(np.tile([0.8, 0.2], (500, 1)), abs=0.02)


def test_the_release_holds_no_private_value_or_exact_count(student):
    settings, tensors = student.state()
    held = b"".join(tensor.tobytes() for tensor in tensors.values())
    private = X[:, :3][(X[:, :3] > 0) & (X[:, :3] < 100)]
    assert not any(value.tobytes() in held for value in private[::4])
    assert not np.isin(private, tensors["context/x"]).any()
    assert student.rows != len(Y)
    assert len(Y) not in settings["recipe"].values()


def test_range_queries_owe_nothing_to_the_table(monkeypatch):
    monkeypatch.setattr(method, "confidence_threshold", lambda *_: -1e9)
    one, other = (fitted(SMALL | {"alpha": 0}, x=x) for x in (X, X / 2))
    assert np.array_equal(one.x, other.x)


@pytest.mark.parametrize(
    ("rows", "layout", "mu"),
    [
        (0, LAYOUT, 1),
        (1, LAYOUT, 1000),
        (60, LAYOUT, 1e-6),
        (300, Layout((Levels(1),), 2), 30),
        (300, Layout((Levels(5000), Range(-1e100, 1e100), Range(0, 1e-99)), 3), 30),
        (300, Layout((Levels(2),) * 446, 30), 30),
    ],
)
def test_odd_tables_give_a_valid_model(rows, layout, mu):
    x, y = np.zeros((rows, len(layout.columns))), np.arange(rows) % layout.classes
    x[::3], x[1::7] = np.nan, 1
    model = fitted({"queries": "joint", "teachers": 8, "max_queries": 24}, x, y, layout, mu)
    chances = (
        find_method("tabpate")
        .restore(layout, *model.state(), None)
        .probabilities(np.vstack([x[:3], np.ones(x.shape[1])]))
    )
    assert chances.sum(axis=1) == pytest.approx(np.ones(len(chances)))


@pytest.mark.parametrize("name", ["tabicl", "tabpfn", "tabdpt"])
@seeded_secrets()
def test_a_makers_backbone_is_teacher_and_student(name, tmp_path, monkeypatch):
    pytest.importorskip(name)
    monkeypatch.setattr(method, "confidence_threshold", lambda *_: -1e9)
    weights = {"weights": tiny_checkpoint(name, tmp_path)}
    model = fitted({"backbone": name, "teachers": 2, "max_queries": 48} | weights, X[:60], Y[:60])
    restored = find_method("tabpate").restore(LAYOUT, *model.state(), weights["weights"])
    assert restored.backbone.name == name
    assert np.ptp(restored.scores(TEST_X[:9]), axis=0).min() > 0
    assert np.array_equal(restored.probabilities(TEST_X[:9]), model.probabilities(TEST_X[:9]))


def arrays_within(live):
    """The bytes of every array and tensor that a pickle of `live` would reach."""
    found = []

    class Walker(pickle.Pickler):
        def persistent_id(self, value):
            array = value.detach().numpy() if isinstance(value, torch.Tensor) else value
            if isinstance(array, np.ndarray):
                found.append(array.tobytes())
                return len(found)
            return "code" if getattr(value, "__name__", None) and callable(value) else None

        def reducer_override(self, value):
            """An estimator's own pickling may leave out what the live object holds."""
            return (dict, (), vars(value)) if isinstance(value, BaseEstimator) else NotImplemented

    Walker(io.BytesIO()).dump(live)
    return found


@pytest.mark.parametrize("name", ["icl", "tabicl", "tabpfn", "tabdpt"])
def test_a_student_keeps_no_row_that_it_has_scored(name, tmp_path):
    if name != "icl":
        pytest.importorskip(name)
    backbone = load_backbone(name, None if name == "icl" else tiny_checkpoint(name, tmp_path))
    model = Student(backbone, LAYOUT, X[:30], Y[:30], 1.0, np.zeros(2), 30.0, np.full(2, 0.5), {})
    model.probabilities(TEST_X[:3])
    before = arrays_within(vars(model))
    chances = model.probabilities(TEST_X[3:6])
    assert "_predictor" in vars(model)
    assert arrays_within(vars(model)) == before
    shared = pickle.loads(pickle.dumps(model))
    assert "_predictor" not in vars(shared)
    assert np.array_equal(shared.probabilities(TEST_X[3:6]), chances)


def test_defaults_follow_the_budget_and_the_noisy_count():
    def plan(rows, mu):
        return configure(TabPATEOptions(), LAYOUT, NoisyCounts(rows, rows, np.array([0.5, 0.5])), mu)

    assert plan(400, 0.27).teachers < plan(40_000, 0.27).teachers > plan(40_000, 2).teachers
    assert plan(400, 0.27).alpha > plan(40_000, 0.27).alpha
    assert plan(1e9, 0.27).seats < 500


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preprocessing": "paper"}, "no option 'preprocessing'"),
        ({"backbone": RandomForestClassifier()}, "student must be a backbone"),
        ({"backbone": "forest"}, "Unknown backbone"),
        ({"teacher": "forest"}, "failed on 12 made-up rows"),
        ({"teacher": LinearRegression()}, "failed on 12 made-up rows"),
        ({"teachers": 0}, "whole number"),
        ({"teachers": 2.5}, "whole number"),
        ({"max_queries": 10**9}, "whole number"),
        ({"max_queries": 10, "max_answers": 11}, "from 1 to 10"),
        ({"alpha": float("nan")}, "Alpha"),
        ({"alpha": 1}, "Alpha"),
        ({"alpha": 0, "queries": "joint"}, "Leave out --alpha"),
        ({"queries": "real"}, "range, marginal, joint"),
        ({"public_queries": TEST_X, "alpha": 0.1}, "replace synthetic"),
        ({"public_queries": TEST_X[:1]}, "at least two rows"),
    ],
)
def test_bad_options_are_refused_before_any_spend(options, message):
    with pytest.raises(InputError, match=message):
        find_method("tabpate", options).check(LAYOUT)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("context/y", lambda y: y + 2),
        ("context/x", lambda x: x[:, 1:]),
        ("context/x", lambda x: x * np.nan),
        ("calibration", lambda c: c + 1e300),
        ("class_shares", lambda shares: -shares),
        ("backbone/kinds", lambda kinds: kinds[1:]),
    ],
)
def test_damaged_tensors_are_refused(student, name, damage):
    settings, tensors = student.state()
    with pytest.raises(InputError):
        find_method("tabpate").restore(LAYOUT, settings, tensors | {name: damage(tensors[name])}, None)


def test_a_useless_teacher_is_refused_even_before_discovery():
    with pytest.raises(InputError, match="made-up rows"):
        find_method("tabpate", {"teacher": LinearRegression()}).check(None)
