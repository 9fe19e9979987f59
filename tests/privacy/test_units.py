"""Parallel composition needs each unit's draws to be independent of the others', and of each other."""

import numpy as np
import pytest
from scipy.stats import chisquare

from hushtab.privacy.rows.units import person_units, row_units

CELLS = 8


def cells_of(units, field):
    """The high bits, which decide a side, and the low ones, which decide a teacher or a shard."""
    draws = units[field].astype(np.int64)
    return [draws % CELLS] if field == "shard" else [draws % CELLS, draws * CELLS >> 32]


def are_independent(first, second):
    return chisquare(np.bincount(first * CELLS + second, minlength=CELLS**2)).pvalue > 1e-6


@pytest.mark.parametrize(
    ("draw", "fields"),
    [
        (lambda secret: row_units(2, secret, "a block"), ["side", "lot"]),
        (lambda secret: person_units(np.arange(2), secret), ["side", "lot", "shard"]),
    ],
    ids=["rows", "persons"],
)
def test_no_draw_follows_from_a_neighbours_or_from_another_of_its_own(draw, fields):
    units = np.array([draw(number.to_bytes(32)) for number in range(1000)])  # [secrets, 2]
    for field in fields:
        for cells in cells_of(units, field):
            assert are_independent(cells[:, 0], cells[:, 1]), field
            for other in set(fields) - {field}:
                assert are_independent(cells[:, 0], cells_of(units, other)[-1][:, 0]), (field, other)
