"""The four ordinary models of Carvalho and Cordy, and the spaces over which they tune them."""

import contextlib
import io
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.audit.targets.features import standardiser
from hushtab.audit.targets.interface import Answers, Fitted
from hushtab.audit.targets.sklearn_api import fit_estimator
from hushtab.errors import require
from hushtab.tables.layout import Layout

ModelSettings = Mapping[str, Any]

_VALIDATION_SHARE = 0.1
_PATIENCE = 15


@dataclass(frozen=True)
class Family:
    fit: Callable[[ModelSettings, Floats, Integers, Layout, int], Fitted]
    defaults: ModelSettings
    suggest: Callable[[Any, int, int], ModelSettings]  # an Optuna trial, rows, columns
    uses_torch: bool = False


def _fit_forest(settings: ModelSettings, x: Floats, y: Integers, layout: Layout, seed: int) -> Fitted:
    from sklearn.ensemble import RandomForestClassifier

    return fit_estimator(RandomForestClassifier(**settings), x, y, layout, seed, decode=_within_float32)


def _within_float32(x: Floats) -> Floats:
    return x.clip(-1e30, 1e30)  # scikit-learn's trees work in single precision, and sum their input


def _suggest_forest(trial: Any, rows: int, columns: int) -> ModelSettings:
    return {
        "n_estimators": trial.suggest_int("n_estimators", 50, 500),
        "max_depth": trial.suggest_categorical("max_depth", [3, 5, 8, 10, 15, 20, None]),
        "min_samples_split": trial.suggest_int("min_samples_split", 2, 20),
        "min_samples_leaf": trial.suggest_int("min_samples_leaf", 1, max(10, rows // 200)),
    }


def _fit_lightgbm(settings: ModelSettings, x: Floats, y: Integers, layout: Layout, seed: int) -> Fitted:
    model = require("lightgbm", "lightgbm").LGBMClassifier(**settings, n_jobs=1, verbose=-1)
    return fit_estimator(model, x, y, layout, seed)


def _suggest_lightgbm(trial: Any, rows: int, columns: int) -> ModelSettings:
    return {
        "n_estimators": trial.suggest_int("n_estimators", 50, 500),
        "learning_rate": trial.suggest_float("learning_rate", 0.01, 0.3, log=True),
        "max_depth": trial.suggest_int("max_depth", 3, 12),
        "num_leaves": trial.suggest_int("num_leaves", 15, min(255, max(31, 3 * columns))),
        "subsample": trial.suggest_float("subsample", 0.5, 1.0),
        "subsample_freq": 1,  # without it, LightGBM ignores `subsample`
        "reg_alpha": trial.suggest_float("reg_alpha", 1e-4, 10, log=True),
        "reg_lambda": trial.suggest_float("reg_lambda", 1e-4, 10, log=True),
    }


def _fit_mlp(settings: ModelSettings, x: Floats, y: Integers, layout: Layout, seed: int) -> Fitted:
    from sklearn.neural_network import MLPClassifier

    counts = np.bincount(y)
    can_hold_out = len(y) >= 100 and counts[counts > 0].min() >= 2
    fitted_rows = int(len(y) * (1 - _VALIDATION_SHARE)) - 1
    model = MLPClassifier(
        (256, 256, 128),
        max_iter=100,
        early_stopping=bool(can_hold_out),
        validation_fraction=_VALIDATION_SHARE,
        n_iter_no_change=_PATIENCE,
        **{**settings, "batch_size": min(settings["batch_size"], fitted_rows)},
    )
    return fit_estimator(model, x, y, layout, seed, decode=standardiser(x, layout))


def _suggest_mlp(trial: Any, rows: int, columns: int) -> ModelSettings:
    return {
        "learning_rate_init": trial.suggest_float("learning_rate_init", 1e-4, 1e-1, log=True),
        "alpha": trial.suggest_float("alpha", 1e-6, 1e-2, log=True),
        "batch_size": trial.suggest_categorical("batch_size", [128, 256, 512]),
        "solver": trial.suggest_categorical("solver", ["sgd", "adam"]),
    }


def _fit_tabnet(settings: ModelSettings, x: Floats, y: Integers, layout: Layout, seed: int) -> Fitted:
    model = require("pytorch_tabnet.tab_model", "tabnet").TabNetClassifier(
        n_d=settings["width"],
        n_a=settings["width"],
        n_steps=settings["steps"],
        gamma=settings["gamma"],
        optimizer_params={"lr": settings["learning_rate"]},
        seed=seed,
        verbose=0,
        device_name="cpu",
    )
    features = standardiser(x, layout)
    rows = features(x)
    order = np.random.default_rng(seed).permutation(len(y))
    held, kept = np.split(order, [max(1, int(len(y) * _VALIDATION_SHARE))])
    held = held[np.isin(y[held], y[kept])]  # TabNet refuses to validate on a class that it has not seen
    # TabNet reports its early stopping on standard output and in warnings, whatever `verbose` says.
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        model.fit(
            rows[kept],
            y[kept],
            eval_set=[(rows[held], y[held])] if len(held) else [],
            eval_metric=["accuracy"],
            max_epochs=200,
            patience=_PATIENCE,
            batch_size=min(256, len(kept)),
            virtual_batch_size=64,
            compute_importance=False,
        )

    def answer(queries: Floats) -> Answers:
        probabilities = np.zeros((len(queries), layout.classes))
        probabilities[:, model.classes_] = model.predict_proba(features(queries))
        return Answers(probabilities)

    return answer


def _suggest_tabnet(trial: Any, rows: int, columns: int) -> ModelSettings:
    return {
        "width": trial.suggest_categorical("width", [8, 16, 32, 64]),
        "steps": trial.suggest_int("steps", 3, 8),
        "gamma": trial.suggest_float("gamma", 1.0, 2.0),
        "learning_rate": trial.suggest_float("learning_rate", 1e-4, 1e-1, log=True),
    }


FAMILIES = {
    "forest": Family(_fit_forest, {"n_estimators": 200}, _suggest_forest),
    "lightgbm": Family(_fit_lightgbm, {"n_estimators": 100}, _suggest_lightgbm),
    "mlp": Family(_fit_mlp, {"learning_rate_init": 1e-3, "batch_size": 256}, _suggest_mlp),
    "tabnet": Family(
        _fit_tabnet,
        {"width": 32, "steps": 3, "gamma": 1.3, "learning_rate": 0.02},
        _suggest_tabnet,
        uses_torch=True,
    ),
}
