"""LightGBM's and XGBoost's own `Booster`s as classifiers, and the model files that they write."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from hushtab.arrays import Floats, Integers
from hushtab.audit.targets.boosting import BoostedTrees, library_of, rounds_used, settings_in_trees
from hushtab.errors import InputError, require

# Only settings that shape the trees are passed on: a file's others can name paths and machines.
_LIGHTGBM_SETTINGS = """
    boosting data_sample_strategy learning_rate num_leaves max_depth min_data_in_leaf min_sum_hessian_in_leaf
    bagging_fraction pos_bagging_fraction neg_bagging_fraction bagging_freq feature_fraction extra_trees
    feature_fraction_bynode max_delta_step lambda_l1 lambda_l2 min_gain_to_split drop_rate top_rate other_rate
    min_data_per_group max_cat_threshold cat_l2 cat_smooth max_cat_to_onehot monotone_constraints path_smooth
    linear_tree max_bin min_data_in_bin zero_as_missing is_unbalance scale_pos_weight
"""
_XGBOOST_SETTINGS = """
    learning_rate max_depth min_child_weight max_leaves max_bin gamma reg_alpha reg_lambda subsample
    colsample_bytree colsample_bylevel colsample_bynode max_delta_step
"""
_XGBOOST_DEFAULTS = {"learning_rate": 0.3, "max_depth": 6}
_PICKLES = (".pkl", ".pickle", ".joblib", ".sav")


@dataclass(frozen=True)
class BoosterClassifier:
    """A booster with the face of a fitted classifier, whose classes are its outputs' positions."""

    name: str
    predict_proba: Callable[[Any], Floats]
    classes_: Integers
    n_features_in_: int
    features: list[str] | None  # their names, if it was fitted with any
    levels: dict[int, list[Any]] | None  # of each categorical feature, in code order; None if unclear
    refit: BoostedTrees

    def columns_among(self, names: Sequence[Any]) -> list[Any] | None:
        """The name of each feature, or None if one is absent. LightGBM writes a space as an underscore."""
        known = {str(name).replace(" ", "_"): name for name in names} | {str(name): name for name in names}
        if self.features is None or not set(self.features) <= known.keys():
            return None
        return [known[feature] for feature in self.features]


def is_booster(model: object) -> bool:
    return library_of(model) is not None and type(model).__name__ == "Booster"


def as_classifier(booster: Any) -> BoosterClassifier:
    return _from_lightgbm(booster) if library_of(booster) == "lightgbm" else _from_xgboost(booster)


def is_release(path: Path) -> bool:
    """Whether a model file is safetensors, as a release is: eight bytes of length, then JSON."""
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    with path.open("rb") as file:
        return path.suffix == ".hush" or file.read(9)[4:] == b"\0\0\0\0{"


def read_booster(path: Path) -> Any:
    """Its kind follows from its first bytes."""
    content = path.read_bytes()
    is_lightgbm = content.startswith((b"tree\n", b"tree\r\n"))
    if not is_lightgbm and not content.lstrip().startswith(b"{"):
        is_pickle = content.startswith(b"\x80") or path.suffix in _PICKLES
        raise InputError(
            f"{path} is a pickle, which could run any code, so hushtab never opens one. If you trust it, "
            "load it in Python and give the model to audit_fitted."
            if is_pickle
            else f"{path} is not a release, nor a text, JSON or UBJ model from LightGBM or XGBoost."
        )
    if is_lightgbm and b"\npandas_categorical:" not in content and b"end of parameters" not in content:
        raise InputError(f"{path} is cut short. Save the model again.")  # LightGBM would crash on it
    name = "lightgbm" if is_lightgbm else "xgboost"
    library = require(name, name)
    try:
        if is_lightgbm:
            return library.Booster(model_str=content.decode().replace("\r\n", "\n"))
        return library.Booster(model_file=bytearray(content))
    except Exception as error:  # each library has errors of its own
        raise InputError(f"{name} cannot read {path}. Write it again with save_model.") from error


