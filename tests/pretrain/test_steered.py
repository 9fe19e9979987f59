import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

from hushtab.methods.steered.steerer import shipped_steerer
from hushtab.pretrain import loop
from hushtab.pretrain.soap import Soap
from hushtab.pretrain.steered import task_loss, untrained_steerer
from hushtab.pretrain.steered_tasks import draw_task
from hushtab.tables.layout import Levels
from support.cli import hushtab


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    whole, resumed = tmp_path / "whole.safetensors", tmp_path / "resumed.safetensors"
    assert hushtab("pretrain", "steered", "--steps", 2, "-o", whole).code == 0

    def stop_at_second(recipe, step, seed, take=loop._take_step):
        if step == 1:
            raise KeyboardInterrupt
        return take(recipe, step, seed)

    with monkeypatch.context() as patch:
        patch.setattr(loop, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
        patch.setattr(loop, "_take_step", stop_at_second)
        assert hushtab("pretrain", "steered", "--steps", 2, "-o", resumed).code != 0
    assert "another run" in hushtab("pretrain", "steered", "--steps", 3, "-o", resumed).err
    assert "Resuming from step 1" in hushtab("pretrain", "steered", "--steps", 2, "-o", resumed).err

    first, second = load_file(whole), load_file(resumed)
    assert {name: w.shape for name, w in first.items()} == {
        name: w.shape for name, w in shipped_steerer().items()
    }
    assert np.abs(first["feature_out_weight"]).max() > 0
    assert all(np.array_equal(first[name], second[name]) for name in first)
    assert sorted(tmp_path.iterdir()) == [resumed, whole]


def test_an_unusable_device_is_refused(tmp_path):
    outcome = hushtab("pretrain", "steered", "--device", "abacus", "-o", tmp_path / "weights")
    assert outcome.code == 2
    assert "--device cpu" in outcome.err


@pytest.fixture(scope="module")
def tasks():
    return [draw_task(np.random.default_rng(seed), 400) for seed in range(150)]


def test_synthetic_tables_follow_their_layout(tasks):
    for x, y, layout, truth, _ in tasks:
        for values, column in zip(x.T, layout.columns, strict=True):
            low, high = (0, column.count - 1) if isinstance(column, Levels) else (column.low, column.high)
            assert not ((values < low) | (values > high)).any()
        if layout.response is None:
            shares = np.bincount(y[:400], minlength=layout.classes) / 400
            assert shares == pytest.approx(truth.mean(axis=0), abs=0.1)
        else:
            assert layout.response.bounds.low <= y[:, 0].min() < y[:, 0].max() <= layout.response.bounds.high
            errors = truth[:, 0] - truth[:, 1]
            assert abs(errors.mean()) < 4 * errors.std() / 400**0.5


def test_every_kind_of_outcome_gives_a_gradient(tasks):
    by_kind = {task.layout.response and task.layout.response.kind: task for task in tasks}
    assert set(by_kind) == {None, "number", "count", "survival"}
    for task in by_kind.values():
        steerer = dict(untrained_steerer())
        task_loss(steerer, task._replace(mu=1.0), np.random.default_rng(0)).backward()
        assert 0 < steerer["feature_out_weight"].grad.norm() < np.inf


def test_some_tasks_test_on_a_level_that_they_were_not_fitted_to(tasks):
    def unseen(x, layout):
        categories = [j for j, column in enumerate(layout.columns) if isinstance(column, Levels)]
        return [(x[:400, j] == k).sum() for j in categories for k in set(x[:400, j]) - set(x[400:, j])]

    assert max(count for x, _, layout, *_ in tasks for count in unseen(x, layout)) > 15


def test_soap_goes_further_than_adam_along_flat_directions():
    def distance_left(kind):
        torch.manual_seed(0)
        mixing = torch.linalg.qr(torch.randn(6, 6))[0] * torch.logspace(0, -2, 6)
        weights = torch.ones(3, 6, requires_grad=True)
        optimiser = kind([weights])
        for step in range(600):
            optimiser.param_groups[0]["lr"] = loop.warm_cosine(step, 600, 0.1)
            optimiser.zero_grad()
            (weights @ mixing @ torch.randn(6, 4) + 0.03 * torch.randn(3, 4)).square().sum().backward()
            optimiser.step()
        return weights.abs().max()

    assert distance_left(Soap) < 0.6 * distance_left(lambda each: torch.optim.Adam(each, betas=(0.9, 0.99)))


def test_the_shipped_steerer_beats_an_untrained_one_on_fresh_tables():
    def mean_loss(network):
        rngs = [np.random.default_rng([2**40, seed]) for seed in range(16)]
        return np.mean([float(task_loss(network, draw_task(rng, 500), rng)) for rng in rngs])

    untrained = {name: weight.detach() for name, weight in untrained_steerer().items()}
    shipped = {name: untrained[name].new_tensor(weight) for name, weight in shipped_steerer().items()}
    assert mean_loss(shipped) < mean_loss(untrained) - 0.005
