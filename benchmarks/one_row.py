"""Time the prediction of one row in Python, beside LightGBM's, in CPU milliseconds.

python benchmarks/one_row.py [--columns 20,1000]

A quarter of the invented columns are categories. The odd row has a number out of range, and so a warning.
"""

import argparse
import os
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from threadpoolctl import threadpool_limits

from hushtab import PrivateClassifier, Schema

CELLS, REPEATS = 1_000_000, 30
LEVELS = ["north", "south", "east", "west"]


def milliseconds(work: Callable[[], object]) -> float:
    work()
    start = time.process_time()
    for _ in range(REPEATS):
        work()
    return 1000 * (time.process_time() - start) / REPEATS


def measure(columns: int) -> None:
    random, rows = np.random.default_rng(0), CELLS // columns
    z = random.standard_normal((columns - columns // 4, rows))
    numbers = {f"number{n}": (50 + 8 * values).round(2) for n, values in enumerate(z)}
    wards = {f"ward{n}": random.choice(LEVELS, rows) for n in range(columns // 4)}
    X, y = pd.DataFrame(numbers | wards), np.sin(2 * z[0]) + z[1] * z[2] + z[3] > random.logistic(size=rows)
    declared = {name: {"min": 0, "max": 100} for name in numbers} | {
        name: {"values": LEVELS} for name in wards
    }
    model = PrivateClassifier(epsilon=1, schema=Schema(target="y", classes=[False, True], columns=declared))
    model.fit(X, y)
    coded = X.astype(dict.fromkeys(wards, "category"))
    peer = LGBMClassifier(n_jobs=1, verbose=-1).fit(coded[:300], y[:300])
    records = X[:1].to_dict("records")
    forms = {
        "frame": X[:1],
        "dict": records,
        "array": X[:1].to_numpy(),
        "odd": [records[0] | {"number0": 101}],
    }
    times = {name: milliseconds(partial(model.predict_proba, row)) for name, row in forms.items()}
    times["LightGBM, frame"] = milliseconds(partial(peer.predict_proba, coded[:1]))
    print(
        f"{columns} columns: " + "; ".join(f"{name} {each:.2f}" for name, each in times.items()), flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", default="20,1000")
    os.environ.pop("HUSHTAB_LEDGER", None)  # invented rows must not be charged to a real budget
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        for columns in parser.parse_args().columns.split(","):
            measure(int(columns))


if __name__ == "__main__":
    main()
