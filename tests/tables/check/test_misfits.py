"""Discovery's noise must never make a model refuse its own rows, nor let a real mistake pass unmentioned."""

import warnings
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pytest

from hushtab import InputError, load, pool
from hushtab.preprocess.discovery import coverage, ranges
from hushtab.preprocess.discovery.histograms import POWERS, Bin, NoisyHistogram, TypeCounts
from hushtab.privacy.curator import Curator
from hushtab.tables.schema import Column
from support.risks import classifier, risks
from support.seeded import seeded_secrets

LEVEL, OUTCOME = risks()
NEGATIVES, FAR_BIN = slice(Bin.NEGATIVE, None), Bin.POSITIVE + 6 - POWERS[0]


@pytest.fixture(autouse=True)
def seeded():
    with seeded_secrets():
        yield


@contextmanager
def noise_that_leaves(bins, sigmas):
    """These bins of the types' histogram come out at so many sigmas, whatever they hold."""
    ask = Curator.ask

    def unlucky(curator, query, share):
        answer = ask(curator, query, share)
        if isinstance(query, TypeCounts):
            answer.value[:, bins] = sigmas * answer.sigma
        return answer

    with patch.object(Curator, "ask", unlucky):
        yield


def fitted(values, **settings):
    return classifier(**settings).fit({"c": values}, OUTCOME[: len(values)])


def said_of(model, values):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict({"c": values})
    return " ".join(str(each.message) for each in caught)


@pytest.mark.parametrize(
    ("values", "bins", "sigmas", "problem"),
    [
        (LEVEL, FAR_BIN, 5, "far smaller"),
        (LEVEL - 0.6, NEGATIVES, 0, "outside its range"),
        (1e6 * LEVEL, slice(Bin.POSITIVE, None), 0, "outside its range"),
        (np.where(LEVEL < 0.7, "text", LEVEL.astype(str)), Bin.TEXT, 0, "cannot be read as a number"),
    ],
    ids=["an empty bin", "a missed sign", "a missed range", "missed words"],
)
def test_what_noise_got_wrong_draws_a_warning_and_no_refusal(values, bins, sigmas, problem):
    with noise_that_leaves(bins, sigmas):
        model = fitted(values, epsilon=1)
    said = said_of(model, values)
    assert problem in said
    assert "the noise misled" in said
    assert model.evaluate({"c": values}, OUTCOME).rows == len(values)


@pytest.mark.parametrize(
    ("values", "mistaken", "problem"),
    [
        (100 * LEVEL, LEVEL, "far smaller"),
        (100 * LEVEL, 1e5 * LEVEL, "outside its range"),
        (100 * LEVEL, LEVEL.astype(str).astype(object) + " or so", "cannot be read"),
        ((1950 + 70 * LEVEL).round(), (70 * LEVEL).round(), "outside its range"),
        (np.char.add((100 * LEVEL).round(1).astype(str), " kg"), 1e5 * LEVEL, "outside its range"),
        (np.datetime64("2024-01-01") + (300 * LEVEL).astype(int), LEVEL, "cannot be read as a date"),
        (np.where(LEVEL > 0.5, "north", "south"), np.where(LEVEL > 0.5, "n", "s"), "does not list"),
        (LEVEL > 0.5, np.where(LEVEL > 0.5, "north", "south"), "does not list"),
        ((LEVEL > 0.5).astype(int), (90 * LEVEL).round(), "does not list"),
    ],
    ids=["fractions", "scale", "words", "years", "units", "dates", "levels", "answers", "flags"],
)
def test_a_real_mistake_is_refused_in_any_kind_of_column_by_the_saved_release(
    values, mistaken, problem, tmp_path
):
    fitted(values).save(tmp_path / "model.hush")
    model = load(tmp_path / "model.hush")
    assert "Most of" not in said_of(model, values)
    with pytest.raises(InputError, match=problem):
        model.predict({"c": mistaken[:50]})


def test_a_few_rows_that_misfit_by_chance_are_not_refused():
    model = fitted(np.where(LEVEL < 0.7, LEVEL, 100 * LEVEL))
    assert "far smaller" in said_of(model, LEVEL[:20])  # one such batch in 1,300 is of the model's own kind
    with pytest.raises(InputError, match="far smaller"):
        model.predict({"c": LEVEL[:200]})


def test_a_pool_refuses_only_what_all_its_sites_would():
    with noise_that_leaves(FAR_BIN, 5):
        misled = fitted(LEVEL)
    model = pool(pool(misled, fitted(100 * LEVEL)), fitted(100 * LEVEL))
    assert "far smaller" in said_of(model, LEVEL)
    with pytest.raises(InputError, match="outside its range"):
        model.predict({"c": 1e9 * LEVEL})


def test_a_release_that_states_no_coverage_still_refuses_the_plainest_mistakes():
    with noise_that_leaves(NEGATIVES, 0):
        model = fitted(LEVEL - 0.6)
    model._release.manifest.coverage.clear()
    assert "outside its range" in said_of(model, LEVEL - 0.6)
    with pytest.raises(InputError, match="outside its range"):
        model.predict({"c": 1e6 * LEVEL})


@pytest.mark.parametrize("sigma", [10, 50, 150])
def test_coverage_is_a_lower_bound_whatever_range_the_noise_suggests(sigma):
    rng, exact = np.random.default_rng(0), np.zeros(Bin.NEGATIVE + len(POWERS))
    exact[np.array([Bin.POSITIVE, Bin.NEGATIVE]) - 1 - POWERS[0]] = 400, 600  # from a quarter to 1
    shown = []
    for _ in range(500):
        seen = NoisyHistogram(rng.normal(exact, sigma), sigma, rng.normal(1000, sigma), sigma)
        column = ranges.number_column(Column(), seen)
        found = coverage.of_range(column, Column(), seen)
        assert found.fitting <= 0.4 * (column.max >= 1) + 0.6 * (column.min <= -1)
        assert found.beyond_one == 0
        shown.append(found.fitting)
    assert max(shown) > 0
