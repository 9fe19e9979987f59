"""The demonstrations, one for each kind of outcome: a table, its schema, and a score of the predictions.

Two tables are real ones that scikit-learn bundles. It has none of counts or survival times, so those are
invented.
"""

import csv
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pyarrow.csv import read_csv
from sklearn.datasets import load_breast_cancer, load_diabetes
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

from hushtab.arrays import Array
from hushtab.bench.metrics import observed_risk
from hushtab.outcomes.concordance import concordance
from hushtab.tables.schema import Schema

Columns = Mapping[str, Array]

# Loose, round bounds of the kind that an owner knows without looking at the rows.
_LARGEST = {"radius": 50, "texture": 100, "perimeter": 500, "area": 10_000}
_LARGEST_RATIO = 2
_POLICIES, _PATIENTS, _FIVE_YEARS = 20_000, 5000, 1825


@dataclass(frozen=True)
class Demo:
    noun: str  # for the rows, and so the files
    description: str
    make: Callable[[], tuple[Columns, dict[str, Any]]]  # the table, and its schema
    score: Callable[[Columns], str]  # of the predictions, with the outcome's columns kept beside them
    epsilon: float = 1
    interval: float | None = None  # as `predict` takes them
    at: str | None = None

    def write_tables(self, training: Path, new: Path, schema: Path) -> list[str]:
        """A fifth of the rows play new ones. Gives the outcome's columns, which they keep to be scored."""
        columns, entries = self.make()
        rows = list(zip(*(values.tolist() for values in columns.values()), strict=True))
        order = np.random.default_rng(0).permutation(len(rows))
        for path, chosen in ((new, order[: len(rows) // 5]), (training, order[len(rows) // 5 :])):
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows([list(columns), *(rows[index] for index in chosen)])
        (declared := Schema(**entries)).save(schema)
        return list(declared.roles)

    def scored(self, predictions: Path) -> str:
        table = read_csv(predictions)
        return self.score({name: table[name].to_numpy() for name in table.column_names})


def _biopsies() -> tuple[Columns, dict[str, Any]]:
    data = load_breast_cancer()
    names = [str(name).replace(" ", "_") for name in data.feature_names]
    columns = dict(zip(names, data.data.T, strict=True)) | {"diagnosis": data.target_names[data.target]}
    bounds = {name: {"min": 0, "max": _largest(name)} for name in names}
    return columns, {"target": "diagnosis", "classes": ["benign", "malignant"], "columns": bounds}


def _largest(name: str) -> int:
    return next((top for quantity, top in _LARGEST.items() if quantity in name), _LARGEST_RATIO)


def _score_biopsies(found: Columns) -> str:
    auc = roc_auc_score(found["diagnosis"] == "malignant", found["proba_malignant"])
    return f"AUC {auc:.3f}, accuracy {accuracy_score(found['diagnosis'], found['prediction']):.1%}"


def _diabetes() -> tuple[Columns, dict[str, Any]]:
    data = load_diabetes(scaled=False)
    largest = {"age": 120, "sex": 3, "bmi": 80, "pressure": 250, "cholesterol": 500, "ldl": 400, "hdl": 200}
    largest |= {"cholesterol_over_hdl": 20, "log_triglycerides": 10, "glucose": 400}
    return dict(zip(largest, data.data.T, strict=True)) | {"progression": data.target}, {
        "target": "progression",
        "outcome": {"type": "number", "min": 0, "max": 1000},
        "columns": {name: {"min": 0, "max": top} for name, top in largest.items()},
    }


def _score_diabetes(found: Columns) -> str:
    truth = found["progression"]
    covered = np.mean((found["low"] <= truth) & (truth <= found["high"]))
    return f"R² {r2_score(truth, found['prediction']):.3f}, and the 80% intervals held {covered:.0%}"


def _policies() -> tuple[Columns, dict[str, Any]]:
    random, areas = np.random.default_rng(0), ["rural", "town", "city"]
    age, power = random.integers(18, 85, _POLICIES), random.lognormal(4.4, 0.3, _POLICIES).round()
    area, years = random.integers(3, size=_POLICIES), random.uniform(0.1, 3, _POLICIES).round(2)
    rate = 0.08 * (1 + 2 * np.exp((18 - age) / 10)) * (power / 80) ** 0.7 * 1.4**area
    columns = {"age": age, "power": power, "area": np.array(areas)[area], "years": years}
    return columns | {"claims": random.poisson(rate * years)}, {
        "target": "claims",
        "outcome": {"type": "count", "max": 50, "exposure": "years", "max_exposure": 10},
        "columns": {
            "age": {"min": 16, "max": 110},
            "power": {"min": 0, "max": 1000, "direction": "up"},
            "area": {"values": areas},
        },
    }


def _score_policies(found: Columns) -> str:
    safest, *_, riskiest = (
        f"{found['prediction'][rows].sum():,.0f} and had {found['claims'][rows].sum():,}"
        for rows in np.array_split(np.argsort(found["rate"]), 3)
    )
    return f"in claims, the safest third expected {safest}; the riskiest expected {riskiest}"


def _cohort() -> tuple[Columns, dict[str, Any]]:
    random, stages = np.random.default_rng(0), ["I", "II", "III", "IV"]
    age, stage = random.integers(30, 90, _PATIENTS), random.choice(4, _PATIENTS, p=[0.3, 0.35, 0.25, 0.1])
    size, smokes = random.lognormal(3 + 0.2 * stage, 0.4).round(), random.random(_PATIENTS) < 0.25
    ratio = np.exp(0.03 * (age - 60) + 0.5 * stage + 0.4 * smokes) * (size / 25) ** 0.3
    death, lost = 6000 * random.exponential(1 / ratio) ** 0.8, random.uniform(500, 3650, _PATIENTS)
    columns = {
        "age": age,
        "stage": np.array(stages)[stage],
        "size": size,
        "smokes": np.where(smokes, "yes", "no"),
    }
    return columns | {
        "days": np.ceil(np.minimum(death, lost)).astype(int),
        "died": (death < lost).astype(int),
    }, {
        "target": "days",
        "outcome": {"type": "survival", "event": "died", "max": 7300},
        "columns": {
            "age": {"min": 0, "max": 120, "direction": "up"},
            "stage": {"values": stages, "direction": "up"},
            "size": {"min": 0, "max": 500},
            "smokes": {"values": ["no", "yes"]},
        },
    }


def _score_cohort(found: Columns) -> str:
    y, risks = np.column_stack([found["days"], found["died"]]), found[f"risk_at_{_FIVE_YEARS}"]
    return (
        f"concordance {concordance(y, found['risk_score']):.3f}; the five-year risk was predicted as "
        f"{risks.mean():.0%}, and was {observed_risk(y, _FIVE_YEARS):.0%}"
    )


DEMOS = {
    "class": Demo(
        "biopsies",
        "569 breast biopsies, each with 30 measurements of its cells (Wisconsin Diagnostic Breast Cancer; "
        "W. Wolberg, W. Street and O. Mangasarian, CC BY 4.0)",
        _biopsies,
        _score_biopsies,
    ),
    "number": Demo(
        "patients",
        "442 people with diabetes, and how far it had progressed a year later (B. Efron, T. Hastie, "
        "I. Johnstone and R. Tibshirani, 2004). So few rows need a larger budget",
        _diabetes,
        _score_diabetes,
        epsilon=3,
        interval=0.8,
    ),
    "count": Demo(
        "policies",
        f"{_POLICIES:,} invented motor policies, with their claims and the years insured",
        _policies,
        _score_policies,
    ),
    "survival": Demo(
        "patients",
        f"{_PATIENTS:,} invented cancer patients, followed for up to ten years",
        _cohort,
        _score_cohort,
        at=f"365,{_FIVE_YEARS}",
    ),
}
