"""Time a fit at epsilon 1 on a large pandas frame, with the owner's check, beside LightGBM's defaults.

python benchmarks/in_memory.py [--rows 1000000] [--threads 1,2] [--repeats 1]

The table is scale.py's. LightGBM is handed its categories already coded, and runs on one thread.
"""

import argparse
import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import pyarrow as pa
from lightgbm import LGBMClassifier
from scale import COLUMNS, GROUP_ROWS, SCHEMA, WARDS, invented_rows
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from hushtab import PrivateClassifier


def report(label: str, fit: Callable[[], Any], X: pd.DataFrame, y: pd.Series) -> None:
    cpu, wall = time.process_time(), time.perf_counter()
    model = fit()
    cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
    auc = roc_auc_score(y, model.predict_proba(X)[:, 1])
    print(f"{label}: {cpu:.1f} CPU s, {wall:.1f} s, AUC {auc:.4f}", flush=True)


def coded(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[list(COLUMNS)].astype(
        {name: pd.CategoricalDtype(WARDS) for name in COLUMNS if "ward" in name}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--threads", default="1,2")
    parser.add_argument("--repeats", type=int, default=1)
    given = parser.parse_args()
    os.environ.pop("HUSHTAB_LEDGER", None)  # invented rows must not be charged to a real budget
    groups = [invented_rows(1 + start) for start in range(0, given.rows, GROUP_ROWS)]
    train, test = pa.concat_tables(groups).slice(0, given.rows).to_pandas(), invented_rows(0).to_pandas()
    for threads in given.threads.split(",") * given.repeats:
        with threadpool_limits(int(threads)):
            fit = partial(PrivateClassifier(epsilon=1, schema=SCHEMA).fit, train)
            report(f"steered, threads: {threads}", fit, test, test["outcome"])
    with threadpool_limits(1):
        fit = partial(LGBMClassifier(n_jobs=1, verbose=-1).fit, coded(train), train["outcome"] == "yes")
        report("LightGBM", fit, coded(test), test["outcome"])


if __name__ == "__main__":
    main()
