"""`hushtab predict`."""

from pathlib import Path
from typing import Annotated

import typer

from hushtab.cli import reading
from hushtab.cli.flags import expand_flags
from hushtab.errors import InputError
from hushtab.files import refuse_to_replace


@expand_flags
def predict(
    model: Annotated[Path, typer.Argument(help="A release file.")],
    data: reading.Data,
    output: Annotated[
        str, typer.Option("--output", "-o", help="The CSV file to write, or - for stdout.")
    ] = "-",
    keep: Annotated[
        list[str] | None, typer.Option(help="A column to copy through, such as an ID. May be repeated.")
    ] = None,
    weights: Annotated[
        str | None, typer.Option(help="The weights that the release is pinned to: a path or hf:OWNER/NAME.")
    ] = None,
    check: Annotated[bool, typer.Option(help="Refuse a column that is mostly misread or clipped.")] = True,
    *,
    read: reading.ReadingFlags,
) -> None:
    """Write a prediction and class probabilities for each row, in input order."""
    from hushtab.release.file import read_release
    from hushtab.tables.predictions import write_predictions
    from hushtab.tables.remembering import open_to_predict

    options = read.options(private=False)
    release = read_release(model, weights)
    if output != "-":
        refuse_to_replace(output, model, data, weights, suffix=".csv", mark="(.*,)?prediction,")
        _refuse_labelled_table(Path(output), release.schema.target)
    training = release.training_table
    table = open_to_predict(data, options, training)
    with reading.output_stream(output, overwrite=True) as stream:
        write_predictions(table, training, release.output_columns, stream, keep or (), check)


def _refuse_labelled_table(output: Path, target: str) -> None:
    """Earlier predictions may be replaced. A table with the target in it may be what the model came from."""
    from hushtab.tables.read.source import open_table

    if not output.is_file():
        return
    try:
        table = open_table(output, expect=[target])
        table.resolve(target)
    except InputError:
        return
    if not table.names[-1].startswith("proba_"):
        raise InputError(
            f"{output} is a table with the column {target!r}, and would be lost. Choose another name."
        )
