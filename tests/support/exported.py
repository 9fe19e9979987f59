"""Releases with every outcome and every kind of term, and rows that try each way of reading a value."""

import datetime as dt
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hushtab import Schema
from hushtab.estimator import estimator_for
from hushtab.models import terms
from hushtab.release.file import read_release, release_bytes
from support.cli import hushtab
from support.engines import FLAGS, read_predictions
from support.outcomes import KINDS, cohort, schema_of
from support.seeded import seeded_secrets

STORED = Path(__file__).parents[1] / "release" / "fixtures"
OLD = [f"format-{name}" for name in ("1-steered", "1-discovered", "1-neighbourhood", "2-waves", "3-measured")]
NAMES = [*OLD, *KINDS, "two classes", "pooled two classes", "hostile"]
TIMES = "0,365,1e3,9000"

ATTACKS = [
    "x'); DROP TABLE data; --",
    'say "hi" */ /* \\',
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(1)> <!--",
    "`); stop('no') # %s {{7*7}} $1 :a ?",
    "=1+1",
    "__proto__",
    "\u00e9\u4e2d\U0001f600\u202e",
]
_AWKWARD = ["two\nlines\r-- x", "select", "hush_0", "raw_0", "probabilities"]
_TOWNS = [
    "s\u00fcd",
    "c\u00f4te d'ivoire",
    "strasse",
    "\u0440\u043e\u0441\u0442\u043e\u0432-\u043d\u0430-\u0434\u043e\u043d\u0443",
    "a",
    "A",
    "none",
    "7",
    "-1.5",
]
_RESPELT = [
    "S\u00dcD",
    " S\u00fcd\t",
    "C\u00f4te\u00a0 d\u2019Ivoire",
    "Stra\u00dfe",
    _TOWNS[3].upper(),
    " A ",
    "None",
    "007",
    "7.0",
    "-1.50",
]
_HOSTILE = {
    ATTACKS[0]: {"values": ATTACKS},
    ATTACKS[1]: {"values": _TOWNS, "buckets": 1},
    ATTACKS[2]: {"values": [False, True]},
    ATTACKS[3]: {"values": [1, 2, 30]},
    ATTACKS[4]: {"values": [0.1, 1, 2.5]},
    ATTACKS[5]: {"values": ["no", "yes"]},
    ATTACKS[6]: {"min": -1e-9, "max": 1e-9},
    ATTACKS[7]: {"min": -100, "max": 100, "missing": [-99, "refused"]},
    _AWKWARD[0]: {"min": 0, "max": 1e30},
    _AWKWARD[1]: {"min": "1950-01-01", "max": "2030-01-01", "missing": ["1960-01-01"]},
    _AWKWARD[2]: {"values": ["north"], "buckets": 7},
    _AWKWARD[3]: {"values": [], "buckets": 1},
    _AWKWARD[4]: {"min": 0, "max": 1},
}
HASHED = _AWKWARD[2]


def release_file(name, folder):
    (path := folder / "model.hush").write_bytes(_release_bytes(name))
    return path


@cache
def _release_bytes(name, seed=0):
    if name in OLD:
        return (STORED / f"{name}.hush").read_bytes()
    if name.startswith(
        "pooled "
    ):  # it holds each site's corrections, and so several sets of Fourier features
        with TemporaryDirectory() as folder:
            sites = [Path(folder, f"site-{site}.hush") for site in (0, 1)]
            for site, path in enumerate(sites):
                path.write_bytes(_release_bytes(name.removeprefix("pooled "), site))
            outcome = hushtab("pool", *sites, "-o", pooled := Path(folder, "all.hush"))
            assert outcome.code == 0, outcome.err
            return pooled.read_bytes()
    table, rng = cohort(1500, seed), np.random.default_rng(seed)
    if name == "hostile":
        schema = Schema(target="y\n*/ </title>", classes=ATTACKS[:2], columns=_HOSTILE)
        table = pd.DataFrame({n: _drawn(c, len(table), rng) for n, c in schema.columns.items()})
        table[schema.target] = np.where(table[ATTACKS[7]] > rng.normal(0, 30, len(table)), *ATTACKS[:2])
    elif name == "two classes":
        schema = schema_of("number").changed(target="died", outcome=None, classes=[0, 1])
    else:
        schema = schema_of(name)
    with seeded_secrets(), warnings.catch_warnings(action="ignore"):
        release = estimator_for(schema.kind)(schema=schema, check=False).fit(table)._release
    corrections = _corrections(release.model, rng, is_mirrored=name == "two classes")
    return release_bytes(replace(release, model=replace(release.model, corrections=corrections)))


