"""PrivTab's accuracy with our compact checkpoint, through the real curator.

python benchmarks/privtab_accuracy.py TABLES            every table, at epsilon 1 and 10
python benchmarks/privtab_accuracy.py TABLES --paper    the paper's case studies, at replace-one mu 0.4
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss, roc_auc_score

from hushtab.privacy.guarantee import Guarantee
from hushtab.release.build import fit_encoded
from hushtab.tables.encode import layout_of, read_encoded
from hushtab.tables.read.source import open_table
from hushtab.tables.schema import Schema

CASE_STUDIES = ("pima-diabetes", "maternal-health", "compas")


def scores(path, guarantee, options, splits):
    """AUC, log loss and CPU seconds of a fit, for each split: [splits, 3]."""
    schema = Schema.load(path.with_name(path.name.replace(".csv.gz", ".schema.json")))
    (x, y), layout, found = read_encoded(open_table(path), schema), layout_of(schema), []
    for split in range(splits):
        test, train = np.split(np.random.RandomState(split).permutation(len(y)), [len(y) // 5])
        start = time.process_time()
        model = fit_encoded(x[train], y[train], layout, guarantee, "privtab", options)
        seconds, chances = time.process_time() - start, model.probabilities(x[test])
        auc = np.mean([roc_auc_score(y[test] == label, chances[:, label]) for label in np.unique(y[test])])
        found.append((auc, log_loss(y[test], chances, labels=range(layout.classes)), seconds))
    return np.array(found)


def all_tables(folder, weights):
    paths = sorted(folder.glob("*.csv.gz"))
    for epsilon in (1, 10):
        means = [scores(path, Guarantee.request(epsilon=epsilon), weights, 3).mean(0) for path in paths]
        for name, row in [
            *zip((path.name for path in paths), means, strict=True),
            ("mean", np.mean(means, 0)),
        ]:
            print(f"epsilon {epsilon:<3} {name:<26} AUC {row[0]:.3f}  log loss {row[1]:.3f}  {row[2]:.2f} s")


def case_studies(folder, weights):
    guarantee = Guarantee.request(mu=0.4, adjacency="replace-one")
    for name in CASE_STUDIES:
        for preprocessing in ("located", "paper"):
            found = scores(
                folder / f"{name}.csv.gz", guarantee, weights | {"preprocessing": preprocessing}, 10
            )
            (auc, loss, _), half_width = (
                found.mean(0),
                2.262 * found[:, 0].std(ddof=1) / 10**0.5,
            )  # Student's t
            print(f"{name:<16} {preprocessing:<8} AUC {auc:.3f} +- {half_width:.3f}  log loss {loss:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("tables", type=Path, help="a folder of NAME.csv.gz and NAME.schema.json")
    parser.add_argument("--paper", action="store_true")
    parser.add_argument("--weights", help="another checkpoint")
    arguments = parser.parse_args()
    (case_studies if arguments.paper else all_tables)(arguments.tables, {"weights": arguments.weights})
