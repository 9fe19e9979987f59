"""The network against outputs of the authors' own definition, on weights from a formula."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from hushtab.methods.privtab.attention_sum import AttentionSum, Tokens, release_summary
from hushtab.methods.privtab.checkpoints import Checkpoint
from hushtab.methods.privtab.network import noise_scale
from hushtab.methods.privtab.prediction import predict
from hushtab.methods.privtab.sizes import PAPER
from hushtab.privacy import noise
from hushtab.privacy.clipped_sum import OUTER_BOUND
from hushtab.privacy.curator import exact_totals
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.simulated import PlainRows, SimulatedCurator
from support.privtab import TINY, as_given, formula, formula_network, real_curator

GOLDEN = json.loads(Path(__file__).with_name("golden.json").read_text())
SIZES = {"full": PAPER, "tiny": TINY}
every_case = pytest.mark.parametrize("case", GOLDEN["cases"], ids=lambda case: case["name"])


def single(values):
    return values.astype(np.float32).astype(np.float64)


def inputs(case):
    x, queries = (
        single(2 * formula(name, rows, case["d"]))
        for name, rows in [("context", case["n"]), ("query", case["queries"])]
    )
    rows, sizes = np.arange(case["n"]), SIZES[case["size"]]
    draws = [single(3**0.5 * formula(f"noise.{layer}", sizes.latents, sizes.width)) for layer in range(3)]
    return x, (rows + rows // 3) % case["classes"], queries, draws


def checksum(tensor):
    flat = np.asarray(tensor, np.float64).ravel()
    probe = flat @ formula("probe", flat.size) / flat.size**0.5
    return [flat.mean(), np.sqrt(np.mean(flat**2)), probe, flat[0], flat[-1]]


def assert_close(got, expected, tolerance):
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


class Recording(SimulatedCurator):
    def __init__(self, x, y, mu, draws):
        super().__init__(x, y, mu, lambda shape: draws[len(self.sums)])
        self.draws, self.sums, self.sigmas = draws, [], []

    def ask(self, query, share):
        answer = super().ask(query, share)
        self.sums.append(answer.value - answer.sigma * self.draws[len(self.sums)])
        self.sigmas.append(answer.sigma)
        return answer


def check_case(case, dtype, noise_factor=1):
    x, y, queries, draws = inputs(case)
    network, expected = formula_network(SIZES[case["size"]]).to(dtype), case["expected"]
    curator = Recording(x, y, case["mu"] / 2, [noise_factor * draw for draw in draws])
    summary = release_summary(curator, network, as_given, normalise=case["normalise"])
    logits = network.logits(summary, torch.tensor(queries, dtype=dtype))
    limits = GOLDEN["tolerance"]
    fine, coarse = (
        [limits["float64"]] * 2
        if dtype == torch.float64
        else [limits["float32_logits_and_probabilities"], limits["float32_checksums"]]
    )
    assert_close(logits, expected["logits"], fine)
    assert_close(logits[:, : case["classes"]].softmax(1), expected["probabilities"], fine)
    assert_close([*curator.sigmas, noise_scale(network.sizes.latents, case["mu"])], expected["sigma"], 1e-8)
    tensors = [Tokens(network.encoder, as_given).compute(PlainRows(x, y)), *curator.sums, *summary]
    wanted = [expected["context_tokens"], *expected["pre_noise_sums"], *expected["summary_states"]]
    for tensor, sums in zip(tensors, wanted, strict=True):
        assert_close(
            checksum(tensor), [sums[key] for key in ("mean", "rms", "probe", "first", "last")], coarse
        )


@every_case
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32], ids=str)
def test_the_simulated_curator_reproduces_the_case(case, dtype):
    check_case(case, dtype)


@every_case
def test_halved_noise_fails_the_case(case):
    with pytest.raises(AssertionError):
        check_case(case, torch.float32, noise_factor=0.5)


@pytest.mark.parametrize("size", SIZES)
def test_the_network_has_the_published_tensors(size):
    weights, published = formula_network(SIZES[size]).state_dict(), GOLDEN["sizes"][size]
    assert len(weights) == published["tensors"]
    assert sum(tensor.numel() for tensor in weights.values()) == published["parameters"]


@every_case
def test_the_integer_sum_is_within_its_bound_of_the_real_one(case):
    x, y, _, _ = inputs(case)
    network = formula_network(SIZES[case["size"]])
    transformer, sizes = network.encoder.transformer_encoder, network.sizes
    block = transformer.mhca_ctoq_layers[0]
    query = AttentionSum(Tokens(network.encoder, as_given), block, block.probes(transformer.latents))
    scores, values = query.factors(PlainRows(x, y))
    (integers,) = exact_totals(LocalRows.of_arrays(x, y), [query])
    error = np.linalg.norm(integers * query.bound / OUTER_BOUND - scores.T.astype(float) @ values)
    # Derived in docs/methods/privtab.md.
    assert 0 < error <= len(x) * query.bound * (sizes.width**0.5 / 2 + 2 * sizes.latents**0.5 + 4) / 2**15


@every_case
def test_the_real_curator_with_injected_noise_gives_the_cases_probabilities(case, monkeypatch):
    x, y, queries, draws = inputs(case)
    monkeypatch.setattr(noise, "add_noise", lambda totals, scale: totals + np.rint(scale * draws.pop(0)))
    network = formula_network(SIZES[case["size"]])
    summary = release_summary(real_curator(x, y, case["mu"]), network, as_given, normalise=case["normalise"])
    predictor = Checkpoint(network, "", False).predictor()
    assert_close(
        predict(predictor, summary, queries, case["classes"]), case["expected"]["probabilities"], 1e-4
    )
