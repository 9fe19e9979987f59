import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtab.privacy.curator import Grant
from hushtab.privacy.distinct_counts import DistinctCounts
from hushtab.privacy.rows.intake import rows_of
from hushtab.tables.read.source import open_table
from hushtab.tables.schema import Schema

QUERY = DistinctCounts(("a", "b"))
cells = st.integers(-20, 20) | st.floats() | st.sampled_from(["", "x", "1e308", "-0"])
pairs = st.lists(st.tuples(cells, cells), max_size=25)


def source(rows, persons):
    columns = {"a": [a for a, _ in rows], "b": [b for _, b in rows], "y": ["1"] * len(rows), "who": persons}
    return rows_of(open_table(columns), Schema(target="y", columns={"a": {}, "b": {}}), "who")


@given(pairs, pairs)
def test_a_person_adds_at_most_one_to_each_count(others, own):
    names = [str(number) for number in range(len(others))]
    before = QUERY.exact_counts(source(others, names))
    shift = QUERY.exact_counts(source(own + others, ["new"] * len(own) + names)) - before
    assert set(shift.ravel()) <= {0, 1}
    assert np.linalg.norm(shift) <= QUERY.bound


def test_the_counts_are_right_and_their_noise_fits_the_bound():
    rows = source([(number, number % 3 / 2) for number in range(80)], list(map(str, range(80))))
    assert QUERY.exact_counts(rows).tolist() == [[80, 10], [2, 1]]
    errors = [QUERY.run(rows, Grant(0.5, 0)) - [[80, 10], [2, 1]] for _ in range(200)]
    assert np.std(errors) == pytest.approx(QUERY.bound / 0.5, rel=0.15)
