import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from hushtab.audit import (
    AttentionDropout,
    HardenedClassifier,
    LeaveNearestOut,
    NeighbourKAnonymity,
    TargetedKAnonymity,
    UniformKAnonymity,
)
from hushtab.audit.attacks.attention import watch
from hushtab.audit.defences.apply import defend, with_leakiest_layers
from hushtab.audit.defences.edits import DropWeights, EqualNeighbours, GroupKeys
from hushtab.audit.defences.settings import make_defence
from hushtab.audit.targets.leaky import LeakyControl
from hushtab.backbones import Tap
from hushtab.errors import InputError
from support.audits import clinic, encoded_rows

LABELS = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [14, 6, 2]))
KEYS = torch.randn(2, 3, 22, 4, generator=torch.Generator().manual_seed(0))
CONTEXT, OTHERS = encoded_rows(100, numbers=20), encoded_rows(100, numbers=20, seed=1)
DEFENCES = [TargetedKAnonymity(), UniformKAnonymity(), AttentionDropout(), NeighbourKAnonymity(k=20)]


def defended(defence):
    predictor = LeakyControl().condition(CONTEXT.x, CONTEXT.y, CONTEXT.layout)
    return predictor, defend(predictor, CONTEXT.x, CONTEXT.y, defence, seed=0)


def test_alpha_zero_makes_keys_equal_within_groups_of_one_class():
    edited = GroupKeys(LABELS, 3, alpha=0).keys(0, KEYS)
    for before, after in zip(KEYS.flatten(0, 1), edited.flatten(0, 1), strict=True):
        _, group = after.unique(dim=0, return_inverse=True)
        sizes = []
        for rows in (group == number for number in group.unique()):
            assert len(set(LABELS[rows.numpy()])) == 1
            torch.testing.assert_close(after[rows][0], before[rows].mean(0))
            sizes.append(int(rows.sum()))
        assert sorted(sizes) == [1, 1, 3, 3, 3, 3, 3, 5]  # the class of two is left, and 14 is 3 + 3 + 3 + 5


def test_groups_hold_neighbours_and_alpha_keeps_a_share_of_the_key():
    keys = torch.tensor([0.0, 10, 1, 11]).reshape(1, 1, 4, 1)
    edited = GroupKeys(np.zeros(4, int), 2, alpha=0.5).keys(0, keys)
    assert edited.flatten().tolist() == [0.25, 10.25, 0.75, 10.75]


def test_keys_that_do_not_match_the_context_raise():
    with pytest.raises(RuntimeError, match="21 keys"):
        GroupKeys(LABELS, 3, 0).keys(0, KEYS[..., 1:, :])


def test_dropout_zeroes_its_share_of_the_chosen_layers_only():
    weights = torch.full((1, 2, 50, 100), 0.01)
    tap = DropWeights(0.3, (1,), np.random.default_rng(0))
    dropped = tap.weights(1, slice(0, 50), weights)
    assert (dropped == 0).float().mean() == pytest.approx(0.3, abs=0.02)
    torch.testing.assert_close(dropped.sum(-1), torch.ones(1, 2, 50))
    assert tap.weights(0, slice(0, 50), weights) is weights
    assert (tap.weights(1, slice(0, 50), torch.ones(1, 1, 50, 1)) == 1).all()


def test_dropout_finds_the_leakiest_layer_by_itself():
    class LeaksInLayerOne(LeakyControl):
        def condition(self, x, y, layout):
            vote = super().condition(x, y, layout)

            class Blurred(Tap):
                def __init__(self, tap):
                    self.tap = tap

                def weights(self, layer, rows, weights):
                    return self.tap.weights(layer, rows, weights if layer == 1 else torch.ones_like(weights))

            return SimpleNamespace(probabilities=lambda x, tap: vote.probabilities(x, Blurred(tap)))

    def chosen(**parameters):
        defence = AttentionDropout(layers="auto", **parameters)
        return with_leakiest_layers(defence, LeaksInLayerOne(), CONTEXT.x, CONTEXT.y, CONTEXT.layout).layers

    assert (chosen(), chosen(top=2)) == ((1,), (0, 1))
    with pytest.raises(InputError, match="only 2 layers"):
        chosen(top=3)


