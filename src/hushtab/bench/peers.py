"""The peers for classes: DP-EBM, and the ordinary models that show what privacy costs."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.bench.features import scaled_freely
from hushtab.bench.interface import Predict
from hushtab.privacy.guarantee import Guarantee, epsilon_for
from hushtab.tables.layout import Layout, Levels

_EBM_HISTOGRAM_BINS = 64  # twice its default max_bins


def ebm_inputs(
    x: Floats, layout: Layout, guarantee: Guarantee, models: int, free: bool
) -> tuple[dict[str, Any], Callable[[Floats], Floats]]:
    """The settings of each of several DP-EBMs that share mu squared, and what fills their rows' gaps.

    It refuses missing values, so they get a level, or the lowest bin of the histogram, to themselves.
    """
    bounds, stand_ins = {}, np.full(len(layout.columns), -1.0)
    for index, column in enumerate(layout.columns):
        if not isinstance(column, Levels):
            known = x[~np.isnan(x[:, index]), index]
            is_tight = free and known.size and known.min() < known.max()
            low, high = (known.min(), known.max()) if is_tight else (column.low, column.high)
            stand_ins[index] = low - (high - low) / (_EBM_HISTOGRAM_BINS - 1.5)
            bounds[index] = (stand_ins[index], high)
    settings = {
        "feature_types": ["continuous" if index in bounds else "nominal" for index in range(x.shape[1])],
        "privacy_bounds": bounds,
        "epsilon": epsilon_for(guarantee.mu / guarantee.steps / math.sqrt(models), guarantee.delta),
        "delta": guarantee.delta,
        "n_jobs": 1,
    }
    return settings, lambda rows: np.where(np.isnan(rows), stand_ins, rows)


def fit_ebm(x: Floats, y: Integers, layout: Layout, guarantee: Guarantee, *, free: bool) -> Predict:
    """With its defaults. It takes two classes, so more are fitted one against the rest."""
    from interpret.privacy import DPExplainableBoostingClassifier

    labels = [1] if layout.classes == 2 else range(layout.classes)
    settings, filled = ebm_inputs(x, layout, guarantee, len(labels), free)
    fitted = [
        _predictor(DPExplainableBoostingClassifier(**settings), filled(x), (y == label).astype(np.int64), 2)
        for label in labels
    ]

    def predict(rows: Floats) -> Floats:
        if layout.classes == 2:
            return fitted[0](filled(rows))
        each = np.column_stack([against_rest(filled(rows))[:, 1] for against_rest in fitted]) + 1e-12
        return np.asarray(each / each.sum(axis=1, keepdims=True))

    return predict


def fit_logistic(x: Floats, y: Integers, layout: Layout, _: Guarantee) -> Predict:
    from sklearn.linear_model import LogisticRegression

    return _on_features(LogisticRegression(max_iter=1000), x, y, layout)


def fit_forest(x: Floats, y: Integers, layout: Layout, _: Guarantee) -> Predict:
    """Leaves of a single row, the default, would give needlessly poor probabilities."""
    from sklearn.ensemble import RandomForestClassifier

    return _on_features(RandomForestClassifier(200, min_samples_leaf=3, random_state=0), x, y, layout)


def fit_lightgbm(x: Floats, y: Integers, layout: Layout, _: Guarantee) -> Predict:
    """Stops early on a fifth of the rows, since its default hundred trees overfit a small table."""
    import lightgbm

    categories = [index for index, column in enumerate(layout.columns) if isinstance(column, Levels)]
    settings = {"objective": "multiclass", "num_class": layout.classes, "learning_rate": 0.05}
    settings |= {"num_threads": 1, "verbose": -1, "seed": 0}
    cut = len(y) // 5  # the rows are already shuffled
    held_out, kept, whole = (
        lightgbm.Dataset(x[rows], y[rows], categorical_feature=categories)
        for rows in (slice(cut), slice(cut, None), slice(None))
    )
    stopping = lightgbm.early_stopping(20, verbose=False)
    trial = lightgbm.train(settings, kept, 1000, [held_out], callbacks=[stopping])
    return lightgbm.train(settings, whole, max(trial.best_iteration, 1)).predict  # type: ignore[no-any-return]


def _on_features(model: Any, x: Floats, y: Integers, layout: Layout) -> Predict:
    scaled = scaled_freely(x, layout)
    predict = _predictor(model, scaled(x).astype(np.float64), y, layout.classes)
    return lambda rows: predict(scaled(rows).astype(np.float64))


def _predictor(model: Any, x: Floats, y: Integers, classes: int) -> Predict:
    """Fits a scikit-learn model. A class that the rows lack gets no probability."""
    seen = np.unique(y)
    if len(seen) > 1:
        model.fit(x, y)

    def predict(rows: Floats) -> Floats:
        probabilities = np.zeros((len(rows), classes))
        probabilities[:, seen] = model.predict_proba(rows) if len(seen) > 1 else 1.0
        return probabilities

    return predict
