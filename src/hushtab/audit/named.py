"""Audits of a table and a model: one that hushtab knows by name, or a model file."""

from pathlib import Path

import numpy as np

from hushtab.audit.assemble import audit_target
from hushtab.audit.defences.settings import Defence, check_defence
from hushtab.audit.loading import SchemaSource, open_for_audit, read_dataset
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.result import Audit
from hushtab.audit.saved import audit_file
from hushtab.audit.targets.defended import defended_target
from hushtab.audit.targets.registry import check_model, is_model_file, named_target
from hushtab.errors import InputError
from hushtab.methods.interface import Options
from hushtab.tables.encode import encode_features


def audit_table(
    data: object,
    *,
    model: str | Path,
    schema: SchemaSource = None,
    target: str | None = None,
    plan: AuditPlan | None = None,
    defence: Defence | None = None,
    tune: bool = False,
    weights: str | Path | None = None,
    options: Options | None = None,
    member: str | None = None,
) -> Audit:
    """Fit a model to parts of a table, attack it, and report what it gave away; or attack a model file.

    Parameters
    ----------
    data : path or frame
        The table, with its target column.
    model : str or path
        A name, such as "forest", "icl" or "steered". Or a fitted model's file: a release, or what
        LightGBM's or XGBoost's `save_model` writes.
    schema : Schema or path, optional
    target : str, optional
        The label column, if there is no schema. The schema is then taken from the rows.
    plan : AuditPlan, optional
    defence : LeaveNearestOut, or a defence of attention, optional
        The report then shows the model with and without it.
    tune : bool, default False
        Whether to tune an ordinary model first.
    weights : path, optional
        A checkpoint, in place of the model's default.
    options : dict, optional
        A release method's own options, as `PrivateClassifier` takes them.
    member : str, optional
        With a model file, the column that marks the rows that the model was fitted to.

    Returns
    -------
    Audit

    Examples
    --------
    >>> import numpy as np, pyarrow as pa
    >>> random = np.random.default_rng(0)
    >>> table = pa.table({"dose": random.random(200), "ill": random.choice(["no", "yes"], 200)})
    >>> plan = AuditPlan(attacks=["attack-p"], repeats=1, compare=False, jobs=1)
    >>> audit_table(table, model="forest", target="ill", plan=plan).report["verdict"]["level"]
    'high'
    """
    plan, options = plan or AuditPlan(), dict(options or {})
    if is_model_file(model):
        if defence or tune or options:
            raise InputError(f"{model} is already fitted, so it takes no defence, tuning or options.")
        return audit_file(data, Path(model), member, schema, target, plan, weights)
    if member is not None:
        raise InputError(f"The audit fits {model} itself. A member column goes with a model file, or none.")
    check_model(str(model), tune=tune, weights=weights, options=options)
    if defence is not None:
        check_defence(defence)
    dataset, schema = read_dataset(data, schema, target, plan)
    if (queries := options.get("public_queries")) is not None:
        chunks = open_for_audit(queries, list(schema.columns)).chunks(list(schema.columns))
        options["public_queries"] = np.vstack([dataset.x[:0], *(encode_features(c, schema) for c in chunks)])
    dataset = dataset.sample(plan.rows, plan.seed)
    plain = named_target(str(model), dataset, plan, tune=tune, weights=weights, options=options)
    return audit_target(
        dataset, plain, plan, None if defence is None else (defence, defended_target(plain, defence))
    )
