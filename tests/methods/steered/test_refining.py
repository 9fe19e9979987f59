from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

from hushtab import InputError
from hushtab.methods.steered.features import DesignMatrix, Products
from hushtab.methods.steered.method import Steered
from hushtab.methods.steered.queries import ClippedGradients, ResidualGradient
from hushtab.methods.steered.refining_queries import (
    FourierStep,
    HistogramStep,
    LineSearch,
    ProductMatrix,
    RawPredictions,
)
from hushtab.models.terms import FourierFeatures, ResidualHistogram
from hushtab.privacy.clipped_sum import integer_bound
from hushtab.privacy.curator import exact_totals
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.simulated import PlainRows, SimulatedCurator
from hushtab.tables.layout import Layout, Range
from support.queries import curator_of, squared_norm
from support.seeded import seeded_secrets

LAYOUT = Layout((Range(0, 1),) * 3, 2)


def histogram_columns(model):
    return {term.columns for term in model.corrections if isinstance(term, ResidualHistogram)}


def raw_predictions(model):
    return RawPredictions(model.outcome, DesignMatrix(model.lookup, model.pairs, 0.0), model.weights)


def fit_and_test(logit, rows=5000, mu=2.0):
    rng = np.random.default_rng(0)
    x = rng.random((2 * rows, 3))
    y = (rng.random(2 * rows) < expit(logit(*x.T))) * 1
    model = Steered().fit(SimulatedCurator(x[:rows], y[:rows], mu, rng.standard_normal), LAYOUT)
    smooth = replace(model, corrections=())
    return model, log_loss(y[rows:], smooth.probabilities(x[rows:])) - log_loss(
        y[rows:], model.probabilities(x[rows:])
    )


@pytest.fixture(scope="module")
def with_histograms():
    return fit_and_test(
        lambda a, b, c: 2 * np.sin(60 * a) + 3 * np.sin(13 * b) * np.sin(13 * c), rows=6000, mu=4.0
    )


def test_fine_effects_and_pairs_are_found(with_histograms):
    model, gain = with_histograms
    assert {(0,), (1, 2)} <= histogram_columns(model)
    assert gain > 0.15


def test_random_grids_catch_a_pattern_in_three_columns():
    assert (
        fit_and_test(lambda a, b, c: 8 * np.sin(7 * a) * np.sin(7 * b) * np.sin(7 * c) + a + b + c)[1] > 0.05
    )


def test_two_columns_that_matter_only_together_are_found_among_many():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (6000, 20))
    y = (rng.random(6000) < expit(x[:, :16].sum(axis=1) / 2 + 3 * x[:, 17] * x[:, 19])) * 1
    model = Steered().fit(SimulatedCurator(x, y, 4.0, rng.standard_normal), Layout((Range(-1, 1),) * 20, 2))
    assert (17, 19) in histogram_columns(model)


def test_a_row_adds_its_own_part_to_the_screening_of_products(with_histograms):
    model, rng = with_histograms[0], np.random.default_rng(0)
    raw, axes = raw_predictions(model), np.array([[1, -1]]) / 2**0.5
    products = ProductMatrix(Products(raw.design.lookup, np.array([[1, 1, 5], [5, 9, 9]])))
    query = ResidualGradient(
        ClippedGradients(model.outcome, products, np.zeros((3, 2)), np.full(3, 0.6), axes, 0.9, 0.5, raw)
    )
    x, y = rng.choice([-1e300, 0, 0.3, 0.7, 1, np.nan], (200, 3)), rng.integers(2, size=200)
    everyone, alone = (
        [exact_totals(LocalRows.of_arrays(x[rows], y[rows]), [query])[0] for rows in groups]
        for groups in ([np.arange(200)], np.arange(200)[:, None])
    )
    assert np.array_equal(everyone[0], sum(alone))
    assert 0 < max(map(squared_norm, alone)) <= integer_bound(query) ** 2


@pytest.fixture(scope="module")
def with_fourier():
    return fit_and_test(lambda a, b, c: 3 * np.sin(14 * (a - b)) + 6 * a + 25 * (b - 0.6) ** 2 - 5, mu=0.4)


def test_fourier_features_catch_a_slanting_ridge_at_a_small_budget(with_fourier):
    model, gain = with_fourier
    assert [type(term) for term in model.corrections] == [FourierFeatures]
    assert gain > 0.06