def test_equal_neighbours_weighs_exactly_k_rows_even_if_the_rest_underflowed():
    weights = torch.tensor([[[[0.1, 0.6, 0.0, 0.3], [0.0, 0.0, 1.0, 0.0]]]])
    equal = EqualNeighbours(2).weights(0, slice(0, 2), weights)[0, 0]
    assert equal[0].tolist() == [0, 0.5, 0, 0.5]
    assert sorted(equal[1].tolist()) == [0, 0, 0.5, 0.5]


def test_the_targeted_defence_flags_every_member_and_leaves_other_answers_alone():
    predictor, answer = defended(TargetedKAnonymity())
    assert all(answer(row[None]).flagged[0] for row in CONTEXT.x)
    queries = np.vstack([CONTEXT.x, OTHERS.x])
    answers, uniform = answer(queries), defended(UniformKAnonymity())[1](queries)
    flagged = answers.flagged
    assert 0.5 <= flagged.mean() < 0.7
    assert (answers.probabilities[~flagged] == predictor.probabilities(queries)[~flagged]).all()
    np.testing.assert_allclose(answers.probabilities[flagged], uniform.probabilities[flagged], atol=1e-5)


def test_the_threshold_can_be_a_quantile_or_given():
    predictor, answer = defended(TargetedKAnonymity(quantile=0.2))
    assert answer(CONTEXT.x).flagged.mean() == pytest.approx(0.8, abs=0.02)
    scores = watch(predictor, OTHERS.x).peaks.mean(axis=1)
    answer = defended(TargetedKAnonymity(threshold=np.median(scores)))[1]
    assert (answer(OTHERS.x).flagged == (scores >= np.median(scores))).all()


@pytest.mark.parametrize("defence", DEFENCES, ids=lambda defence: defence.name)
def test_a_defence_that_captured_no_attention_call_raises(defence):
    class Fused:
        def probabilities(self, x, tap=None):
            return np.full((len(x), 2), 0.5)

    with pytest.raises(RuntimeError, match="No attention call"):
        defend(Fused(), CONTEXT.x, CONTEXT.y, defence, seed=0)(OTHERS.x)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("kanon", {}, "targeted-kanon"),
        ("uniform-kanon", {"k": 1}, "at least 2"),
        ("uniform-kanon", {"alpha": 1.0}, "less than 1"),
        ("uniform-kanon", {"threshold": 0.5}, "no parameter"),
        ("uniform-kanon", {"k": 90}, "Lower k"),
        ("neighbour-kanon", {}, "Lower k"),
        ("targeted-kanon", {"threshold": 0.5, "quantile": 0.1}, "not both"),
        ("targeted-kanon", {"threshold": float("nan")}, "from 0 to 1"),
        ("attention-dropout", {"top": 1}, "set layers to auto"),
        ("leave-nearest-out", {"folds": 1}, "at least 2"),
        ("leave-nearest-out", {"noise": float("nan")}, "at least 0"),
        ("attention-dropout", {"layers": (2,)}, "0 to 1"),
    ],
)
def test_a_defence_that_would_do_nothing_useful_is_refused(name, parameters, message):
    with pytest.raises(InputError, match=message):
        defended(make_defence(name, parameters))


@pytest.mark.parametrize(
    "defence",
    [*DEFENCES, LeaveNearestOut(), AttentionDropout(layers="auto"), TargetedKAnonymity(edit_context=True)],
    ids=lambda defence: defence.name,
)
def test_each_defence_can_be_deployed_on_icl(defence):
    model = pickle.loads(pickle.dumps(HardenedClassifier(clinic(200), defence, target="outcome")))
    new = clinic(200, seed=1)
    probabilities = model.predict_proba(new[new.columns[::-1]])
    assert model.classes_.tolist() == ["no", "yes"]
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert (model.predict(new) == new["outcome"]).mean() > 0.68
    assert model.predict_proba(new[:0]).shape == (0, 2)


def test_the_deployed_model_really_is_defended():
    table = clinic(200)
    model = HardenedClassifier(table, NeighbourKAnonymity(k=40), target="outcome", backbone="leaky-control")
    votes = 40 * model.predict_proba(table.drop(columns="outcome").to_numpy())
    np.testing.assert_allclose(votes, votes.round(), atol=1e-3)
