from dataclasses import replace

import numpy as np
import pytest
import torch

from hushtab.methods.privtab.checkpoints import load_checkpoints
from hushtab.methods.privtab.network import PrivTab
from hushtab.methods.privtab.sizes import PAPER
from hushtab.pretrain import loop, privtab_paper
from hushtab.pretrain.privtab import recipe
from hushtab.pretrain.privtab_paper import STAGES, PaperRecipe
from hushtab.pretrain.privtab_wiring import SIZES, Wiring
from support.cli import hushtab
from support.privtab import authors_checkpoint, formula_network, formula_weights


def brief(stage):
    return replace(stage, context_rows=(30, 40), query_rows=(20, 30), batches_per_step=1, groups_per_batch=1)


@pytest.fixture
def brief_stages(monkeypatch):
    for name, stage in STAGES.items():
        monkeypatch.setitem(privtab_paper.STAGES, name, brief(stage))


def test_the_first_stage_has_the_papers_schedule():
    first = PaperRecipe("first", STAGES["paper-stage1"], formula_network(), None)
    assert first.steps == 128_000
    rates = [first.learning_rate(step) for step in (3199, 6400, 28_800, 51_200, 127_999)]
    assert rates == pytest.approx([5e-5, 1e-4, 5.5e-5, 1e-5, 1e-5])
    assert [first.least_mu(epoch * 256) for epoch in (0, 75, 150, 499)] == pytest.approx(
        [64, 3.2, 0.16, 0.16]
    )


@pytest.mark.parametrize("preset", ["paper-short", "paper-long"])
def test_a_second_stage_has_the_papers_schedule_and_continues_from_the_first(preset, tmp_path):
    second = recipe(preset, None, authors_checkpoint(tmp_path / "first.pt"), "cpu")
    assert (second.steps, second.learning_rate(0), second.least_mu(0)) == (256_000, 1e-5, pytest.approx(0.16))
    assert second.stage.normalise == (preset == "paper-long")
    torch.testing.assert_close(second.module.state_dict(), formula_weights())


def test_the_paper_sized_network_takes_a_step(tmp_path, brief_stages):
    outcome = hushtab("pretrain", "privtab", "--preset", "paper-stage1", "--steps", 1, "-o", tmp_path / "w")
    assert outcome.code == 0, outcome.err
    trained = load_checkpoints(tmp_path / "w").short
    assert (trained.network.sizes, trained.whitened) == (PAPER, False)
    assert trained.network.encoder.naive_pad_token != 0


def test_only_the_decoder_learns_once_the_encoder_is_frozen():
    network = formula_network()
    training = PaperRecipe("long", brief(STAGES["paper-long"]), network, steps=1000)
    for step, parts in [(949, {"encoder", "decoder"}), (950, {"decoder"})]:
        network.zero_grad()
        next(training.losses(step, np.random.default_rng(0))).backward()
        assert {name.split(".")[0] for name, p in network.named_parameters() if p.grad is not None} == parts


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, monkeypatch, brief_stages):
    first = authors_checkpoint(tmp_path / "first.pt")

    def run(output):
        return hushtab(
            "pretrain",
            "privtab",
            "--preset",
            "paper-short",
            "--start-from",
            first,
            "--steps",
            3,
            "-o",
            output,
        )

    assert run(tmp_path / "whole").code == 0
    losses = PaperRecipe.losses

    def stopped(self, step, rng):
        if step == 2:
            raise OSError("stopped")
        return losses(self, step, rng)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(PaperRecipe, "losses", stopped)
        assert run(tmp_path / "broken").code == 2
    assert "Resuming from step 2" in run(tmp_path / "broken").err
    assert (tmp_path / "broken").read_bytes() == (tmp_path / "whole").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--preset", "huge"], "paper-stage1"),
        (["--preset", "paper-long"], "--start-from"),
        (["--start-from", __file__], "Leave out"),
    ],
)
def test_refusals(tmp_path, arguments, message):
    outcome = hushtab("pretrain", "privtab", "-o", tmp_path / "w", *arguments)
    assert (outcome.code, message in outcome.err) == (2, True)


def test_the_compact_recipe_moves_every_parameter_and_writes_a_checkpoint(tmp_path):
    training = recipe(None, 3, None, "cpu")
    before = {name: tensor.clone() for name, tensor in training.module.state_dict().items()}
    loop.train(training, tmp_path / "w")
    assert [
        name for name, tensor in training.module.state_dict().items() if torch.equal(tensor, before[name])
    ] == []
    trained = load_checkpoints(tmp_path / "w").short
    assert (trained.network.sizes, trained.whitened) == (SIZES, True)


@torch.no_grad()
@pytest.mark.parametrize("width", [2, 16, 120])
def test_the_untrained_wiring_starts_from_class_wise_sums_and_already_classifies(width):
    network, generator = PrivTab(SIZES), torch.Generator().manual_seed(0)
    network.load_state_dict(Wiring()())
    x = torch.randn(3000, width, generator=generator)
    y = (x[:, 0] > x[:, -1]).long()
    transformer = network.encoder.transformer_encoder
    block = transformer.mhca_ctoq_layers[0]
    scores, values = block.factors(network.encoder(x, y), block.probes(transformer.latents))
    torch.testing.assert_close(scores[:, :-1], (1.0 - 2 * y)[:, None].expand(-1, 9), atol=0.01, rtol=0)
    assert (scores[:, -1] == 1).all()
    assert torch.cosine_similarity(values[:, :width].abs(), x.abs()).min() > 0.999
    logits = network(x[500:], y[500:], x[:500], torch.tensor(1.0), True)
    assert (logits[:, :2].argmax(1) == y[:500]).float().mean() > 0.9
