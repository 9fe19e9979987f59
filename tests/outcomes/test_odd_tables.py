"""Tables on which an outcome or its weights could go wrong without a word."""

import numpy as np
import pandas as pd
import pytest

from hushtab import PrivateRegressor, Schema
from hushtab.methods.steered.method import Steered
from hushtab.outcomes.number_scores import score_numbers
from hushtab.preprocess.discovery import outcome as discovery
from hushtab.privacy.queries import Answer
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.check.owner import check_table
from hushtab.tables.encode import read_encoded
from hushtab.tables.layout import Layout, Levels, Range, Response
from hushtab.tables.read.source import open_table
from hushtab.tables.schema import Weight
from support.outcomes import cohort, schema_of
from support.seeded import seeded_secrets


@pytest.mark.parametrize(
    ("heavy", "bound", "notices", "refusals"),
    [(2, None, 0, 0), (25, None, 1, 0), (100, None, 0, 1), (100, 100, 0, 0)],
)
def test_a_few_heavy_rows_need_a_declared_bound(heavy, bound, notices, refusals):
    table = cohort(1000).assign(share=np.where(np.arange(1000) % 100, 1, heavy))
    schema = schema_of("number").changed(weight={"column": "share", "max": bound})
    findings = check_table(open_table(table), schema)
    found = [
        sum("undo the weighting" in text for text in each) for each in (findings.notices, findings.refusals)
    ]
    assert found == [notices, refusals]


@pytest.mark.parametrize(("sigma", "is_told"), [(0.5, False), (2.5, True)])
def test_the_owner_hears_of_a_tail_that_the_fit_will_trim(sigma, is_told):
    table = cohort(2000).assign(cost=np.random.default_rng(0).lognormal(3, sigma, 2000))
    notices = check_table(open_table(table), schema_of("cost")).notices
    assert any("much of the total" in text for text in notices) == is_told


def test_noise_seldom_sets_the_weights_bound_far_too_high():
    rng, counts = np.random.default_rng(0), 5000.0 * (discovery._WEIGHT_BOUNDS == 1)

    class Noisy:
        mu = 0.268

        def ask(self, query, share):
            sigma = 1 / (self.mu * share**0.5)
            return Answer(rng.normal(counts, sigma), sigma)

    bounds = np.array([discovery.complete_weight(Noisy(), Weight(column="w"), 5000).max for _ in range(2000)])
    assert (np.median(bounds), bounds.max() < 10) == (1, True)


def test_a_long_exposure_keeps_its_rate():
    table = open_table(cohort(50).assign(visits=1000, years=1000))
    assert read_encoded(table, schema_of("count"))[1][0].tolist() == [20, 20]
    assert "above the max;" not in " ".join(check_table(table, schema_of("count")).notices)


def test_intervals_suit_the_model_that_a_direction_has_changed():
    rng = np.random.default_rng(0)
    x = rng.random((6000, 3))
    y = 40 * (x[:, 0] - 0.5) ** 2 + 3 * np.sin(9 * x[:, 1] * x[:, 2]) + rng.normal(0, 0.5, len(x))
    layout = Layout((Range(0, 1, 1), Range(0, 1), Range(0, 1)), 0, Response("number", Range(-50, 50)))
    model = Steered().fit(SimulatedCurator(x, y[:, None], 0.7, rng.standard_normal), layout)
    low, high = model.outcome.interval(model.probabilities(x)[:, 0], 0.8)
    assert model.corrections
    assert 0.75 < np.mean((low <= y) & (y <= high)) < 0.87


@pytest.mark.parametrize("left", [1, 0.3])
@pytest.mark.parametrize("rows", [60, 400, 1200])
def test_preparing_never_runs_out_of_budget(rows, left):
    """Each column is a spike in very wide bounds, and discovery may have taken most of the budget."""
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.normal(5e5, 1, rows), rng.poisson(0.1, rows), rng.random(rows) < 0.02])
    y = np.column_stack([np.full(rows, 1e6), rng.normal(1e6, 1, rows)])
    layout = Layout((Range(0, 1e9), Range(0, 100), Levels(4)), 0, Response("count", Range(0, 1e9), 1e9))
    curator = SimulatedCurator(x, y, 0.5, rng.standard_normal)
    curator.remaining = left
    assert np.isfinite(Steered().fit(curator, layout).probabilities(x)).all()
    assert curator.remaining == pytest.approx(0, abs=1e-6)


def test_the_holdout_gives_credit_for_a_tail_past_its_cap():
    rng = np.random.default_rng(0)
    mean = np.where(rng.random(4000) < 0.06, 3.0, 0.1)
    y = rng.poisson(rng.gamma(1, mean))
    errors = np.column_stack([y - mean, y - y.mean(), np.ones(len(y))])
    spread, truth = 1.3 * np.abs(errors[:, 1]).mean(), 1 - np.mean(errors[:, 0] ** 2) / y.var()
    gains_capped, errors_capped = (
        score_numbers(
            SimulatedCurator(errors, y, 0.2, np.zeros), spread, is_skewed=way, has_exposure=False
        ).r2.value
        for way in (True, False)
    )
    assert errors_capped < 0 < truth / 3 < gains_capped < truth


def test_a_count_gets_no_credit_for_its_exposure():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"noise": rng.random(4000), "years": rng.uniform(0.1, 10, 4000)})
    schema = Schema(
        target="claims",
        outcome={"type": "count", "max": 200, "exposure": "years", "max_exposure": 10},
        columns={"noise": {"min": 0, "max": 1}},
    )
    with seeded_secrets():
        model = PrivateRegressor(epsilon=2, schema=schema, holdout=0.5).fit(
            table, rng.poisson(4 * table.years)
        )
    assert abs(model.holdout_score_.r2.value) < 0.3
