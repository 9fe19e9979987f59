"""Both kinds of private preprocessing: located.py and zscores.py."""

import math

import numpy as np
import pytest

from hushtab.methods.privtab.located import FeatureProducts, fit_located
from hushtab.methods.privtab.zscores import Moment, fit_zscores
from hushtab.privacy.clipped_sum import integer_bound
from hushtab.privacy.curator import exact_totals
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.layout import Layout, Levels, Range
from support.privtab import WARD_LAYOUT, real_curator, ward_rows


def simulated(x, y, mu):
    return SimulatedCurator(x, y, mu, np.random.default_rng(0).standard_normal)


def located(x, y, layout, mu=5, slots=120, whiten=True):
    return fit_located(simulated(x, y, mu), layout, slots, whiten=whiten)[0]


@pytest.mark.parametrize("odd_row", [[50, 1, 3], [1e308, 2, -np.inf], [np.nan] * 3, [120, 2, 1000]])
def test_a_neighbour_moves_each_sum_by_its_own_bounded_integers(odd_row):
    x, y, _ = ward_rows(300)
    inputs = located(x, y, WARD_LAYOUT)
    x[0] = odd_row
    for query in (
        FeatureProducts(inputs.lookup, inputs.mixing),
        Moment(WARD_LAYOUT, 1),
        Moment(WARD_LAYOUT, 2),
    ):
        whole, without, alone = (
            exact_totals(LocalRows.of_arrays(x[rows], y[rows]), [query])[0]
            for rows in (slice(None), slice(1, None), slice(1))
        )
        assert np.array_equal(whole - without, alone)
        assert sum(int(entry) ** 2 for entry in alone.ravel()) <= integer_bound(query) ** 2


def test_a_rows_features_are_the_same_in_any_company():
    x, y, _ = ward_rows(500)
    for inputs in (located(x, y, WARD_LAYOUT), fit_zscores(simulated(x, y, 5), WARD_LAYOUT)[0]):
        alone = np.vstack([inputs.features(row[None]) for row in x[:50]])
        assert np.array_equal(alone, inputs.features(x)[:50])


def test_correlated_columns_are_whitened_only_for_a_checkpoint_that_expects_it():
    rng = np.random.default_rng(0)
    x = 50 + 8 * rng.standard_normal((5000, 1)) + 3 * rng.standard_normal((5000, 4))
    y, layout = (rng.random(5000) < 0.8).astype(int), Layout((Range(0, 200),) * 4, 2)
    plain, white = located(x, y, layout, whiten=False), located(x, y, layout)
    assert (plain.width, white.width) == (4, 16)
    assert np.corrcoef(plain.features(x).T).min() > 0.8
    assert np.abs(np.corrcoef(white.features(x)[:, :4].T) - np.eye(4)).max() < 0.25
    assert (plain.label_of_class.tolist(), white.label_of_class.tolist()) == ([0, 1], [1, 0])


def test_thousands_of_levels_yield_the_slots_to_the_frequent_ones():
    rng = np.random.default_rng(0)
    codes = np.where(rng.random(3000) < 0.3, 1234, rng.integers(3000, size=3000))
    x = np.column_stack([codes, rng.normal(5, 1, 3000)])
    inputs = located(x, codes % 2, Layout((Levels(3000), Range(0, 10)), 2), slots=6, whiten=False)
    assert inputs.width == inputs.lookup.size - 1 == 6
    assert np.abs(np.corrcoef(inputs.features(x)[:, :2].T, codes == 1234)[-1, :2]).max() > 0.999


def test_the_papers_scaling_has_the_papers_noise_and_leaves_its_share():
    x, y, _ = ward_rows(200)
    curator, answers = real_curator(x, y, mu=0.4), []
    ask = curator.ask_together
    curator.ask_together = lambda *requests: answers.extend(ask(*requests)) or answers
    fit_zscores(curator, WARD_LAYOUT)
    scaling_mu = 0.6 * 0.4 * math.sqrt(0.99)  # the rest counts the rows
    published = [math.sqrt(3) / (scaling_mu / 2), math.sqrt(3) / (scaling_mu * math.sqrt(3) / 2)]
    assert [answer.sigma for answer in answers[1:]] == pytest.approx(published)
    assert curator.remaining == pytest.approx(0.99 * 0.8**2)


def test_the_papers_scaling_gives_z_scores_and_zeroes_a_constant_column():
    x, y, _ = ward_rows(1000)
    x[:, 2] = 7
    inputs, rows = fit_zscores(simulated(x, y, 1e6), WARD_LAYOUT)
    assert rows == pytest.approx(1000)
    np.testing.assert_allclose(
        inputs.features(x)[:, :2], (x[:, :2] - x[:, :2].mean(0)) / x[:, :2].std(0), atol=1e-4
    )
    assert not inputs.features(x)[:, 2].any()
