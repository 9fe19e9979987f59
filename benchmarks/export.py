"""Run every export of every table's release in its real engine, and time one table's.

python benchmarks/export.py TABLES [--timed adult] [--rows 1000000] [--only NAME ...]

It needs what the tests of the exports need: the dev extra, PostgreSQL, R and Chromium.
"""

import argparse
import os
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.csv

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from hushtab import load
from hushtab.bench.tables import BenchTable, read_tables
from hushtab.estimator import estimator_for
from support.cli import hushtab
from support.engines import FLAGS, Engines, differences, onnx_feed, onnx_session
from support.exported import exported, predicted

EPSILONS, COMPARED_ROWS, SINGLE_CALLS = (1, 10), 300, 1000


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def typed(table: BenchTable) -> pa.Table:
    """Numbers as doubles, and the rest as text."""
    cells, columns = table.cells, table.schema.columns
    numbers = [
        name for name in cells.batch.schema.names if name not in columns or columns[name].type == "number"
    ]
    names = [name for name in cells.batch.schema.names if name != table.schema.target]
    return pa.table({name: cells.numbers(name) if name in numbers else cells.texts(name) for name in names})


def compare(model: Path, rows: pa.Table, engines: Engines) -> tuple[list[float], list[float]]:
    """Each engine's largest difference from `predict`, and its file's size in MB."""
    flags = ["--at", "365"] * (load(model).schema_.kind == "survival")
    expected, files = (
        predicted(model, rows, *flags),
        {name: exported(model, name, *flags)[0] for name in FLAGS},
    )
    gaps = [differences(getattr(engines, name)(path, rows), expected).max() for name, path in files.items()]
    return gaps, [path.stat().st_size / 1e6 for path in files.values()]


def timings(model: Path, rows: pa.Table) -> str:
    """On one thread. DuckDB's times include planning the query."""
    source, output = model.with_name("many.csv"), model.with_name("scored.csv")
    pyarrow.csv.write_csv(rows, source)
    query, estimator = model.with_name("exported.duckdb").read_text(encoding="utf-8"), load(model)
    with duckdb.connect(config={"threads": 1}) as database:
        own_file = seconds(lambda: hushtab("predict", model, source, "-o", output))
        database.execute(f"CREATE VIEW data AS FROM read_csv('{source}')")
        its_file = seconds(lambda: database.execute(f"COPY ({query}) TO '{output}'"))
        output.unlink()
        own_memory = seconds(lambda: estimator.predict(rows))
        database.execute("DROP VIEW data")
        database.from_arrow(rows).create("data")
        its_memory = seconds(lambda: database.execute(f"CREATE TABLE scored AS {query}"))
    session = onnx_session(model.with_name("exported.onnx"))
    feeds = [onnx_feed(session, rows.slice(row, 1)) for row in range(SINGLE_CALLS)]
    one_row = seconds(lambda: [session.run(None, feed) for feed in feeds]) / SINGLE_CALLS
    return (
        f"{len(rows):,} rows, CSV to CSV: predict {own_file:.1f} s, DuckDB {its_file:.1f} s "
        f"({its_file / own_file:.2f}x). In memory: {own_memory:.1f} s, {its_memory:.1f} s "
        f"({its_memory / own_memory:.2f}x). ONNX, one row: {1000 * one_row:.3f} ms."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--timed", default="adult")
    parser.add_argument("--rows", type=int, default=1_000_000)
    given = parser.parse_args()
    os.environ.pop("HUSHTAB_LEDGER", None)  # a benchmark must not be charged to a real budget
    warnings.simplefilter("ignore")
    pa.set_cpu_count(1)
    print(f"{'difference, MB':<30}" + "".join(f"{name:>14}" for name in FLAGS))
    with Engines() as engines:
        for table in read_tables(given.tables, given.only):
            rows, rng = typed(table), np.random.default_rng(0)
            for epsilon in EPSILONS:
                with tempfile.TemporaryDirectory() as folder:
                    estimator = estimator_for(table.schema.kind)(epsilon=epsilon, schema=table.schema)
                    estimator.fit(pa.Table.from_batches([table.cells.batch])).save(
                        model := Path(folder, "model.hush")
                    )
                    found = compare(model, rows.take(rng.permutation(len(rows))[:COMPARED_ROWS]), engines)
                    cells = "".join(f"{gap:9.0e}{size:5.2f}" for gap, size in zip(*found, strict=True))
                    print(f"{table.name:<26}{epsilon:>4}{cells}", flush=True)
                    if table.name == given.timed:
                        print(timings(model, rows.take(rng.integers(len(rows), size=given.rows))), flush=True)


if __name__ == "__main__":
    main()
