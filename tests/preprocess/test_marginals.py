import numpy as np
import pytest

from hushtab.preprocess.binning import Binning
from hushtab.preprocess.marginals import measure_marginals
from hushtab.privacy.simulated import SimulatedCurator


def marginals_of(x, columns, mu):
    curator = SimulatedCurator(x, np.zeros(len(x), int), mu, np.random.default_rng(0).standard_normal)
    return measure_marginals(curator, Binning(columns), len(x), 0.1)


def test_with_little_noise_the_shares_are_the_true_ones():
    rng = np.random.default_rng(0)
    shares = [[1.0], [0.9, 0.1], [0.6, 0.0, 0.397, 0.003]]
    x = np.column_stack([rng.choice(len(each), 50_000, p=each) for each in shares]).astype(float)
    x[:10_000, 1] = np.nan
    found = marginals_of(x, (1, 2, 4), mu=5.0)
    for marginal, expected, missing in zip(found, shares, [0, 0.2, 0], strict=True):
        assert marginal.given == pytest.approx(expected, abs=0.005)
        assert marginal.missing == pytest.approx(missing, abs=0.001)


def test_the_flags_of_a_checklist_lend_each_other_strength():
    x = (np.random.default_rng(0).random((1500, 100)) < 0.06) * 1.0
    found = np.array([each.given[1] for each in marginals_of(x, (2,) * 100, mu=0.1)])
    noise_on_one = 100**0.5 / (0.1 * 0.1**0.5) / 1500 / 2
    assert np.sqrt(np.mean((found - 0.06) ** 2)) < noise_on_one / 2


@pytest.mark.parametrize("mu", [1e-6, 0.05, 1e4])
def test_shares_are_positive_and_sum_to_one_at_any_noise(mu):
    x = np.random.default_rng(0).integers(2, size=(200, 4)) * 1.0
    for marginal in marginals_of(x, (2, 3, 5000, np.linspace(-1, 2, 254)), mu):
        assert marginal.given.min() > 0
        assert marginal.shares.sum() == pytest.approx(1)
