import math

import dp_accounting
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtab import InputError
from hushtab.privacy.guarantee import Guarantee, delta_for, epsilon_for, mu_for


@pytest.mark.parametrize(("mu", "delta"), [(0.05, 1e-5), (0.4, 1e-5), (1, 1e-8), (2, 1e-3)])
def test_epsilon_agrees_with_dp_accounting(mu, delta):
    accountant = dp_accounting.pld.PLDAccountant()
    accountant.compose(dp_accounting.GaussianDpEvent(1 / mu))
    assert epsilon_for(mu, delta) == pytest.approx(accountant.get_epsilon(delta), abs=1e-4)


def test_shares_of_mu_squared_compose_as_dp_accounting_says():
    claim, accountant = Guarantee.request(epsilon=1), dp_accounting.pld.PLDAccountant()
    for share in (0.01, 0.04, 0.25, 0.7):
        accountant.compose(dp_accounting.GaussianDpEvent(1 / (claim.mu * share**0.5)))
    assert accountant.get_epsilon(claim.delta) == pytest.approx(1, abs=1e-3)


@given(st.floats(1e-6, 1e4), st.floats(1e-12, 0.5))
def test_both_conversions_round_towards_safety_and_are_tight(epsilon, delta):
    mu = mu_for(epsilon, delta)
    assert delta_for(mu, epsilon) <= delta < delta_for(mu * 1.001, epsilon)
    assert delta_for(mu, epsilon_for(mu, delta)) <= delta


def test_discovering_keys_takes_its_delta_from_the_stated_one():
    claim = Guarantee.request(epsilon=1, discovers_keys=True)
    assert claim.mu == pytest.approx(0.266365, abs=1e-6)
    assert claim.extra_delta > 0
    assert delta_for(claim.mu, 1) + claim.extra_delta <= 1e-5


@pytest.mark.parametrize(
    "budget",
    [{"epsilon": bad} for bad in (0, -1, math.nan, math.inf, "1", True)]
    + [{"epsilon": 1, "delta": bad} for bad in (0, 1, -1e-5, math.nan)]
    + [{"mu": 0}, {"mu": 1e-9}, {}, {"epsilon": 1, "mu": 1}, {"epsilon": 1, "adjacency": "swap"}],
)
def test_a_senseless_budget_is_refused(budget):
    with pytest.raises(InputError):
        Guarantee.request(**budget)


def test_a_large_delta_draws_a_warning_and_never_a_negative_epsilon():
    claim = Guarantee.request(mu=0.1, delta=0.5)
    assert claim.epsilon == 0
    assert any("Delta 0.5 is large" in caution for caution in claim.cautions())
    assert Guarantee.request(epsilon=1).cautions() == []
