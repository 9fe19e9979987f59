"""A small invented table, its schema, and ways to read bytes as a table."""

import functools

import numpy as np
import pyarrow as pa

from hushtab.tables.encode import read_encoded
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.notation import Notation
from hushtab.tables.read.source import ReadOptions, open_table
from hushtab.tables.schema import Schema
from support.seeded import seeded_secrets

SCHEMA = Schema(
    target="outcome",
    classes=["no", "yes"],
    columns={"age": {"min": 0, "max": 120}, "ward": {"values": ["north", "south", "süd"]}},
)
CLEAN = "age,ward,outcome\n34,north,yes\n61.5,süd,no\n,south,no\n"
CLEAN_X = np.array([[34, 0], [61.5, 2], [np.nan, 1]])
CLEAN_Y = [1, 0, 0]


def saved(folder, content, name="table.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def opened(data, schema=SCHEMA, **options):
    return open_table(data, ReadOptions(**options), expect=[schema.target, *schema.columns])


def assert_reads_as_clean(data, **options):
    x, y = read_encoded(opened(data, **options), SCHEMA)
    np.testing.assert_array_equal(x, CLEAN_X)
    assert y.tolist() == CLEAN_Y


def rows_of(table, names=None):
    names = names or table.names
    return [
        row
        for cells in table.chunks(names)
        for row in zip(*(cells.texts(n).to_pylist() for n in names), strict=True)
    ]


@functools.cache
@seeded_secrets()
def small_release():
    """The bytes of a release in which risk climbs with age and is higher in the south."""
    from hushtab.access import PrivacyTerms
    from hushtab.release.build import make_release
    from hushtab.release.file import release_bytes

    random = np.random.default_rng(0)
    age, ward = random.integers(18, 90, 2000), random.choice(["north", "south", "süd"], 2000)
    sick = random.random(2000) < age / 130 + 0.25 * (ward == "south")
    table = open_table({"age": age, "ward": ward, "outcome": np.where(sick, "yes", "no")})
    return release_bytes(make_release(table, SCHEMA, PrivacyTerms(epsilon=8.0, holdout=0.1)))


def cells_of(texts, **notation):
    return Cells(pa.record_batch({"c": pa.array(texts, pa.string())}), Notation(**notation))
