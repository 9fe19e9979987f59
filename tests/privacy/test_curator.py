import copy
import pickle

import numpy as np
import pytest

from hushtab import BudgetError
from hushtab.preprocess.counts import RowCount
from hushtab.privacy import noise
from hushtab.privacy.simulated import SimulatedCurator
from support.queries import Raw, RawOuter, RawSymmetric, curator_of


@pytest.mark.parametrize(("adjacency", "steps"), [("add-remove", 1), ("replace-one", 2)])
@pytest.mark.parametrize("query", [Raw(6400, 3.0), RawOuter(160, 3.0)], ids=["vector", "outer"])
def test_the_measured_noise_is_the_bound_over_the_share_of_mu(query, adjacency, steps):
    seen, sigma = curator_of(np.zeros((0, query.size)), mu=0.5, adjacency=adjacency).ask(query, 0.25)
    assert sigma == pytest.approx(3.0 * steps / (0.5 * 0.25**0.5))
    assert seen.std() == pytest.approx(sigma, rel=0.05)


@pytest.mark.parametrize("simulated", [False, True])
def test_a_symmetric_sum_hides_a_row_as_well_as_a_full_one(simulated):
    query, nothing = RawSymmetric(240), np.zeros((0, 240))
    curator = SimulatedCurator(nothing, np.zeros(0, int), 1.0) if simulated else curator_of(nothing)
    seen, sigma = curator.ask(query, 1.0)
    assert np.array_equal(seen, seen.T)
    # A row of norm 1 puts at most 1 / sqrt(2) above the diagonal.
    assert sigma == pytest.approx(0.5**0.5)
    assert seen[np.triu_indices(120, 1)].std() == pytest.approx(sigma, rel=0.05)
    assert seen.diagonal().std() > 0.9


def test_an_overspend_is_refused_before_any_noise_is_drawn(monkeypatch):
    curator = curator_of(np.zeros((5, 1)))
    curator.ask(RowCount(), 0.75)
    monkeypatch.setattr(noise, "add_noise", lambda *_: pytest.fail("answered"))
    with pytest.raises(BudgetError):
        curator.ask(RowCount(), 0.26)


def test_a_query_that_fails_is_still_charged():
    curator = curator_of(np.zeros((5, 2)))
    with pytest.raises(ValueError, match="reshape"):
        curator.ask(Raw(3), 0.5)
    assert curator.remaining == 0.5


def test_recoding_hands_on_only_what_is_left():
    curator = curator_of(np.zeros((5, 1)))
    first = curator.ask(RowCount(), 0.36)
    curator.recode(lambda block: [block])
    second = curator.ask(RowCount(), 1.0)
    assert 0.9999 < first.sigma**-2 + second.sigma**-2 <= 1
    assert sum(curator.spending.values()) == pytest.approx(1)


def test_setting_aside_splits_whole_persons_between_two_curators():
    persons = np.repeat(np.arange(200), 4)
    kept = curator_of(np.eye(200)[persons], persons=persons, mu=1000)
    held_out = kept.set_aside(0.3)
    here, there = (curator.ask(Raw(200), 1.0).value.round(1) for curator in (kept, held_out))
    assert set(zip(here, there, strict=True)) == {(0, 1), (1, 0)}
    assert 25 < there.sum() < 95


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, pickle.dumps])
def test_a_curator_and_its_budget_cannot_be_duplicated(duplicate):
    with pytest.raises(TypeError, match="cannot be copied"):
        duplicate(curator_of(np.zeros((1, 1))))