def _from_lightgbm(booster: Any) -> BoosterClassifier:
    lightgbm = require("lightgbm", "lightgbm")
    booster = lightgbm.Booster(model_str=booster.model_to_string())  # at its best round, with every setting
    settings, features = booster.params, booster.feature_name()
    _check_objective(settings.get("objective"), ("binary", "multiclass", "multiclassova", "cross_entropy"))
    categorical, stored = list(settings.get("categorical_feature", [])), booster.pandas_categorical or []
    shape = {name: settings[name] for name in _LIGHTGBM_SETTINGS.split() if name in settings}
    refit = lightgbm.LGBMClassifier(**shape, n_estimators=booster.current_iteration(), n_jobs=1, verbose=-1)

    def predict(rows: Any) -> Floats:
        given = np.asarray(booster.predict(rows), dtype=np.float64)
        return _both(given) if given.ndim == 1 else given / given.sum(axis=1, keepdims=True)

    return BoosterClassifier(
        "LightGBM booster",
        predict,
        np.arange(max(2, booster.num_model_per_iteration())),
        len(features),
        None if features[0] == "Column_0" else features,
        dict(zip(categorical, stored, strict=False)) if len(stored) in (0, len(categorical)) else None,
        BoostedTrees(refit, categorical),
    )


def _from_xgboost(booster: Any) -> BoosterClassifier:
    xgboost = require("xgboost", "xgboost")
    learner = json.loads(booster.save_config())["learner"]
    objectives = ("binary:logistic", "binary:logitraw", "reg:logistic", "multi:softprob", "multi:softmax")
    _check_objective(learner["objective"]["name"], objectives)
    forest = learner["gradient_booster"]
    recorded = forest.get("gbtree", forest).get("tree_train_param", {})
    shape = {k: json.loads(f"{float(recorded[k]):.6g}") for k in _XGBOOST_SETTINGS.split() if k in recorded}
    if _XGBOOST_DEFAULTS.items() <= shape.items():  # as they are after loading any file
        shape |= settings_in_trees(booster)
    if weight := learner["objective"].get("reg_loss_param", {}).get("scale_pos_weight"):
        shape["scale_pos_weight"] = float(weight)
    rounds, types = rounds_used(booster), booster.feature_types
    columns: dict[str, Any] = {"feature_types": types, "enable_categorical": True}
    refit = xgboost.XGBClassifier(**shape, **columns, booster=forest["name"], n_estimators=rounds, n_jobs=1)

    def predict(rows: Any) -> Floats:
        used = (0, 0 if forest["name"] == "gblinear" else rounds)
        matrix = xgboost.DMatrix(rows, feature_names=booster.feature_names, **columns)
        margins = booster.predict(matrix, output_margin=True, iteration_range=used).astype(np.float64)
        return _both(expit(margins)) if margins.ndim == 1 else np.asarray(softmax(margins, axis=1))

    stored: list[Any] = []
    if "c" in (types or ()) and hasattr(booster, "get_categories"):  # stored since XGBoost 3.1
        categories = booster.get_categories(export_to_arrow=True)
        stored = [] if categories.empty() else categories.to_arrow()
    return BoosterClassifier(
        "XGBoost booster",
        predict,
        np.arange(max(2, int(learner["learner_model_param"]["num_class"]))),
        booster.num_features(),
        booster.feature_names,
        {index: levels.to_pylist() for index, (_, levels) in enumerate(stored) if levels is not None},
        BoostedTrees(refit),
    )


def _check_objective(objective: object, known: Sequence[str]) -> None:
    if objective not in known:
        raise InputError(
            f"The booster's objective is {objective!r}, and an audit needs a classifier: {', '.join(known)}."
        )


def _both(positive: Floats) -> Floats:
    return np.column_stack([1 - positive, positive])
