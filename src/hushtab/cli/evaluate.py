"""`hushtab evaluate`."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from hushtab.cli import reading
from hushtab.cli.flags import expand_flags, listed_numbers
from hushtab.errors import InputError
from hushtab.files import refuse_to_replace
from hushtab.progress import notice


@expand_flags
def evaluate(
    model: Annotated[Path, typer.Argument(help="A release file.")],
    data: reading.Data,
    by: Annotated[str | None, typer.Option(help="A column whose subgroups are evaluated too.")] = None,
    at: Annotated[
        float | None, typer.Option(help="Survival: the time to judge risks at. Default: near the median.")
    ] = None,
    thresholds: Annotated[
        str | None, typer.Option(help="The risks to flag rows at, with commas between: 0.05,0.1.")
    ] = None,
    positive: Annotated[
        str | None, typer.Option(help="Of two classes, the one to flag. Default: the schema's last.")
    ] = None,
    person: Annotated[
        str | None, typer.Option(help="The column of person IDs, for the intervals. Default: the release's.")
    ] = None,
    weight: Annotated[str | None, typer.Option(help="The column of weights. Default: the release's.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
    html: Annotated[Path | None, typer.Option(help="Also write a page with plots.")] = None,
    weights: reading.PinnedWeights = None,
    check: Annotated[bool, typer.Option(help="Refuse a column or an outcome that seems misread.")] = True,
    *,
    read: reading.ReadingFlags,
) -> None:
    """Measure a release on your own labelled rows. The result is NOT private."""
    from hushtab.analysis.evaluation.assemble import evaluate_release
    from hushtab.analysis.evaluation.rows import Reading
    from hushtab.release.file import read_release, release_sha256
    from hushtab.reports.evaluation import render_evaluation
    from hushtab.tables.remembering import open_to_predict

    if html is not None:
        if str(html) == "-":
            raise InputError("The page is written to a file. Give a name after --html, such as report.html.")
        refuse_to_replace(html, model, data, weights, suffix=".html", mark="<!doctype html>")
    chosen = None if thresholds is None else listed_numbers("--thresholds", thresholds)
    release = read_release(model, weights)
    table = open_to_predict(data, read.options(private=False), release.training_table)
    with nullcontext() if html is None else reading.output_stream(str(html), overwrite=True) as page:
        how = Reading(by, person, weight, check, show_values=True)
        found = evaluate_release(release, table, how, chosen, positive, at)
        if page:
            html_text = render_evaluation(found, model.name, release_sha256(release), Path(data).name)
            page.write(html_text.encode(errors="replace"))
    print(json.dumps(found.as_json(), indent=2, allow_nan=False) if as_json else found)
    if html is not None:
        notice(f"Wrote {html}. It is not private.")
