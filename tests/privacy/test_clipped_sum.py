"""The curator keeps the bound by itself, whatever a query gives it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hushtab.privacy.clipped_sum import integer_bound
from hushtab.privacy.curator import exact_totals
from hushtab.privacy.parts import PART_ROWS
from hushtab.privacy.person_norms import BAND_CENTRES, BAND_SCALES, PersonNorms
from hushtab.privacy.rows.sources import LocalRows
from support.queries import Raw, RawMeans, RawOneHot, RawOuter, RawSparse, squared_norm

WIDTH = 6
anything = st.floats(-3, 3) | st.floats() | st.sampled_from([0.0, 1.0, 2.0, 3.0, 1e308, 5e-324])
tables = arrays(np.float64, st.tuples(st.integers(0, 12), st.just(WIDTH)), elements=anything)
kinds = pytest.mark.parametrize("kind", [Raw, RawOuter, RawMeans, RawOneHot, RawSparse])


def total(query, x, persons=None):
    return exact_totals(LocalRows.of_arrays(x, np.zeros(len(x), int), persons), [query])[0]


@kinds
@given(tables, arrays(np.float64, (1, WIDTH), elements=anything), st.floats(1e-3, 1e3))
def test_any_row_adds_its_own_vector_within_the_bound(kind, others, row, bound):
    query = kind(WIDTH, bound)
    own = total(query, row)
    assert np.array_equal(total(query, np.vstack([row, others[::-1]])) - total(query, others), own)
    assert squared_norm(own) <= integer_bound(query) ** 2


@kinds
@given(tables, tables, st.integers(1, 300))
def test_a_person_with_any_rows_stays_within_the_bound(kind, others, own, copies):
    query, own = kind(WIDTH), np.tile(own, (copies, 1))
    persons = np.concatenate([np.zeros(len(own), int), 1 + np.arange(len(others)) // 3])
    moved = total(query, np.vstack([own, others]), persons) - total(query, others, persons[len(own) :])
    assert squared_norm(moved) <= integer_bound(query) ** 2


@pytest.mark.parametrize("kind", [Raw, RawOuter])
def test_rows_within_the_bound_are_summed_faithfully(kind):
    x = np.random.default_rng(0).uniform(-0.4, 0.4, (500, WIDTH))
    query = kind(WIDTH)
    expected = x.sum(0) if kind is Raw else x[:, :3].T @ x[:, 3:]
    assert total(query, x) / integer_bound(query) == pytest.approx(expected, abs=1e-3)


def test_one_hot_rows_add_their_vector_to_one_entry_of_each_group():
    query, x = RawOneHot(WIDTH), np.array([[0.1, 0.2, -0.3, 0, 2, 0], [0.4, 0, 0, 0, 1, 0]])
    expected = x[:, :3].T @ [[1, 0, 0, 1, 1, 0], [1, 0, 1, 0, 1, 0]]
    assert total(query, x) / integer_bound(query) == pytest.approx(expected, abs=1e-5)


def test_a_long_row_keeps_its_direction_and_reaches_the_bound():
    query = Raw(2)
    assert total(query, np.array([[0.9, 0.9]])) / integer_bound(query) == pytest.approx(0.5**0.5, abs=1e-5)


@pytest.mark.parametrize("kind", [Raw, RawOuter, RawMeans])
@pytest.mark.parametrize("rows", [1, 7, PART_ROWS, PART_ROWS + 1, 40_000])
def test_a_person_of_any_size_adds_the_mean_of_their_rows(kind, rows):
    x = np.random.default_rng(0).uniform(0, 0.4, (rows, WIDTH))
    expected = x.mean(0) if kind is Raw else x[:, :3].T @ x[:, 3:] / rows
    seen = total(kind(WIDTH), x, np.zeros(rows, int)) / integer_bound(kind(WIDTH))
    assert seen == pytest.approx(expected, abs=2e-3)


def test_it_is_a_persons_mean_that_is_clipped_and_not_their_rows():
    def added(*lefts):
        x = np.column_stack([lefts, np.ones(len(lefts))])
        return total(RawMeans(2), x, np.zeros(len(x), int)).item() / integer_bound(RawMeans(2))

    assert added(2.5, -1.5) == pytest.approx(0.5, abs=1e-4)
    assert added(2.5, 0, 0) == pytest.approx(2.5 / 3, abs=1e-4)
    assert added(2.5, 1.5) == pytest.approx(1, abs=1e-4)
    assert added(30, -3, 0) == pytest.approx(0, abs=1e-4)  # each row is still held to its own bound


@pytest.mark.parametrize("rows", [2, PART_ROWS, PART_ROWS + 1, 10 * PART_ROWS])
def test_a_persons_long_mean_keeps_its_direction(rows):
    x = np.tile([2.4, 0.7, 1, 0], (rows, 1))
    seen = total(RawMeans(4), x, np.zeros(rows, int)) / integer_bound(RawMeans(4))
    assert seen[:, 0] == pytest.approx([0.96, 0.28], abs=1e-3)


def test_persons_are_counted_by_the_norm_of_their_mean():
    lefts = [[0.9], [0.9, 0.3], [-0.6, -0.6, -0.6], [0.9, -0.9], [0.3] * 600]
    persons = np.repeat(np.arange(len(lefts)), list(map(len, lefts)))
    x = np.column_stack([np.concatenate(lefts), np.ones(len(persons))])
    query = PersonNorms(RawOuter(2), 0.4)  # so the bands end at 0.2, 0.4 and 1
    filled = total(query, x, persons) * query.bound / 2**20 / BAND_SCALES + len(lefts) * BAND_CENTRES
    assert filled == pytest.approx([4, 3.5, (0.5 + 0.2 + 0.2) / 0.6], abs=1e-3)
