"""Whether `evaluate` can be believed: `python benchmarks/evaluation.py [TABLES]`.

First, how often its 95% intervals hold the truth, on invented rows. Then, given a folder of tables with their
schemas, how often it reports a shift that is not there, and how often it finds one that is.
"""

import sys
from pathlib import Path

import numpy as np

from hushtab import Schema
from hushtab.analysis.evaluation.shift import BinCounts, shifts
from hushtab.methods.steered.method import Steered
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.encode import layout_of, read_encoded
from hushtab.tables.read.source import open_table

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.validation import CASES, coverage

REPEATS, POPULATION, SPLITS = 500, 500_000, 4
DESIGNS = {
    "100 rows": (100, {}),
    "1,000 rows": (1000, {}),
    "300 weighted people, 3 rows each": (300, {"weighted": True, "copies": 3}),
}


def show_coverage():
    print("| Case |", *(f"{name} |" for name in DESIGNS))
    for case in CASES:
        cells = []
        for rows, design in DESIGNS.values():
            found = coverage(case, rows, REPEATS, POPULATION, **design)
            worst = min(found, key=found.get)
            cells.append(f"{np.mean([*found.values()]):.0%}; {found[worst]:.0%} for `{worst}` |")
        print(f"| {case} |", *cells, flush=True)


def shifted(model, schema, x):
    (counts := BinCounts(model.binning)).add(x, np.ones(len(x)))
    return {shift.column for shift in shifts(model, schema, counts, len(x)) if shift.shifted}


def alarms(path, epsilon):
    """For each split: whether the test rows raise any alarm, and whether a number's upper half does."""
    schema = Schema.load(path)
    x, y = read_encoded(open_table(path.with_name(path.name.replace(".schema.json", ".csv.gz"))), schema)
    numbers = [j for j, c in enumerate(schema.columns.values()) if c.values is None]
    numbers = [j for j in numbers if np.mean(x[:, j] > np.nanmedian(x[:, j])) > 0.35]
    for split in range(SPLITS):
        rng, mu = np.random.default_rng(split), Guarantee.request(epsilon=epsilon).mu
        test, train = np.split(rng.permutation(len(y)), [len(y) // 4])
        model = Steered().fit(
            SimulatedCurator(x[train], y[train], mu, rng.standard_normal), layout_of(schema)
        )
        found = np.nan
        if numbers:
            column = rng.choice(numbers)
            upper = x[test][x[test, column] > np.nanmedian(x[:, column])]
            found = list(schema.columns)[column] in shifted(model, schema, upper)
        yield bool(shifted(model, schema, x[test])), found


show_coverage()
for epsilon in (1, 10) if sys.argv[1:] else ():
    trials = [
        each for path in sorted(Path(sys.argv[1]).glob("*.schema.json")) for each in alarms(path, epsilon)
    ]
    false, found = np.nanmean(np.array(trials, float), axis=0)
    print(f"| {epsilon} | {len(trials)} | {false:.0%} | {found:.0%} |", flush=True)
