"""Every per-row function of numbers, counts, survival times and weights, on neighbouring tables.

The queries are those that a real release asked, its holdout's included.
"""

from functools import cache, partial
from itertools import groupby
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hushtab.access import PrivacyTerms
from hushtab.audit.verify.rehearsal import Replay
from hushtab.methods.steered.refining_queries import CellSums, LineSearch
from hushtab.outcomes.number_scores import ErrorSums
from hushtab.outcomes.survival_scores import RiskLifeTables
from hushtab.privacy.clipped_sum import integer_bound
from hushtab.privacy.curator import Curator, exact_totals
from hushtab.privacy.queries import SparseSum, Sum, VectorSum
from hushtab.privacy.rows.intake import encode_rows, rows_of
from hushtab.release.build import make_release
from hushtab.release.holdout import scored_blocks
from hushtab.tables.read.source import open_table
from support.outcomes import KINDS, QUERIES, cohort, schema_of
from support.queries import squared_norm
from support.seeded import seeded_secrets

ODD = [
    "",
    "nan",
    "inf",
    "-1",
    "0",
    "1",
    "2",
    "0.5",
    "1e308",
    "-1e308",
    "5e-324",
    "yes",
    "7300",
    "1e6",
    "dead",
]
changes = st.dictionaries(st.sampled_from([*cohort(0).columns[:-1]]), st.sampled_from(ODD), max_size=4)


@cache
def released(kind):
    replay, declared = Replay(), schema_of(kind, declared=False, weighted=True)
    with seeded_secrets():
        terms = PrivacyTerms(mu=4, holdout=0.2, check=False, observer=replay, internal=True)
        release = make_release(open_table(cohort(2500)), declared, terms)
    return release, [each for each in replay.exchanges if isinstance(each.query, Sum)]


def asked_of(kind, table, person=None):
    """Runs of the release's queries, each with the table's rows as those queries saw theirs."""
    (release, exchanges), table = released(kind), open_table(table.astype(str))
    raw = rows_of(table, release.manifest.declared_schema, person)
    encode_rows(door := Curator(raw, None), release.schema)
    encoded = door._source
    sources = {"discovery": raw, "score": encoded.transform(partial(scored_blocks, release.model))}
    for stage, run in groupby((each.query for each in exchanges), lambda query: query.stage):
        yield sources.get(stage, encoded), list(run)


def totals(kind, table, person=None, chunk_rows=1000):
    with patch("hushtab.tables.read.table.CHUNK_CELLS", chunk_rows * 16):
        return [
            total for rows, queries in asked_of(kind, table, person) for total in exact_totals(rows, queries)
        ]


def test_the_releases_asked_every_query():
    asked = {type(each.query) for kind in KINDS for each in released(kind)[1]}
    assert asked >= QUERIES | {ErrorSums, RiskLifeTables, CellSums, LineSearch}


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=8)
@given(st.lists(changes, min_size=1, max_size=3), st.booleans(), st.integers(0, 2**16))
def test_adding_a_row_or_a_person_adds_exactly_its_own_vector_within_the_bound(kind, odd, by_person, seed):
    others, person = cohort(40, seed), "who" if by_person else None
    own = pd.concat(
        [cohort(1, seed + 1).assign(who="new", **change) for change in (odd if by_person else odd[:1])]
    )
    together = pd.concat([others.astype(str), own.astype(str)]).sample(frac=1, random_state=seed)
    sums = totals(kind, together, person, 17), totals(kind, others, person), totals(kind, own, person)
    for asked, after, before, alone in zip(released(kind)[1], *sums, strict=True):
        assert np.array_equal(after - before, alone), asked.query
        assert squared_norm(alone) <= integer_bound(asked.query) ** 2, asked.query


@pytest.mark.parametrize("kind", KINDS)
def test_each_query_keeps_its_stated_bound_without_the_curator(kind):
    table, rng = cohort(600, 1).astype(str), np.random.default_rng(0)
    table = table.mask(
        rng.random(table.shape) < 0.15, pd.DataFrame(rng.choice(ODD, table.shape), columns=table.columns)
    )
    for source, queries in asked_of(kind, table):
        (rows,) = source.gather(lambda block: block)
        for query in queries:
            if isinstance(query, VectorSum | SparseSum):
                values = query.vectors(rows) if isinstance(query, VectorSum) else query.entries(rows)[1]
                assert np.linalg.norm(values, axis=1).max() <= query.bound * (1 + 1e-5), query
            else:
                left, right = query.factors(rows)
                squared = (right**2).sum(axis=1) if isinstance(right, np.ndarray) else right.squared_norms
                assert ((left**2).sum(axis=1) * squared).max() <= query.bound**2 * (1 + 1e-4), query
