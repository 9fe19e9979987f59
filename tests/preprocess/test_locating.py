import numpy as np
import pytest

from hushtab.preprocess.locating import locate
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.layout import Range

NORMAL = np.random.default_rng(0).standard_normal(4000)


def bins_of(values, bounds, mu=1.0):
    curator = SimulatedCurator(
        values[:, None], np.zeros(len(values), int), mu, np.random.default_rng(0).standard_normal
    )
    return np.searchsorted(locate(curator, {0: bounds}, len(values))[0], values, side="right")


@pytest.mark.parametrize(
    ("values", "bounds"),
    [
        (50 + 10 * NORMAL, Range(0, 120)),
        (np.exp(2 * NORMAL), Range(0, 1e6)),
        (-3e-7 + 1e-8 * NORMAL, Range(-1, 1)),
        (1.7e9 + 1e5 * NORMAL, Range(0, 4e9)),
    ],
)
def test_the_bulk_of_the_values_gets_the_bulk_of_the_bins(values, bounds):
    low, high = np.quantile(bins_of(values, bounds), [0.05, 0.95])
    assert high - low > 128


def test_values_that_run_through_zero_leave_no_gap_in_the_bins():
    assert np.diff(np.unique(bins_of(NORMAL, Range(-6, 6)))[10:-10]).max() <= 4


def test_the_values_beside_a_spike_get_bins_of_their_own():
    values = np.where(np.arange(4000) % 10, 0, 5000 + 500 * NORMAL)
    assert len(set(bins_of(values, Range(0, 1e5), mu=4.0)[values > 0])) > 60
