"""Vectors that are looked up give the very integers of the same vectors written out."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hushtab.methods.steered import features
from hushtab.methods.steered.method import Steered
from hushtab.privacy import curator, rowwise
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.one_hot import LookupTables, LookupVectors, OneHot
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.rowwise import RowVectors
from hushtab.tables.layout import Layout, Levels, Range

shapes = st.lists(st.tuples(st.integers(1, 40), st.integers(0, 9)), min_size=1, max_size=6)


@given(
    shapes, st.integers(1, 60), st.integers(1, 5), st.sampled_from([3, 600, 32_767]), st.integers(0, 2**16)
)
def test_every_product_has_the_same_bits(shapes, rows, others, largest, seed):
    rng = np.random.default_rng(seed)
    *tables, stored = (rng.integers(-largest, largest, each, np.int16) for each in [*shapes, (rows, others)])
    codes = np.array([rng.integers(len(table), size=rows) for table in tables])
    written = np.hstack([*(table[each] for table, each in zip(tables, codes, strict=True)), stored])
    size, whole = written.shape[1], RowVectors(written)
    weights, scale = rng.normal(0, 100, (size, 3)), rng.lognormal(-2, 2, size)
    left, kept = rng.integers(-(2**20), 2**20, (rows, 2)).astype(float), rng.random(rows) < 0.5
    chosen = rng.permutation(size)[: size // 2]

    def products(vectors):
        return [
            vectors.in_units,
            vectors.columns(chosen),
            vectors.times(weights),
            vectors.times(weights[:, :1] * [1, -1]),
            vectors.scaled_by(scale).squared_norms_in_units,
            *(vectors.weighted_sum(left, some) for some in (slice(None), slice(1, 7), kept)),
        ]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rowwise, "_CELLS_IN_CACHE", 64)
        for vectors in (LookupVectors(LookupTables(tables), codes, stored), RowVectors(written)):
            for seen, expected in zip(products(vectors), products(whole), strict=True):
                assert np.array_equal(seen, expected)


def test_a_stray_code_stays_within_its_group():
    codes = np.array([[-1, 0], [2, 7], [2**31, -(2**31)]])
    assert OneHot(codes, np.array([2, 3])).in_units.tolist() == [[0, 1, 1, 0, 0], *[[0, 1, 0, 0, 1]] * 2]


@pytest.mark.parametrize("classes", [2, 3])
def test_every_sum_of_a_fit_is_the_same_either_way(classes, monkeypatch):
    rng, totals, compared = np.random.default_rng(0), curator.exact_totals, set()
    x = np.column_stack([rng.random((3000, 3)), rng.integers(4, size=3000)])
    y = (classes * x[:, 0] * x[:, 1] + rng.random(3000)).astype(int).clip(max=classes - 1)
    x[rng.random(x.shape) < 0.05] = np.nan

    def both_ways(_, queries):
        ways = []
        for rows in (0, len(x) + 1):
            monkeypatch.setattr(features, "_LOOKUP_ROWS", rows)
            ways.append(totals(LocalRows.of_arrays(x, y), queries))
        assert all(map(np.array_equal, *ways))
        compared.update(type(query).__name__ for query in queries)
        return ways[0]

    monkeypatch.setattr(curator, "exact_totals", both_ways)
    monkeypatch.setattr(features, "_LOOKUP_FEATURES_A_COLUMN", 0)
    asked = curator.Curator(LocalRows.of_arrays(x, y), Guarantee.request(mu=1))
    Steered().fit(asked, Layout((*[Range(0, 1)] * 3, Levels(4)), classes=classes))
    assert {"Gradient", "Probe", "WeightedGram", "ResidualGradient"} <= compared
