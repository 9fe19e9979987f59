"""The samplers, and the sums and the pooling around them."""

import numpy as np
import pytest

from hushtab.methods.tabpate.calibration import LinearScore, ScoreMoments
from hushtab.methods.tabpate.correlation import Covariance
from hushtab.methods.tabpate.features import fit_features
from hushtab.methods.tabpate.pooling import pool
from hushtab.methods.tabpate.queries import joint_queries, marginal_queries, range_queries
from hushtab.outcomes.classes import count_classes
from hushtab.privacy.clipped_sum import integer_bound
from hushtab.privacy.curator import exact_totals
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.simulated import PlainRows, SimulatedCurator
from hushtab.tables.layout import Layout, Levels, Range
from support.contexts import mixed_rows


def test_range_queries_fill_the_schema():
    queries = range_queries(Layout((Range(-5, 5), Levels(3)), 2), 999, np.random.default_rng(0))
    assert np.quantile(queries[:, 0], [0, 0.5, 1]) == pytest.approx([-5, 0, 5], abs=0.5)
    assert set(queries[:, 1]) == {0, 1, 2}


@pytest.mark.parametrize(("sample", "kept"), [(marginal_queries, 0), (joint_queries, 1)])
def test_marginals_are_kept_and_only_joint_queries_keep_correlations(sample, kept):
    rng = np.random.default_rng(0)
    z = rng.standard_normal((8000, 1)) + 0.4 * rng.standard_normal((8000, 3))
    x = np.column_stack([50 + 5 * z[:, 0], np.exp(-z[:, 1]), z[:, 2] > 0.5, z[:, 0]])
    x[::4, 3] = np.nan
    layout = Layout((Range(0, 200), Range(0, 1000), Levels(2), Range(-9, 9)), 2)
    curator = SimulatedCurator(x, np.arange(8000) % 2, 2.0, rng.standard_normal)
    queries = sample(curator, layout, count_classes(curator, 2), 0.3, 1000, rng)

    for real, drawn in zip(x.T[:2], queries.T[:2], strict=True):
        ranks = [(real < mark).mean() for mark in np.quantile(drawn, [0.25, 0.5, 0.75])]
        assert ranks == pytest.approx([0.25, 0.5, 0.75], abs=0.07)
    assert queries[:, 2].mean() == pytest.approx(x[:, 2].mean(), abs=0.02)
    assert np.isnan(queries[:, 3]).mean() == pytest.approx(0.25, abs=0.02)

    def correlations(rows):
        return np.corrcoef([rows[:, 0].argsort().argsort(), rows[:, 1].argsort().argsort(), rows[:, 2]])[
            0, 1:
        ]

    assert correlations(queries) == pytest.approx(kept * correlations(x), abs=0.22)


def sums():
    queries, _, layout = mixed_rows(200, classes=3, seed=1)
    features = fit_features(queries, layout)
    weights = np.random.default_rng(0).standard_normal((len(features.kind), 3))
    moments = ScoreMoments(
        LinearScore.scaled_on(queries, features.lookup, weights), np.array([0.98, 0.01, 0.01])
    )
    return [moments, Covariance(features.lookup, np.arange(1, features.lookup.size))]


@pytest.mark.parametrize("query", sums(), ids=["calibration", "covariance"])
def test_a_row_adds_its_own_integers_and_stays_within_the_bound(query):
    x, y, _ = mixed_rows(301, classes=3)
    x[-1], x[-2], x[-3] = np.nan, [100, 0, 100, 2], [np.inf, -np.inf, 1e300, 7]

    def total(rows):
        return exact_totals(LocalRows.of_arrays(x[rows], y[rows]), [query])[0]

    for row in (0, 150, 298, 299, 300):
        assert np.array_equal(total(np.arange(301)) - total(np.arange(301) != row), total([row]))
        assert 0 < np.linalg.norm(total([row]).astype(float)) <= integer_bound(query)


def test_the_calibration_sum_needs_no_clipping():
    query, rows = sums()[0], PlainRows(*mixed_rows(2000, classes=3)[:2])
    assert 0.8 * query.bound < np.linalg.norm(query.vectors(rows), axis=1).max() <= query.bound * (1 + 1e-5)


@pytest.mark.parametrize("sigma", [0.01, 60])
def test_pooling_mends_noisy_votes_and_leaves_clear_ones(sigma):
    queries, _, layout = mixed_rows(400)
    rng = np.random.default_rng(0)
    truth = (queries[:, 0] > 50) ^ (rng.random(400) < 0.05)
    counts = 30 * np.eye(2)[truth.astype(int)] + rng.normal(0, sigma, (400, 2))
    labels, _ = pool(
        fit_features(queries, layout), queries, counts, sigma, 2 * np.bincount(truth) / 400 - 0.5
    )
    if sigma < 1:
        assert np.array_equal(labels, truth)
    else:
        assert (labels == truth).mean() > (counts.argmax(axis=1) == truth).mean() + 0.1


def test_labels_lie_halfway_between_even_and_the_class_shares():
    queries, _, layout = mixed_rows(400)
    counts = np.outer(queries[:, 0], [-1, 1])
    labels, _ = pool(fit_features(queries, layout), queries, counts, 0.1, np.array([0.9, 0.1]))
    assert labels.mean() == pytest.approx(0.3, abs=0.01)
    assert queries[labels == 1, 0].min() > queries[labels == 0, 0].max() - 0.1
