"""The curator keeps the bound by itself, whatever a query gives it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hushtab.privacy.clipped_sum import integer_bound
from hushtab.privacy.curator import exact_totals
from hushtab.privacy.rows.sources import LocalRows
from support.queries import Raw, RawOuter, RawSparse, squared_norm

WIDTH = 6
anything = st.floats(-3, 3) | st.floats() | st.sampled_from([0.0, 1.0, 2.0, 3.0, 1e308, 5e-324])
tables = arrays(np.float64, st.tuples(st.integers(0, 12), st.just(WIDTH)), elements=anything)
kinds = pytest.mark.parametrize("kind", [Raw, RawOuter, RawSparse])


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


def test_a_long_row_keeps_its_direction_and_reaches_the_bound():
    query = Raw(2)
    assert total(query, np.array([[0.9, 0.9]])) / integer_bound(query) == pytest.approx(0.5**0.5, abs=1e-5)
