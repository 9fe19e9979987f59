"""`hushtab export`."""

from pathlib import Path
from typing import Annotated

import typer

from hushtab.cli import reading
from hushtab.cli.predict import times_of
from hushtab.progress import notice


def export(
    model: Annotated[Path, typer.Argument(help="A release file.")],
    output: Annotated[str, typer.Option("--output", "-o", help="The file to write, or - for stdout.")],
    to: Annotated[
        str | None, typer.Option(help="json, sql, r, onnx or html. By default, the output's suffix.")
    ] = None,
    dialect: Annotated[
        str | None, typer.Option(help="SQL: sqlite (the default), duckdb or postgres.")
    ] = None,
    table: Annotated[
        str | None, typer.Option(help="SQL: the table to score, as NAME or SCHEMA.NAME. By default, data.")
    ] = None,
    keep: Annotated[
        list[str] | None, typer.Option(help="SQL: a column to copy through, such as an ID. May be repeated.")
    ] = None,
    at: Annotated[
        str | None, typer.Option(help="Survival: the times to give risks by, with commas between: 365,1825.")
    ] = None,
) -> None:
    """Write the model in a form that runs without Python. It spends no privacy."""
    from hushtab.export.portable import require_additive
    from hushtab.export.targets import Request, export_bytes, refuse_other_file, target_for
    from hushtab.release.file import read_manifest, read_release

    request = Request(target_for(output, to), times_of(at), dialect, table, keep or ())
    require_additive(read_manifest(model))  # opening another method's release may need PyTorch, or weights
    if output != "-":
        refuse_other_file(output, request, model)
    exported = export_bytes(read_release(model), request)
    with reading.output_stream(output, overwrite=True) as stream:
        stream.write(exported)
    if output != "-":
        notice(f"Wrote {output}.")
