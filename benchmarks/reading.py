"""Measure the CPU time and peak memory of reading tables.

python benchmarks/reading.py [--rows 10000000]
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from hushtab.tables.check import check_table
from hushtab.tables.encode import encode_features, encode_labels
from hushtab.tables.schema import Column, Schema
from hushtab.tables.source import open_table

BLOCK_ROWS = 40_000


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
        encode_labels(cells, schema)


def measure(label: str, rows: int, work: Callable[..., object], *arguments: object) -> None:
    start = time.process_time()
    work(*arguments)
    seconds = time.process_time() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{label:<36}{rows:>12,} rows{seconds:>9.3f} s{peak:>7.0f} MiB at peak so far", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    rows = parser.parse_args().rows
    frame, schema = invented_table()
    encode(frame, schema)
    measure("encode a pandas frame", BLOCK_ROWS, encode, frame, schema)
    exports = {
        "plain CSV": (rows, {}),
        "quoted text, NA for missing": (rows // 10, {"quoting": 2, "na_rep": "NA"}),
        "semicolons, decimal commas": (rows // 10, {"sep": ";", "decimal": ","}),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for label, (wanted, style) in exports.items():
            header, _, block = frame.to_csv(index=False, **style).encode().partition(b"\n")
            blocks = max(1, wanted // BLOCK_ROWS)
            with path.open("wb") as file:
                file.writelines([header, b"\n", *[block] * blocks])
            measure(f"encode {label}", blocks * BLOCK_ROWS, encode, path, schema)
            measure(f"check {label}", blocks * BLOCK_ROWS, check_table, open_table(path), schema)


if __name__ == "__main__":
    main()
