"""Every per-row function of discovery, preprocessing and the steered method, on neighbouring tables.

The queries are those that a real fit asked. Each goes through the real reader, encoder and clipped sum.
"""

import inspect
import pkgutil
from dataclasses import replace
from functools import cache
from importlib import import_module
from unittest.mock import patch

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from hushtab import PrivateClassifier, Schema
from hushtab.methods.steered.queries import Gradient
from hushtab.methods.steered.rare_levels import LevelCounts
from hushtab.privacy import curator
from hushtab.privacy.clipped_sum import integer_bound
from hushtab.privacy.curator import exact_totals
from hushtab.privacy.parts import PART_ROWS
from hushtab.privacy.person_norms import InverseSizes, PersonNorms
from hushtab.privacy.queries import OuterSum, SparseSum, Sum, VectorSum
from hushtab.privacy.rows.intake import rows_of
from hushtab.privacy.rows.sources import LocalRows
from hushtab.tables.encode import read_encoded
from hushtab.tables.read.source import open_table
from support.outcomes import QUERIES
from support.queries import squared_norm
from support.seeded import seeded_secrets

NAMES = ["size", "narrow", "spiky", "day", "ward", "note", "flag", "dose", "label"]
OPEN_SCHEMA = Schema(target="label", classes=["a", "b", "c"], columns={name: {} for name in NAMES[:-1]})
ODD = [
    "",
    "nan",
    "inf",
    "-inf",
    "1e308",
    "-1e308",
    "5e-324",
    "0",
    "1",
    "2020",
    "yes",
    "<5",
    "9 mg",
    "1e308 mg",
    "3 days 04:05:06",
    "9:30 pm",
    "2200-01-01",
    "2024-02-30",
    "x" * 2000,
]
odd_cells = (
    st.sampled_from([*ODD, "north", "1000050.2", "2024-01-05"]) | st.floats().map(repr) | st.text(max_size=5)
)
odd_rows = st.tuples(*[odd_cells] * 8, st.sampled_from(["a", "b", "c", "other", ""]))
seeds = st.integers(0, 2**16)


def ordinary_rows(count, seed):
    rng = np.random.default_rng(seed)
    size, narrow = rng.lognormal(size=count), rng.normal(1_000_050, 1, count)
    columns = [
        size,
        narrow,
        np.where(rng.random(count) < 0.9, 0, rng.uniform(1, 500, count)),
        np.datetime64("2024-01-01") + rng.integers(30, size=count),
        rng.choice(["north", "south", "east", ""], count),
        [f"note {number}" for number in rng.integers(10**9, size=count)],
        rng.integers(2, size=count),
        [f"{dose:.1f} mg" for dose in rng.uniform(1, 90, count)],
        np.array(list("abc"))[(size * (narrow - 1_000_049) > 1) * 1 + (rng.random(count) < 0.3)],
    ]
    return [tuple(map(str, row)) for row in zip(*columns, strict=True)]


def table_of(rows, persons=None):
    columns = {name: pa.array([row[j] for row in rows], pa.string()) for j, name in enumerate(NAMES)}
    return open_table(pa.table(columns | {"who": pa.array(persons or [""] * len(rows), pa.string())}))


@cache
def asked():
    """The queries of one fit, in order, and the schema that it discovered."""
    queries = []

    def recording(source, batch):
        queries.extend(batch)
        return exact_totals(source, batch)

    # Seeded, since the answers decide which queries follow.
    with patch.object(curator, "exact_totals", recording), seeded_secrets():
        fitted = PrivateClassifier(epsilon=40, schema=OPEN_SCHEMA).fit(table_of(ordinary_rows(5500, 0)))
    # A fit counts levels again only if its noise leaves some in doubt.
    queries.append(LevelCounts(fitted._release.model.binning, np.array([0, 1, 2]), np.array([255, 255, 0])))
    gradients = {type(query): query for query in queries if isinstance(query, Gradient)}.values()
    queries += [
        each for last in gradients for each in (replace(last, person_clip=0.3), PersonNorms(last, 0.3))
    ]
    return [*queries, InverseSizes()], fitted.schema_


def totals(rows, persons=None, chunk_rows=1000):
    """Every query's integer sum."""
    queries, schema = asked()
    raw = [query for query in queries if query.stage == "discovery"]
    person, table = persons and "who", table_of(rows, persons)
    with patch("hushtab.tables.read.table.CHUNK_CELLS", chunk_rows * 16):
        sums = exact_totals(rows_of(table, OPEN_SCHEMA, person or None), raw)
        source = rows_of(table, schema, person or None)
        return sums + exact_totals(source, queries[len(raw) :])


