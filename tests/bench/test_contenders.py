from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score

from hushtab.bench import networks, peers
from hushtab.bench.contenders import CONTENDERS
from hushtab.bench.metrics import score
from hushtab.bench.tables import read_tables
from hushtab.cli.bench import _METHODS
from hushtab.privacy.guarantee import Guarantee, mu_for
from support.bench_tables import write_table


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return read_tables(write_table(tmp_path_factory.mktemp("tables"), "three", classes=3, rows=1500))[0]


def test_splits_follow_the_protocol(table):
    order = np.random.RandomState(2).permutation(1500)
    train, test = table.split(2)
    assert (test.rows.tolist(), train.rows.tolist()) == (order[:300].tolist(), order[300:].tolist())
    assert test.cells.numbers("age").tolist() == test.x[:, 0].tolist()


def test_scores_agree_with_scikit_learn_despite_ties_and_an_absent_class():
    random = np.random.default_rng(0)
    y, weights = random.choice([0, 1, 3], 200), random.integers(1, 4, (200, 4)) * [1, 1, 0.1, 1]
    p = weights / weights.sum(axis=1, keepdims=True)
    auc = np.mean([roc_auc_score(y == label, p[:, label]) for label in (0, 1, 3)])
    expected = auc, log_loss(y, p, labels=range(4)), balanced_accuracy_score(y, p.argmax(axis=1))
    assert score(y, p) == pytest.approx(expected)


@pytest.mark.parametrize(
    "name",
    "steered steered-no-schema dp-lr dp-mlp-free opacus-lr-free opacus-short-free dp-ebm logistic forest "  # noqa: SIM905
    "lightgbm".split(),
)
def test_each_method_learns_an_easy_table(name, table, monkeypatch):
    for module in CONTENDERS[name].needs:
        pytest.importorskip(module)
    whole = networks.Training.__init__

    def shortened(self, x, y, classes, recipe, *rest):
        whole(
            self, x, y, classes, replace(recipe, epochs=5, learning_rates=recipe.learning_rates[-1:]), *rest
        )

    monkeypatch.setattr(networks.Training, "__init__", shortened)
    # So short a training can fail by luck.
    monkeypatch.setattr(np.random, "default_rng", lambda seed=0, make=np.random.default_rng: make(seed))
    train, test = table.split(0)
    probabilities = CONTENDERS[name].fit(train, Guarantee.request(epsilon=10))(test)
    assert probabilities.sum(axis=1) == pytest.approx(1)
    assert score(test.y, probabilities).auc > 0.7


@pytest.mark.parametrize("free", [False, True])
def test_dp_ebm_shares_the_budget_between_classes_and_sees_true_extremes_only_if_free(
    table, free, monkeypatch
):
    pytest.importorskip("interpret.privacy")
    models = []
    monkeypatch.setattr(peers, "_predictor", lambda model, *_: models.append(model))
    train = table.split(0)[0]
    peers.fit_ebm(train.x, train.y, train.layout, Guarantee.request(mu=1, adjacency="replace-one"), free=free)
    assert sum(mu_for(model.epsilon, model.delta) ** 2 for model in models) == pytest.approx(0.25, rel=1e-4)
    assert models[0].privacy_bounds[0][1] == (train.x[:, 0].max() if free else 200)


def test_the_help_names_every_method():
    assert all(name.removesuffix("-free") in _METHODS for name in CONTENDERS)
