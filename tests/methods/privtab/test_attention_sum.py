"""The paper's two implementation audits, and the same claims on the curator's integers."""

import math

import numpy as np
import pytest
import torch

from hushtab.errors import InputError
from hushtab.methods.privtab.attention_sum import (
    AttentionSum,
    Tokens,
    release_summary,
)
from hushtab.methods.privtab.checkpoints import Checkpoint, load_checkpoints
from hushtab.methods.privtab.fixed_blocks import BLOCK_ROWS, check_row_independence
from hushtab.methods.privtab.sizes import PAPER
from hushtab.privacy import noise
from hushtab.privacy.clipped_sum import OUTER_BOUND
from hushtab.privacy.curator import exact_totals
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.simulated import PlainRows
from support.privtab import TINY, as_given, formula_network, real_curator


@pytest.fixture(scope="module", params=["paper", "compact"])
def network(request):
    return formula_network(PAPER) if request.param == "paper" else load_checkpoints(None).short.network


def first_sum(network):
    transformer = network.encoder.transformer_encoder
    block = transformer.mhca_ctoq_layers[0]
    return AttentionSum(Tokens(network.encoder, as_given), block, block.probes(transformer.latents))


def table(rows, columns=5):
    rng = np.random.default_rng(rows)
    return rng.standard_normal((rows, columns)), rng.integers(3, size=rows)


def total(query, x, y):
    return exact_totals(LocalRows.of_arrays(x, y), [query])[0]


def test_a_token_depends_on_its_own_row_alone(network):
    x, y = map(torch.tensor, table(6))
    x = x.float().requires_grad_()
    tokens = network.encoder(x, y)
    for row in range(len(x)):
        (gradient,) = torch.autograd.grad(
            tokens[row] @ torch.linspace(-1, 1, tokens.shape[1]), x, retain_graph=True
        )
        assert gradient.any(1).tolist() == [other == row for other in range(len(x))]
    relabelled = network.encoder(x, torch.cat([(y[:1] + 1) % 3, y[1:]]))
    assert (relabelled != tokens).any(1).tolist() == [True] + [False] * 5


def test_the_latents_see_the_context_through_the_noisy_sums_alone(network):
    class Constant:
        remaining = 1.0

        def __init__(self):
            self.probes = []

        def ask(self, query, share):
            self.probes.append(query.probes)
            return type("Answer", (), {"value": np.eye(*query.shape)})

    def no_row_may_be_read(x, y):
        raise AssertionError

    curator = Constant()
    summary = release_summary(curator, network, no_row_may_be_read)
    assert summary.shape == (5, network.sizes.latents, network.sizes.width)
    assert len(curator.probes) == 3
    assert torch.equal(curator.probes[0], first_sum(network).probes)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_rows_bits_are_the_same_in_any_company(network, threads):
    x, y = table(2 * BLOCK_ROWS + 7)
    query, before = first_sum(network), torch.get_num_threads()
    together = np.hstack(query.factors(PlainRows(x, y)))
    torch.set_num_threads(threads)
    try:
        for rows in [[0], [5, 6], [200, 3, 390], np.random.default_rng(0).permutation(len(x))[:-1]]:
            apart = np.hstack(query.factors(PlainRows(np.asfortranarray(x[rows]), y[rows])))
            assert np.array_equal(apart, together[rows])
        assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("cell", [0.3, 1e4, -1e25, np.inf, np.nan])
def test_adding_a_row_adds_its_own_integers_within_the_bound(network, cell):
    x, y = table(BLOCK_ROWS + 1)
    x[0, 2], query = cell, first_sum(network)
    change = total(query, x, y) - total(query, x[1:], y[1:])
    assert np.array_equal(change, total(query, x[:1], y[:1]))
    assert sum(int(entry) ** 2 for entry in change.ravel()) <= OUTER_BOUND**2


def test_a_machine_that_mixes_rows_is_refused():
    network = formula_network()
    check_row_independence(Checkpoint(network, "", False))
    network.encoder.register_forward_hook(lambda module, given, tokens: tokens + 1e-6 * tokens.roll(1, 0))
    with pytest.raises(InputError, match="rows beside it"):
        check_row_independence(Checkpoint(network, "", False))


def test_a_search_for_the_worst_replacement_reaches_the_bound_and_no_more():
    block = formula_network(PAPER).encoder.transformer_encoder.mhca_ctoq_layers[0]
    generator = torch.Generator().manual_seed(0)
    probes, tokens = (torch.randn(rows, PAPER.width, generator=generator) for rows in (PAPER.latents, 5))
    gentle = {"params": [probes.mul_(1e-3).requires_grad_()], "lr": 1e-3}  # or tanh saturates at once
    optimiser, distances = torch.optim.Adam([gentle, {"params": [tokens.requires_grad_()]}], 0.05), []
    for _ in range(200):
        scores, values = block.factors(tokens, probes)
        distance = (scores[:4].T @ values[:4] - scores[1:].T @ values[1:]).norm()
        optimiser.zero_grad()
        (-distance).backward()
        optimiser.step()
        distances.append(distance.item())
    assert 0.95 <= max(distances) / (2 * math.sqrt(PAPER.latents)) <= 1 + 1e-6


def audit_noise(mu=0.4, releases=32):
    """Each layer's stated and measured noise against the published 2 sqrt(3M) / mu."""
    (x, y), network, stated, drawn = table(4), formula_network(), [], []

    class Watched:
        def __init__(self):
            self.curator = real_curator(x, y, mu)

        @property
        def remaining(self):
            return self.curator.remaining

        def ask(self, query, share):
            answer = self.curator.ask(query, share)
            stated.append(answer.sigma)
            drawn.append(answer.value - total(query, x, y) * query.bound / OUTER_BOUND)
            return answer

    for _ in range(releases):
        release_summary(watched := Watched(), network, as_given)
        assert watched.remaining < 1e-12
    published = 2 * math.sqrt(3 * TINY.latents) / mu
    np.testing.assert_allclose(stated, published, rtol=1e-9)
    measured = np.reshape(drawn, (releases, 3, -1)).std(axis=(0, 2))
    np.testing.assert_allclose(measured, published, rtol=0.07)  # six standard errors


def test_the_secure_noise_is_the_published_noise():
    audit_noise()


def test_the_audit_catches_halved_noise(monkeypatch):
    honest = noise.add_noise
    monkeypatch.setattr(noise, "add_noise", lambda totals, scale: honest(totals, scale / 2))
    with pytest.raises(AssertionError, match=r"rtol=0\.07"):
        audit_noise()