def test_the_fit_asked_every_kind_of_query():
    defined = {InverseSizes, PersonNorms}
    for package in map(import_module, ["hushtab.preprocess", "hushtab.outcomes", "hushtab.methods.steered"]):
        for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
            members = inspect.getmembers(import_module(module.name), inspect.isclass)
            defined |= {kind for _, kind in members if issubclass(kind, Sum) and not inspect.isabstract(kind)}
    fitting = {kind for kind in defined if kind.stage != "score"}  # those are in release/test_holdout.py
    assert {type(query) for query in asked()[0]} == fitting - QUERIES  # see outcomes/test_neighbouring.py


@settings(max_examples=25)
@given(odd_rows | seeds.map(lambda seed: ordinary_rows(1, seed)[0]), st.lists(odd_rows, max_size=3), seeds)
def test_adding_any_row_adds_exactly_its_own_vector_within_the_bound(row, odd_others, seed):
    rng = np.random.default_rng(seed)
    others = ordinary_rows(rng.integers(60), seed) + odd_others
    shuffled = [[*others, row][place] for place in rng.permutation(len(others) + 1)]
    with_row = totals(shuffled, chunk_rows=int(rng.integers(15, 70)))
    for query, after, before, own in zip(asked()[0], with_row, totals(others), totals([row]), strict=True):
        assert np.array_equal(after - before, own), query
        assert squared_norm(own) <= integer_bound(query) ** 2, query


@settings(max_examples=12)
@given(st.lists(odd_rows, max_size=4), st.integers(1, 40), st.booleans(), seeds)
def test_adding_a_person_spread_over_every_chunk_stays_within_the_bound(odd, count, all_alike, seed):
    rng = np.random.default_rng(seed)
    own = odd + (ordinary_rows(1, seed) * count if all_alike else ordinary_rows(count, seed))
    others, names = ordinary_rows(30, seed + 1), [f"p{number}" for number in rng.integers(9, size=30)]
    everyone = list(zip(others + own, names + ["new"] * len(own), strict=True))
    rows, persons = map(
        list, zip(*(everyone[place] for place in rng.permutation(len(everyone))), strict=True)
    )
    sums = totals(rows, persons, chunk_rows=11), totals(others, names), totals(own, ["new"] * len(own))
    for query, after, before, alone in zip(asked()[0], *sums, strict=True):
        assert np.array_equal(after - before, alone), query
        assert squared_norm(alone) <= integer_bound(query) ** 2, query


def test_so_does_a_person_who_owns_most_of_the_table():
    own, others = ordinary_rows(2 * PART_ROWS + 9, 0), ordinary_rows(90, 1)
    names = [f"p{number % 30}" for number in range(len(others))]
    rows, persons = list(own), ["new"] * len(own)
    for place, (row, name) in enumerate(zip(others, names, strict=True)):
        rows.insert(6 * place, row)
        persons.insert(6 * place, name)
    sums = totals(rows, persons, chunk_rows=100), totals(others, names), totals(own, ["new"] * len(own))
    for query, after, before, alone in zip(asked()[0], *sums, strict=True):
        assert np.array_equal(after - before, alone), query
        assert squared_norm(alone) <= integer_bound(query) ** 2, query


def norms(query, rows):
    if isinstance(query, VectorSum):
        return np.linalg.norm(query.vectors(rows), axis=1)
    if isinstance(query, SparseSum):
        return np.linalg.norm(query.entries(rows)[1], axis=1)
    assert isinstance(query, OuterSum)
    left, right = query.factors(rows)
    squared = (right**2).sum(axis=1) if isinstance(right, np.ndarray) else right.squared_norms
    return np.linalg.norm(left, axis=1) * squared**0.5


@settings(max_examples=10)
@given(st.lists(odd_rows, max_size=20), seeds)
def test_each_query_keeps_its_stated_bound_without_the_curator(odd, seed):
    queries, schema = asked()
    table = table_of(ordinary_rows(200, seed) + odd)
    raw, encoded = rows_of(table, OPEN_SCHEMA), LocalRows.of_arrays(*read_encoded(table, schema))
    for query in queries:
        (rows,) = (raw if query.stage == "discovery" else encoded).gather(lambda block: block)
        bound = query.row_bound if isinstance(query, Gradient) and query.row_bound else query.bound
        assert norms(query, rows).max() <= bound * (1 + 1e-5), query
