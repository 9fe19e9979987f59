import datetime as dt

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from support.risks import auc, classifier, risks
from support.seeded import seeded_secrets

(LEVEL, OUTCOME), (NEW, TRUTH) = risks(), risks(4000, seed=1)
WRITTEN = {  # each with the stretch of the measurement that it shows
    "below a limit": (lambda v: "<70" if v < 0.7 else f"{100 * v:.2f}", (0.7, 1)),
    "both limits": (lambda v: "<15" if v < 0.15 else ">85" if v > 0.85 else f"{100 * v:.1f}", (0.15, 0.85)),
    "a unit": (lambda v: f"{90_000 * v:.0f} kr", (0, 1)),
    "a unit and a limit": (lambda v: "<3 mg/L" if v < 0.3 else f"{10 * v:.2f} mg/L", (0.3, 1)),
    "few values with a unit": (lambda v: f"{18 + 60 * v:.0f} years", (0, 1)),
    "a unit of two words": (lambda v: f"{3000 * v:.0f} sq. ft", (0, 1)),
    "times of day": (lambda v: dt.time(int(24 * v), int(1440 * v) % 60), (0, 1)),
    "durations": (lambda v: f"{int(9 * v)}h {int(540 * v) % 60}m", (0, 1)),
    "mostly a word": (lambda v: "Not done" if v < 0.65 else f"{v:.3f}", (0.65, 1)),
    "mostly no": (lambda v: "no" if v < 0.65 else f"{50 * v:.2f}", (0.65, 1)),
    "shifted dates": (lambda v: dt.date(2105, 1, 1) + dt.timedelta(int(36_000 * v)), (0, 1)),
    "early dates": (lambda v: dt.date(1780, 1, 1) + dt.timedelta(int(30_000 * v)), (0, 1)),
}


@pytest.mark.parametrize("kind", WRITTEN)
@seeded_secrets()
def test_a_measurement_stays_one_however_it_is_written(kind):
    write, shown = WRITTEN[kind]
    fitted = classifier().fit({"lab": list(map(write, LEVEL))}, OUTCOME)
    best = roc_auc_score(TRUTH == "yes", np.clip(NEW, *shown))
    assert fitted.schema_.columns["lab"].type != "category"
    assert auc(fitted, {"lab": list(map(write, NEW))}, TRUTH) > best - 0.025
    assert (fitted._release.manifest.format_version == 3) == ("dates" not in kind)


@pytest.mark.parametrize(
    "levels",
    [
        ["<100", "100 to 500", ">=500"],
        ["36 months", "60 months"],
        ["poor", "2", "3", "4", "excellent"],
        [f"{row}{seat}" for row in range(1, 9) for seat in "ABCEF"],
    ],
)
@seeded_secrets()
def test_levels_that_hold_numbers_stay_levels(levels):
    fitted = classifier().fit({"lab": np.array(levels)[(LEVEL * len(levels)).astype(int)]}, OUTCOME)
    assert (fitted.schema_.columns["lab"].type, fitted.schema_.version) == ("category", 1)


@pytest.mark.parametrize("epsilon", [1, 8])
@seeded_secrets()
def test_a_small_count_is_no_flag(epsilon):
    random = np.random.default_rng(0)
    late = random.choice(7, 5900, p=[0.82, 0.135, 0.02, 0.012, 0.006, 0.004, 0.003])
    flags = pd.DataFrame(random.integers(2, size=(5900, 20))).add_prefix("flag")
    columns = classifier(epsilon=epsilon).fit(flags.assign(late=late), risks(5900)[1]).schema_.columns
    assert columns.pop("late").type == "number"
    assert sum(column.values == ["0", "1"] for column in columns.values()) >= 15


@seeded_secrets()
def test_serial_numbers_drop_out_unchecked_and_distinct_measurements_stay():
    random = np.random.default_rng(0)
    table = {
        "lab": LEVEL,
        "a": np.arange(2000)[np.argsort(np.argsort(OUTCOME))],
        "b": 7_000_000 + random.choice(2500, 2000, replace=False),
        "income": random.choice(np.arange(20_000, 200_000), 2000, replace=False),
        "grams": random.normal(3400, 550, 2000).round(),
    }
    fitted = classifier(check=False).fit(table, OUTCOME)
    assert fitted._release.manifest.left_out == {"a": "a serial number", "b": "a serial number"}
