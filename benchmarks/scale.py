"""Measure the time and memory of `hushtab release` on large files, beside scikit-learn's boosting.

python benchmarks/scale.py [--rows 1000000,10000000] [--formats parquet,csv] [--boosting] [--folder DIR]

With --persons, one person owns half of the rows. The others have 5 on average, spread over the whole file.

Every run is a process of its own on one thread, start-up, the owner's check and reading included.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

from hushtab import Schema, load

GROUP_ROWS = 100_000
WARDS = [f"ward {number}" for number in range(12)]
COLUMNS = (
    {f"decimal{n}": {"min": 0, "max": 500} for n in range(8)}
    | {f"whole{n}": {"min": 0, "max": 200} for n in range(6)}
    | {f"ward{n}": {"values": WARDS} for n in range(6)}
)
SCHEMA = Schema(target="outcome", classes=["no", "yes"], columns=COLUMNS)
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def invented_rows(seed: int) -> pa.Table:
    """Twenty columns, 2% missing, and a label with curved effects and interactions."""
    fixed, random = np.random.default_rng(0), np.random.default_rng([1, seed])
    z = random.standard_normal((14, GROUP_ROWS))
    z[1:] += 0.4 * z[:-1]
    wards = random.integers(0, len(WARDS), (6, GROUP_ROWS))
    logits = fixed.normal(0, 0.3, 14) @ z + np.sin(2 * z[0]) + 0.5 * z[1] * z[9] - 0.4 * np.abs(z[3])
    logits += np.take_along_axis(fixed.normal(0, 0.3, (6, len(WARDS))), wards, 1).sum(axis=0)
    values = [
        *(50 * np.exp(0.3 * z[:8])).round(3),
        *np.rint(60 + 10 * z[8:]).astype(np.int64),
    ]
    columns = [pa.array(column, mask=random.random(GROUP_ROWS) < 0.02) for column in [*values, *wards]]
    columns[14:] = [pa.array(WARDS).take(codes) for codes in columns[14:]]
    outcome = np.where(logits + random.logistic(size=GROUP_ROWS) > 0, "yes", "no")
    return pa.table([*columns, pa.array(outcome)], [*COLUMNS, "outcome"])


def write_table(path: Path, rows: int, persons: bool) -> None:
    def group(start: int) -> pa.Table:
        table = invented_rows(1 + start).slice(0, rows - start)
        if not persons:
            return table
        numbers = (
            np.random.default_rng([2, start]).integers(-(rows // 10), rows // 10, len(table)).clip(min=0)
        )
        return table.append_column("patient", pa.array(numbers + 10**8).cast(pa.string()))

    draft, columns = path.with_name("draft"), group(0).schema
    if path.suffix == ".csv":
        writer = csv.CSVWriter(draft, columns, write_options=csv.WriteOptions(quoting_style="none"))
    else:
        writer = parquet.ParquetWriter(draft, columns)
    with writer:
        for start in range(0, rows, GROUP_ROWS):
            writer.write_table(group(start))
    draft.rename(path)


def measure(label: str, *command: object) -> None:
    """A child starts with its parent's peak memory, so this process is kept smaller than any release."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, command)], env=os.environ | ONE_THREAD) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{label} failed.")
    seconds, wall = usage.ru_utime + usage.ru_stime, time.perf_counter() - start
    print(f"{label}: {seconds:.1f} CPU s, {wall:.1f} s, {usage.ru_maxrss * 1024 / 1e9:.2f} GB", flush=True)


def boost(path: Path) -> None:
    categories = {name: "category" for name in COLUMNS if "ward" in name}
    train, test = (
        rows.to_pandas().astype(categories) for rows in (parquet.read_table(path), invented_rows(0))
    )
    X, y = train[list(COLUMNS)], train["outcome"] == "yes"
    start = time.process_time()
    model = HistGradientBoostingClassifier(random_state=0).fit(X, y)
    seconds = time.process_time() - start
    auc = roc_auc_score(test["outcome"], model.predict_proba(test[list(COLUMNS)])[:, 1])
    print(f"HistGradientBoosting, fit alone: {seconds:.1f} CPU s, {model.n_iter_} trees, AUC {auc:.4f}")


def release(data: Path, folder: Path, more: list[str]) -> None:
    schema, model = folder / "schema.json", folder / "model.hush"
    SCHEMA.save(schema)
    model.unlink(missing_ok=True)
    arguments = [data, "--schema", schema, "--epsilon", 1, "-o", model, *more]
    measure(f"release {data.name}", "-m", "hushtab", "release", *arguments)
    test = invented_rows(0)
    print(f"  AUC {roc_auc_score(test['outcome'].to_pylist(), load(model).predict_proba(test)[:, 1]):.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other flags go to hushtab release.")
    parser.add_argument("--rows", default="1000000,10000000")
    parser.add_argument("--formats", default="parquet,csv")
    parser.add_argument("--boosting", action="store_true", help="also fit boosting at the first size")
    parser.add_argument("--persons", action="store_true", help="release by person")
    parser.add_argument("--folder", type=Path, help="keeps the invented tables for the next run")
    given, more = parser.parse_known_args()
    more += ["--person", "patient"] if given.persons else []
    os.environ.pop("HUSHTAB_LEDGER", None)  # invented rows must not be charged to a real budget
    with ExitStack() as stack:
        folder = given.folder or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(parents=True, exist_ok=True)

        def table(rows: str, ending: str) -> Path:
            if not (path := folder / f"{rows}{'-persons' * given.persons}.{ending}").exists():
                write_table(path, int(rows), given.persons)
            return path

        for rows in given.rows.split(","):
            for ending in given.formats.split(","):
                release(table(rows, ending), folder, more)
        if given.boosting:
            with threadpool_limits(1):
                boost(table(given.rows.split(",")[0], "parquet"))


if __name__ == "__main__":
    main()
