"""`hushtab schema`."""

from typing import Annotated

import typer

from hushtab.cli import reading
from hushtab.cli.flags import expand_flags
from hushtab.progress import notice


@expand_flags
def schema(
    data: reading.Data,
    target: Annotated[str, typer.Option(help="The column to predict.")],
    output: Annotated[
        str, typer.Option("--output", "-o", help="The schema file to write, or - for stdout.")
    ] = "-",
    classes: reading.Classes = None,
    exclude: reading.Exclude = None,
    public: Annotated[
        bool,
        typer.Option("--public", help="The file is not secret: copy its ranges and levels, with no privacy."),
    ] = False,
    *,
    predicted: reading.OutcomeFlags,
    read: reading.ReadingFlags,
) -> None:
    """Draft a schema from a table's header alone."""
    from hushtab.tables.drafting import filled_from_public

    options = read.options(private=not public)
    with reading.output_stream(output, overwrite=False) as stream:
        table, draft = reading.table_and_schema(
            data, options, None, target, classes, None, exclude, predicted
        )
        draft = predicted.added_to(draft)
        table.resolve_all(list(draft.roles))
        draft, notices = filled_from_public(table, draft) if public else (draft, table.remarks)
        stream.write(draft.to_json().encode())
    if table.borrowed and not public:
        notice(
            f"The names come from the first of the {table.borrowed.holders}, and others may differ. Keep "
            "only those that are public knowledge, and add any that are missing."
        )
    for text in notices:
        notice(text)
    notice(
        "This schema shows values from the file, with no privacy. Use it only if the file is not secret."
        if public
        else "Fill in what is public knowledge, never what you saw in the rows. A release discovers the rest "
        "privately, at some cost in accuracy."
    )