def _drawn(column, rows, rng):
    if column.type == "category":
        return rng.choice(np.array([*column.values, "other"], object), rows)
    values = rng.uniform(column.low, column.high, rows)
    return values.astype("datetime64[s]") if column.type == "date" else values


def _corrections(model, rng, is_mirrored):
    """A fit of so few rows has none. These read every column, wrap round, pass their bound and often tie."""
    columns, width = tuple(range(len(model.binning.columns))), model.outcome.width

    def tables(size, dtype):
        return tuple(
            rng.integers(np.iinfo(dtype).max + 1, size=(model.binning.count(j), size), dtype=dtype)
            for j in columns
        )

    def by_class(values):
        return np.vstack([-values[1], values[1]]) if is_mirrored else values

    def histogram(grids, size):
        sums = np.vstack([by_class(rng.normal(0, 5, (width, grids * size))), rng.normal(9, 9, grids * size)])
        sums[:-1, 0] *= 1000
        return terms.ResidualHistogram(
            terms.Grids(columns, tables(grids, np.uint16), size), sums, 3.0, 0.7, 0.9
        )

    weights = by_class(rng.integers(-2, 3, (width, 14)) / 8).T
    return histogram(7, 32), histogram(2, 51), terms.FourierFeatures(columns, tables(7, np.uint8), weights)


def trying_rows(model, hashes=True):
    """Every bin edge and the value just below it, values out of range, and every level, also respelt."""
    release, rng, columns = read_release(model), np.random.default_rng(1), {}
    schema = release.schema
    for (name, column), edges in zip(schema.columns.items(), release.model.binning.columns, strict=True):
        if column.type == "category":
            columns[name] = _levels(column, hashes or column.buckets < 2)
        elif column.type == "date":
            seconds = [*np.ceil(edges), *np.ceil(edges) - 1, -5e9, 5e9, -315_619_200]  # the last is 1960
            columns[name] = [dt.datetime(1970, 1, 1) + dt.timedelta(seconds=int(each)) for each in seconds]
        else:
            odd = [column.low, column.high, -1e300, 1e300, -99, 0, np.inf, -np.inf, np.nan]
            columns[name] = np.r_[edges, np.nextafter(edges, -np.inf), odd].tolist()
    if schema.outcome and schema.outcome.exposure:
        columns[schema.outcome.exposure] = [0.0, 0.5, 1.0, 40.0, -1.0, np.inf]
    count = max(map(len, columns.values())) + 1
    arrays = {}
    for name, values in columns.items():
        cycled = [[*values, None][k % (len(values) + 1)] for k in rng.permutation(count)]
        arrays[name] = pa.array(
            [*cycled, None], pa.timestamp("s") if isinstance(values[0], dt.datetime) else None
        )
    return pa.table(arrays)


def _levels(column, with_unknown):
    values = column.values
    if values == ["no", "yes"] or (values and isinstance(values[0], bool)):
        return [False, True]
    if values and not isinstance(values[0], str):
        return [*values, 99, *(float(np.float32(each)) for each in values if isinstance(each, float))]
    unknown = [*_RESPELT, *ATTACKS, "x" * 55, "y" * 56, "z" * 200, "\u00e9t\u00e9"] if with_unknown else []
    return [*values, *(f" {each.upper()}" for each in values), "", " ", "NA", "Unknown", *unknown]


def predicted(model, rows, *flags):
    """By the command, from a typed file. The extra column keeps a blank row from being skipped."""
    table, output = model.with_name("rows.parquet"), model.with_name("predicted.csv")
    pq.write_table(rows.append_column("row", pa.array(range(len(rows)))), table)
    outcome = hushtab("predict", model, table, "--no-check", "-o", output, *flags)
    assert outcome.code == 0, outcome.err
    return read_predictions(output)


def exported(model, engine, *flags):
    """The file, and what the command said."""
    path = model.with_name(f"exported.{engine}")
    outcome = hushtab("export", model, *FLAGS[engine], "-o", path, *flags)
    assert outcome.code == 0, outcome.err
    return path, " ".join(outcome.err.split())
