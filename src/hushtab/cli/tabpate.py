"""`hushtab tabpate`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from hushtab.cli import reading
from hushtab.cli.flags import expand_flags
from hushtab.cli.spending import PrivacyFlags
from hushtab.errors import InputError, after_spending, require
from hushtab.files import RELEASE_BYTES
from hushtab.progress import notice

app = typer.Typer(no_args_is_help=True, help="Export a TabPATE release's rows, or ask its teachers directly.")
Output = Annotated[str, typer.Option("--output", "-o", help="The CSV file to create, or - for stdout.")]


@app.command()
def export(
    model: Annotated[Path, typer.Argument(help="A release made with --method tabpate.")],
    output: Output = "-",
    weights: Annotated[
        str | None, typer.Option(help="The third party's weights that the release is pinned to, if any.")
    ] = None,
) -> None:
    """Write the student's context as a table to train any model on. This costs no privacy."""
    from hushtab.methods.tabpate.export import write_context
    from hushtab.release.file import read_release

    release = read_release(model, weights)
    student = release.model
    if not isinstance(student, require("hushtab.methods.tabpate.student", "torch").Student):
        raise InputError(f"{model} is a {release.manifest.method} release. Only tabpate's hold rows.")
    with reading.output_stream(output, overwrite=False) as stream:
        write_context(student.x, student.y, release.schema, stream)
    notice(
        f"Wrote {len(student.y):,} labelled queries. Rare classes are over-represented in them: "
        f"the table's noisy class shares are {', '.join(f'{share:.3f}' for share in student.class_shares)}."
    )


@app.command()
@expand_flags
def answer(
    data: reading.Data,
    queries: Annotated[str, typer.Argument(help="The rows to predict. The guarantee does not cover them.")],
    schema: Annotated[Path, typer.Option(help="A complete JSON schema. All of it is taken as public.")],
    output: Output = "-",
    backbone: Annotated[str, typer.Option(help="icl, tabicl, tabpfn or tabdpt.")] = "icl",
    weights: Annotated[str | None, typer.Option(help="The backbone's checkpoint, or hub.")] = None,
    teachers: Annotated[int | None, typer.Option(help="Default: from the budget and a noisy count.")] = None,
    *,
    privacy: PrivacyFlags,
    read: reading.ReadingFlags,
) -> None:
    """Query-Time: predict a few rows by noisy votes, with no release. Each run spends the whole budget."""
    import pyarrow as pa

    from hushtab.privacy.receipts import paying_for
    from hushtab.tables.read.source import open_table
    from hushtab.tables.writing import CsvWriter

    query_time = require("hushtab.methods.tabpate.query_time", "torch")
    how = read.options()
    table, declared = reading.table_and_schema(data, how, schema, None, None, privacy.person)
    asked = open_table(queries, how, expect=list(declared.columns))
    if not (count := sum(map(len, asked.chunks(list(declared.columns))))):
        raise InputError(f"{queries} has no rows to predict. Add some below its header.")
    if count > query_time.MOST_QUERIES:
        raise InputError(
            f"Query-Time answers at most {query_time.MOST_QUERIES:,} rows. Release a model instead."
        )
    with paying_for("tabpate answer", output), ExitStack() as unfinished:
        stream = unfinished.enter_context(
            reading.output_stream(output, overwrite=False, reserve=RELEASE_BYTES)
        )
        options = {"backbone": backbone, "weights": weights, "teachers": teachers}
        panel = query_time.QueryTime(table, declared, max_answers=count, **vars(privacy), **options)
        labels = [str(label) for label in panel.predict(asked)]
        with after_spending(), unfinished.pop_all():
            CsvWriter(stream, ["prediction"]).write([pa.array(labels, pa.string())])
