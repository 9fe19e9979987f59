"""What `hushtab bench` leaves out, at epsilon 1: python benchmarks/outcomes.py TABLES [DRAWS]

For numbers, the intervals' coverage and the predicted total. For survival, the calibration in each third of
risk. For both, a fit's CPU time beside that of two classes on the same rows.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hushtab.bench.metrics import excess_risks, exposures
from hushtab.bench.tables import read_tables
from hushtab.outcomes.survival import Survival
from hushtab.privacy.guarantee import Guarantee
from hushtab.release.build import fit_encoded

GUARANTEE, SPLITS, LEVEL = Guarantee.request(epsilon=1), 3, 0.8


def timed(x, y, layout):
    start = time.process_time()
    return fit_encoded(x, y, layout, GUARANTEE, "steered"), time.process_time() - start


def measure(train, test):
    model, seconds = timed(train.x, train.y, train.layout)
    outcome, predictions = model.outcome, model.probabilities(test.x)[:, 0]
    if isinstance(outcome, Survival):
        risks = 1 - outcome.survival(predictions, np.array(test.times))[:, 0]
        excess, labels = excess_risks(test.y, risks, *test.times), train.y[:, 1]
        found = dict(zip(("low third", "middle third", "high third"), 100 * np.abs(excess), strict=True))
    else:
        expected, truth = predictions * exposures(test.y), test.y[:, 0]
        low, high = outcome.interval(expected, LEVEL)
        found = {"coverage": np.mean((low <= truth) & (truth <= high))}
        found["total"] = expected.sum() / truth.sum() if truth.min() >= 0 else np.nan
        labels = train.y[:, 0] > np.median(train.y[:, 0])
    _, of_classes = timed(train.x, labels.astype(np.int64), replace(train.layout, classes=2, response=None))
    return found | {"seconds": seconds, "for two classes": of_classes}


def main(folder, draws):
    tables, results = read_tables(folder), {}
    measure(*tables[0].split(0))  # warms everything up
    for table in tables:
        runs = [measure(*table.split(split)) for split in range(SPLITS) for _ in range(draws)]
        results[table.name] = pd.DataFrame(runs).mean()
    means = pd.DataFrame(results).T
    means.loc["mean"] = means.mean()
    print(means.assign(ratio=means["seconds"] / means["for two classes"]).round(3).to_string())


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 1)
