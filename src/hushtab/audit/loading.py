"""Reads a whole table for an audit. Nothing here is private: exact values may fill in the schema."""

import os
from dataclasses import replace
from functools import partial

import numpy as np

from hushtab.access import without_person
from hushtab.arrays import Bools
from hushtab.audit.categories import column_of, with_categories
from hushtab.audit.dataset import Dataset
from hushtab.audit.protocol import AuditPlan
from hushtab.errors import InputError
from hushtab.progress import notice
from hushtab.tables.check.owner import check_table
from hushtab.tables.drafting import filled_from_public, template
from hushtab.tables.encode import layout_of, read_every_row
from hushtab.tables.levels import NO_LEVEL, level_codes
from hushtab.tables.read.source import ReadOptions, Table, open_table
from hushtab.tables.schema import Schema

SchemaSource = Schema | str | os.PathLike[str] | None
_NO, _YES = ("0", "false", "no"), ("1", "true", "yes")


def read_dataset(
    data: object,
    schema: SchemaSource,
    target: str | None,
    plan: AuditPlan | None = None,
    *,
    keeps_person: bool = False,
) -> tuple[Dataset, Schema]:
    """The labelled rows, with the plan's people and groups. IDs are no feature, unless `keeps_person`."""
    plan = plan or AuditPlan()
    table, schema = _open(data, schema, target)
    schema.require_classes("An audit")
    person = None if plan.person is None else table.resolve(str(plan.person))
    if person and not keeps_person:
        schema = without_person(table, schema, person)
    if schema.is_complete:
        check_table(table, schema, person).report()  # a misread table would look safer than it is
    else:
        schema, notices = filled_from_public(table, schema)
        for text in notices:
            notice(text)
    x, y = read_every_row(table, schema)
    labelled = np.flatnonzero(y != NO_LEVEL)
    classes = tuple(map(str, schema.classes or ()))
    whole = Dataset(
        x, y, layout_of(schema), classes, np.arange(len(y)), schema.target, len(y) - len(labelled)
    )
    whole = replace(whole, columns=tuple(schema.columns))
    return with_categories(whole.take(labelled), table.names, partial(column_of, table), plan), schema


def member_flags(table: Table, member: str) -> Bools:
    codes = np.concatenate(
        [[], *(level_codes(cells, member, _NO + _YES) for cells in table.chunks([member]))]
    )
    if (codes == NO_LEVEL).any():
        raise InputError(
            f"The column {member!r} must hold 1 or 0, true or false, or yes or no, in every row."
        )
    return np.asarray(codes >= len(_NO))


def open_for_audit(data: object, expect: list[str]) -> Table:
    """Unlike a release, an audit may tell from the rows whether quoted cells hold line breaks."""
    return open_table(data, ReadOptions(multiline=None), expect=expect)


def _open(data: object, schema: SchemaSource, target: str | None) -> tuple[Table, Schema]:
    if schema is None and target is not None:
        table = open_for_audit(data, [target])
        return table, template(table, target)
    if schema is None or target is not None:
        raise InputError("Give either a schema or the name of the target column.")
    schema = schema if isinstance(schema, Schema) else Schema.load(schema)
    return open_for_audit(data, [schema.target, *schema.columns]), schema
