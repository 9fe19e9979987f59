import random
from dataclasses import dataclass, field

import numpy as np
import pytest
import torch
from sklearn.base import BaseEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from hushtab.backbones import load_backbone
from hushtab.methods.tabpate.features import fit_features
from hushtab.methods.tabpate.teachers import (
    EstimatorTeachers,
    backbone_voter,
    cast_votes,
)
from hushtab.privacy.rows.blocks import encoded_blocks
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.rows.units import row_units
from hushtab.privacy.votes import ABSTAIN, Panel, exact_votes
from support.checkpoints import tiny_checkpoint
from support.contexts import mixed_rows

X, Y, LAYOUT = mixed_rows(90, classes=3)
QUERIES = mixed_rows(21, seed=1)[0]


class Guesser(BaseEstimator):
    """Draws from every shared generator, once for each of its rows."""

    def fit(self, x, y):
        self.seed_ = int(sum(random.random() + np.random.rand() + torch.rand(1).item() for _ in y) * 1e6)
        return self

    def predict(self, x):
        return np.random.default_rng(self.seed_).integers(2, size=len(x))


def voter_of(kind, folder, usual="queries"):
    estimators = {"logistic": LogisticRegression(), "svm": LinearSVC(), "neighbours": KNeighborsClassifier(5)}
    estimators["guesser"] = Guesser()
    if kind in estimators:
        return EstimatorTeachers(estimators[kind], fit_features(QUERIES, LAYOUT), 3)
    if kind != "icl":
        pytest.importorskip(kind)
    backbone = load_backbone(kind, None if kind == "icl" else tiny_checkpoint(kind, folder))
    return backbone_voter(backbone, LAYOUT, usual)


@dataclass
class Overheard:
    voter: object
    heard: list = field(default_factory=list)

    def batch(self, seats):
        return self.voter.batch(seats)

    def votes(self, x, y, queries):
        self.heard.append(self.voter.votes(x, y, queries))
        return self.heard[-1]


@pytest.mark.parametrize("kind", ["icl", "tabdpt", "logistic", "guesser"])
@pytest.mark.parametrize("usual", ["queries", "own rows"])
def test_removing_a_row_changes_at_most_one_teachers_votes(kind, usual, tmp_path):
    voter, units = voter_of(kind, tmp_path, usual), row_units(len(Y), b"fixed", "")

    def votes(keep):
        overheard, rows = Overheard(voter), LocalRows(lambda: encoded_blocks(X[keep], Y[keep], units[keep]))
        counts = exact_votes(rows, Panel(overheard, teachers=8, seats=12, classes=3), QUERIES)
        return np.concatenate(overheard.heard), counts

    (whole, counts), changed = votes(np.arange(90)), []
    for row in range(0, 90, 15):
        without, counts_without = votes(np.arange(90) != row)
        changed.append((whole != without).any(axis=1).sum())
        assert ((counts - counts_without) ** 2).sum(axis=1).max() <= 2
    assert max(changed) == 1


@pytest.mark.parametrize("seats", [3, 11, 40])
@pytest.mark.parametrize("damage", ["other rows", "gaps", "extremes", "empty"])
def test_icl_teachers_in_one_batch_do_not_touch_each_others_last_bit(seats, damage):
    x, y, layout = mixed_rows(5 * seats, classes=3)
    x, y, backbone = x.reshape(5, seats, -1), y.reshape(5, seats), load_backbone("icl")
    before = backbone.probabilities_together(x, y, QUERIES, layout)
    if damage == "empty":
        y[2] = -1
    else:
        x[2] = {"other rows": x[0], "gaps": np.nan, "extremes": [0, 100, 1e-300, 2]}[damage]
    after = backbone.probabilities_together(x, y, QUERIES, layout)
    assert [np.array_equal(a, b) for a, b in zip(before, after, strict=True)] == [1, 1, 0, 1, 1]


@pytest.mark.parametrize("kind", ["icl", "tabicl", "tabpfn", "tabdpt", "logistic", "svm"])
def test_empty_and_one_class_teachers_abstain(kind, tmp_path):
    x, y = np.tile(X[:12], (4, 1, 1)), np.tile(Y[:12], (4, 1))
    y[0], y[1, 1:], y[2] = -1, -1, 2
    x[y < 0] = np.nan
    votes = voter_of(kind, tmp_path).votes(x, y, QUERIES)
    assert (votes[:3] == ABSTAIN).all()
    assert set(votes[3]) <= {0, 1, 2}


def test_a_teacher_that_fails_abstains(tmp_path):
    votes = voter_of("neighbours", tmp_path).votes(X[None, :3], np.array([[0, 1, 2]]), QUERIES)
    assert (votes == ABSTAIN).all()


def test_a_rare_class_wins_where_it_is_likelier_than_usual():
    queries, y = [[0.97, 0.03, 0], [0.7, 0.3, 0], [0.95, 0.04, 0.01]], np.array([[0, 0, 1, -1]])
    assert cast_votes(np.array([queries]), y, "queries").tolist() == [[0, 1, 0]]
    own = [[0.95, 0.05, 0], [0.95, 0.05, 0], [0.6, 0.4, 0], [np.nan] * 3]
    assert cast_votes(np.array([own + queries]), y, "own rows").tolist() == [[0, 1, 0]]


def test_teachers_leave_the_callers_generators_alone(tmp_path):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = states()
    assert (voter_of("guesser", tmp_path).votes(X[None], Y[None], QUERIES) != ABSTAIN).all()
    assert states() == before
