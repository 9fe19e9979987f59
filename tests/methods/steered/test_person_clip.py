from types import SimpleNamespace

import numpy as np
import pytest

from hushtab.methods.steered.person_clip import PersonClip
from hushtab.methods.steered.rounds import run_rounds
from hushtab.methods.steered.state import State
from hushtab.methods.steered.steerer import shipped_steerer
from hushtab.privacy.curator import exact_totals
from hushtab.privacy.person_norms import BAND_CENTRES, BAND_EDGES, BAND_SCALES, InverseSizes, PersonNorms
from hushtab.privacy.queries import Answer
from hushtab.privacy.rows.sources import LocalRows
from hushtab.tables.layout import Layout, Range
from support.queries import RawOuter, curator_of

ENTRIES = 25
SPREAD = np.random.default_rng(0).gamma(4, 0.08, 5000).clip(max=1)


def opened(persons, mu, sizes, answer):
    def ask_together(_, norms):
        return sizes, answer(norms[0])

    clip = PersonClip(persons, mu)
    clip.open(SimpleNamespace(ask_together=ask_together), None, 0.01)
    return clip


def ratios(norms, mu, rows_each=5):
    """Each round's, if the answers are exact but claim a usual noise."""

    def answer(query):
        filled = ((norms[:, None] / query.clip - BAND_EDGES[:-1]) / np.diff(BAND_EDGES)).clip(0, 1)
        return Answer((filled - BAND_CENTRES).sum(axis=0) * BAND_SCALES, 20 / mu)

    clip = opened(len(norms), mu, Answer(np.array([len(norms) * (1 / rows_each - 0.5)]), 1.0), answer)
    found = []
    for _ in range(12):
        found.append(clip.ratio(ENTRIES))
        query = PersonNorms(None, found[-1])
        clip.add(query, answer(query))
    return np.array(found)


def cuts(norms, clips):
    return np.maximum(norms - clips[:, None], 0).sum(axis=1) / norms.sum()


def test_the_cut_is_bounded_and_fades_as_the_budget_grows():
    cut = cuts(SPREAD, np.array([ratios(SPREAD, mu)[-1] for mu in (0.05, 0.3, 2, 1000)]))
    assert 0.4 > cut[0] > 0.2 > cut[1] > cut[2] >= cut[3]
    assert cut[3] < 0.001


@pytest.mark.parametrize("rare", [0.1, 0.01, 0.002])
def test_no_round_of_a_large_table_cuts_much_from_the_few_with_a_rare_outcome(rare):
    norms = np.where(np.arange(200_000) < rare * 200_000, 0.25, 0.25 * rare)
    assert cuts(norms, ratios(norms, mu=0.27)).max() < 0.05


def test_persons_with_one_row_are_clipped_no_further():
    assert ratios(SPREAD, mu=0.1, rows_each=1) == pytest.approx(1)
    clip = opened(2000, 0.1, Answer(np.array([1000]), 1.0), lambda _: Answer(np.zeros(3), 1.0))
    assert (clip.factor(ENTRIES), clip.rows_worth) == (1, 1)


@pytest.mark.parametrize("sigma", [1e-3, 1e9])
@pytest.mark.parametrize("seen", [[0, 0, 0], [-9000, -9000, -9000], [-1e9, 5, 1e9]])
def test_any_noise_gives_a_usable_clip(seen, sigma):
    clip = opened(2000, 1, Answer(np.array(seen[:1]), sigma), lambda _: Answer(np.array(seen), sigma))
    assert 0.03 < clip.ratio(ENTRIES) <= 1
    assert 0.5 <= clip.factor(ENTRIES) <= 1
    assert 1 <= clip.rows_worth <= 4


@pytest.mark.parametrize("rows", [1, 7, 600])
@pytest.mark.parametrize("size", [0, 0.1, 1, 1e30, np.nan])
@pytest.mark.parametrize("query", [PersonNorms(RawOuter(2), 0.3), InverseSizes()])
def test_a_new_person_adds_their_own_vector_within_the_bound(query, size, rows):
    def total(x, persons):
        return exact_totals(LocalRows.of_arrays(x, np.zeros(len(x), int), persons), [query])[0]

    rng = np.random.default_rng(rows)
    x, persons, added = rng.normal(size=(60, 2)), rng.integers(1, 15, 60), size * rng.random((rows, 2))
    places = rng.integers(61, size=rows)
    moved = total(np.insert(x, np.sort(places), added, 0), np.insert(persons, places, 0)) - total(x, persons)
    assert np.array_equal(moved, total(added, np.zeros(rows, int)))
    assert 0 < np.linalg.norm(moved) <= 2**20


@pytest.mark.parametrize(("alike", "low", "high", "rounds"), [(False, 0.06, 0.3, 15), (True, 0.4, 1, 12)])
def test_only_rows_that_differ_earn_a_tight_clip_and_more_rounds(alike, low, high, rounds):
    rng, persons = np.random.default_rng(0), np.arange(9600) // 12
    x = rng.random((len(persons), 3))
    y, rows = (rng.random(len(x)) < 0.3 + 0.4 * x[:, 0]) * 1, persons if alike else slice(None)
    curator = curator_of(x[rows], y[rows], persons, mu=1.0, unit="person")
    state = State(curator, Layout((Range(0, 1),) * 3, 2), shipped_steerer())
    run_rounds(curator, state)
    assert low < state.person_ratio <= high
    assert state.problem.rounds <= rounds if alike else state.problem.rounds == rounds
    assert curator.remaining < 1e-6
