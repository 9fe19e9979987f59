"""Any scikit-learn classifier as a target."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import Pipeline

from hushtab.arrays import Floats, Integers
from hushtab.audit.targets.boosting import library_of, refittable_trees
from hushtab.audit.targets.interface import Answers, Fitted, Target
from hushtab.audit.targets.parts import fitted_parts, lenient
from hushtab.errors import InputError
from hushtab.estimator import PrivateClassifier
from hushtab.tables.layout import Layout

Decode = Callable[[Floats], Any]


def is_cloneable(model: Any) -> bool:
    if isinstance(model, type) or not hasattr(model, "fit"):
        return False
    try:
        clone(model)
    except (TypeError, RuntimeError, AttributeError):
        return False
    return True


def refittable(model: Any) -> Any:
    """An unfitted copy that can be fitted to any part of the rows, with nothing else passed to `fit`."""
    if library_of(model):
        return refittable_trees(model)
    copy = clone(model)
    if isinstance(model, Pipeline) and library_of(last := model.steps[-1][1]):
        copy.steps[-1] = model.steps[-1][0], refittable_trees(last)
    return lenient(copy)


def estimator_target(model: Any, decode: Decode, labels: Sequence[object]) -> Target:
    template = refittable(model)
    fit = partial(fit_estimator, template, decode=decode, labels=labels)
    return Target(type(model).__name__, fit, prefitted=fitted_parts(template))


@contextmanager
def answered(action: str) -> Iterator[None]:
    """Runs the user's model without its expected warnings, and says that an error is the model's."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "Found unknown categories|The argument 'eval_set' is deprecated")
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:
            raise InputError(
                f"The model could not {action}. It raised {type(error).__name__}: {error}"
            ) from error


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
    with answered("be fitted to part of the rows"):
        model.fit(decode(x), np.asarray(labels)[y])
    return fitted_estimator(model, decode, labels)


def fitted_estimator(model: Any, decode: Decode, labels: Sequence[object]) -> Fitted:
    """Matches the model's classes to `labels` by value. A class that it never saw gets probability zero."""
    if not hasattr(model, "classes_"):
        raise InputError("The model has no classes_. Give a fitted classifier.")
    model = lenient(model)
    known = {label: column for column, label in enumerate(np.asarray(model.classes_).tolist())}
    shared = [code for code, label in enumerate(labels) if label in known]
    if not shared:
        raise InputError(
            "None of the labels is among the model's classes_. Give them as the model was fitted on them, "
            "in the same type."
        )
    return partial(_answer, model, decode, len(labels), shared, [known[labels[code]] for code in shared])


def _answer(
    model: Any, decode: Decode, classes: int, shared: list[int], columns: list[int], x: Floats
) -> Answers:
    """No closure, so that a `HardenedClassifier` can be pickled for a server's worker processes."""
    probabilities = np.zeros((len(x), classes))
    with answered("predict"):
        probabilities[:, shared] = _probabilities(model, decode(x))[:, columns]
    return Answers(probabilities)


def _probabilities(model: Any, rows: Any) -> Floats:
    """The most telling output that the model has, as [rows, its classes]."""
    if isinstance(model, PrivateClassifier):  # its check refuses odd rows, but an attacker can turn that off
        return model.predict_proba(rows, check=False)
    if hasattr(model, "predict_proba"):
        return np.asarray(model.predict_proba(rows), dtype=np.float64)
    if hasattr(model, "decision_function"):
        margins = np.asarray(model.decision_function(rows), dtype=np.float64)
        if margins.ndim == 1:
            margins = np.column_stack([np.zeros_like(margins), margins])
        if margins.shape[1] == len(model.classes_):
            return np.asarray(softmax(margins, axis=1))
    return np.asarray(np.asarray(model.predict(rows))[:, None] == model.classes_, dtype=np.float64)
