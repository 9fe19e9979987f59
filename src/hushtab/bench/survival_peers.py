"""The peers for survival times. Each predicts the risk of the event by a given time."""

from dataclasses import replace
from typing import Any

import numpy as np

from hushtab.arrays import Floats
from hushtab.bench import peers
from hushtab.bench.features import scaled_freely
from hushtab.bench.interface import Predict
from hushtab.privacy.guarantee import Guarantee
from hushtab.tables.layout import Layout

_FOREST_TIMES = 100  # every leaf stores a curve over the distinct times, so they are rounded up to this many


def fit_cox(x: Floats, y: Floats, layout: Layout, _: Guarantee) -> Predict:
    """A light ridge, since a category's indicators add up to a constant."""
    from sksurv.linear_model import CoxPHSurvivalAnalysis

    return _on_features(CoxPHSurvivalAnalysis(alpha=1.0), x, y, layout)


def fit_forest(x: Floats, y: Floats, layout: Layout, _: Guarantee) -> Predict:
    from sksurv.ensemble import RandomSurvivalForest

    grid = np.quantile(y[:, 0], np.linspace(0, 1, _FOREST_TIMES + 1))
    rounded = np.column_stack([grid[np.searchsorted(grid, y[:, 0])], y[:, 1]])
    return _on_features(RandomSurvivalForest(100, min_samples_leaf=15, random_state=0), x, rounded, layout)


def fit_ebm(x: Floats, y: Floats, layout: Layout, guarantee: Guarantee, *, free: bool) -> Predict:
    """It knows nothing of times, so it predicts whether the event was seen at all."""
    flags, as_classes = y[:, 1].astype(np.int64), replace(layout, classes=2, response=None)
    predict = peers.fit_ebm(x, flags, as_classes, guarantee, free=free)
    return lambda rows, _: predict(rows)[:, 1]


def _on_features(model: Any, x: Floats, y: Floats, layout: Layout) -> Predict:
    from sksurv.util import Surv

    scaled = scaled_freely(x, layout)
    model.fit(scaled(x).astype(np.float64), Surv.from_arrays(y[:, 1] > 0, y[:, 0]))

    def predict(rows: Floats, time: float) -> Floats:
        curves = model.predict_survival_function(scaled(rows).astype(np.float64), return_array=True)
        passed = int(np.searchsorted(model.unique_times_, time, side="right"))
        return np.asarray(1 - curves[:, passed - 1]) if passed else np.zeros(len(rows))

    return predict
