"""Each outcome through the steered method and the simulated curator, on tables whose truth is known."""

import numpy as np
import pytest

from hushtab.methods.steered.method import Steered
from hushtab.outcomes.registry import outcome_of
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.layout import Layout, Range, Response


def number(rng, effect):
    """`y` is [rows, 1]: the number."""
    mean = 120 + 10 * effect
    return Response("number", Range(-1000, 1000)), rng.normal(mean, 8)[:, None], mean


def cost(rng, effect):
    """Mostly zero, with a long tail."""
    mean = 300 * np.exp(effect)
    y = (rng.random(len(mean)) < 0.3) * rng.gamma(2, mean / 0.6)
    return Response("number", Range(0, 1e6)), y[:, None], mean


def count(rng, effect):
    """`y` is [rows, 2]: the count and its exposure, which is 1 if there is none."""
    rate, exposure = 0.2 * np.exp(effect), rng.uniform(0.1, 4, len(effect))
    y = np.column_stack([rng.poisson(rate * exposure), exposure])
    return Response("count", Range(0, 100), most_exposure=50), y, rate


def survival(rng, effect):
    """`y` is [rows, 2]: the time, and 1 if the event ended it or 0 if censoring did."""
    event, censoring = 900 * rng.exponential(np.exp(-effect)) ** 0.7, rng.uniform(0, 1500, len(effect))
    y = np.column_stack([np.minimum(event, censoring), event <= censoring])
    return Response("survival", Range(0, 7300)), y, effect


def table(kind, rows=6000):
    rng = np.random.default_rng(0)
    x = rng.random((rows, 3))
    response, y, truth = kind(rng, 2 * x[:, 0] - x[:, 1] - 0.5)
    return x, y, Layout((Range(0, 1),) * 3, 0, response), truth


@pytest.mark.parametrize("kind", [number, cost, count, survival])
def test_the_fit_follows_the_truth(kind):
    x, y, layout, truth = table(kind)
    model = Steered().fit(SimulatedCurator(x, y, 0.5, np.random.default_rng(1).standard_normal), layout)
    assert np.corrcoef(model.probabilities(x)[:, 0], truth)[0, 1] > 0.9


@pytest.mark.parametrize("kind", [number, cost, count, survival])
def test_derivatives_agree_on_pytorch(kind):
    torch = pytest.importorskip("torch")
    x, y, layout, _ = table(kind, 1000)
    start = outcome_of(layout).start(SimulatedCurator(x, y, 1.0, np.random.default_rng(1).standard_normal))
    raw, axes = 2 * x[:, :1].T - 1, np.full((1, 1), 0.75)
    plain, traced = (
        start.outcome.derivatives(each, y) for each in (raw, torch.tensor(raw, requires_grad=True))
    )
    assert 0 < plain.curvature.min() <= plain.curvature.max() <= 0.5
    for one, other in zip(plain.project(axes), traced.project(torch.tensor(axes)), strict=True):
        np.testing.assert_allclose(one, other.detach(), rtol=0.01, atol=0.01)
