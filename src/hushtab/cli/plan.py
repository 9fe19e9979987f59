"""`hushtab plan`."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hushtab.cli import reading
from hushtab.cli.flags import expand_flags, listed_numbers
from hushtab.errors import InputError
from hushtab.files import refuse_to_replace
from hushtab.progress import notice

_SHARES = (
    "Of the classes, in the schema's order: 0.9,0.1. For survival, censored and not. "
    "For a number or a count, zero and not."
)


def _known(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="What is publicly known", show_default=False)


def _asked(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="The question")


@expand_flags
def plan(
    schema: Annotated[Path | None, _known("The JSON schema that the release will use.")] = None,
    rows: Annotated[int | None, _known("Roughly how many rows, or people, the private table has.")] = None,
    shares: Annotated[str | None, _known(_SHARES)] = None,
    expect: Annotated[float | None, _known("The AUC, R2 or concordance expected with no privacy.")] = None,
    public: Annotated[str | None, _known("A table like the private one. It is treated as PUBLIC.")] = None,
    target: Annotated[str | None, _known("Its column to predict, if there is no schema.")] = None,
    classes: Annotated[str | None, _known("With --target: the class labels, such as no,yes.")] = None,
    exclude: Annotated[list[str] | None, _known("A column to leave out. May be repeated.")] = None,
    epsilons: Annotated[str, _asked("The budgets to compare.")] = "0.1,0.3,1,3,10",
    score: Annotated[float | None, _asked("A score to reach: finds the epsilon and the rows for it.")] = None,
    holdout: Annotated[float | None, _asked("The share to be set aside, and so not fitted.")] = None,
    delta: Annotated[float, _asked("As for release.")] = 1e-5,
    adjacency: Annotated[Literal["add-remove", "replace-one"], _asked("As for release.")] = "add-remove",
    seconds: Annotated[float, typer.Option(help="When to stop simulating, if it has not finished.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
    html: Annotated[Path | None, typer.Option(help="Also write a page with a plot.")] = None,
    *,
    predicted: reading.OutcomeFlags,
    read: reading.ReadingFlags,
) -> None:
    """Say what each epsilon is likely to buy, from guesses or a public table. Reads no private row."""
    from hushtab.analysis.planning import api
    from hushtab.reports.plan import render_plan
    from hushtab.tables.schema import Schema

    if html is not None:
        if str(html) == "-":
            raise InputError("The page is written to a file. Give a name after --html, such as plan.html.")
        refuse_to_replace(html, schema, public, suffix=".html", mark="<!doctype html>")
    budgets, parts = (
        listed_numbers("--epsilons", epsilons),
        None if shares is None else listed_numbers("--shares", shares),
    )
    if public is not None:
        options = read.options(private=False)
        table, declared = reading.table_and_schema(public, options, schema, target, classes, exclude=exclude)
    elif schema is None or target is not None or classes is not None:
        raise InputError("Give --schema and --rows, or --public with a public table like the private one.")
    elif exclude:
        raise InputError("--exclude goes with --public. Take the column out of the schema instead.")
    else:
        table, declared = None, Schema.load(schema)
    with nullcontext() if html is None else reading.output_stream(str(html), overwrite=True) as page:
        found = api.plan(
            predicted.added_to(declared),
            rows=rows,
            shares=parts,
            expect=expect,
            public=table,
            epsilons=budgets,
            score=score,
            holdout=holdout,
            delta=delta,
            adjacency=adjacency,
            seconds=seconds,
        )
        if page:
            page.write(render_plan(found).encode())
    print(json.dumps(found.as_json(), indent=2, allow_nan=False) if as_json else found)
    if html is not None:
        notice(f"Wrote {html}.")
