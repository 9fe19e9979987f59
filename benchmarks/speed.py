"""Compare the time of a warm `fit` at epsilon 1, secure noise included, with its peers' in the same run.

python benchmarks/speed.py TABLES [--opacus-epochs 2]

The paper's MLP is five trainings of 250 epochs. On Opacus that is very slow over a folder of tables, so by
default a few epochs of each are timed and scaled up; ten times as many for the closed form. With
--opacus-epochs 0 both are left out.
"""

import argparse
import logging
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from hushtab import PrivateClassifier
from hushtab.bench import closed_form, on_opacus
from hushtab.bench.contenders import find_contender
from hushtab.bench.dp_sgd import select_and_train
from hushtab.bench.features import scaled_freely
from hushtab.bench.networks import MLP, Trainer
from hushtab.bench.tables import Sample, read_tables
from hushtab.privacy.guarantee import Guarantee

GUARANTEE = Guarantee.request(epsilon=1)
REPEATS = 3  # of our own fit, whose time varies with its noise


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def ours(train: Sample, typed_rows: pd.DataFrame) -> float:
    model = PrivateClassifier(epsilon=1, schema=train.table.schema)
    return float(np.mean([seconds(partial(model.fit, typed_rows)) for _ in range(REPEATS)]))


def peer(name: str, train: Sample) -> float:
    return seconds(partial(find_contender(name).fit, train, GUARANTEE))


def papers_mlp(train: Sample, trainer: Trainer, epochs: int) -> float:
    x, recipe = scaled_freely(train.x, train.layout)(train.x), replace(MLP, epochs=epochs)
    arguments = x, train.y, train.layout.classes, recipe, GUARANTEE.mu, trainer, np.random.default_rng()
    return seconds(partial(select_and_train, *arguments)) * MLP.epochs / epochs


def as_frame(train: Sample) -> pd.DataFrame:
    """As pandas would read the table: numbers as floats, and the rest as text."""
    cells, columns = train.cells, train.table.schema.columns
    numbers = {name: cells.numbers(name) for name, column in columns.items() if column.type == "number"}
    return cells.batch.to_pandas().assign(**numbers)


def measure(train: Sample, epochs: int) -> dict[str, float]:
    times = {
        "steered": ours(train, as_frame(train)),
        "dp-ebm": peer("dp-ebm", train),
        "opacus-short": peer("opacus-short-free", train),
    }
    if epochs:
        times["opacus-mlp"] = papers_mlp(train, on_opacus.train, epochs)
        times["dp-mlp"] = papers_mlp(train, closed_form.train, min(10 * epochs, MLP.epochs))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--opacus-epochs", type=int, default=2, help="250 times the whole training, 0 none")
    given = parser.parse_args()
    os.environ.pop("HUSHTAB_LEDGER", None)  # a benchmark must not be charged to a real budget
    logging.disable(logging.WARNING)
    samples = [table.split(0)[0] for table in read_tables(given.tables)]
    torch.set_num_threads(1)
    with threadpool_limits(1):
        smallest = min(samples, key=lambda sample: sample.x.size)
        names = list(measure(smallest, min(given.opacus_epochs, 1)))  # warms everything up
        print(f"{'CPU seconds':<24}" + "".join(f"{name:>14}" for name in names))
        times = []
        for sample in samples:
            times.append(list(measure(sample, given.opacus_epochs).values()))
            show(sample.table.name, times[-1])
    each, mean = np.array(times), np.mean(times, axis=0)
    show("mean", mean)
    show("ratio of the means", mean / mean[0])
    show("mean of the ratios", (each / each[:, :1]).mean(axis=0))


def show(label: str, values: Iterable[float]) -> None:
    print(f"{label:<24}" + "".join(f"{value:14.3f}" for value in values), flush=True)


if __name__ == "__main__":
    main()
