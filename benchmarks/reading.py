"""Measure the CPU time and peak memory of reading tables, and show that `predict` streams. For Linux.

python benchmarks/reading.py [--rows 4000000]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from hushtab import PrivateClassifier
from hushtab.tables.check.owner import check_table
from hushtab.tables.encode import encode_features
from hushtab.tables.labels import labels_of
from hushtab.tables.read.source import open_table
from hushtab.tables.schema import Column, Schema

BLOCK_ROWS = 40_000
# A child's own peak: getrusage would report its parent's, if that is larger.
PREDICT = """
import sys, time
from hushtab.cli.main import run
assert run(["predict", *sys.argv[1:], "-o", "/dev/null"]) == 0
print(time.process_time(), open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def invented_table() -> tuple[pd.DataFrame, Schema]:
    """Twenty columns: 7 of decimals, 6 of whole numbers, 6 categories and the target; 2% missing."""
    random, wards = np.random.default_rng(0), [f"ward {number}" for number in range(12)]
    frame = pd.DataFrame(
        {f"decimal{n}": random.normal(50, 10, BLOCK_ROWS).round(3) for n in range(7)}
        | {f"whole{n}": pd.array(random.integers(0, 100, BLOCK_ROWS)) for n in range(6)}
        | {f"ward{n}": random.choice(wards, BLOCK_ROWS) for n in range(6)}
    )
    frame = frame.mask(random.random(frame.shape) < 0.02)
    columns = {name: Column(values=wards) if "ward" in name else Column(min=0, max=100) for name in frame}
    frame["outcome"] = random.choice(["no", "yes"], BLOCK_ROWS)
    return frame, Schema(target="outcome", classes=["no", "yes"], columns=columns)


def encode(data: object, schema: Schema) -> None:
    for cells in open_table(data).chunks([*schema.columns, schema.target]):
        encode_features(cells, schema)
        labels_of(schema).encode(cells)


def write_csv(path: Path, frame: pd.DataFrame, blocks: int, **style: object) -> None:
    header, _, block = frame.to_csv(index=False, **style).encode().partition(b"\n")
    with path.open("wb") as file:
        file.writelines([header, b"\n", *[block] * blocks])


def write_parquet(path: Path, frame: pd.DataFrame, blocks: int) -> None:
    parquet.write_table(pa.concat_tables([pa.table(frame)] * blocks), path)


def measure(label: str, rows: int, work: Callable[..., object], *arguments: object) -> None:
    start = time.process_time()
    work(*arguments)
    print(f"{label:<36}{rows / (time.process_time() - start):>12,.0f} rows a second", flush=True)


def measure_predict(model: Path, path: Path, rows: int) -> None:
    done = subprocess.run([sys.executable, "-c", PREDICT, model, path], capture_output=True, check=True)
    seconds, peak = map(float, done.stdout.split())
    size = f"{rows:>10,} rows{path.stat().st_size / 2**20:>6.0f} MiB"
    print(f"predict {path.suffix:<9}{size}{seconds:>7.1f} s{peak / 1024:>6.0f} MiB at peak", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=4_000_000)
    most = max(10, parser.parse_args().rows // BLOCK_ROWS)
    few = most // 10
    frame, schema = invented_table()
    encode(frame, schema)
    measure("encode a pandas frame", BLOCK_ROWS, encode, frame, schema)
    exports = {
        "plain CSV": {},
        "quoted text, NA for missing": {"quoting": 2, "na_rep": "NA"},
        "semicolons, decimal commas": {"sep": ";", "decimal": ","},
    }
    with tempfile.TemporaryDirectory() as folder:
        text, binary, model = (Path(folder) / name for name in ("t.csv", "t.parquet", "model.hush"))
        for label, style in exports.items():
            write_csv(text, frame, few, **style)
            measure(f"encode {label}", few * BLOCK_ROWS, encode, text, schema)
            measure(f"check {label}", few * BLOCK_ROWS, check_table, open_table(text), schema)
        sample = frame[:2000]
        PrivateClassifier(epsilon=1, schema=schema).fit(sample, sample["outcome"]).save(model)
        for path, write in ((text, write_csv), (binary, write_parquet)):
            for blocks in (few, most):
                write(path, frame, blocks)
                measure_predict(model, path, blocks * BLOCK_ROWS)


if __name__ == "__main__":
    main()
