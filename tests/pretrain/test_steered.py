import numpy as np
import pytest
from safetensors.numpy import load_file

from hushtab.methods.steered.steerer import shipped_steerer
from hushtab.pretrain import loop
from hushtab.pretrain.prior import draw_task
from hushtab.pretrain.steered import task_loss, untrained_steerer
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


@pytest.mark.parametrize("seed", range(10))
def test_synthetic_tables_follow_their_layout(seed):
    x, y, layout, chances, _ = draw_task(np.random.default_rng(seed))
    assert np.bincount(y, minlength=layout.classes) / len(y) == pytest.approx(chances.mean(axis=0), abs=0.06)
    assert 0 <= y.min() < y.max() < layout.classes
    for values, column in zip(x.T, layout.columns, strict=True):
        low, high = (0, column.count - 1) if isinstance(column, Levels) else (column.low, column.high)
        assert not ((values < low) | (values > high)).any()


def test_the_shipped_steerer_beats_an_untrained_one_on_fresh_tables():
    def mean_loss(network):
        rngs = [np.random.default_rng([2**40, seed]) for seed in range(16)]
        return np.mean([float(task_loss(network, draw_task(rng, 500), rng)) for rng in rngs])

    untrained = {name: weight.detach() for name, weight in untrained_steerer().items()}
    shipped = {name: untrained[name].new_tensor(weight) for name, weight in shipped_steerer().items()}
    assert mean_loss(shipped) < mean_loss(untrained) - 0.005
