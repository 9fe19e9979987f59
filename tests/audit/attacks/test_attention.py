import numpy as np
import pytest
import torch
from scipy.special import softmax

from hushtab.audit.attacks.attention import watch
from hushtab.backbones import attention

LAYERS, MEMBERS, HEADS, QUERIES, CONTEXT, SIZE = 2, 3, 4, 11, 7, 5


class RandomAttention:
    def __init__(self, thinking_rows):
        random = np.random.default_rng(0)
        self.thinking_rows = thinking_rows
        self.queries = random.normal(size=(LAYERS, MEMBERS, HEADS, QUERIES, SIZE))
        self.keys = random.normal(size=(LAYERS, MEMBERS, HEADS, thinking_rows + CONTEXT, SIZE))

    def probabilities(self, x, tap=None):
        for layer in range(LAYERS):
            queries, keys = torch.from_numpy(self.queries[layer]), torch.from_numpy(self.keys[layer])
            attention.tapped_attention(
                queries, keys, keys, tap, layer=layer, scale=0.7, thinking_rows=self.thinking_rows
            )
        return np.full((len(x), 2), 0.5)


@pytest.mark.parametrize("thinking_rows", [0, 2])
@pytest.mark.parametrize("block", [1, 2**22])
def test_amia_from_the_tap_equals_amia_by_hand(thinking_rows, block, monkeypatch):
    monkeypatch.setattr(attention, "BLOCK_WEIGHTS", block)
    model = RandomAttention(thinking_rows)
    weights = softmax(0.7 * np.einsum("lbhqs,lbhks->lbhqk", model.queries, model.keys), axis=-1)
    weights = weights[..., thinking_rows:] / weights[..., thinking_rows:].sum(-1, keepdims=True)
    by_hand = weights.mean(axis=1).max(axis=-1).reshape(LAYERS * HEADS, QUERIES).T

    answers = watch(model, np.zeros((QUERIES, 1)))
    np.testing.assert_allclose(answers.peaks, by_hand, rtol=1e-12)
    assert answers.layers.tolist() == [0] * HEADS + [1] * HEADS


def test_a_query_that_the_tap_never_saw_raises():
    with pytest.raises(RuntimeError, match="No attention call"):
        watch(RandomAttention(0), np.zeros((QUERIES + 1, 1)))
