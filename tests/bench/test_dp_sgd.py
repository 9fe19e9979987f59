import math
from dataclasses import replace

import numpy as np
import pytest

from hushtab.bench import dp_sgd, features, networks
from hushtab.bench.networks import LINEAR, MLP, Training
from hushtab.privacy.guarantee import Guarantee, epsilon_for
from hushtab.tables.layout import Layout, Levels, Range

torch = pytest.importorskip("torch")


def rows(count, classes=3):
    random = np.random.default_rng(0)
    x = random.normal(0, 2, (count, 5)).astype(np.float32)
    return x, (x[:, :classes] + random.normal(0, 1, (count, classes))).argmax(axis=1)


@pytest.mark.parametrize("count", [25, 400], ids=["some batches empty", "ordinary"])
@pytest.mark.parametrize("recipe", [LINEAR, MLP], ids=["linear", "mlp"])
def test_the_closed_form_takes_the_same_steps_as_opacus(recipe, count, monkeypatch):
    optimiser = pytest.importorskip("opacus.optimizers.optimizer")
    from hushtab.bench import closed_form, on_opacus

    # Both get the same stand-in for noise, a tenth of a deviation, so that its scale is compared too.
    monkeypatch.setattr(torch, "randn", lambda *shape, **_: torch.full(shape, 0.1))
    monkeypatch.setattr(optimiser, "_generate_noise", lambda std, reference, **_: 0 * reference + 0.1 * std)
    recipe = replace(recipe, epochs=2, learning_rates=recipe.learning_rates[1:3])
    training = Training(*rows(count), 3, recipe, mu=0.5, seed=1)
    trained = closed_form.train(training), on_opacus.train(training), training.starting_networks()
    for network in zip(*trained, strict=True):
        for ours, theirs, start in zip(*network, strict=True):
            assert np.abs(theirs - start).max() > 0.02
            np.testing.assert_allclose(ours, theirs, atol=2e-5)


def test_each_row_joins_each_batch_independently():
    training = Training(*rows(200), 3, replace(MLP, epochs=200), mu=1, seed=0)
    batches = [batch for epoch in training.epochs() for batch in epoch]
    sizes = np.array([len(batch) for batch in batches])
    assert len(batches) == 4000
    assert all(len(set(batch)) == len(batch) for batch in batches)
    assert (sizes.mean(), sizes.var()) == pytest.approx((10, 9.5), rel=0.08)
    assert np.abs(np.bincount(np.concatenate(batches), minlength=200) - 200).max() < 5 * math.sqrt(190)


@pytest.mark.parametrize("mu", [0.25, 2.0])
def test_the_noise_is_what_a_numerical_accountant_asks_or_slightly_less(mu):
    accounting = pytest.importorskip("dp_accounting")
    training = Training(*rows(1), 3, MLP, mu, seed=0)
    together = accounting.GaussianDpEvent(training.noise_multiplier / 2)  # four networks
    accountant = accounting.pld.PLDAccountant(value_discretization_interval=1e-4)
    accountant.compose(accounting.PoissonSampledDpEvent(networks.SAMPLING_RATE, together), 5000)
    assert 1 <= accountant.get_epsilon(1e-5) / epsilon_for(mu, 1e-5) < 1.03


@pytest.mark.parametrize(("free", "adjacency"), [(True, "add-remove"), (False, "replace-one")])
def test_scaling_selection_and_training_spend_the_whole_budget(free, adjacency, monkeypatch):
    from hushtab.bench import closed_form

    trainings, spent, scale = [], [], features.scaled_privately
    monkeypatch.setattr(closed_form, "train", lambda one: trainings.append(one) or one.starting_networks())
    monkeypatch.setattr(features, "scaled_privately", lambda *given: spent.append(given[2]) or scale(*given))
    guarantee, layout = Guarantee.request(mu=0.4, adjacency=adjacency), Layout((Range(-20, 20),) * 5, 3)
    dp_sgd.fit_tuned(*rows(100), layout, guarantee, recipe=MLP, free=free, opacus=False)
    assert [(len(one.y), len(one.recipe.learning_rates)) for one in trainings] == [(84, 4), (100, 1)]
    assert len(spent) == (not free)
    assert math.hypot(*spent, *(one.mu for one in trainings)) == pytest.approx(0.4 / guarantee.steps)


def test_selection_finds_the_learning_rate_that_works():
    from hushtab.bench import closed_form

    (x, y), recipe = rows(2000), replace(MLP, epochs=3, learning_rates=(1e-7, 0.01, 30.0))
    network = dp_sgd.select_and_train(x, y, 3, recipe, 4.0, closed_form.train, np.random.default_rng(0))
    assert -np.log(networks.probabilities(network, x)[np.arange(len(y)), y]).mean() < 0.7


def test_private_scaling_nears_exact_scaling_and_survives_a_tiny_budget():
    random, layout = np.random.default_rng(0), Layout((Range(0, 200), Levels(3), Range(0, 1)), 2)
    x = np.column_stack([random.normal(50, 10, 5000), random.integers(0, 3, 5000), np.full(5000, np.nan)])
    exact = features.scaled_freely(x, layout)(x)
    assert exact.shape == (5000, 4)  # the empty column is dropped
    assert features.scaled_privately(x, layout, 100, random)(x)[:, 0] == pytest.approx(exact[:, 0], abs=0.02)
    faint = features.scaled_privately(x, layout, 1e-3, random)(x)
    assert np.isfinite(faint).all()
    assert faint[:, 0].std() > 0.09
