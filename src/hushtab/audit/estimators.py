"""Audits of the user's own scikit-learn models."""

import time
from functools import partial
from typing import Any

import numpy as np

from hushtab.audit import frames
from hushtab.audit.assemble import audit_target, base_report, describe_model, finish
from hushtab.audit.attacks.registry import Access, choose_attacks
from hushtab.audit.defences.settings import Defence
from hushtab.audit.experiment import attack_fitted
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.result import Audit
from hushtab.audit.splits import given_splits
from hushtab.audit.targets.defended import defended_target
from hushtab.audit.targets.interface import Target
from hushtab.audit.targets.sklearn_api import fit_estimator, fitted_estimator
from hushtab.errors import InputError


def audit_estimator(
    estimator: Any, X: Any, y: Any, plan: AuditPlan | None = None, *, defence: Defence | None = None
) -> Audit:
    """Audits a classifier or a pipeline, by fitting clones of it to parts of `X` and `y`."""
    plan = plan or AuditPlan()
    if not _is_cloneable(estimator):
        raise InputError("Give a scikit-learn classifier. For any other fitted model, use audit_fitted.")
    if _spends_budget(estimator):
        raise InputError(
            "Every clone of a PrivateClassifier would spend privacy budget. "
            "Use audit_table with model='steered', or audit_fitted."
        )
    dataset, decode, labels = frames.encode(X, y)
    target = Target(type(estimator).__name__, partial(fit_estimator, estimator, decode=decode, labels=labels))
    defended = None if defence is None else (defence, defended_target(target, defence))
    return audit_target(dataset.sample(plan.rows, plan.seed), target, plan, defended)


def audit_fitted(
    model: Any, members: tuple[Any, Any], non_members: tuple[Any, Any], plan: AuditPlan | None = None
) -> Audit:
    """Audits a fitted classifier, given `(X, y)` that it was fitted to and `(X, y)` that it was not.

    The model is not changed. If scikit-learn can clone it, reference models are fitted to halves
    of all the rows. There is one split, so `plan.repeats` and `plan.compare` are not used.
    """
    start = time.perf_counter()
    plan = plan or AuditPlan()
    table, all_labels, member_count = frames.join(members, non_members)
    dataset, decode, labels = frames.encode(table, all_labels)
    dataset = dataset.sample(plan.rows, plan.seed)
    splits = given_splits(dataset.y, np.asarray(dataset.positions < member_count), plan)

    name, refit, access = type(model).__name__, None, Access.QUERIES
    if plan.references and _is_cloneable(model) and not _spends_budget(model):
        refit = Target(name, partial(fit_estimator, model, decode=decode, labels=labels))
        access |= Access.REFERENCES
    attacks = choose_attacks(plan.attacks, access)
    experiment = attack_fitted(
        dataset, fitted_estimator(model, decode, labels), refit, splits, attacks, access, plan
    )
    report = base_report(dataset, experiment, describe_model(name, "fitted", {}), plan)
    return finish(report, start, dataset, experiment)


def _is_cloneable(model: Any) -> bool:
    return hasattr(model, "fit") and hasattr(model, "get_params") and not isinstance(model, type)


def _spends_budget(model: Any) -> bool:
    """Whether it is a PrivateClassifier, or has one inside."""
    parts = [model, *model.get_params().values()]
    return any(kind.__name__ == "PrivateClassifier" for part in parts for kind in type(part).__mro__)
