"""What is described, and by what it is grouped. All of it follows from a schema."""

from dataclasses import dataclass

from hushtab.analysis.describing.queries import Field
from hushtab.errors import InputError
from hushtab.tables.encode import layout_of
from hushtab.tables.layout import Range
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Column, Schema

MOST_GROUPS = 20
_MOST_CELLS = 2_000_000  # of declared levels by groups, each of which takes a secure draw


@dataclass(frozen=True)
class Category:
    name: str
    field: Field
    labels: tuple[str, ...]
    buckets: int = 0  # hashed codes after the labels, which are described together

    @property
    def levels(self) -> int:
        return len(self.labels) + self.buckets


@dataclass(frozen=True)
class Number:
    name: str
    field: Field
    bounds: Range
    is_date: bool = False
    unit: str | None = None


Variable = Category | Number


def variables_of(schema: Schema) -> list[Variable]:
    """A complete schema's columns, and then its outcome's."""
    layout, found = layout_of(schema), list[Variable]()
    for index, ((name, column), shape) in enumerate(zip(schema.columns.items(), layout.columns, strict=True)):
        if isinstance(shape, Range):
            found.append(Number(name, Field("x", index), shape, column.type == "date", column.unit))
        else:
            found.append(
                Category(name, Field("x", index), tuple(map(str, column.values or ())), column.buckets)
            )
    if schema.classes:
        found.append(Category(schema.target, Field("y", 0), tuple(map(str, schema.classes))))
    if (outcome := schema.outcome) and (response := layout.response):
        found.append(Number(schema.target, Field("y", 0), response.bounds))
        if outcome.exposure and response.most_exposure:
            found.append(Number(outcome.exposure, Field("y", 1), Range(0, response.most_exposure)))
        if outcome.event:
            found.append(Category(outcome.event, Field("y", 1), ("censored", "event")))
    return found


def with_groups(table: Table, schema: Schema, by: str, person: str | None) -> tuple[Schema, str]:
    """The schema with `by` as a category, and its name there. Refuses what cannot group. No row is read."""
    wanted = table.resolve(by)
    if person is not None and wanted == table.resolve(person):
        raise InputError(f"{by!r} is the person column, and people cannot be groups. Name another with --by.")
    listed = [*schema.columns, *schema.roles]
    name = dict(zip(table.resolve_all(listed), listed, strict=True)).get(wanted, by)
    if name in schema.roles:
        is_category, groups = not schema.outcome or name == schema.outcome.event, len(schema.classes or "01")
    else:
        column = schema.columns.get(name, Column())
        is_category, groups = column.type in (None, "category"), len(column.values or "01")
        if column.type is None:
            schema = schema.changed(columns=schema.columns | {name: Column(type="category")})
    if not is_category:
        raise InputError(
            f"--by takes a category, and {by!r} is a number or a date. List its values in the schema, or add "
            "a column of bands to the table."
        )
    if groups > MOST_GROUPS:
        raise InputError(f"{by!r} has {groups} levels, and --by takes at most {MOST_GROUPS}. Merge some.")
    if groups * sum(column.level_count for column in schema.columns.values()) > _MOST_CELLS:
        raise InputError("The groups and levels make too many cells. Leave out the columns with most levels.")
    return schema, name
