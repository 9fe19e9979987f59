"""The files of the demonstration: a real table that scikit-learn bundles, split in two, and its schema."""

import csv
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import accuracy_score, roc_auc_score

from hushtab.tables.schema import Column, Schema

DESCRIPTION = (
    "569 breast biopsies, each with 30 measurements of its cells (Wisconsin Diagnostic Breast Cancer; "
    "W. Wolberg, W. Street and O. Mangasarian, CC BY 4.0)"
)
_TARGET, _CLASSES = "diagnosis", ["malignant", "benign"]
# Loose, round bounds of the kind that an owner knows without looking at the rows.
_LARGEST = {"radius": 50, "texture": 100, "perimeter": 500, "area": 10_000}
_LARGEST_RATIO = 2


def write_tables(training: Path, new: Path, schema: Path) -> None:
    """A fifth of the rows play new patients. They keep their diagnosis only so that they can be scored."""
    data = load_breast_cancer()
    names = [str(name).replace(" ", "_") for name in data.feature_names]
    rows = [[*x, _CLASSES[y]] for x, y in zip(data.data.tolist(), data.target, strict=True)]
    order = np.random.default_rng(0).permutation(len(rows))
    for path, chosen in ((new, order[: len(rows) // 5]), (training, order[len(rows) // 5 :])):
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([[*names, _TARGET], *(rows[index] for index in chosen)])
    columns = {name: Column(min=0, max=_largest(name)) for name in names}
    Schema(target=_TARGET, classes=sorted(_CLASSES), columns=columns).save(schema)


def _largest(name: str) -> int:
    return next((top for quantity, top in _LARGEST.items() if quantity in name), _LARGEST_RATIO)


def score(predictions: Path) -> tuple[float, float]:
    """The AUC and the accuracy of a predictions file that kept the diagnosis."""
    with predictions.open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    truth = [row[_TARGET] for row in rows]
    auc = roc_auc_score(np.equal(truth, "malignant"), [float(row["proba_malignant"]) for row in rows])
    return float(auc), float(accuracy_score(truth, [row["prediction"] for row in rows]))
