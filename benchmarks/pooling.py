"""What pooling four sites gains: python benchmarks/pooling.py TABLES [--deal sizes] [--simulated-noise]

Each table of under 10,000 rows is split three times. A fifth is kept for testing, and the rest is dealt out
to the sites, each of which fits at epsilon 1.
"""

import argparse
from pathlib import Path

import numpy as np
from effects import fit, pooled, real_tables
from sklearn.metrics import r2_score, roc_auc_score

from hushtab.outcomes.concordance import concordance

MOST_ROWS, SPLITS, EPSILON = 10_000, 3, 1.0
DEALS = {  # each site's share of the rows in general, and of those with the rarest class or the top outcomes
    "even": ([0.25] * 4, [0.25] * 4),
    "sizes": ([0.65, 0.2, 0.1, 0.05], [0.65, 0.2, 0.1, 0.05]),
    "rates": ([0.25] * 4, [0.55, 0.28, 0.12, 0.05]),
}


def deal(y, schema, shares, rng):
    """Each row's site."""
    if schema.classes:
        is_unusual = y == np.where(counts := np.bincount(y), counts, len(y)).argmin()
    else:
        is_unusual = y[:, 1] > 0 if schema.kind == "survival" else y[:, 0] > np.quantile(y[:, 0], 0.75)
    sites = np.empty(len(y), int)
    for rows, own in zip((np.flatnonzero(~is_unusual), np.flatnonzero(is_unusual)), shares, strict=True):
        sites[rng.permutation(rows)] = np.searchsorted(
            np.cumsum(own), (np.arange(len(rows)) + 0.5) / len(rows)
        )
    return sites


def scores(predictions, y, schema):
    """AUC and log loss; or concordance; or R squared."""
    if schema.classes:
        truth = np.eye(len(schema.classes))[y]
        present = truth.any(axis=0)
        return [
            roc_auc_score(truth[:, present], predictions[:, present]),
            -np.log(predictions[truth > 0]).mean(),
        ]
    if schema.kind == "survival":
        return [concordance(y, predictions[:, 0])]
    return [r2_score(y[:, 0], predictions[:, 0] * (y[:, 1] if schema.kind == "count" else 1))]


def trial(x, y, schema, split, given):
    test, train = np.split(np.random.RandomState(split).permutation(len(y)), [len(y) // 5])
    site = deal(y[train], schema, DEALS[given.deal], np.random.default_rng(split))
    models = [
        fit(x[train[site == k]], y[train[site == k]], schema, EPSILON, given.simulated_noise)
        for k in range(4)
    ]
    own = [model.probabilities(x[test]) for model in models]
    mean = np.mean(own, axis=0)
    if schema.classes:
        mean = models[0].outcome.inverse_link(
            np.mean([model.additive.raw(x[test]) for model in models], axis=0)
        )
    ways = {
        "the first site alone": own[0],
        "the plain mean": mean,
        "pool": pooled(models, schema, EPSILON).probabilities(x[test]),
    }
    if given.together:
        ways["all rows in one place"] = fit(
            x[train], y[train], schema, EPSILON, given.simulated_noise
        ).probabilities(x[test])
    return {way: scores(predictions, y[test], schema) for way, predictions in ways.items()}


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("tables", type=Path)
    parser.add_argument("--deal", choices=DEALS, default="even")
    parser.add_argument("--draws", type=int, default=1, help="of the noise, for each split")
    parser.add_argument("--together", action="store_true", help="also fit all the rows in one place")
    parser.add_argument("--simulated-noise", action="store_true")
    given = parser.parse_args()
    tables = [table for table in real_tables(given.tables) if len(table[-1]) < MOST_ROWS]
    splits = [*range(SPLITS)] * given.draws
    trials = [trial(x, y, schema, split, given) for _, schema, x, y in tables for split in splits]
    print(f"{len(tables)} tables, dealt by {given.deal}. In brackets, the standard error over the runs.")
    for way in trials[0]:
        by_run = np.reshape([each[way] for each in trials], (len(tables), len(splits), -1)).mean(axis=0)
        figures = zip(by_run.mean(axis=0), by_run.std(axis=0, ddof=1) / len(splits) ** 0.5, strict=True)
        print(f"{way:22}", *(f"{mean:.4f} ({error:.4f})" for mean, error in figures))


if __name__ == "__main__":
    main()
