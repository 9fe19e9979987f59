"""From a table to a release: refuse what the method cannot do, open the table, fit, and score."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hushtab import __version__
from hushtab.access import PrivacyTerms, internal_curator, open_private, without_person
from hushtab.arrays import Floats, Integers
from hushtab.errors import InputError
from hushtab.files import is_same_file
from hushtab.methods.interface import Method, Model, Options
from hushtab.methods.registry import find_method
from hushtab.preprocess.discovery.discover import Discovery, discover
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.rows.placement import scheduler_for
from hushtab.privacy.rows.sources import LocalRows
from hushtab.progress import notice
from hushtab.release.holdout import score_holdout
from hushtab.release.manifest import LedgerTotal, Manifest, Release
from hushtab.tables.check.overlap import refuse_private_queries
from hushtab.tables.encode import encode_features, layout_of
from hushtab.tables.layout import Layout
from hushtab.tables.read.source import open_table
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Label, Schema

_LEAST_RELIABLE_SIGNAL, _LEAST_RELIABLE_ROWS = 35, 50
_FORMAT_FOR_SCHEMA = {1: 1, 2: 3, 3: 4}  # the earliest release format whose readers know each schema version


def make_release(
    table: Table,
    declared: Schema,
    terms: PrivacyTerms,
    method_name: str = "steered",
    options: Options | None = None,
    label_type: type[Label] = str,
    inputs: list[str] | None = None,
) -> Release:
    """The only way to a `Release`. It opens the real curator itself, so a simulated fit cannot be saved."""
    declared, options = without_person(table, declared, terms.person), dict(options or {})
    queries = options.get("public_queries")
    # Opened once, since it may be a pipe.
    queries = None if queries is None else open_table(queries, expect=list(declared.columns))
    method = find_method(method_name, options | _encoded_queries(queries, declared))
    if declared.kind not in method.outcomes or (declared.weight and not method.takes_weights):
        declared.require_classes(f"The {method_name} method")
    if not method.keeps_directions:
        declared.refuse_directions(f"The {method_name} method")
    if scheduler_for(table, terms.scheduler) is not None:
        _refuse_inexact_on_cluster(method, method_name, terms)
    check_classes = partial(method.check_size, len(declared.columns))
    check_classes(len(declared.classes or ()))
    method.check(layout_of(declared) if declared.is_complete else None)
    if terms.check and queries is not None:
        refuse_private_queries(table, queries, declared)

    discovering = partial(discover, label_type=label_type)
    with open_private(table, declared, terms, method_name, check_classes, discovering) as private:
        curator, schema, layout = private.curator, private.schema, layout_of(private.schema)
        if not declared.is_complete:
            method = replace(method, **_encoded_queries(queries, schema))
            method.check(layout)
        model = method.fit(curator, layout)
        manifest = Manifest(
            format_version=max(
                model.format_version, _FORMAT_FOR_SCHEMA[max(schema.version, declared.version)]
            ),
            made_with=__version__,
            method=method_name,
            guarantee=curator.guarantee,
            complete_schema=schema,
            declared_schema=declared.model_copy(
                update={"columns": {n: declared.columns[n] for n in schema.columns}}
            ),
            person=terms.person,
            checked=bool(terms.check),
            multiline=bool(table.multiline),
            recorded=private.recorded,
            ledger=LedgerTotal.of(private.receipt) if private.receipt else None,
            partition=terms.partition and str(terms.partition),
            rows=model.rows,
            spending=curator.spending,
            cautions=[*curator.guarantee.cautions(), *_cautions(model, private.discovery, curator.mu)],
            holdout=terms.holdout,
            score=score_holdout(private.holdout, model) if private.holdout else None,
            settings=model.state()[0],
            reading=table.options,
            left_out=private.discovery.reasons,
            coverage=private.discovery.coverage,
            inputs=inputs or list(declared.columns),
        )
    if manifest.left_out:
        notice("Left out: " + ", ".join(f"{name!r} ({why})" for name, why in manifest.left_out.items()) + ".")
    if declared.weight and schema.weight and declared.weight.max is None:
        notice(
            f"Any weights above {schema.weight.max:g} were clipped. To choose the bound, pass --max-weight."
        )
    for caution in manifest.cautions:
        notice(f"Warning: {caution}")
    return Release(manifest, model)


def fit_encoded(
    x: Floats,
    y: Integers | Floats,
    layout: Layout,
    guarantee: Guarantee,
    method: str,
    options: Options | None = None,
    persons: Integers | None = None,
) -> Model:
    """A method's model through the real curator, with no ledger and no file: for audits and benchmarks."""
    chosen = find_method(method, options)
    chosen.check(layout)
    return chosen.fit(internal_curator(LocalRows.of_arrays(x, y, persons), guarantee), layout)


def refuse_as_public(data: object, options: Options | None) -> None:
    """Public queries are copied into the release as they are, so they must not be the private table."""
    queries = (options or {}).get("public_queries")
    paths = [each for each in (queries, data) if isinstance(each, str | os.PathLike)]
    if queries is not None and (queries is data or (len(paths) == 2 and is_same_file(*paths))):
        raise InputError(
            "The public queries are the private table itself, and would be published. "
            "Give a table that is not secret, or leave them out."
        )


def _refuse_inexact_on_cluster(method: Method, name: str, terms: PrivacyTerms) -> None:
    if not method.fits_on_cluster:
        raise InputError(
            f"The guarantee of {name} holds on one machine only. Release without Dask, or use steered."
        )
    if terms.holdout and not method.scores_on_cluster:
        raise InputError(
            f"A holdout for {name} is private on one machine only. Leave out the holdout, or Dask."
        )


def _encoded_queries(queries: Table | None, schema: Schema) -> dict[str, Any]:
    """Methods know no schema, so public queries are encoded for them: as zeros, until it is complete."""
    if queries is None:
        return {}
    chunks, width = queries.chunks(list(schema.columns)), len(schema.columns)
    parts = [encode_features(c, schema) if schema.is_complete else np.zeros((len(c), width)) for c in chunks]
    return {"public_queries": np.concatenate([np.empty((0, width)), *parts])}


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
    for name in found.unseen:
        cautions.append(
            f"The noise hid the range of {name!r}, so it was guessed, and the model may be far off. "
            "Give the outcome's bounds in a schema."
        )
    return cautions
