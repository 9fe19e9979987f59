import math
import pickle
import warnings
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtab.privacy import noise
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.rows.blocks import Block
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.rows.units import person_units, row_units
from hushtab.privacy.votes import VOTE, ConfidentGNMax, GNMax, Panel, exact_votes, seat

QUERIES = np.zeros((50, 1))


@dataclass
class ByParity:
    """The worst case: any row more or fewer turns a teacher's vote on every query."""

    def batch(self, seats):
        return 3

    def votes(self, x, y, queries):
        return np.repeat((y >= 0).sum(axis=1, keepdims=True) % 2, len(queries), axis=1)


@dataclass
class Always(ByParity):
    answer: object

    def votes(self, x, y, queries):
        warnings.warn("This teacher has few rows.", stacklevel=1)
        return np.broadcast_to(self.answer, (len(y), np.size(self.answer)))


def source(units, *parts):
    """Row i holds the number i. Each part lists the rows of one block."""
    rows = {"x": np.arange(len(units), dtype=float)[:, None], "y": np.arange(len(units)) % 2, "units": units}
    return LocalRows(lambda: [Block({name: array[part] for name, array in rows.items()}) for part in parts])


def curator(rows, **budget):
    return Curator(source(row_units(rows, b"", ""), np.arange(rows)), Guarantee.request(**budget))


@pytest.fixture
def deviations(monkeypatch):
    """Of each draw of noise, in votes."""
    found, add_noise = [], noise.add_noise
    monkeypatch.setattr(
        noise, "add_noise", lambda t, scale: found.append(scale / VOTE) or add_noise(t, scale)
    )
    return found


@given(
    st.lists(st.integers(0, 12), min_size=1, max_size=60), st.integers(1, 6), st.integers(1, 9), st.binary()
)
def test_removing_a_person_changes_one_teachers_rows_at_most(persons, teachers, seats, secret):
    persons, panel = np.array(persons), Panel(ByParity(), teachers, seats, 2)
    units = person_units(persons, secret)
    whole, _ = seat(source(units, np.arange(len(units))), panel, 1)
    without, _ = seat(source(units, np.flatnonzero(persons != persons[0])), panel, 1)
    assert sum(not np.array_equal(a, b, equal_nan=True) for a, b in zip(whole, without, strict=True)) <= 1


@given(st.lists(st.integers(0, 12), min_size=1, max_size=60), st.integers(1, 20), st.integers(0, 99))
def test_seats_do_not_depend_on_how_rows_are_split_or_ordered(persons, blocks, seed):
    units, panel = person_units(np.array(persons), b""), Panel(ByParity(), 3, 4, 2)
    parts = np.array_split(np.random.default_rng(seed).permutation(len(units)), blocks)
    whole, split = seat(source(units, np.arange(len(units))), panel, 1), seat(source(units, *parts), panel, 1)
    np.testing.assert_array_equal(split[0], whole[0])
    np.testing.assert_array_equal(split[1], whole[1])


def test_the_task_can_run_and_be_merged_in_other_processes():
    class Shipped(LocalRows):
        def gather(self, task, merge):
            task, merge = pickle.loads(pickle.dumps((task, merge)))
            yield reduce(merge, super().gather(task))

    rows = source(row_units(40, b"", ""), *np.split(np.arange(40), 4))
    panel = Panel(lambda: "a voter that cannot be pickled", 2, 9, 2)
    np.testing.assert_array_equal(seat(Shipped(rows.blocks), panel, 1)[0], seat(rows, panel, 1)[0])


def test_teachers_are_drawn_afresh_and_not_dealt_evenly():
    def sizes():
        rows = LocalRows.of_arrays(np.zeros((400, 1)), np.zeros(400))
        return (seat(rows, Panel(ByParity(), 20, 400, 2), 1)[1] >= 0).sum(axis=1)

    first, second = sizes(), sizes()
    assert first.sum() == 400
    assert np.ptp(first) > 1
    assert not np.array_equal(first, second)


def test_a_person_with_many_rows_crowds_nobody_out():
    units = person_units(np.array([0] * 50 + [1, 2, 3]), b"")
    x, _ = seat(source(units, np.arange(53)), Panel(ByParity(), 1, 4, 2), 1)
    assert {50, 51, 52} <= set(x.ravel())


@pytest.mark.parametrize(("adjacency", "steps"), [("add-remove", 1), ("replace-one", 2)])
def test_the_noise_covers_a_row_that_turns_every_vote(deviations, adjacency, steps):
    units, panel = row_units(41, b"", ""), Panel(ByParity(), 7, 41, 2)
    whole, without = (exact_votes(source(units, np.arange(n)), panel, QUERIES) for n in (41, 40))
    assert np.linalg.norm(whole - without, axis=1) == pytest.approx(np.full(50, math.sqrt(2)))

    curator(41, mu=0.5, adjacency=adjacency).run(GNMax(panel, QUERIES), 1.0)
    assert steps * np.linalg.norm(whole - without) / deviations[0] == pytest.approx(0.5)
    assert steps * np.linalg.norm(whole - without) / deviations[0] <= 0.5


def test_confident_gnmax_spends_what_it_was_granted_and_keeps_its_cap(deviations):
    mechanism = ConfidentGNMax(Panel(ByParity(), 7, 41, 2), QUERIES, 30, threshold=-1e9, check_share=0.2)
    verdicts = curator(41, mu=2).run(mechanism, 0.25)
    assert verdicts.answered.tolist() == list(range(30))
    assert 50 / deviations[0] ** 2 + 2 * 30 / deviations[1] ** 2 == pytest.approx(0.25 * 2**2)


def test_the_noise_that_arrives_has_the_stated_deviation():
    panel = Panel(Always(np.zeros(2000, int)), 5, 4, 2)
    verdicts = curator(0, mu=1).run(GNMax(panel, np.zeros((2000, 1))), 1.0)
    assert verdicts.sigma == pytest.approx(math.sqrt(2 * 2000))
    assert (verdicts.counts - [5, 0]).std() == pytest.approx(verdicts.sigma, rel=0.07)  # six standard errors


def test_only_queries_with_enough_agreement_are_answered():
    panel = Panel(Always(np.tile([1, -1], 25)), 100, 4, 2)
    verdicts = curator(0, mu=20).run(ConfidentGNMax(panel, QUERIES, 50, 50, 0.5), 1.0)
    assert verdicts.answered.tolist() == list(range(0, 50, 2))
    assert curator(0, mu=20).run(ConfidentGNMax(panel, QUERIES, 50, 200, 0.5), 1.0).counts.shape == (0, 2)


@pytest.mark.filterwarnings("error")
def test_a_teacher_counts_once_at_most_and_its_warnings_stay_inside():
    panel = Panel(Always(np.array([0, 1, 2, -1, 0.5, np.nan])), 4, 2, 2)
    counts = exact_votes(source(row_units(0, b"", "")), panel, QUERIES[:6])
    assert counts.tolist() == [[4, 0], [0, 4], *[[0, 0]] * 4]
    with pytest.raises(ValueError, match="exactly one vote"):
        exact_votes(source(row_units(0, b"", "")), panel, QUERIES)
