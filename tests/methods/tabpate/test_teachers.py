from dataclasses import dataclass, field

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from hushtab.backbones import load_backbone
from hushtab.methods.tabpate.features import fit_features
from hushtab.methods.tabpate.teachers import (
    EstimatorTeachers,
    against_other_queries,
    against_own_shares,
    backbone_voter,
)
from hushtab.privacy.blocks import encoded_blocks
from hushtab.privacy.sources import LocalRows
from hushtab.privacy.units import row_units
from hushtab.privacy.votes import ABSTAIN, Panel, exact_votes
from support.checkpoints import tiny_checkpoint
from support.contexts import mixed_rows

X, Y, LAYOUT = mixed_rows(90, classes=3)
QUERIES = mixed_rows(21, seed=1)[0]


def voter_of(kind, folder):
    estimators = {"logistic": LogisticRegression(), "svm": LinearSVC(), "neighbours": KNeighborsClassifier(5)}
    if kind in estimators:
        return EstimatorTeachers(estimators[kind], fit_features(QUERIES, LAYOUT), 3)
    if kind != "icl":
        pytest.importorskip(kind)
    backbone = load_backbone(kind, None if kind == "icl" else tiny_checkpoint(kind, folder))
    return backbone_voter(backbone, LAYOUT, against_other_queries)


@dataclass
class Overheard:
    voter: object
    heard: list = field(default_factory=list)

    def batch(self, seats):
        return self.voter.batch(seats)

    def votes(self, x, y, queries):
        self.heard.append(self.voter.votes(x, y, queries))
        return self.heard[-1]


@pytest.mark.parametrize("kind", ["icl", "tabdpt", "logistic"])
def test_removing_a_row_changes_at_most_one_teachers_votes(kind, tmp_path):
    voter, units = voter_of(kind, tmp_path), row_units(len(Y), b"fixed", "")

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


@pytest.mark.parametrize("rule", [against_other_queries, against_own_shares])
def test_a_rare_class_wins_where_it_is_likelier_than_usual(rule):
    probabilities = np.array([[[0.97, 0.03, 0], [0.7, 0.3, 0], [0.95, 0.04, 0.01]]])
    assert rule(probabilities, np.array([[0] * 9 + [1]])).tolist() == [[0, 1, 0]]
