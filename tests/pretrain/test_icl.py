import numpy as np
import pytest
import torch
from safetensors import safe_open

from hushtab.backbones import load_backbone
from hushtab.backbones.checks import check_rows
from hushtab.backbones.icl.weights import SHIPPED
from hushtab.pretrain.icl import recipe
from hushtab.pretrain.icl_prior import draw_task
from support.cli import hushtab
from support.contexts import mixed_rows


def test_tasks_follow_their_layout_and_their_probabilities():
    rng, surprise = np.random.default_rng(0), []
    for columns, classes in [(1, 2), (2, 30), (9, 3), (150, 2)] * 10:
        task = draw_task(rng, 200, columns, classes)
        assert np.array_equal(check_rows(task.x, task.layout), task.x, equal_nan=True)
        assert task.probabilities.sum(axis=1) == pytest.approx(np.ones(200))
        surprise.append(task.probabilities[np.arange(200), task.y] - (task.probabilities**2).sum(axis=1))
    assert np.mean(surprise) == pytest.approx(0, abs=0.01)


def test_the_command_trains_weights_that_load(tmp_path):
    path = tmp_path / "tiny.safetensors"
    assert hushtab("pretrain", "icl", "--preset", "tiny", "--steps", 6, "-o", path).code == 0
    backbone = load_backbone("icl", path)
    assert torch.count_nonzero(backbone.network.layers[-1].gates.weight)  # it starts at zero
    x, y, layout = mixed_rows(80)
    assert (backbone.condition(x[:40], y[:40], layout).probabilities(x[40:]).argmax(1) == y[40:]).mean() > 0.7
    assert hushtab("pretrain", "icl", "--preset", "huge", "-o", path).code == 2


def test_the_default_recipe_is_that_of_the_shipped_weights():
    default = recipe(None, None, None, "cpu")
    with safe_open(SHIPPED, "np") as file:
        assert (file.metadata()["recipe"], file.metadata()["steps"]) == (default.name, str(default.steps))
    assert default.network.shape == load_backbone("icl").network.shape
