"""From a table to a release: refuse what can be refused, charge the ledger, and only then ask the curator."""

from dataclasses import replace

import numpy as np

from hushtab import __version__
from hushtab.arrays import Floats, Integers
from hushtab.errors import InputError, after_spending
from hushtab.methods.interface import Model, Options
from hushtab.methods.registry import find_method
from hushtab.preprocess.discovery.discover import Discovery, discover, discovers_keys
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.ledger import charge_or_say, refuse_unaffordable, resolve_ledger
from hushtab.privacy.rows.intake import columns_read, encode_rows
from hushtab.privacy.rows.placement import placed_rows
from hushtab.privacy.rows.sources import LocalRows, RowSource
from hushtab.progress import notice
from hushtab.release.holdout import score_holdout
from hushtab.release.manifest import Manifest, Release
from hushtab.release.plan import Plan
from hushtab.tables.check.overlap import refuse_private_queries
from hushtab.tables.check.owner import check_table
from hushtab.tables.encode import encode_features, layout_of
from hushtab.tables.layout import Layout
from hushtab.tables.read.source import open_table
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Schema

_LEAST_RELIABLE_SIGNAL, _LEAST_RELIABLE_ROWS = 35, 50


def make_release(table: Table, declared: Schema, plan: Plan) -> Release:
    """The only way to a `Release`, and it builds the real curator itself: a simulated fit cannot be saved."""
    declared = _without_person(table, declared, plan.person)
    if (queries := plan.options.get("public_queries")) is not None:  # opened once, since it may be a pipe
        opened = open_table(queries, expect=list(declared.columns))
        plan = replace(plan, options={**plan.options, "public_queries": opened})
    with placed_rows(table, declared, plan.person, plan.scheduler) as rows:
        return _release_of(rows, table, declared, plan)


def _release_of(rows: RowSource, table: Table, declared: Schema, plan: Plan) -> Release:
    guarantee = plan.guarantee(discovers_keys=discovers_keys(declared))
    refuse_unaffordable(resolve_ledger(plan.ledger), guarantee, plan.person)
    _refuse_inexact_on_cluster(rows, plan)
    _refuse_early(table, declared, plan)
    sum(rows.gather(len))  # reads and stores every row, either of which may fail
    recorded = charge_or_say(plan.ledger, guarantee, plan.method, plan.person)
    with after_spending():
        return _fitted(Curator(rows, guarantee), table, declared, plan, recorded)


def _fitted(curator: Curator, table: Table, declared: Schema, plan: Plan, recorded: bool) -> Release:
    guarantee, method = curator.guarantee, find_method(plan.method)
    held_out = curator.set_aside(plan.holdout) if plan.holdout else None
    found = discover(curator, declared, plan.label_type)
    schema, layout, options = found.schema, layout_of(found.schema), _options_for(found.schema, plan)
    if found.dropped:
        notice(
            f"Left out as IDs, free text, blank or too faint to see: {', '.join(map(repr, found.dropped))}."
        )
    if not declared.is_complete:
        method.check(layout, options)
    encode_rows(curator, schema)
    mu = curator.mu
    model = method.fit(curator, layout, options)
    if held_out:
        encode_rows(held_out, schema)

    manifest = Manifest(
        format_version=model.format_version,
        made_with=__version__,
        method=plan.method,
        guarantee=guarantee,
        complete_schema=schema,
        declared_schema=declared.model_copy(
            update={"columns": {n: declared.columns[n] for n in schema.columns}}
        ),
        person=plan.person,
        checked=bool(plan.check),
        multiline=bool(table.multiline),
        recorded=recorded,
        rows=model.rows,
        spending=curator.spending,
        cautions=[*guarantee.cautions(), *_cautions(model, found, mu)],
        holdout=plan.holdout,
        score=score_holdout(held_out, model) if held_out else None,
        settings=model.state()[0],
    )
    for caution in manifest.cautions:
        notice(f"Warning: {caution}")
    return Release(manifest, model)


def fit_encoded(
    x: Floats, y: Integers, layout: Layout, guarantee: Guarantee, method: str, options: Options | None = None
) -> Model:
    """A method's model through the real curator, with no ledger and no file: for audits and benchmarks."""
    chosen = find_method(method)
    chosen.check(layout, options or {})
    return chosen.fit(Curator(LocalRows.of_arrays(x, y), guarantee), layout, options or {})


def _without_person(table: Table, schema: Schema, person: str | None) -> Schema:
    """The person column is never a feature, even if the schema lists it."""
    if person is None:
        return schema
    name = table.resolve(person)
    if name == table.resolve(schema.target):
        raise InputError(f"{person!r} cannot be both the target and the person column. Name another.")
    found = zip(table.resolve_all(list(schema.columns)), schema.columns.items(), strict=True)
    columns = dict(entry for resolved, entry in found if resolved != name)
    return Schema(target=schema.target, classes=schema.classes, columns=columns)


def _refuse_early(table: Table, declared: Schema, plan: Plan) -> None:
    if table.multiline is None:
        raise InputError("A release cannot guess at quoted line breaks. Pass multiline as true or false.")
    table.resolve_all(columns_read(declared, plan.person))
    method, options = find_method(plan.method), _options_for(declared, plan)
    method.check(layout_of(declared) if declared.is_complete else None, options)
    if check_counts := getattr(method, "check_counts", None):
        check_counts(len(declared.columns), len(declared.classes or ()), options)
    if plan.check:
        check_table(table, declared, plan.person).report()
        if (queries := plan.options.get("public_queries")) is not None:
            refuse_private_queries(table, queries, declared)


def _refuse_inexact_on_cluster(rows: RowSource, plan: Plan) -> None:
    """PyTorch's last bits vary between machines, and one more row can move others to another worker."""
    if isinstance(rows, LocalRows):
        return
    if plan.method == "privtab":
        raise InputError(
            "PrivTab's guarantee holds on one machine only. Release without Dask, or use steered."
        )
    if plan.holdout and plan.method != "steered":
        raise InputError(
            f"A holdout for {plan.method} is private on one machine only. Leave out the holdout, or Dask."
        )


def _options_for(schema: Schema, plan: Plan) -> Options:
    """Methods know no schema, so public queries are encoded for them: as zeros, until it is complete."""
    options = dict(plan.options)
    if (queries := options.pop("public_queries", None)) is not None:
        chunks, width = queries.chunks(list(schema.columns)), len(schema.columns)
        parts = [
            encode_features(c, schema) if schema.is_complete else np.zeros((len(c), width)) for c in chunks
        ]
        options["public_queries"] = np.concatenate([np.empty((0, width)), *parts])
    return options


def _cautions(model: Model, found: Discovery, mu: float) -> list[str]:
    cautions = []
    if model.rows * mu < _LEAST_RELIABLE_SIGNAL or model.rows < _LEAST_RELIABLE_ROWS:
        cautions.append(
            "By its noisy count the table is too small for this budget, so the model is unreliable."
        )
    else:
        cautions += model.outcome.cautions(model.rows, mu)
    if found.unlabelled > 0.02:
        cautions.append(
            "Some class labels seem too rare to have been discovered. Name them all with --classes."
        )
    return cautions
