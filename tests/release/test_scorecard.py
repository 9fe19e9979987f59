"""A simple release, predicted from its printed scorecard alone."""

import re

import numpy as np
import pytest
from scipy.special import expit, softmax

from hushtab import Schema
from hushtab.estimator import estimator_for
from hushtab.preprocess.bands import MOST_BANDS, banded
from hushtab.tables.layout import Range
from support.cli import hushtab
from support.outcomes import KINDS, cohort, schema_of
from support.patients import patient_files
from support.seeded import seeded_secrets


def total_by_hand(text, row):
    _, _, start, *blocks = text.split("\n\n")
    total = np.array(start.split("Start")[1].split(), float)
    for block in (block for block in blocks if not block.startswith("H(t)")):
        name, *lines = block.splitlines()
        (points,) = (
            cells[1:] for line in lines if holds((cells := re.split(" {2,}", line.strip()))[0], row[name])
        )
        total = total + np.array(points, float)
    return total


def holds(label, value):
    if isinstance(value, str) or label.startswith("(missing"):
        return label == value or (label.startswith("(missing") and value != value)
    low, high = re.match(r"(?:([-\d.]+) (?:to |or over))?(?:under (.*))?", label).groups()
    return float(low or "-inf") <= value < float(high or "inf")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", [*KINDS, "died", "share"])
@seeded_secrets()
def test_the_printed_points_give_the_models_predictions(kind, tmp_path):
    table, classes = cohort(2000), {"died": [0, 1], "share": [1, 2, 3]}.get(kind)
    table.loc[::10, "age"] = np.nan
    columns = {"age": {"min": 0, "max": 120}, "ward": {"values": ["north", "south"]}}
    schema = Schema(target=kind, classes=classes, columns=columns) if classes else schema_of(kind)
    model = estimator_for(schema.kind)(epsilon=10, schema=schema, options={"simple": True}).fit(table)
    model.save(tmp_path / "simple.hush")
    text = hushtab("inspect", tmp_path / "simple.hush", "--scorecard").out
    assert len(text.splitlines()) < 60
    rows = table[:200].assign(age=[np.nan, -5, 500, *range(197)])  # whole ages fall on the cuts
    totals = np.array([total_by_hand(text, row) for _, row in rows.iterrows()])
    if classes:
        by_hand = softmax(totals, axis=1) if len(classes) > 2 else expit(np.hstack([-totals, totals]))
        assert by_hand == pytest.approx(model.predict_proba(rows, check=False), abs=1e-4)
    elif kind == "survival":
        times, hazards = np.array(text.split("H(t)\n")[1].split(), float).reshape(-1, 2).T
        by_hand = np.exp(-np.interp(900, times, hazards) * np.exp(totals))
        assert by_hand == pytest.approx(model.predict_survival(rows, [900], check=False), abs=1e-4)
    else:
        by_hand = np.exp(totals[:, 0]) if "exp(total)" in text else totals[:, 0]
        by_hand = by_hand * (rows.years.to_numpy() if "times years" in text else 1)
        assert by_hand == pytest.approx(model.predict(rows, check=False), rel=1e-3)


def test_only_a_simple_release_has_a_scorecard(tmp_path):
    table, schema = patient_files(tmp_path, 3000)
    for flags, code in ((["--simple"], 0), ([], 2)):
        model = tmp_path / f"{code}.hush"
        assert hushtab("release", table, "--schema", schema, "--epsilon", 10, "-o", model, *flags).code == 0
        shown = hushtab("inspect", model, "--scorecard")
        assert shown.code == code
    assert "--simple" in shown.err


@pytest.mark.parametrize(
    ("edges", "bounds", "finest"),
    [
        (np.linspace(17.3, 91.7, 254), Range(0, 120), 1),
        (np.r_[np.geomspace(1e-12, 1e-3, 154), np.linspace(0.3, 21, 100)], Range(0, 60), 0.1),
        (np.linspace(-0.0317, 0.0412, 254), Range(-1, 1), 0.001),
    ],
)
def test_bands_are_few_round_and_within_the_bounds(edges, bounds, finest):
    found = banded(edges, bounds)
    cuts = np.unique(found)
    assert len(found) == len(edges)
    assert (np.diff(found) >= 0).all()
    assert 5 < len(cuts) < MOST_BANDS
    assert bounds.low < cuts[0] < cuts[-1] <= bounds.high
    assert cuts / finest == pytest.approx(np.round(cuts / finest))
