"""Refitting LightGBM and XGBoost, which ask more of `fit` than a scikit-learn classifier does."""

import json
import re
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import _safe_indexing  # documented as public, despite its name

from hushtab.arrays import Floats

_VALIDATION_STEP = 10  # one row in this many is held out
_STOPPING = (
    "early_stopping_rounds",
    "early_stopping_round",
    "early_stopping",
    "n_iter_no_change",
    "callbacks",
)
_LIGHTGBM_ROUNDS = ("num_iterations", "num_boost_round", "num_round", "num_rounds", "num_trees", "n_iter")


def library_of(model: object) -> str | None:
    """The name of whichever library the model is from, found without importing either."""
    homes = (kind.__module__.split(".")[0] for kind in type(model).__mro__)
    return next((home for home in homes if home in ("lightgbm", "xgboost")), None)


class BoostedTrees(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Fits either library's classifier to any rows: with a class absent, or with no set to stop early on."""

    def __init__(self, estimator: Any, categorical: list[int] | None = None) -> None:
        self.estimator, self.categorical = estimator, categorical

    def fit(self, X: Any, y: Any) -> Self:
        self.classes_, codes = np.unique(y, return_inverse=True)
        model, options = clone(self.estimator), dict[str, Any]()
        settings = model.get_params()
        if library_of(model) == "xgboost":  # it wants every class from 0 up, and an objective to match
            y, options["verbose"] = codes, False
            if str(settings["objective"]).startswith("multi:"):
                model.set_params(objective="binary:logistic", num_class=None)  # more classes undo this
        elif self.categorical:
            options["categorical_feature"] = self.categorical
        if any(settings.get(name) for name in _STOPPING):
            held = np.zeros(len(codes), dtype=bool)
            held[np.argsort(codes, kind="stable")[1::_VALIDATION_STEP]] = True
            held[np.unique(codes, return_index=True)[1]] = False  # every class keeps a row to learn from
            options["eval_set"] = [(_safe_indexing(X, np.flatnonzero(held)), y[held])]
            X, y = _safe_indexing(X, np.flatnonzero(~held)), y[~held]
        self.model_ = model.fit(X, y, **options)
        return self

    def predict_proba(self, X: Any) -> Floats:
        return np.asarray(self.model_.predict_proba(X))


def refittable_trees(model: Any) -> BoostedTrees:
    """An unfitted copy of either library's classifier. A fitted one's copy grows as many trees as it uses."""
    estimator = clone(model)
    if not model.__sklearn_is_fitted__():
        return BoostedTrees(estimator)
    settings = estimator.get_params()
    estimator.set_params(**{name: None for name in (*_STOPPING, *_LIGHTGBM_ROUNDS) if name in settings})
    if library_of(model) == "lightgbm":
        booster = model.booster_
        rounds = booster.best_iteration if booster.best_iteration > 0 else booster.current_iteration()
        return BoostedTrees(estimator.set_params(n_estimators=rounds), categorical_columns(booster))
    booster = model.get_booster()
    if settings["learning_rate"] is None and settings["max_depth"] is None:  # perhaps loaded from a file
        estimator.set_params(**{k: v for k, v in settings_in_trees(booster).items() if settings[k] is None})
    return BoostedTrees(estimator.set_params(n_estimators=rounds_used(booster)))


def categorical_columns(lightgbm_booster: Any) -> list[int]:
    line = re.search(r"^\[categorical_feature: ([0-9,]+)\]", lightgbm_booster.model_to_string(), re.MULTILINE)
    return [int(column) for column in line[1].split(",")] if line else []


def rounds_used(xgboost_booster: Any) -> int:
    best = xgboost_booster.attr("best_iteration")
    return int(xgboost_booster.num_boosted_rounds() if best is None else int(best) + 1)


def settings_in_trees(xgboost_booster: Any) -> dict[str, float]:
    """An XGBoost file keeps no training settings, so the three that matter most are read off its trees.

    A node's weight is -G / (H + 1) at the default penalty, and a leaf holds that times the learning rate.
    """
    forest = json.loads(xgboost_booster.save_raw("json"))["learner"]["gradient_booster"]
    deepest, lightest, rates = 0, np.inf, []
    for tree in forest.get("gbtree", forest)["model"].get("trees", []):
        left, right, hessian = (
            np.array(tree[key]) for key in ("left_children", "right_children", "sum_hessian")
        )
        if len(left) == 1 or len(tree["base_weights"]) != len(left):  # no split, or leaves that are vectors
            continue
        level, depth = np.array([0]), 0
        while len(level := level[left[level] >= 0]):
            level, depth = np.concatenate([left[level], right[level]]), depth + 1
        deepest, lightest = max(deepest, depth), min(lightest, hessian.min())
        last = np.flatnonzero(
            (left >= 0) & (left[left] < 0) & (left[right] < 0)
        )  # the splits into two leaves
        scaled, plain = (np.array(tree[key]) * (hessian + 1) for key in ("split_conditions", "base_weights"))
        last = last[plain[last] != 0]
        rates += list((scaled[left[last]] + scaled[right[last]]) / plain[last])
    if not rates:
        return {}
    rate = float(f"{np.clip(np.median(rates), 1e-4, 1):.3g}")
    return {"learning_rate": rate, "max_depth": deepest, "min_child_weight": float(f"{lightest:.3g}")}
