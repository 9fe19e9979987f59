"""TabPATE and the paper's baselines, through the real curator.

python benchmarks/tabpate_accuracy.py TABLES [--epsilons 1,10] [--splits 3] [--methods tabpate,promptpate]
"""

import argparse
import time
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
from icl_accuracy import auc, pipeline, read_tables, split_rows
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss

from hushtab.backbones import load_backbone
from hushtab.methods.tabpate.options import SAMPLERS, TabPATEOptions
from hushtab.methods.tabpate.query_time import Answerer
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.rows.sources import LocalRows
from hushtab.release.build import fit_encoded

QUERY_TIME_ANSWERS, MOST_PUBLIC_ROWS, MOST_CONTEXT_ROWS = 200, 720, 4000


def balanced_accuracy(y, predicted):
    return np.mean([np.mean(predicted[y == label] == label) for label in np.unique(y)])


def judged(y, chances, shares, seconds):
    """For balanced accuracy, a model predicts the class that is most above its share."""
    return {
        "AUC": auc(y, chances),
        "log loss": log_loss(y, chances, labels=range(len(shares))),
        "balanced accuracy": balanced_accuracy(y, (chances / shares).argmax(axis=1)),
        "CPU seconds": seconds,
    }


def tabpate(x, y, test_x, test_y, layout, guarantee, options=None):
    start = time.process_time()
    model = fit_encoded(x, y, layout, guarantee, "tabpate", options)
    seconds = time.process_time() - start
    return judged(test_y, model.probabilities(test_x), model.class_shares, seconds)


def promptpate(x, y, test_x, test_y, layout, guarantee):
    """A fifth of the training rows, up to a limit, stand in for public data and lose their labels."""
    public = min(len(y) // 5, MOST_PUBLIC_ROWS)
    return tabpate(x[public:], y[public:], test_x, test_y, layout, guarantee, {"public_queries": x[:public]})


def query_time(x, y, test_x, test_y, layout, guarantee):
    """Spends the budget on a few test rows, taken evenly from the classes to steady the score."""
    each = QUERY_TIME_ANSWERS // layout.classes
    asked = np.concatenate([np.flatnonzero(test_y == label)[:each] for label in range(layout.classes)])
    answerer = Answerer(Curator(LocalRows.of_arrays(x, y), guarantee), layout, TabPATEOptions(), len(asked))
    return {"balanced accuracy": balanced_accuracy(test_y[asked], answerer.answer(test_x[asked]))}


def non_private(x, y, test_x, test_y, layout):
    start, rows = time.process_time(), slice(MOST_CONTEXT_ROWS)
    predictor = load_backbone("icl").condition(x[rows], y[rows], layout)
    seconds = time.process_time() - start
    return judged(test_y, predictor.probabilities(test_x), np.bincount(y) / len(y), seconds)


def base_rate(x, y, test_x, test_y, layout):
    return {"log loss": -np.log(np.bincount(y)[test_y] / len(y)).mean()}


def forest(x, y, test_x, test_y, layout):
    start = time.process_time()
    pipeline(RandomForestClassifier(200), layout).fit(x, y)
    return {"CPU seconds": time.process_time() - start}


PRIVATE = {"tabpate": tabpate, "promptpate": promptpate, "query-time": query_time}
PRIVATE |= {sampler: partial(tabpate, options={"queries": sampler}) for sampler in SAMPLERS}
PLAIN = {"icl": non_private, "base-rate": base_rate, "forest": forest}


def main(folder, epsilons, splits, methods):
    runs = [(name, run, ()) for name, run in PLAIN.items() if name in methods]
    for epsilon in epsilons:
        budget = (Guarantee.request(epsilon=epsilon),)
        runs += [(f"{name} {epsilon:g}", run, budget) for name, run in PRIVATE.items() if name in methods]
    found = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))  # by measure, method and table
    for table, x, y, layout in read_tables(folder):
        for split in range(splits):
            train, test = split_rows(len(y), split)
            for name, run, budget in runs:
                for measure, value in run(x[train], y[train], x[test], y[test], layout, *budget).items():
                    found[measure][name][table].append(value)
    for measure, by_method in found.items():
        show(measure, by_method)


def show(measure, by_method):
    """A Markdown table of means, each with its standard deviation over the splits."""
    print(f"\n| {measure} | {' | '.join(by_method)} |\n{'|---' * (1 + len(by_method))}|")
    tables = list(next(iter(by_method.values())))
    values = np.array([list(each.values()) for each in by_method.values()])  # [methods, tables, splits]
    for table, row in zip([*tables, "mean"], [*values.swapaxes(0, 1), values.mean(axis=1)], strict=True):
        cells = [f"{v.mean():.3f}" + (f" ± {v.std(ddof=1):.3f}" if len(v) > 1 else "") for v in row]
        print(f"| {table} | {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", type=Path, help="a folder of NAME.csv.gz and NAME.schema.json")
    parser.add_argument("--epsilons", default="1,10")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--methods", default="tabpate,promptpate,query-time,icl,base-rate,forest")
    given = parser.parse_args()
    main(given.tables, [float(e) for e in given.epsilons.split(",")], given.splits, given.methods.split(","))
