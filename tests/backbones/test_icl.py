import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from hushtab.backbones import load_backbone
from hushtab.backbones.icl.backbone import MOST_CONTEXT_ROWS, InContext
from hushtab.backbones.icl.network import Network, Shape
from hushtab.backbones.icl.weights import SHIPPED, build_network, describe_network
from hushtab.errors import InputError
from hushtab.tables import limits
from hushtab.tables.layout import Layout, Levels, Range
from support.contexts import mixed_rows

ICL = load_backbone("icl")


@pytest.mark.parametrize(("rows", "least"), [(10, 0.75), (2600, 0.95)])
def test_it_learns_from_ten_rows_and_from_thousands(rows, least):
    queries, truth, _ = mixed_rows(300, seed=1)
    assert roc_auc_score(truth, ICL.condition(*mixed_rows(rows)).probabilities(queries)[:, 1]) > least


def test_row_attention_learns_what_no_additive_model_can():
    x = np.random.default_rng(0).uniform(-1, 1, (600, 3))
    y = (x[:, 0] * x[:, 1] > 0).astype(int)
    chances = ICL.condition(x[:300], y[:300], Layout((Range(-1, 1),) * 3, 2)).probabilities(x[300:])
    assert roc_auc_score(y[300:], chances[:, 1]) > 0.95


def test_it_takes_the_most_columns_and_classes_that_a_schema_can_have():
    rng, y = np.random.default_rng(0), np.arange(250) % limits.MAX_CLASSES
    x = rng.random((limits.MAX_CLASSES, limits.MAX_COLUMNS))[y] + rng.normal(
        0, 0.1, (250, limits.MAX_COLUMNS)
    )
    x[:, ::2] = x[:, ::2] > 0.5
    layout = Layout((Levels(2), Range(-1, 2)) * (limits.MAX_COLUMNS // 2), limits.MAX_CLASSES)
    chances = ICL.condition(x[:200], y[:200], layout).probabilities(x[200:])
    assert (chances.argmax(axis=1) == y[200:]).mean() > 0.9


def test_extreme_cells_and_constant_columns_give_probabilities():
    layout = Layout((Range(-1e100, 1e100), Range(0, 1e-99), Levels(limits.MAX_LEVELS), Levels(1)), 2)
    x = np.array([[1e100, 0, 99_999, 0], [-np.inf, 1, 0.5, 0], [np.nan] * 4, [3, 1e-100, -1, 0]])
    for context in (x, x[[2, 2, 2, 2]], x[[0, 0, 0, 0]]):
        chances = ICL.condition(context, np.array([0, 1, 0, 1]), layout).probabilities(x)
        assert chances.sum(axis=1) == pytest.approx(np.ones(4))


def test_the_order_of_rows_and_classes_does_not_matter():
    x, y, layout = mixed_rows(60, classes=3)
    expected = ICL.condition(x, y, layout).probabilities(x[:9] + 0.5)
    found = ICL.condition(x[::-1], 2 - y[::-1], layout).probabilities(x[:9] + 0.5)
    assert found[:, ::-1] == pytest.approx(expected, abs=1e-3)


def test_padded_contexts_in_a_batch_predict_as_they_do_alone():
    x, y, layout = mixed_rows(60, classes=3)
    contexts, labels, sizes = x.reshape(3, 20, -1), y.reshape(3, 20).copy(), [20, 12, 5]
    labels[np.arange(20) >= np.array(sizes)[:, None]] = -1
    together = ICL.probabilities_together(contexts, labels, x[:9], layout)
    for found, rows, own, size in zip(together, contexts, labels, sizes, strict=True):
        alone = ICL.condition(rows[:size], own[:size], layout).probabilities(x[:9])
        assert found == pytest.approx(alone, abs=1e-3)


def test_too_long_a_context_is_refused():
    with pytest.raises(InputError, match="at most 50,000"):
        ICL.condition(*mixed_rows(MOST_CONTEXT_ROWS + 1))


def test_the_shipped_weights_are_small_and_survive_a_release_exactly():
    assert SHIPPED.stat().st_size < 8e6
    rebuilt = build_network(*describe_network(ICL.network)).state_dict()
    assert all(torch.equal(rebuilt[name], value) for name, value in ICL.network.state_dict().items())


@pytest.mark.parametrize("change", [{"version": 2}, {"width": 10**6}, {"layers": 2}, {"heads": "4"}])
def test_weights_that_misstate_their_sizes_are_refused(change):
    config, tensors = describe_network(ICL.network)
    with pytest.raises(InputError, match="icl weights"):
        build_network(config | change, tensors)


def test_version_1_computes_what_it_always_has():
    """Releases embed their weights but not this code, so these figures must never change."""
    config, tensors = describe_network(Network(Shape(width=8, heads=2, ridge_steps=2, layers=2)))
    for place, (name, tensor) in enumerate(sorted(tensors.items())):
        tensors[name] = 0.2 * np.sin(place + np.arange(tensor.size) ** 1.5).reshape(tensor.shape)
    x = np.abs(np.sin(np.arange(160.0) ** 1.3)).reshape(40, 4) * [100, 100, 100, 3]
    x[:, 3], x[::7, 1] = x[:, 3] // 1, np.nan
    context = x[:37], (x[:37, 0] // 34).astype(int), Layout((*[Range(0, 100)] * 3, Levels(3)), 3)
    chances = InContext(build_network(config, tensors)).condition(*context).probabilities(x[37:])
    assert chances[:, 0] == pytest.approx([0.82640, 0.05436, 0.49140], abs=1e-4)
