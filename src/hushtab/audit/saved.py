"""Audits of a model file, on a table that says which rows it was fitted to. No pickle is ever opened."""

from dataclasses import replace
from pathlib import Path

from hushtab.audit.loading import SchemaSource, member_flags, open_for_audit, read_dataset
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.result import Audit
from hushtab.audit.sides import GivenModel, audit_sides, given_booster
from hushtab.audit.targets.boosters import BoosterClassifier, as_classifier, is_release, read_booster
from hushtab.audit.targets.interface import Answers
from hushtab.audit.targets.releases import release_target
from hushtab.errors import InputError
from hushtab.progress import notice
from hushtab.release.file import read_release
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Column, Schema


def audit_file(
    data: object,
    path: Path,
    member: str | None,
    schema: SchemaSource,
    target: str | None,
    plan: AuditPlan,
    weights: str | Path | None,
) -> Audit:
    booster = None if is_release(path) else as_classifier(read_booster(path))
    if member is None:
        raise InputError(
            f"{path} is already fitted. Name the column that marks the rows it was fitted to, with --member."
        )
    declared = schema if schema is None or isinstance(schema, Schema) else Schema.load(schema)
    if declared:
        declared.require_classes("An audit")
    target = target or (declared.target if declared else None)
    if booster is None:
        return _audit_release(data, path, member, target, plan, weights)
    if target is None:
        raise InputError("A booster's file does not name its label column. Give it with --target.")
    if weights is not None:
        raise InputError("A booster takes no weights. Leave them out.")
    table = open_for_audit(data, [target, member])
    columns = _booster_columns(booster, table, [target, member], plan)
    wanted = Schema(target=target, classes=declared.classes if declared else None, columns=columns)
    person = None if plan.person is None else table.resolve(str(plan.person))
    dataset = read_dataset(table, wanted, None, plan, keeps_person=person in columns)[0]
    if unread := [name for name in columns if name not in dataset.columns]:
        raise InputError(
            f"The booster takes {unread[0]!r} as numbers, and the table holds none there. Give the columns "
            "as it was fitted on them, or audit the whole pipeline from Python with audit_fitted."
        )
    is_member = member_flags(table, member)
    return audit_sides(dataset, is_member, given_booster(booster, dataset, is_member), plan)


def _audit_release(
    data: object, path: Path, member: str, target: str | None, plan: AuditPlan, weights: str | Path | None
) -> Audit:
    """The references are made as in any audit of a method: nothing is saved, and no ledger is charged."""
    options = {} if weights is None else {"weights": str(weights)}
    release = read_release(path, weights)
    release.schema.require_classes("An audit")
    manifest, claim = release.manifest, release.manifest.guarantee
    schema = release.schema.model_copy(update={"target": target or release.schema.target})
    table = open_for_audit(data, [schema.target, member, *schema.columns])
    if plan.person is None and manifest.person in table.names:
        plan = replace(plan, person=manifest.person)
    dataset = read_dataset(table, schema, None, plan, keeps_person=True)[0]
    budget = replace(plan, epsilon=None, mu=claim.mu / claim.steps, delta=claim.delta)
    refit = release_target(manifest.method, dataset.layout, budget, options)
    model = GivenModel(
        f"{manifest.method} release",
        lambda x: Answers(release.model.probabilities(x)),
        refit if claim.unit == "person" else replace(refit, for_persons=None),
        claim,
        {"epsilon": claim.epsilon, "delta": claim.delta},
    )
    return audit_sides(dataset, member_flags(table, member), model, plan)


def _booster_columns(
    booster: BoosterClassifier, table: Table, roles: list[str], plan: AuditPlan
) -> dict[str, Column]:
    if booster.levels is None:
        raise InputError(
            "The file does not say which columns its lists of levels belong to. "
            "Audit it from Python with audit_fitted, on the frames that it was fitted to."
        )
    names = booster.columns_among(table.names)
    if names is None and booster.features:
        absent = [
            name
            for name in booster.features
            if not replace(booster, features=[name]).columns_among(table.names)
        ]
        raise InputError(f"The table has no column {absent[0]!r}, which the booster takes. Add it.")
    if names is None:
        names = [name for name in table.names if name not in table.resolve_all(roles)]
        for extra in (plan.person, plan.by):
            if extra is not None and len(names) > booster.n_features_in_:
                names = [name for name in names if name != table.resolve(str(extra))]
        notice("The booster's columns have no names, so the table's are taken in their order.")
    return {
        name: Column(values=booster.levels[index]) if index in booster.levels else Column(type="number")
        for index, name in enumerate(names)
    }
