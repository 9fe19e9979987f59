"""Audits of the models that hushtab knows by name."""

from pathlib import Path

from hushtab.audit.assemble import audit_target
from hushtab.audit.defences.settings import Defence, check_defence
from hushtab.audit.loading import SchemaSource, read_dataset
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.result import Audit
from hushtab.audit.targets.defended import defended_target
from hushtab.audit.targets.registry import check_model, named_target


def audit_table(
    data: object,
    *,
    model: str,
    schema: SchemaSource = None,
    target: str | None = None,
    plan: AuditPlan | None = None,
    defence: Defence | None = None,
    tune: bool = False,
    weights: str | Path | None = None,
) -> Audit:
    """Fits `model` to parts of a table, attacks it, and reports what it gave away.

    `data` is a path or a frame that includes the target column. Give a `schema`, or the name of
    the `target` to have one inferred. With a `defence`, the report shows before and after.
    """
    plan = plan or AuditPlan()
    check_model(model, tune=tune, weights=weights)
    if defence is not None:
        check_defence(defence)
    dataset = read_dataset(data, schema, target)[0].sample(plan.rows, plan.seed)
    plain = named_target(model, dataset, plan, tune=tune, weights=weights)
    return audit_target(
        dataset, plain, plan, None if defence is None else (defence, defended_target(plain, defence))
    )
