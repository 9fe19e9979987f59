import numpy as np
import pytest
import torch
from sklearn.metrics import log_loss

from hushtab.methods.steered.method import Steered
from hushtab.methods.steered.rounds import run_rounds
from hushtab.methods.steered.state import State
from hushtab.methods.steered.steerer import shipped_steerer
from hushtab.pretrain.prior import draw_table
from hushtab.privacy import noise
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.layout import Layout, Levels, Range
from support.queries import curator_of


def simulated(x, y, mu, seed=0):
    return SimulatedCurator(x, y, mu, np.random.default_rng(seed).standard_normal)


@pytest.mark.parametrize("classes", [2, 4])
def test_given_the_same_noise_numpy_and_pytorch_agree(classes):
    x, y, layout = draw_table(np.random.default_rng(classes), 1500, 6, classes)
    fitted = []
    on_torch = {name: torch.tensor(w, dtype=torch.float64) for name, w in shipped_steerer().items()}
    for steerer in (shipped_steerer(), on_torch):
        curator = simulated(x, y, 0.5)
        state = State(curator, layout, steerer)
        run_rounds(curator, state)
        fitted.append(np.asarray(state.fitted_weights))
    assert np.abs(fitted[0]).max() > 0.3
    assert fitted[1] == pytest.approx(fitted[0], abs=0.02)


def test_without_noise_the_integer_sums_fit_what_the_float_sums_fit(monkeypatch):
    monkeypatch.setattr(noise, "add_noise", lambda totals, scale: totals)
    x, y, layout = draw_table(np.random.default_rng(0), 1500, 6, 3)
    exact = Steered().fit(curator_of(x, y, mu=0.5), layout)
    plain = Steered().fit(SimulatedCurator(x, y, 0.5, np.zeros), layout)
    assert exact.probabilities(x) == pytest.approx(plain.probabilities(x), abs=0.01)


@pytest.mark.parametrize(("rows", "mu"), [(0, 1.0), (300, 0.01), (300, 0.3), (2000, 1.0), (2000, 50.0)])
def test_the_noise_drawn_adds_up_to_the_whole_budget_and_no_more(rows, mu, monkeypatch):
    spent, scale_for = [], noise.noise_scale
    monkeypatch.setattr(noise, "noise_scale", lambda bound, mu: spent.append(mu**2) or scale_for(bound, mu))
    x, y, layout = draw_table(np.random.default_rng(1), 2000, 4, 2)
    Steered().fit(curator_of(x[:rows], y[:rows], mu=mu), layout)
    assert 0.99 < sum(spent) / mu**2 <= 1 + 1e-12


def test_the_order_of_many_levels_helps_when_the_signal_is_weak():
    rng = np.random.default_rng(0)
    codes, shuffle = rng.integers(30, size=(4000, 1)), rng.permutation(30)
    y = (rng.random(4000) < codes[:, 0] / 29) * 1

    def loss(x):
        fits = [
            Steered().fit(simulated(x[:800], y[:800], 0.1, s), Layout((Levels(30),), 2)) for s in range(5)
        ]
        return np.mean([log_loss(y[800:], each.probabilities(x[800:])) for each in fits])

    assert loss(codes * 1.0) < loss(shuffle[codes] * 1.0) - 0.03


def test_columns_that_apply_to_the_same_few_rows_do_not_make_it_oscillate():
    rng = np.random.default_rng(0)
    rare = rng.random((12_000, 1)) < 0.04
    x = np.hstack([rare * rng.uniform(1, 9, (12_000, 6)), rng.uniform(0, 9, (12_000, 2))])
    risk = np.where(rare[:, 0], 0.6, 0.02 + 0.015 * x[:, -1])
    y = (rng.random(12_000) < risk) * 1
    fitted = Steered().fit(simulated(x, y, 2.0), Layout((Range(0, 10),) * 8, 2))
    assert log_loss(y, fitted.probabilities(x)) < log_loss(y, risk) + 0.005
