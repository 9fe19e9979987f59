"""A release depends on the rows only through noisy answers: replayed, they give the same bytes."""

import itertools

import numpy as np
import pandas as pd
import pytest

from hushtab import InputError, Schema
from hushtab.access import PrivacyTerms
from hushtab.audit.verify.rehearsal import Replay
from hushtab.methods.registry import METHODS
from hushtab.release.build import make_release
from hushtab.release.file import release_bytes
from hushtab.tables.read.source import open_table
from support.outcomes import KINDS, cohort, schema_of
from support.patients import SCHEMA, patients

BLOCK = 256  # rows, of a chunk as read and of a block as stored
SIZES = [0, 1, BLOCK - 1, BLOCK, BLOCK + 1, 2 * BLOCK - 1, 2 * BLOCK]
ODD_CELLS = [
    None,
    "",
    "#SPILL!",
    "1e999",
    -1e300,
    float("nan"),
    True,
    "2024-01-31",
    "\0",
    "x" * 5000,
    40.5,
    "north",
]
OPTIONS = {"tabpate": {"teachers": 4, "max_queries": 20, "max_answers": 20}}
UNDECLARED = Schema(target="outcome", columns={"age": {}, "ward": {}})


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("hushtab.privacy.rows.blocks._CELLS_PER_BLOCK", 0)
    monkeypatch.setattr("hushtab.tables.read.table.CHUNK_CELLS", 16 * BLOCK)


def neighbours(rng, size, by_person):
    """A table, and the same with one more unit, whose rows are odd and lie anywhere."""
    rows = patients(size, seed=size).assign(who=[f"p{row // 2}" for row in range(size)]).to_numpy().tolist()
    more = list(rows)
    for _ in range(rng.choice([1, 2, BLOCK + 1]) if by_person else 1):
        cells = [ODD_CELLS[rng.integers(len(ODD_CELLS))] for _ in range(2)]
        more.insert(rng.integers(len(more) + 1), [*cells, rng.choice(["no", "yes", "yes", None]), "added"])
    return [
        {
            name: np.array([row[place] for row in table], object)
            for place, name in enumerate(["age", "ward", "outcome", "who"])
        }
        for table in (rows, more)
    ]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("holdout", "person", "schema"),
    list(itertools.product([None, 0.1], [None, "who"], [SCHEMA, UNDECLARED])),
    ids=lambda value: ("schema" if value is SCHEMA else "no schema") if isinstance(value, Schema) else None,
)
def test_neighbours_that_hear_the_same_answers_write_the_same_bytes(method, holdout, person, schema):
    rng = np.random.default_rng([METHODS.index(method), bool(holdout), bool(person), schema is SCHEMA])
    for size in SIZES if method == "steered" else rng.choice(SIZES, 2, replace=False):
        script, written = [], []
        for table in rng.permutation(neighbours(rng, size, person is not None)):
            replay = Replay(script)
            terms = PrivacyTerms(epsilon=10, person=person, holdout=holdout, check=False, observer=replay)
            try:
                release = make_release(open_table(table), schema, terms, method, OPTIONS.get(method))
                written.append(release_bytes(release))
            except InputError as refusal:  # by the noisy counts of labels, which are replayed too
                written.append(str(refusal))
            script = replay.exchanges
        assert isinstance(written[0], bytes) or (size <= 1 and schema is UNDECLARED)
        assert written[0] == written[1], size


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("person", "declared"), [(None, True), ("who", False)])
def test_so_do_the_other_outcomes_with_weights(kind, person, declared):
    rng = np.random.default_rng([KINDS.index(kind), declared])
    for size in (0, 1, BLOCK, 2 * BLOCK - 1):
        rows = cohort(size, seed=size).astype(object)
        more = pd.concat([rows, cohort(2 if person else 1).assign(who="added").astype(object)])
        more.iloc[size:, rng.integers(more.shape[1] - 1)] = ODD_CELLS[rng.integers(len(ODD_CELLS))]
        script, written = [], []
        for table in (rows, more.sample(frac=1, random_state=0)):
            replay = Replay(script)
            terms = PrivacyTerms(epsilon=10, person=person, holdout=0.2, check=False, observer=replay)
            schema = schema_of(kind, declared=declared, weighted=True)
            written.append(release_bytes(make_release(open_table(table), schema, terms)))
            script = replay.exchanges
        assert written[0] == written[1], size
