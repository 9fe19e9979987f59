"""What `release --simple` costs in accuracy: `python benchmarks/simple.py FOLDER...`.

A folder holds NAME.csv.gz beside NAME.schema.json. Both models see the same splits, through the simulated
curator. The score is the AUC for classes, R² for numbers and counts, and the concordance for survival.
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.metrics import r2_score, roc_auc_score

from hushtab import Schema
from hushtab.methods.steered.method import Steered
from hushtab.outcomes.concordance import concordance
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.simulated import SimulatedCurator
from hushtab.tables.encode import layout_of, read_encoded
from hushtab.tables.read.source import open_table


def score(kind, y, predicted):
    if kind == "class":
        return np.mean([roc_auc_score(y == label, predicted[:, label]) for label in np.unique(y)])
    if kind == "survival":
        return concordance(y, predicted[:, 0])
    return r2_score(y[:, 0], predicted[:, 0] * (y[:, 1] if kind == "count" else 1))


def scores(path, epsilons, splits):
    """[epsilons, 2]: the usual model's mean score, and the simple one's."""
    schema = Schema.load(path)
    x, y = read_encoded(open_table(path.with_name(path.name.replace(".schema.json", ".csv.gz"))), schema)
    found = np.zeros((len(epsilons), 2))
    for split, budget, simple in np.ndindex(splits, *found.shape):
        rng = np.random.default_rng(split)
        test, train = np.split(rng.permutation(len(y)), [len(y) // 5])
        mu = Guarantee.request(epsilon=epsilons[budget]).mu
        curator = SimulatedCurator(x[train], y[train], mu, rng.standard_normal)
        model = Steered(simple=bool(simple)).fit(curator, layout_of(schema))
        found[budget, simple] += score(schema.kind, y[test], model.probabilities(x[test])) / splits
    return found


def show(name, found):
    cells = (f"{usual:.3f} | {simple:.3f} | {simple - usual:+.3f}" for usual, simple in found)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--epsilons", nargs="+", type=float, default=[1, 10])
    parser.add_argument("--splits", type=int, default=3)
    given = parser.parse_args()
    print("| Table |", *(f"Usual, epsilon {epsilon:g} | Simple | Change |" for epsilon in given.epsilons))
    for folder in given.folders:
        every = []
        for path in sorted(folder.glob("*.schema.json")):
            every.append(scores(path, given.epsilons, given.splits))
            show(path.name.removesuffix(".schema.json"), every[-1])
        show(f"Mean of {folder.name}", np.mean(every, axis=0))
