"""Any scikit-learn classifier as a target."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from hushtab.arrays import Floats, Integers
from hushtab.audit.targets.interface import Answers, Fitted
from hushtab.errors import InputError
from hushtab.tables.layout import Layout

Decode = Callable[[Floats], Any]


def fit_estimator(
    estimator: Any,
    x: Floats,
    y: Integers,
    layout: Layout,
    seed: int,
    *,
    decode: Decode = np.asarray,
    labels: Sequence[object] | None = None,
) -> Fitted:
    """Fits a clone. `decode` and `labels` turn encoded rows and classes back into the user's own."""
    if len(np.unique(y)) == 1:  # most estimators refuse this
        return lambda queries: Answers(np.tile(np.arange(layout.classes) == y[0], (len(queries), 1)) * 1.0)
    labels = range(layout.classes) if labels is None else labels
    model = clone(estimator)
    unseeded = [key for key, value in model.get_params().items() if value is None]
    model.set_params(**{key: seed for key in unseeded if key.split("__")[-1] == "random_state"})
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(decode(x), np.asarray(labels)[y])
    return fitted_estimator(model, decode, labels)


def fitted_estimator(model: Any, decode: Decode, labels: Sequence[object]) -> Fitted:
    """Matches the model's classes to `labels` by value. A class that it never saw gets probability zero."""
    if not hasattr(model, "classes_"):
        raise InputError("The model has no classes_. Give a fitted classifier.")
    known = {label: column for column, label in enumerate(np.asarray(model.classes_).tolist())}
    shared = [code for code, label in enumerate(labels) if label in known]
    if not shared:
        raise InputError(
            "None of the labels is among the model's classes_. Give them as the model was fitted on them, "
            "in the same type."
        )
    columns = [known[labels[code]] for code in shared]

    def answer(queries: Floats) -> Answers:
        probabilities = np.zeros((len(queries), len(labels)))
        probabilities[:, shared] = _probabilities(model, decode(queries))[:, columns]
        return Answers(probabilities)

    return answer


def _probabilities(model: Any, rows: Any) -> Floats:
    """The most telling output that the model has, as [rows, its classes]."""
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(rows), dtype=np.float64)
    if hasattr(model, "decision_function"):
        margins = np.asarray(model.decision_function(rows), dtype=np.float64)
        if margins.ndim == 1:
            margins = np.column_stack([np.zeros_like(margins), margins])
        if margins.shape[1] == len(model.classes_):
            return np.asarray(softmax(margins, axis=1))
    return np.asarray(np.asarray(model.predict(rows))[:, None] == model.classes_, dtype=np.float64)
