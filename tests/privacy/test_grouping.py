"""Storage keeps each part of a person's rows whole, in small blocks, wherever the rows lay in the table."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtab.privacy.clipped_sum import integer_bound
from hushtab.privacy.curator import exact_totals
from hushtab.privacy.parts import PART_ROWS
from hushtab.privacy.person_norms import PersonNorms
from hushtab.privacy.rows import blocks, grouping, spill
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.rows.units import chunked_person_units, person_units
from support.queries import Raw, RawMeans, RawOuter, RawSparse, squared_norm

QUERIES = [Raw(6), RawOuter(6), RawMeans(6), RawSparse(6), PersonNorms(RawOuter(6), 0.3)]
sizes = st.integers(1, 9) | st.integers(PART_ROWS - 1, PART_ROWS + 1) | st.integers(1, 8 * PART_ROWS)


@pytest.fixture(autouse=True, scope="module")
def small_piles_on_disk():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grouping, "_PILE_BYTES", 40_000)
        patch.setattr(blocks, "_CELLS_PER_BLOCK", 0)
        patch.setattr(spill, "MEMORY_BYTES", 0)
        yield


def shuffled_persons(counts, rng):
    return rng.permutation(np.repeat(np.arange(len(counts)), counts))


@given(st.lists(sizes, min_size=1, max_size=8), st.integers(0, 2**16))
def test_every_row_is_kept_and_every_part_is_one_run_of_one_persons_rows(counts, seed):
    persons = shuffled_persons(counts, np.random.default_rng(seed))
    x = np.column_stack([np.arange(len(persons)), persons])
    stored = list(LocalRows.of_arrays(x, np.zeros(len(x)), persons).gather(lambda rows: rows))
    assert sorted(np.concatenate([rows.x[:, 0] for rows in stored])) == list(range(len(x)))
    assert max(map(len, stored)) < 256 + PART_ROWS
    runs = [run for rows in stored for run in np.split(rows.x[:, 1], rows.parts.starts[1:])]
    assert all(len(run) <= PART_ROWS and np.ptp(run) == 0 for run in runs)
    assert np.bincount([int(run[0]) for run in runs]).tolist() == [-(-n // PART_ROWS) for n in counts]


@given(st.lists(sizes, min_size=1, max_size=8), st.booleans(), st.integers(0, 2**16))
def test_a_person_spread_over_the_table_adds_their_own_vector_within_the_bound(counts, all_alike, seed):
    rng = np.random.default_rng(seed)
    persons = shuffled_persons(counts, rng)
    x, is_new = rng.normal(1, 2, (len(persons), 6)), persons == 0
    if all_alike:  # which reaches the bound
        x[is_new] = [0, 1, 2, 1, 1, 1]
    tables = [
        LocalRows.of_arrays(x[rows], np.zeros(rows.sum()), persons[rows])
        for rows in (persons >= 0, ~is_new, is_new)
    ]
    for query, after, before, alone in zip(
        QUERIES, *(exact_totals(rows, QUERIES) for rows in tables), strict=True
    ):
        assert np.array_equal(after - before, alone)
        assert 0.9 * all_alike <= squared_norm(alone) / integer_bound(query) ** 2
        assert squared_norm(alone) <= integer_bound(query) ** 2


@given(st.lists(sizes, min_size=1, max_size=5), st.integers(1, 9))
def test_units_do_not_depend_on_where_chunks_end(counts, chunks):
    persons = shuffled_persons(counts, np.random.default_rng(0))
    whole = person_units(persons, b"secret")
    assert np.array_equal(
        np.concatenate([*chunked_person_units(np.array_split(persons, chunks), b"secret")]), whole
    )
    assert np.bincount(persons, whole["speaks"]).tolist() == [1] * len(counts)


def test_memory_follows_the_pile_even_if_one_person_owns_half_the_table(monkeypatch):
    monkeypatch.setattr(grouping, "_PILE_BYTES", 2**20)
    persons = shuffled_persons([20_000, *[4] * 5000], np.random.default_rng(0))
    x = np.zeros((len(persons), 64))
    scattered = list(blocks.encoded_blocks(x, np.zeros(len(x)), person_units(persons, b"")))
    tracemalloc.start()
    rows = sum(block.size for block in grouping.grouped_blocks(scattered))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert rows == len(x)
    assert peak < x.nbytes / 3
