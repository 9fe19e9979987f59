"""Three ways to protect people who have 1 to 20 rows each: python benchmarks/persons.py TABLES EPSILON

Each table's training rows are dealt out to invented persons. Rows that are alike tend to share a person.
"""

import sys
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from hushtab import Schema
from hushtab.methods.steered.method import Steered
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.rows.sources import LocalRows
from hushtab.tables.encode import layout_of, read_encoded
from hushtab.tables.read.source import open_table

MOST_ROWS, LEAST_TABLE, SPLITS = 20, 4000, 12


def deal(x, rng):
    """Each row's person. Neighbours along a noisy random projection go together."""
    filled = np.nan_to_num((x - np.nanmean(x, 0)) / (np.nanstd(x, 0) + 1e-9))
    along = filled @ rng.standard_normal(x.shape[1])
    order = np.argsort(along + along.std() * rng.standard_normal(len(x)))
    persons = np.empty(len(x), int)
    persons[order] = np.repeat(np.arange(len(x)), rng.integers(1, MOST_ROWS + 1, len(x)))[: len(x)]
    return persons


def curators(x, y, epsilon, rng):
    persons, by_row = deal(x, rng), Guarantee.request(epsilon=epsilon)
    shuffled = rng.permutation(len(y))
    one_each = shuffled[np.unique(persons[shuffled], return_index=True)[1]]
    return [
        Curator(LocalRows.of_arrays(x, y, persons), Guarantee.request(epsilon=epsilon, unit="person")),
        Curator(LocalRows.of_arrays(x[one_each], y[one_each]), by_row),
        Curator(LocalRows.of_arrays(x, y), Guarantee.request(mu=by_row.mu / MOST_ROWS)),
    ]


def scores(x, y, layout, epsilon, split):
    test, train = np.split(np.random.RandomState(split).permutation(len(y)), [len(y) // 5])
    truth = np.eye(layout.classes)[y[test]]
    for curator in curators(x[train], y[train], epsilon, np.random.default_rng(split)):
        probabilities = Steered().fit(curator, layout).probabilities(x[test])
        yield roc_auc_score(truth, probabilities), -np.log((truth * probabilities).sum(1)).mean()


def main(folder, epsilon):
    results = []
    for path in sorted(folder.glob("*.schema.json")):
        schema = Schema.load(path)
        x, y = read_encoded(open_table(next(folder.glob(path.name.replace("schema.json", "csv*")))), schema)
        if len(y) >= LEAST_TABLE:
            results += [list(scores(x, y, layout_of(schema), epsilon, split)) for split in range(SPLITS)]
    print(f"{len(results) // SPLITS} tables at epsilon {epsilon}")
    ways = ["--person", "one row a person", "group privacy"]
    for way, scored in zip(ways, np.swapaxes(results, 0, 1), strict=True):
        (auc, loss), gaps = scored.mean(axis=0), scored - np.array(results)[:, 0]
        errors = gaps.std(axis=0) / len(gaps) ** 0.5  # of the difference from --person
        print(f"{way:18} AUC {auc:.3f} ({errors[0]:.3f})  log loss {loss:.3f} ({errors[1]:.3f})")


if __name__ == "__main__":
    main(Path(sys.argv[1]), float(sys.argv[2]))
