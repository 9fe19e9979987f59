"""`hushtab check`."""

from pathlib import Path
from typing import Annotated

import typer

from hushtab.cli import reading
from hushtab.cli.flags import expand_flags


@expand_flags
def check(
    data: reading.Data,
    schema: Annotated[Path | None, typer.Option(help="The schema to check against.")] = None,
    target: Annotated[str | None, typer.Option(help="The column to predict, if there is no schema.")] = None,
    classes: reading.Classes = None,
    exclude: reading.Exclude = None,
    person: Annotated[str | None, typer.Option(help="The column that says whose row it is.")] = None,
    *,
    predicted: reading.OutcomeFlags,
    read: reading.ReadingFlags,
) -> None:
    """Show how a release would read a table. Spends no privacy; the result is for the data owner only."""
    from hushtab.tables.check.owner import check_table

    options = read.options()
    table, declared = reading.table_and_schema(
        data, options, schema, target, classes, person, exclude, predicted
    )
    findings = check_table(table, predicted.added_to(declared), person)
    if findings.columns:
        print(findings.column_text(), end="\n\n", flush=True)
    if findings.notices:
        print(findings.notice_text(), flush=True)
    findings.raise_refusals()
    print(
        "The table passes the check." if findings.notices else "The table passes the check, with no notices."
    )
