"""A description on neighbouring tables: each of its sums, and then the whole of it."""

import inspect
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushtab import Schema
from hushtab.access import PrivacyTerms, internal_curator
from hushtab.analysis.describing import queries
from hushtab.analysis.describing.build import make_summary
from hushtab.audit.verify.rehearsal import Replay
from hushtab.privacy.clipped_sum import integer_bound
from hushtab.privacy.curator import exact_totals
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.queries import Sum
from hushtab.privacy.rows.intake import encode_rows, rows_of
from hushtab.reports.description import writer_for
from hushtab.tables.read.source import open_table
from hushtab.tables.schema import Untargeted
from support.outcomes import cohort, schema_of
from support.queries import squared_norm

SCHEMA = schema_of("survival")
NAMES = ["age", "ward", "days", "died"]
ODD = ["", "nan", "inf", "-1e308", "1e308", "5e-324", "0", "1", "120", "7300", "north", "south", "x" * 2000]
odd_cells = st.sampled_from(ODD) | st.floats(0, 8000).map(repr) | st.floats().map(repr)
odd_rows = st.tuples(odd_cells, odd_cells, odd_cells, st.sampled_from(["0", "1", "1", "", "2"]))


@cache
def asked():
    replay = Replay()
    make_summary(open_table(cohort(2000)), SCHEMA, PrivacyTerms(mu=3, check=False, observer=replay), "ward")
    return [exchange.query for exchange in replay.exchanges]


def ordinary_rows(count, seed):
    return [tuple(row) for row in cohort(count, seed)[NAMES].astype(str).to_numpy()]


def encoded(rows, persons=None):
    table = {name: np.array([row[place] for row in rows], object) for place, name in enumerate(NAMES)}
    table["who"] = np.array(persons or [""] * len(rows), object)
    curator = internal_curator(rows_of(open_table(table), SCHEMA, persons and "who"), Guarantee.request(mu=1))
    encode_rows(curator, SCHEMA)
    return curator._source


def test_every_kind_of_sum_is_asked():
    defined = {kind for _, kind in inspect.getmembers(queries, inspect.isclass) if issubclass(kind, Sum)}
    assert {type(query) for query in asked()} == {kind for kind in defined if not inspect.isabstract(kind)}


@settings(max_examples=30)
@given(st.lists(odd_rows, min_size=1, max_size=6), st.booleans(), st.integers(0, 2**16))
def test_adding_a_unit_adds_exactly_its_own_vector_within_the_bound(odd, by_person, seed):
    own, others = (odd + ordinary_rows(seed % 5, 1) if by_person else odd[:1]), ordinary_rows(40, seed)
    names = [f"p{row % 9}" for row in range(40)] + ["added"] * len(own)
    order = np.random.default_rng(seed).permutation(len(names))

    def totals(places):
        persons = [names[place] for place in places] if by_person else None
        return exact_totals(encoded([(others + own)[place] for place in places], persons), asked())

    sums = totals(order), totals(range(40)), totals(range(40, len(names)))
    for query, after, before, alone in zip(asked(), *sums, strict=True):
        assert np.array_equal(after - before, alone), query
        assert squared_norm(alone) <= integer_bound(query) ** 2, query


@settings(max_examples=10)
@given(st.lists(odd_rows, max_size=20))
def test_each_sum_keeps_its_stated_bound_without_the_curator(odd):
    (rows,) = encoded(ordinary_rows(100, 0) + odd).gather(lambda block: block)
    for query in asked():
        places, values = query.entries(rows)
        assert np.linalg.norm(values, axis=1).max() <= query.bound * (1 + 1e-12), query
        assert (np.diff(places) > 0).all()
        assert 0 <= places.min() <= places.max() < np.prod(query.shape)


@pytest.mark.parametrize(
    ("schema", "by", "person"),
    [
        (SCHEMA, "ward", None),
        (schema_of("survival", declared=False), "died", "who"),
        (schema_of("count", declared=False, weighted=True), "ward", None),
        (Schema(target="died", classes=[0, 1], columns={"age": {}, "cost": {}}), "died", "who"),
        (Untargeted(columns={"age": {}, "ward": {}}), None, None),
    ],
    ids=["survival", "persons", "counts", "classes", "no target"],
)
def test_neighbours_that_hear_the_same_answers_write_the_same_bytes(schema, by, person):
    rng = np.random.default_rng(0)
    for size in (0, 1, 600):
        rows = cohort(size, seed=size).astype(object)
        added = cohort(3 if person else 1).assign(who="added", ward="unheard of").astype(object)
        added[rng.choice(["age", "days", "cost"])] = rng.choice(ODD)
        script, written = [], []
        for table in (rows, pd.concat([rows, added]).sample(frac=1, random_state=0)):
            replay = Replay(script)
            terms = PrivacyTerms(epsilon=10, person=person, check=False, observer=replay)
            summary = make_summary(open_table(table), schema, terms, by)
            formats = ["a.json", "a.csv", "a.html"][: 3 if size > 1 else 2]  # charts are slow
            written.append([writer_for(name)(summary) for name in formats])
            script = replay.exchanges
        assert written[0] == written[1], size
