"""Audits of the user's own models, from Python."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hushtab.audit import frames
from hushtab.audit.assemble import audit_target
from hushtab.audit.categories import column_from, with_categories
from hushtab.audit.dataset import Dataset
from hushtab.audit.defences.hardened import HardenedClassifier, NamedModel
from hushtab.audit.defences.settings import Defence
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.result import Audit
from hushtab.audit.sides import GivenModel, audit_sides, given_booster
from hushtab.audit.targets.boosters import (
    BoosterClassifier,
    as_classifier,
    is_booster,
    is_release,
    read_booster,
)
from hushtab.audit.targets.defended import defended_target
from hushtab.audit.targets.sklearn_api import estimator_target, fitted_estimator, is_cloneable
from hushtab.base_estimator import PrivateEstimator
from hushtab.errors import InputError
from hushtab.estimator import PrivateClassifier, load
from hushtab.tables.encode import layout_of


def audit_estimator(
    estimator: Any, X: Any, y: Any, plan: AuditPlan | None = None, *, defence: Defence | None = None
) -> Audit:
    """Audit a kind of classifier, by fitting clones of it to parts of a table.

    Parameters
    ----------
    estimator : scikit-learn classifier or pipeline
        It is not changed. LightGBM's and XGBoost's classifiers may stop early: each clone then
        holds out a tenth of its rows.
    X : array, or pandas or Polars frame
        The rows, as the estimator takes them. The column `plan.person` is not passed on.
    y : array
        A label for each row.
    plan : AuditPlan, optional
    defence : LeaveNearestOut, optional
        The report then shows the model with and without it.

    Returns
    -------
    Audit

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = make_classification(400, flip_y=0.6, random_state=0)
    >>> plan = AuditPlan(repeats=2, references=1, compare=False, jobs=1)
    >>> audit_estimator(DecisionTreeClassifier(), X, y, plan).report["verdict"]["level"]
    'high'
    """
    plan = plan or AuditPlan()
    if not is_cloneable(estimator):
        raise InputError("Give a scikit-learn classifier. For any other fitted model, use audit_fitted.")
    if _spends_budget(estimator):
        raise InputError(
            "Every clone of a PrivateClassifier would spend privacy budget. "
            "Use audit_table with model='steered', or audit_fitted."
        )
    table = frames.as_table(X)
    features = [name for name in frames.names_of(table) if name != plan.person]
    dataset, decode, labels = _encode(table, features, y, plan)
    target = estimator_target(estimator, decode, labels)
    defended = None if defence is None else (defence, defended_target(target, defence))
    return audit_target(dataset.sample(plan.rows, plan.seed), target, plan, defended)


def audit_fitted(
    model: Any, members: tuple[Any, Any], non_members: tuple[Any, Any], plan: AuditPlan | None = None
) -> Audit:
    """Audit a model that is already fitted, given rows that it was fitted to and rows that it was not.

    Parameters
    ----------
    model : fitted classifier, Booster, HardenedClassifier or path
        Anything with `classes_` and `predict_proba`, `decision_function` or `predict`; a LightGBM or
        XGBoost `Booster`; or the path of a release or of either library's model file. It is not
        changed. If it can be refitted, reference models are fitted to halves of all the rows.
    members, non_members : (X, y)
        Both must come from one population. `X` may also hold the columns `plan.person` and `plan.by`.
    plan : AuditPlan, optional
        There is one split, so `repeats` and `compare` are not used.

    Returns
    -------
    Audit

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> X, y = make_classification(400, flip_y=0.6, random_state=0)
    >>> model = DecisionTreeClassifier(random_state=0).fit(X[:200], y[:200])
    >>> audit = audit_fitted(model, (X[:200], y[:200]), (X[200:], y[200:]), AuditPlan(jobs=1))
    >>> audit.report["verdict"]["level"]
    'high'
    """
    plan = plan or AuditPlan()
    if isinstance(model, str | os.PathLike):
        model = load(model) if is_release(Path(model)) else read_booster(Path(model))
    model = as_classifier(model) if is_booster(model) else model
    table, all_labels, member_count = frames.join(members, non_members)
    features = _features_of(model, frames.names_of(table), plan)
    dataset, decode, labels = _encode(table, features, all_labels, plan)
    dataset = replace(dataset, target=frames.name_of(members[1]))
    member, name = np.arange(len(dataset)) < member_count, type(model).__name__

    if isinstance(model, BoosterClassifier):
        given = given_booster(model, dataset, member, decode)
    elif isinstance(model, HardenedClassifier) and isinstance(served := model.served, NamedModel):
        dataset = _as_read_by(served, dataset, decode.table, all_labels)
        given = GivenModel(f"hardened {served.target.name}", served.seen_by(plan.attacker), served.target)
    else:
        given = GivenModel(name, fitted_estimator(model, decode, labels))
        if isinstance(model, HardenedClassifier) and not isinstance(model.served, NamedModel):
            plain = estimator_target(model.served.estimator, decode, labels)
            given = replace(given, refit=defended_target(plain, model.defence))
        elif isinstance(model, PrivateClassifier):
            given = replace(given, guarantee=model.guarantee_)
        elif is_cloneable(model) and not _spends_budget(model):
            given = replace(given, refit=estimator_target(model, decode, labels))
    return audit_sides(dataset, member, given, plan)


def _encode(
    table: Any, features: list[Any], y: Any, plan: AuditPlan
) -> tuple[Dataset, frames.Decoder, list[object]]:
    dataset, decode, labels = frames.encode(frames.select(table, features), y)
    dataset = with_categories(
        dataset, frames.names_of(table), lambda name: column_from(name, frames.column(table, name)), plan
    )
    return dataset, decode, labels


def _features_of(model: Any, names: list[Any], plan: AuditPlan) -> list[Any]:
    """The columns that a fitted model takes. Those that only organise the audit are left out."""
    if isinstance(model, BoosterClassifier) and (found := model.columns_among(names)):
        return found
    known = [str(name) for name in getattr(model, "feature_names_in_", ())]
    if known and set(known) <= set(names):
        return known
    count = getattr(model, "n_features_in_", len(names) - (plan.person is not None))
    for extra in (plan.person, plan.by):
        if len(names) > count:
            names = [name for name in names if name != extra]
    return names


def _as_read_by(model: NamedModel, dataset: Dataset, table: Any, labels: list[Any]) -> Dataset:
    """The same rows in the model's own encoding, in which its attention and its defence can be attacked."""
    x, y = model.encode(table), frames.class_codes(labels, model.classes)
    classes, names = tuple(map(str, model.classes)), tuple(model.schema.columns)
    rows = replace(dataset, x=x, y=y, layout=layout_of(model.schema), classes=classes, columns=names)
    return replace(rows, unlabelled=int((y < 0).sum())).take(np.flatnonzero(y >= 0))


def _spends_budget(model: Any) -> bool:
    """Whether it is a private estimator, or has one inside."""
    return any(isinstance(part, PrivateEstimator) for part in (model, *model.get_params().values()))
