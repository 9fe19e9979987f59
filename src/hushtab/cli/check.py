"""`hushtab check`."""

from pathlib import Path
from typing import Annotated

import typer

from hushtab.cli import reading


def check(
    data: reading.Data,
    schema: Annotated[Path | None, typer.Option(help="The schema to check against.")] = None,
    target: Annotated[str | None, typer.Option(help="The column to predict, if there is no schema.")] = None,
    classes: reading.Classes = None,
    person: Annotated[str | None, typer.Option(help="The column that says whose row it is.")] = None,
    separator: reading.Separator = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
    date_order: reading.DateOrder = None,
    header_row: reading.HeaderRow = None,
    sheet: reading.Sheet = None,
    multiline: reading.Multiline = None,
) -> None:
    """Show how a release would read a table. Spends no privacy; the result is for the data owner only."""
    from hushtab.tables.check.owner import check_table

    options = reading.read_options(separator, decimal, encoding, date_order, header_row, sheet, multiline)
    table, declared = reading.table_and_schema(data, options, schema, target, classes, person)
    findings = check_table(table, declared, person)
    if findings.notices:
        print(findings.notice_text(), flush=True)
    findings.raise_refusals()
    print(
        "The table passes the check." if findings.notices else "The table passes the check, with no notices."
    )
