"""How well `icl` predicts, beside other learners given the same context rows.

python benchmarks/icl_accuracy.py TABLES [--rows 1000] [--splits 3] [--weights FILE]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import torch
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from hushtab.backbones import load_backbone
from hushtab.backbones.icl.context import Context
from hushtab.tables.encode import layout_of, read_encoded
from hushtab.tables.layout import Levels
from hushtab.tables.read.source import open_table
from hushtab.tables.schema import Schema

MOST_TEST_ROWS = 2000


def read_tables(folder):
    """Each table's name, x, y and layout."""
    for path in sorted(folder.glob("*.csv.gz")):
        name = path.name.removesuffix(".csv.gz")
        schema = Schema.load(path.with_name(f"{name}.schema.json"))
        yield name, *read_encoded(open_table(path), schema), layout_of(schema)


def split_rows(rows, split):
    """A random four fifths to train on, and the rest, up to a limit, to test on."""
    test, train = np.split(np.random.RandomState(split).permutation(rows), [rows // 5])
    return train, test[:MOST_TEST_ROWS]


def auc(y, chances):
    """One class against the rest, averaged over the classes."""
    return np.mean([roc_auc_score(y == label, chances[:, label]) for label in np.unique(y)])


def pipeline(classifier, layout):
    is_level = np.array([isinstance(column, Levels) for column in layout.columns])
    numbers = make_pipeline(SimpleImputer(add_indicator=True, keep_empty_features=True), StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = [("levels", levels, is_level), ("numbers", numbers, ~is_level)]
    return make_pipeline(ColumnTransformer(steps), classifier)


def classical(classifier):
    def predict(x, y, queries, layout):
        chances = np.zeros((len(queries), layout.classes))
        chances[:, np.unique(y)] = 1
        if len(np.unique(y)) > 1:
            chances[:, np.unique(y)] = pipeline(classifier, layout).fit(x, y).predict_proba(queries)
        return chances

    return predict


def learners(weights):
    backbone = load_backbone("icl", weights)

    def ridge_alone(x, y, queries, layout):
        with torch.no_grad():
            context = Context(torch.tensor(x)[None], torch.tensor(y)[None], layout, compact=True)
            stages = backbone.network.answer(backbone.network.read(context), torch.tensor(queries)[None])
        return stages[0][0].softmax(-1).numpy()

    return {
        "icl": lambda x, y, queries, layout: backbone.condition(x, y, layout).probabilities(queries),
        "ridge": ridge_alone,
        "logistic": classical(LogisticRegression(max_iter=1000)),
        "forest": classical(RandomForestClassifier(200, random_state=0)),
    }


def main(folder, rows, splits, weights, names):
    chosen = {name: learner for name, learner in learners(weights).items() if name in names}
    print(f"{'AUC':<20}", *(f"{name:>9}" for name in chosen))
    means = []
    for table, x, y, layout in read_tables(folder):
        found = np.zeros((splits, len(chosen), 2))
        for split in range(splits):
            train, test = split_rows(len(y), split)
            for place, learner in enumerate(chosen.values()):
                start = time.process_time()
                chances = learner(x[train[:rows]], y[train[:rows]], x[test], layout)
                found[split, place] = time.process_time() - start, auc(y[test], chances)
        means.append(found.mean(0))
        print(f"{table:<20}", *(f"{value:9.3f}" for value in means[-1][:, 1]), flush=True)
    seconds, aucs = np.mean(means, 0).T
    print(f"{'mean':<20}", *(f"{value:9.4f}" for value in aucs))
    print(f"{'CPU seconds':<20}", *(f"{value:9.2f}" for value in seconds))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", type=Path, help="a folder of NAME.csv.gz and NAME.schema.json")
    parser.add_argument("--rows", type=int, default=1000, help="the most context rows")
    parser.add_argument("--splits", type=int, default=3)
    parser.add_argument("--weights", help="other icl weights")
    parser.add_argument("--learners", default="icl,ridge,logistic,forest")
    given = parser.parse_args()
    main(given.tables, given.rows, given.splits, given.weights, given.learners.split(","))