def test_what_refining_cannot_use_goes_back_to_the_rounds():
    rng, stages = np.random.default_rng(0), []
    x = rng.random((900, 3))

    class Recording(SimulatedCurator):
        def ask(self, query, share):
            stages.append(query.stage)
            return super().ask(query, share)

    curator = Recording(x, (rng.random(900) < 0.2 + 0.6 * x[:, 0]) * 1, 0.8, rng.standard_normal)
    model = Steered().fit(curator, LAYOUT)
    assert [stage for stage, _ in groupby(stages)][-3:] == ["model", "refining", "model"]
    assert (model.corrections, model.format_version) == ((), 1)
    assert curator.remaining < 1e-6


def test_refining_does_no_harm_where_the_smooth_terms_suffice():
    assert fit_and_test(lambda a, b, c: 3 * a - 2 * b)[1] > -0.002


@pytest.mark.parametrize("fitted", ["with_histograms", "with_fourier"])
def test_corrections_are_explained_and_restored(fitted, request):
    model, x = request.getfixturevalue(fitted)[0], np.random.default_rng(1).random((40, 3))
    x[0] = np.nan
    additive, raw = model.additive, model.additive.raw(x)
    assert np.array_equal(additive.intercept + additive.explain(x).sum(axis=1), raw.T)
    assert np.array_equal(Steered().restore(LAYOUT, *model.state(), None).additive.raw(x), raw)
    assert np.array_equal(additive.raw(x[7:8]), raw[:, 7:8])


def test_the_terms_add_up_to_what_the_rounds_fitted(with_histograms):
    model, x = replace(with_histograms[0], corrections=()), np.random.default_rng(1).random((5000, 3))
    assert model.pairs.size
    assert np.array_equal(model.additive.raw(x), PlainRows(x, x).derived(raw_predictions(model)))


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("columns", np.array([3])),
        ("columns", np.zeros(0, np.int64)),
        ("sums", np.zeros((3, 1, 0))),
        ("scales", np.array([-1.0, 1, 1])),
        ("offsets/0", np.zeros((5, 1), np.uint16)),
    ],
)
def test_a_malformed_histogram_is_refused(with_histograms, name, tensor):
    settings, tensors = with_histograms[0].state()
    with pytest.raises(InputError, match="patch/0"):
        Steered().restore(LAYOUT, settings, tensors | {f"patch/0/{name}": tensor}, None)


@pytest.mark.parametrize(
    ("name", "tensor"),
    [
        ("columns", np.array([0, 3])),
        ("weights", np.zeros((3, 2))),
        ("weights", np.zeros((4000, 2))),
        ("weights", np.full((192, 2), np.nan)),
        ("phases/1", np.zeros((5, 96), np.uint8)),
    ],
)
def test_malformed_fourier_features_are_refused(with_fourier, name, tensor):
    settings, tensors = with_fourier[0].state()
    with pytest.raises(InputError, match="waves"):
        Steered().restore(LAYOUT, settings, tensors | {f"waves/{name}": tensor}, None)


def test_a_leverage_that_is_not_a_number_makes_no_row_raise(with_fourier):
    model, x = with_fourier[0], np.random.default_rng(0).random((50, 3))
    search = LineSearch(raw_predictions(model), FourierStep(model.corrections, np.full((2, 2), np.nan)))
    assert np.isfinite(curator_of(x, np.arange(50) % 2, mu=1.0).ask(search, 1.0).value).all()


@seeded_secrets()
def test_refining_by_person_finds_a_fine_pattern():
    rng = np.random.default_rng(0)
    x = rng.random((9000, 3))
    y = (rng.random(9000) < expit(3 * np.sin(14 * (x[:, 0] - x[:, 1])))) * 1
    model = Steered().fit(curator_of(x[:6000], y[:6000], np.arange(6000) // 4, mu=2.0, unit="person"), LAYOUT)
    smooth, refined = (each.probabilities(x[6000:]) for each in (replace(model, corrections=()), model))
    assert log_loss(y[6000:], refined) < log_loss(y[6000:], smooth) - 0.05


@pytest.mark.parametrize("fitted", ["with_histograms", "with_fourier"])
def test_a_person_of_copies_leaves_out_as_much_as_one_row_does(fitted, request):
    """Were the other copies left in, a correction would pass for useful by recalling the person."""
    model, x = request.getfixturevalue(fitted)[0], np.random.default_rng(0).random((40, 3))
    y, copies, raw = np.arange(40) % 2, np.tile(np.arange(40), 3), raw_predictions(model)
    for term in model.corrections:
        leverage = 0.5 * np.eye(2)
        step = FourierStep((term,), leverage) if isinstance(term, FourierFeatures) else HistogramStep((term,))
        (alone,), (together,) = (
            rows.gather(partial(step.left_out_effect, raw))
            for rows in (LocalRows.of_arrays(x, y), LocalRows.of_arrays(x[copies], y[copies], copies))
        )
        assert together[:, ::3] == pytest.approx(alone, abs=5e-3)
