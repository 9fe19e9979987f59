"""The contract that every backbone keeps: `icl`, and the makers' real packages on tiny checkpoints."""

import copy
import socket

import numpy as np
import pytest

from hushtab.backbones import Tap, Trainable, attention, load_backbone
from hushtab.backbones.adapters import base
from hushtab.errors import InputError
from support.checkpoints import TABPFN_ARCHITECTURES, tiny_checkpoint
from support.contexts import OnlyRow, Recorder, SameKeys, mixed_rows

X, Y, LAYOUT = mixed_rows(36, classes=3)
QUERIES = mixed_rows(7, seed=1)[0]
FAMILIES = ["icl", "tabicl", "tabpfn_v2", "tabdpt"]
each_family = pytest.mark.parametrize("backbone", FAMILIES, indirect=True)


@pytest.fixture(autouse=True)
def no_connection(monkeypatch):
    attempts = []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *address, **_: attempts.append(address) or [])
    monkeypatch.setattr(socket.socket, "connect", lambda _, address: attempts.append(address))
    yield
    assert not attempts


@pytest.fixture
def backbone(request, tmp_path):
    if request.param == "icl":
        return load_backbone("icl")
    name = request.param.partition("_")[0]
    pytest.importorskip(name)
    return load_backbone(name, tiny_checkpoint(request.param, tmp_path))


@pytest.mark.parametrize("backbone", ["icl", "tabicl", "tabdpt", *TABPFN_ARCHITECTURES], indirect=True)
def test_a_tap_reads_and_edits_the_attention_of_queries(backbone):
    predictor, recorder = backbone.condition(X, Y, LAYOUT), Recorder(len(QUERIES))
    plain = predictor.probabilities(QUERIES)
    assert plain.sum(axis=1) == pytest.approx(np.ones(len(QUERIES)))
    assert predictor.probabilities(QUERIES, recorder) == pytest.approx(plain, abs=1e-4)
    assert len(recorder.layers) >= 2
    assert recorder.means().shape[1:] == (len(QUERIES), len(X))
    assert np.abs(predictor.probabilities(QUERIES, SameKeys()) - plain).max() > 1e-4

    moved = np.abs(predictor.probabilities(QUERIES, OnlyRow(query=2, row=5)) - plain).max(axis=1)
    assert moved[2] > 1e-3
    assert np.delete(moved, 2).max() < 1e-4
    assert np.array_equal(predictor.probabilities(QUERIES), plain)


@each_family
def test_an_edit_of_keys_reaches_the_context_only_if_asked(backbone):
    predictor, idle, reaching = backbone.condition(X, Y, LAYOUT), Tap(), SameKeys()
    idle.edits_context = reaching.edits_context = True
    plain, edited = predictor.probabilities(QUERIES), predictor.probabilities(QUERIES, SameKeys())
    assert predictor.probabilities(QUERIES, idle) == pytest.approx(plain, abs=1e-4)
    assert np.abs(predictor.probabilities(QUERIES, reaching) - edited).max() > 1e-5
    assert np.array_equal(predictor.probabilities(QUERIES), plain)


@pytest.mark.parametrize("backbone", [*FAMILIES, "tabpfn_v2_6", "tabpfn_v3_5"], indirect=True)
def test_position_i_is_context_row_i(backbone):
    order, first, second = np.arange(len(X)), Recorder(len(QUERIES)), Recorder(len(QUERIES))
    order[[0, -1]] = order[[-1, 0]]
    backbone.condition(X, Y, LAYOUT).probabilities(QUERIES, first)
    backbone.condition(X[order], Y[order], LAYOUT).probabilities(QUERIES, second)
    unswapped = np.abs(second.means() - first.means()).max()
    assert np.abs(second.means()[..., order] - first.means()).max() < unswapped / 10


@each_family
def test_queries_keep_their_positions_across_blocks(backbone, monkeypatch):
    predictor, whole, in_blocks = backbone.condition(X, Y, LAYOUT), Recorder(7), Recorder(7)
    predictor.probabilities(QUERIES, whole)
    monkeypatch.setattr(attention, "BLOCK_WEIGHTS", 1)
    monkeypatch.setattr(base, "QUERIES_A_CALL", 4)
    predictor.probabilities(QUERIES, in_blocks)
    assert in_blocks.means() == pytest.approx(whole.means(), abs=1e-4)


@each_family
def test_more_classes_than_the_makers_allow_and_absent_ones(backbone):
    x, y, layout = mixed_rows(48, classes=24, numbers=9)
    present, recorder = y % 2 == 0, Recorder(3)
    chances = backbone.condition(x[present], y[present], layout).probabilities(x[:3], recorder)
    assert chances.sum(axis=1) == pytest.approx(np.ones(3))
    assert chances[:, ::2].min() > 0
    assert (chances[:, 1::2].sum(axis=1) < chances[:, ::2].sum(axis=1) / 2).all()
    assert recorder.means().shape[1:] == (3, 24)


@each_family
def test_one_class_and_no_queries(backbone):
    predictor = backbone.condition(X[:4], np.full(4, 2), LAYOUT)
    assert (predictor.probabilities(QUERIES).argmax(axis=1) == 2).all()
    assert predictor.probabilities(QUERIES[:0]).shape == (0, 3)


@each_family
def test_one_context_leaves_no_trace_on_another(backbone):
    x, y, layout = mixed_rows(30, numbers=24)  # wide enough for TabDPT's randomised PCA
    first = backbone.condition(x[:20], y[:20], layout)
    before = first.probabilities(x[:3])
    backbone.condition(x[20:] / 2, y[20:], layout).probabilities(x[:3])
    assert np.array_equal(first.probabilities(x[:3]), before)
    assert np.array_equal(backbone.condition(x[:20], y[:20], layout).probabilities(x[:3]), before)


@pytest.mark.parametrize("backbone", ["icl", "tabdpt"], indirect=True)
@pytest.mark.parametrize("classes", [3, 12])
def test_trainable_logits_are_those_of_prediction(backbone, classes):
    x, y, layout = mixed_rows(36, classes)
    assert isinstance(backbone, Trainable)
    tuned = copy.deepcopy(backbone)
    logits = tuned.logits(x, y, QUERIES, layout)
    expected = backbone.condition(x, y, layout).probabilities(QUERIES)
    assert logits.softmax(-1).detach().numpy() == pytest.approx(expected, abs=1e-5)
    logits[:, 0].sum().backward()
    assert any(p.grad is not None and p.grad.any() for p in tuned.network.parameters())
    assert all(p.grad is None for p in backbone.network.parameters())


@pytest.mark.parametrize("backbone", ["tabdpt"], indirect=True)
def test_a_tap_that_sees_nothing_raises(backbone, monkeypatch):
    def fused(query, key, value, scale):
        return (query @ key.mT * scale).softmax(-1) @ value

    monkeypatch.setattr("torch.nn.functional.scaled_dot_product_attention", fused)
    with pytest.raises(RuntimeError, match="not captured"):
        backbone.condition(X, Y, LAYOUT).probabilities(QUERIES, Tap())


@pytest.mark.parametrize("backbone", ["icl", "tabdpt"], indirect=True)
@pytest.mark.parametrize(
    ("x", "y", "message"),
    [(X[:0], Y[:0], "at least one row"), (X[:, 1:], Y, "shape"), (X, Y + 1, "label"), (X, Y / 2, "label")],
)
def test_a_bad_context_is_refused(backbone, x, y, message):
    with pytest.raises(InputError, match=message):
        backbone.condition(x, y, LAYOUT)
