"""A few rows take a shorter way to the model. It must give what the reader gives."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
import pytest

from hushtab import PrivateClassifier, PrivateRegressor
from hushtab.errors import InputError
from hushtab.preprocess.binning import Binning
from hushtab.tables import few_rows

COLUMNS = {
    "age": {"min": 0, "max": 100},
    "dose": {"min": -5, "max": 5, "missing": [-1]},
    "ward": {"values": ["north", "North", "south", "empty"]},
    "grade": {"values": [1, 2, 2.5]},
    "smokes": {"values": [False, True]},
    "seen": {"type": "date", "min": "2020-01-01", "max": "2021-01-01"},
}
USUAL: dict[str, list[Any]] = {
    "age": [0, 31, 1.234, 99.5, None],
    "dose": [0.5, -0.0, 3],
    "ward": ["north", "North", "south"],
    "grade": [1, 2.0, 2.5],
    "smokes": [True, False],
    "seen": ["2020-03-04", None],
    "years": [1, 2.5],
}
ODD = [
    None,
    np.nan,
    np.inf,
    -1,
    101,
    10**30,
    True,
    "",
    "NA",
    "1,234",
    "7",
    "empty",
    " SOUTH",
    np.float32(0.1),
]


def drawn(random: np.random.Generator, rows: int, odd: float) -> list[dict[str, Any]]:
    def cell(usual: list[Any]) -> Any:
        choices = ODD if random.random() < odd else usual
        return choices[random.integers(len(choices))]

    return [{name: cell(usual) for name, usual in USUAL.items()} for _ in range(rows)]


def outcome_of(predict: Any, X: Any) -> tuple[Any, list[str]]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = predict(X, show_values=True).tobytes()
        except InputError as error:
            result = str(error)
    return result, [str(each.message) for each in caught]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("counts", [False, True])
def test_results_warnings_and_refusals_are_the_readers(counts: bool, monkeypatch: pytest.MonkeyPatch) -> None:
    random = np.random.default_rng(0)
    train, y = pd.DataFrame(drawn(random, 500, 0)), random.integers(2, size=500)
    if counts:
        outcome = {"type": "count", "max": 5, "exposure": "years", "max_exposure": 3}
        model = PrivateRegressor(epsilon=5, schema={"target": "y", "outcome": outcome, "columns": COLUMNS})
        predict = model.fit(train, y).predict
    else:
        model = PrivateClassifier(epsilon=5, schema={"target": "y", "classes": [0, 1], "columns": COLUMNS})
        predict = model.fit(train, y).predict_proba
    shortened = warned = 0
    for _ in range(16):
        records = drawn(random, random.choice([1, 1, 3, 16]), random.choice([0, 0.05, 0.3]))
        frame, lists = pd.DataFrame(records), {name: [row[name] for row in records] for name in USUAL}
        for X in (records, frame, lists, frame.to_numpy(), [list(row.values()) for row in records]):
            quick = outcome_of(predict, X)
            if model._release.few_rows.encode(X):
                shortened, warned = shortened + 1, warned + bool(quick[1])
            with monkeypatch.context() as patch:
                patch.setattr(few_rows, "MOST_ROWS", 0)
                assert quick == outcome_of(predict, X), X
    assert shortened > 25
    assert warned > 5


def test_bins_are_those_of_a_search_in_each_column() -> None:
    binning = Binning((np.array([0.0, 1, 1, 2]), 3, np.array([0.5]), np.empty(0)))
    x = np.random.default_rng(0).choice([-np.inf, -1, 0, 0.5, 1, 2, 3, np.inf, np.nan], (200, 4))
    for found, values, edges in zip(binning.of(x), x.T, binning.columns, strict=True):
        if isinstance(edges, int):
            assert found.tolist() == [int(value) if 0 <= value < edges else edges for value in values]
        else:
            expected = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values, "right"))
            assert np.array_equal(found, expected)
    assert np.array_equal(np.hstack([binning.of(row[None]) for row in x]), binning.of(x))
