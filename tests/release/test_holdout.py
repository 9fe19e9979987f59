from types import SimpleNamespace

import numpy as np
import pytest

from hushtab.methods.tabpate.student import Student
from hushtab.outcomes.class_scores import ClassScore, Losses, ScoreHistograms
from hushtab.privacy import noise
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.simulated import PlainRows
from hushtab.release.holdout import score_holdout
from hushtab.tables.layout import Layout, Range
from support.scored_population import Population
from support.seeded import seeded_secrets

LAYOUT = Layout((Range(-50, 50),) * 2, 2)


@pytest.fixture
def seeded_noise(monkeypatch):
    random = np.random.default_rng(0)

    def add_noise(totals, scale):
        return totals + np.rint(scale * random.standard_normal(totals.shape)).astype(np.int64)

    monkeypatch.setattr(noise, "add_noise", add_noise)


def curator_of(x, y, epsilon=10):
    return Curator(LocalRows.of_arrays(x, y), Guarantee.request(epsilon=epsilon))


@pytest.mark.usefixtures("seeded_noise")
@pytest.mark.parametrize(
    ("population", "size", "epsilon", "widest"),
    [(Population(), 1000, 1, 0.11), (Population(classes=3, overconfidence=2), 600, 10, 0.07)],
)
def test_intervals_cover_the_truth_about_as_often_as_stated(population, size, epsilon, widest):
    random = np.random.default_rng(1)
    scores = [population.score(size, epsilon, random) for _ in range(120)]
    assert all(0.89 <= share < 1 for share in population.coverage(scores))
    assert np.median([score.auc.high - score.auc.low for score in scores]) < widest


def test_it_spends_its_whole_budget_and_survives_json():
    curator = curator_of(*Population().draw(500, np.random.default_rng(0)))
    score = score_holdout(curator, Population())
    assert sum(curator.spending.values()) == pytest.approx(1)
    assert score.units != 500
    assert ClassScore.model_validate_json(score.model_dump_json()) == score


@pytest.mark.usefixtures("seeded_noise")
@pytest.mark.parametrize("size", [0, 1, 300])
def test_with_no_row_of_a_class_the_auc_is_unknown(size):
    auc = score_holdout(curator_of(np.zeros((size, 2)), np.zeros(size, int), 1), Population()).auc
    assert auc.high - auc.low > 0.6


def student_of(probabilities):
    """TabPATE's model, around a backbone that predicts like this."""
    backbone = SimpleNamespace(condition=lambda *_: SimpleNamespace(probabilities=probabilities))
    return Student(backbone, LAYOUT, np.eye(2), np.arange(2), 1.0, np.zeros(2), 100, np.full(2, 0.5), {})


def test_a_backbone_sees_one_row_at_a_time():
    def gossip(x):
        sizes.append(len(x))
        return Population().rowwise_probabilities(x - x.mean())

    sizes = []
    score_holdout(curator_of(*Population().draw(50, np.random.default_rng(0))), student_of(gossip))
    assert sizes == [1] * 50


@seeded_secrets()
def test_a_block_with_no_held_out_row_is_never_shown_to_the_model():
    class Fussy(Population):
        def rowwise_probabilities(self, x):
            sizes.append(len(x))
            return np.concatenate([Population().rowwise_probabilities(row[None]) for row in x])

    sizes = []
    held_out = curator_of(*Population().draw(3, np.random.default_rng(0))).set_aside(1e-12)
    assert score_holdout(held_out, Fussy()).auc.high == 1
    assert sizes == []


def test_a_row_that_the_model_fails_on_does_not_fail_the_score():
    def brittle(x):
        if x[0, 0] > 3:
            raise ArithmeticError
        return Population().rowwise_probabilities(x)

    x, y = Population().draw(1000, np.random.default_rng(0))
    assert (x[:, 0] > 3).any()
    assert score_holdout(curator_of(x, y), student_of(brittle)).auc.value > 0.7


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("probability", [np.nan, np.inf, -1, 0, 1])
def test_no_prediction_raises_or_warns(probability):
    class Broken(Population):
        def rowwise_probabilities(self, x):
            return np.full((len(x), 2), probability, float)

    score = score_holdout(curator_of(*Population().draw(30, np.random.default_rng(0))), Broken())
    assert 0 <= score.log_loss.value <= score.loss_cap


@pytest.mark.parametrize("labels", [[1], [0, 1, 2], list(range(10))])
def test_each_row_reaches_the_bound_and_no_more(labels):
    random, classes = np.random.default_rng(0), max(labels) + 1
    x = np.column_stack([random.normal(0, 9, (200, classes)), np.linspace(0, 16, 200)])
    rows = PlainRows(x, random.integers(classes, size=200))
    positions, values = ScoreHistograms(labels, np.tile([-1.0, 0, 1], (len(labels), 1))).entries(rows)
    assert (np.diff(positions) > 0).all()
    assert np.linalg.norm(values, axis=1) == pytest.approx(1)
    assert np.linalg.norm(Losses(5).vectors(rows), axis=1).max() == pytest.approx(1)
