"""`hushtab inspect`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from hushtab.cli import reading
from hushtab.errors import InputError
from hushtab.files import refuse_to_replace
from hushtab.progress import notice


def inspect(
    model: Annotated[Path, typer.Argument(help="A release file.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
    html: Annotated[Path | None, typer.Option(help="Write the privacy card, one offline page.")] = None,
    effects: Annotated[
        Path | None,
        typer.Option(help="Write each column's effects, with 95% intervals, as CSV; - to print them."),
    ] = None,
    scorecard: Annotated[
        bool, typer.Option("--scorecard", help="Print a model that was released with --simple, in full.")
    ] = False,
    about: Annotated[
        Path | None,
        typer.Option(help="For the card: a JSON file whose entries replace those given at release."),
    ] = None,
    weights: Annotated[
        str | None,
        typer.Option(help="For the card: the third party's weights that the release is pinned to."),
    ] = None,
) -> None:
    """Show what a release predicts, and what it guarantees."""
    from hushtab.release import summary
    from hushtab.release.about import read_about
    from hushtab.release.file import read_manifest, read_release

    if scorecard:
        from hushtab.release.scorecard import scorecard as written_out

        if as_json or html or about or effects:
            raise InputError("Give --scorecard by itself. To keep it, redirect the output to a file.")
        print(written_out(read_release(model, weights)))
        return
    if html is None and about is not None:
        raise InputError("--about is for the card. Add --html FILE, or leave it out.")
    if effects is not None:
        if as_json or html:
            raise InputError("Give one of --effects, --json and --html.")
        _write_effects(model, weights, effects)
        return
    if html is None:
        manifest = read_manifest(model)
        print(json.dumps(summary.as_json(manifest), indent=2) if as_json else summary.as_text(manifest))
        return
    if as_json:
        raise InputError("Give --json or --html, not both.")
    refuse_to_replace(html, model, weights, about, suffix=".html", mark="<!doctype html>")
    from hushtab.reports.card import render_card

    page = render_card(read_release(model, weights).with_about(read_about(about or {})), model)
    with reading.output_stream(str(html), overwrite=True) as stream:
        stream.write(page.encode())
    notice(f"Wrote {html}.")


def _write_effects(model: Path, weights: str | None, output: Path) -> None:
    from hushtab.analysis.effects import HEADER, effects_of
    from hushtab.release.file import read_release

    # A table of the owner's is a CSV file too, so only earlier effects are replaced.
    refuse_to_replace(output, model, weights, mark=",".join(HEADER))
    release = read_release(model, weights)
    effects = effects_of(release.model, release.schema)
    with reading.output_stream(str(output), overwrite=True) as stream:
        effects.write_csv(stream)
    if not effects.has_intervals:
        notice("There are no intervals: the release, or one that it pools, is from before there were any.")
    if str(output) != "-":
        notice(f"Wrote {output}.")
