"""An audit of a model that was fitted elsewhere, on the members and non-members that its owner gives."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from hushtab.arrays import Bools
from hushtab.audit.assemble import base_report, describe_model, finish
from hushtab.audit.attacks.registry import Access, choose_attacks
from hushtab.audit.bound import most_auc
from hushtab.audit.dataset import Dataset
from hushtab.audit.experiment import access_to, attack_fitted
from hushtab.audit.exposure import LOW_BELOW_AUC
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.result import Audit
from hushtab.audit.splits import given_splits
from hushtab.audit.summary import macro_auc
from hushtab.audit.targets.boosters import BoosterClassifier
from hushtab.audit.targets.interface import Fitted, Target
from hushtab.audit.targets.sklearn_api import Decode, answered, estimator_target, fitted_estimator
from hushtab.errors import InputError
from hushtab.privacy.guarantee import Guarantee

_LEAST_MEMBER_AUC = 0.55  # any trained booster does better on its own rows


@dataclass(frozen=True)
class GivenModel:
    name: str
    answer: Fitted
    refit: Target | None = None  # makes its reference models
    guarantee: Guarantee | None = None  # if it is a release
    settings: Mapping[str, object] = field(default_factory=dict)


def audit_sides(dataset: Dataset, member: Bools, model: GivenModel, plan: AuditPlan) -> Audit:
    """`member` has an entry for each row of the table that the dataset was read from."""
    start = time.perf_counter()
    refit, guarantee = model.refit, model.guarantee
    access = Access.QUERIES if dataset.has_features else Access.NONE
    if refit is not None:
        access = access_to(refit, plan) & ~Access.POISONING
    attacks = choose_attacks(plan.attacks, access)
    dataset = dataset.sample(plan.rows, plan.seed)
    splits = given_splits(dataset.y, member[dataset.positions], plan, dataset.person_codes)
    experiment = attack_fitted(dataset, model.answer, refit, splits, attacks, access, plan)

    # A guarantee for rows says little about people who have several.
    applies = guarantee is not None and (guarantee.unit == "person" or dataset.persons is None)
    if guarantee and applies:
        experiment = replace(experiment, is_bounded=most_auc(guarantee.mu) < LOW_BELOW_AUC)
    source = "fitted" if dataset.has_features else "predictions"
    holds_rows = refit is not None and (refit.has_attention or refit.is_routed)
    described = describe_model(model.name, source, model.settings, holds_rows=holds_rows)
    report = base_report(dataset, experiment, described, plan, is_private=applies, guarantee=guarantee)
    return finish(report, start, dataset, experiment)


def given_booster(
    booster: BoosterClassifier, dataset: Dataset, member: Bools, decode: Decode = np.asarray
) -> GivenModel:
    """A booster knows its classes only by position, and a misread one would look safe. So this checks."""
    if dataset.x.shape[1] != booster.n_features_in_:
        raise InputError(
            f"The booster takes {booster.n_features_in_} columns, and the table has {dataset.x.shape[1]} "
            "beside its target. Give just its columns, in its order."
        )
    outputs = _outputs_of_classes(booster, dataset, decode)
    answer = fitted_estimator(booster, decode, outputs)
    own = member[dataset.positions]
    auc = macro_auc(answer(dataset.x[own]).probabilities, dataset.y[own]) if own.any() else None
    if auc is not None and auc < _LEAST_MEMBER_AUC:
        raise InputError(
            f"The booster cannot predict its own members (AUC {auc:.2f}), so it is probably being misread. "
            "Give the columns and the labels as it was fitted on them."
        )
    settings = {"outputs": ", ".join(np.array(dataset.classes)[np.argsort(outputs)][: len(booster.classes_)])}
    return GivenModel(booster.name, answer, estimator_target(booster.refit, decode, outputs), None, settings)


def _outputs_of_classes(booster: BoosterClassifier, dataset: Dataset, decode: Decode) -> Sequence[int]:
    """Labels such as 0 and 1 are their own outputs. Any others go to the outputs that best predict them."""
    numbers = {spelling: code for code in booster.classes_.tolist() for spelling in (f"{code}", f"{code}.0")}
    if set(dataset.classes) <= numbers.keys():
        return [numbers[label] for label in dataset.classes]
    with answered("predict"):
        given = booster.predict_proba(decode(dataset.x))
    covariance = np.eye(len(dataset.classes))[dataset.y].T @ (
        given - given.mean(axis=0)
    )  # [classes, outputs]
    matched = dict(zip(*linear_sum_assignment(covariance, maximize=True), strict=True))
    return [int(matched.get(code, len(booster.classes_) + code)) for code in range(len(dataset.classes))]
