"""How often `predict` refuses like rows, and real mistakes: `python benchmarks/misfits.py FOLDER...`.

A folder holds NAME.csv.gz beside NAME.schema.json, of which only the columns' names are used. Each trial
samples some rows and columns of one such table, or of an invented one, and discovers them through the real
curator. The noise is drawn by NumPy, for speed. A mistake is made in one column at a time.
"""

import argparse
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from hushtab import Schema
from hushtab.preprocess.discovery.discover import discover
from hushtab.privacy import noise
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.rows.intake import rows_of
from hushtab.tables.check.diagnostics import Diagnostics
from hushtab.tables.check.misfits import misfits
from hushtab.tables.read.source import open_table

ROWS, EPSILONS, MOST_COLUMNS = (100, 5000), (0.3, 10), 10
SIGNALS = 100, 400  # part the results: rows times mu, for each root column
FEWEST, BATCH = 5, 25  # as in `predict`; and the rows of a small table to predict


def invented(rng, rows=ROWS[1]):
    normal, share = rng.standard_normal((4, rows)), rng.random((3, rows))
    columns = {
        "normal": normal[0],
        "negative": normal[1] - 0.5,
        "skewed": np.exp(3 + 2 * normal[2]),
        "sparse": np.where(share[0] < 0.2, 50 * normal[3], np.nan),
        "share": share[1],
        "per cent": (100 * share[2]).round(1),
        "age": rng.integers(18, 90, rows),
        "count": rng.poisson(1.5, rows),
        "ward": rng.choice(list("abcde"), rows, p=[0.35, 0.25, 0.2, 0.1, 0.1]),
        "flag": rng.integers(2, size=rows),
    }
    return pd.DataFrame(columns)


def public(folders):
    for path in sorted(path for folder in folders for path in folder.glob("*.schema.json")):
        rows = pd.read_csv(path.with_name(path.name.replace(".schema.json", ".csv.gz")), low_memory=False)
        yield rows[list(Schema.load(path).columns)]


def diagnosed(rows, columns):
    table = open_table(rows)
    diagnostics = Diagnostics(columns, table.notation)
    for cells in table.chunks(list(columns)):
        diagnostics.add(cells)
    return diagnostics


def verdicts(diagnostics, found):
    """By column, for those that misfit."""
    names = {repr(seen.name): seen.name for seen in diagnostics.columns}
    told = sorted(misfits(diagnostics, found.coverage, FEWEST), key=lambda misfit: misfit.is_sure)
    return {
        name: "refused" if misfit.is_sure else "warned"
        for misfit in told
        for quoted, name in names.items()
        if quoted in misfit.problem
    }


def mistakes(rows, columns):
    """Each kind of mistake, and the columns that it can be made in, with it made."""
    numbers = rows[[name for name, column in columns.items() if column.type == "number"]]
    numbers = numbers.select_dtypes("number")
    per_cents = numbers.loc[:, (numbers.median() > 4) & (numbers.abs().max() < 100)]
    named = [name for name, column in columns.items() if column.values and column.buckets <= 1]
    yield "A thousand times too large", 1000 * numbers.loc[:, (numbers.abs() > 0).mean() > 0.9]
    yield "Fractions for per cents", per_cents.loc[:, per_cents.count() > 0.5 * len(rows)] / 100
    yield "Other levels", rows[named].dropna(axis=1).astype(str) + " other"


def trial(source, rng):
    """The band of signal, the kind of table, and the verdict: on a whole table, or a mistaken column."""
    count, epsilon = (np.exp(rng.uniform(*np.log(ends))) for ends in (ROWS, EPSILONS))
    width = rng.integers(1, min(MOST_COLUMNS, source.shape[1]) + 1)
    source = source.sample(width, axis=1, random_state=rng)
    rows = source.sample(min(int(count), len(source)), random_state=rng)
    schema = Schema(target="outcome?", classes=[0, 1], columns={name: {} for name in rows})
    guarantee = Guarantee.request(epsilon=epsilon, discovers_keys=True)
    found = discover(Curator(rows_of(open_table(rows.assign(**{"outcome?": 0})), schema), guarantee), schema)
    columns, signal = found.schema.columns, len(rows) * guarantee.mu / width**0.5
    band = int(np.searchsorted(SIGNALS, signal))
    for kind, own in (("Its own table", rows), ("A few like rows", source.sample(BATCH, random_state=rng))):
        if own[list(columns)].notna().any(axis=None):
            said = verdicts(diagnosed(own, columns), found).values()
            yield band, kind, min(said, default="passed", key=["refused", "warned"].index)
    for kind, wrong in mistakes(rows[:200], columns):
        if wrong.shape[1]:
            said = verdicts(diagnosed(wrong, {name: columns[name] for name in wrong}), found)
            yield from ((band, kind, said.get(name, "passed")) for name in wrong)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--trials", type=int, default=2000)
    asked, rng = parser.parse_args(), np.random.default_rng(0)
    tables, counts = list(public(asked.folders)), Counter()

    def add_noise(totals, scale):
        return totals + np.rint(rng.normal(0, scale, np.shape(totals))).astype(np.int64)

    with patch.object(noise, "add_noise", add_noise):
        for k in range(asked.trials):
            counts.update(trial(tables[k // 2 % len(tables)] if tables and k % 2 else invented(rng), rng))
    print("| Table | Signal | Cases | Refused | Warned |\n|---|---|--:|--:|--:|")
    bands = f"under {SIGNALS[0]}", f"{SIGNALS[0]} to {SIGNALS[1]}", f"over {SIGNALS[1]}"
    for kind in dict.fromkeys(kind for _, kind, _ in counts):
        for band, name in enumerate(bands):
            refused, warned, passed = (counts[band, kind, each] for each in ("refused", "warned", "passed"))
            print(f"| {kind} | {name} | {refused + warned + passed:,} | {refused:,} | {warned:,} |")


if __name__ == "__main__":
    main()
