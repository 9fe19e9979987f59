"""`hushtab predict`."""

from pathlib import Path
from typing import Annotated

import typer

from hushtab.cli import reading
from hushtab.cli.flags import expand_flags
from hushtab.errors import InputError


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
    *,
    read: reading.ReadingFlags,
) -> None:
    """Write a prediction and class probabilities for each row, in input order."""
    from hushtab.release.file import read_release
    from hushtab.tables.predictions import write_predictions
    from hushtab.tables.read.source import open_table

    options = read.options(private=False)
    if output != "-":
        _protect(Path(output), [model, Path(data), *([Path(weights)] if weights else [])])
    release = read_release(model, {} if weights is None else {"weights": weights})
    table = open_table(data, options, expect=list(release.schema.columns))
    with reading.output_stream(output, overwrite=True) as stream:
        write_predictions(table, release.schema, release.model.probabilities, stream, keep or ())


def _protect(output: Path, inputs: list[Path]) -> None:
    if not output.exists():
        return
    if output.suffix == ".hush" or any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(
            f"{output} is an input or a release, and would be lost. Choose another name after -o."
        )
