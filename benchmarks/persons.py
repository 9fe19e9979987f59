"""Three ways to protect people who have several rows each, on tables with a `person` column.

python benchmarks/persons.py TABLES [--epsilons 0.3,1] [--draws 4] [--ways person,rows-clipped,one-row]

For split s in 0, 1, 2, the first fifth of RandomState(s).permutation of the sorted persons is the test set.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from hushtab import Schema
from hushtab.methods.steered.method import Steered
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.rows.blocks import encoded_blocks
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.rows.units import person_units
from hushtab.tables.encode import layout_of, read_every_row
from hushtab.tables.read.source import open_table

SPLITS = 3


def by_person(x, y, persons, epsilon):
    return Curator(LocalRows.of_arrays(x, y, persons), Guarantee.request(epsilon=epsilon, unit="person"))


def rows_clipped(x, y, persons, epsilon):
    """Each of a person's m rows is clipped to bound / m, and the method is not told of persons."""
    rows = LocalRows(lambda: encoded_blocks(x, y, person_units(persons, b"")))
    return Curator(rows, Guarantee.request(epsilon=epsilon))


def one_row(x, y, persons, epsilon):
    shuffled = np.random.default_rng().permutation(len(y))
    kept = shuffled[np.unique(persons[shuffled], return_index=True)[1]]
    return Curator(LocalRows.of_arrays(x[kept], y[kept]), Guarantee.request(epsilon=epsilon))


WAYS = {"person": by_person, "rows-clipped": rows_clipped, "one-row": one_row}


def read(path):
    schema, data = Schema.load(path), next(path.parent.glob(path.name.replace("schema.json", "csv*")))
    persons = np.unique(pd.read_csv(data, usecols=["person"])["person"], return_inverse=True)[1]
    x, y = read_every_row(open_table(data), schema)
    return x[y >= 0], y[y >= 0], persons[y >= 0], layout_of(schema)


def scores(table, way, epsilon, split):
    """AUC and log loss, over the test persons' rows."""
    x, y, persons, layout = table
    count = persons.max() + 1
    test = np.isin(persons, np.random.RandomState(split).permutation(count)[: count // 5])
    model = Steered().fit(way(x[~test], y[~test], persons[~test], epsilon), layout)
    truth, probabilities = np.eye(layout.classes)[y[test]], model.probabilities(x[test])
    return roc_auc_score(truth, probabilities), -np.log((truth * probabilities).sum(1)).mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path)
    parser.add_argument("--epsilons", default="0.3,1")
    parser.add_argument("--draws", type=int, default=4, help="of the noise, for each split")
    parser.add_argument("--ways", default=",".join(WAYS))
    given = parser.parse_args()
    tables = {path.name.split(".")[0]: read(path) for path in sorted(given.tables.glob("*.schema.json"))}
    print("Mean AUC (its standard error over the noise), log loss, and AUC on", ", ".join(tables))
    for epsilon in map(float, given.epsilons.split(",")):
        for way in given.ways.split(","):
            results = np.array(
                [
                    [scores(table, WAYS[way], epsilon, split) for _ in range(given.draws)]
                    for table in tables.values()
                    for split in range(SPLITS)
                ]
            )  # [tables * splits, draws, 2]
            (auc, loss), aucs = results.mean(axis=(0, 1)), results[..., 0]
            error = (aucs.var(axis=1, ddof=1).mean() / aucs.size) ** 0.5
            each = " ".join(f"{mean:.3f}" for mean in aucs.reshape(len(tables), -1).mean(axis=1))
            print(f"epsilon {epsilon:<4g} {way:13} {auc:.4f} ({error:.4f})  {loss:.4f}  {each}", flush=True)


if __name__ == "__main__":
    main()
