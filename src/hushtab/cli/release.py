"""`hushtab release`."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hushtab.cli import reading
from hushtab.cli.flags import expand_flags
from hushtab.cli.spending import PrivacyFlags
from hushtab.errors import InputError, after_spending
from hushtab.files import RELEASE_BYTES, whole_file
from hushtab.progress import notice


def _tuning(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Options of each method", show_default=False)


@dataclass(frozen=True)
class MethodFlags:
    """Each is an option of the method that its help names."""

    simple: Annotated[bool | None, _tuning("steered: one effect a column, to print in full.", "--simple")] = (
        None
    )
    weights: Annotated[str | None, _tuning("A third party's checkpoint, instead of ours.")] = None
    preprocessing: Annotated[Literal["located", "paper"] | None, _tuning("privtab: how to scale.")] = None
    backbone: Annotated[str | None, _tuning("tabpate: icl (default), tabicl, tabpfn or tabdpt.")] = None
    queries: Annotated[
        Literal["range", "marginal", "joint"] | None, _tuning("tabpate: how to draw synthetic queries.")
    ] = None
    public_queries: Annotated[str | None, _tuning("tabpate: a public table to label instead.")] = None
    alpha: Annotated[float | None, _tuning("tabpate: the budget's share for drawing queries.")] = None
    teachers: Annotated[int | None, _tuning("tabpate: how many teachers.")] = None
    max_queries: Annotated[int | None, _tuning("tabpate: the most queries asked.")] = None
    max_answers: Annotated[int | None, _tuning("tabpate: the most queries answered.")] = None


@expand_flags
def release(
    data: reading.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The release to write. Never overwritten.")],
    schema: Annotated[Path | None, typer.Option(help="A JSON schema. All of it is taken as public.")] = None,
    target: Annotated[str | None, typer.Option(help="The column to predict, if there is no schema.")] = None,
    classes: reading.Classes = None,
    exclude: reading.Exclude = None,
    method: Annotated[Literal["steered", "privtab", "tabpate"], typer.Option(help="The method.")] = "steered",
    holdout: Annotated[float | None, typer.Option(help="The share set aside for a private score.")] = None,
    about: Annotated[
        Path | None,
        typer.Option(help="For the card: a JSON file of dataset, controller, purpose, recipient and date."),
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="A Dask scheduler's address, to sum on its workers. They see raw rows.")
    ] = None,
    *,
    predicted: reading.OutcomeFlags,
    privacy: PrivacyFlags,
    tuning: MethodFlags,
    read: reading.ReadingFlags,
) -> None:
    """Turn a sensitive table into a differentially private model, in one file."""
    from hushtab.access import PrivacyTerms
    from hushtab.privacy.receipts import paying_for
    from hushtab.release.about import read_about
    from hushtab.release.build import make_release, refuse_as_public
    from hushtab.release.file import release_bytes
    from hushtab.release.summary import column_lines, guarantee_line, score_line

    if str(output) == "-":
        raise InputError("A release is written to a file. Give a name after -o, such as model.hush.")
    terms = PrivacyTerms(**vars(privacy), holdout=holdout, scheduler=scheduler)
    details = read_about(about or {})
    terms = replace(terms, purpose=terms.purpose or details.labelled()["Purpose"] or None)
    options = {name: value for name, value in vars(tuning).items() if value is not None}
    refuse_as_public(data, options)
    how = read.options()
    with paying_for("release", output), ExitStack() as unfinished:
        draft = unfinished.enter_context(whole_file(output, overwrite=False, reserve=RELEASE_BYTES))
        table, declared = reading.table_and_schema(
            data, how, schema, target, classes, privacy.person, exclude, predicted
        )
        made = make_release(table, predicted.added_to(declared), terms, method, options)
        with after_spending(), unfinished.pop_all():
            draft.write_bytes(release_bytes(made.with_about(details)))
    if made.manifest.training_table.discovered:
        notice("\n".join(["How each column is read:", *column_lines(made.manifest)]))
    if score := score_line(made.manifest):
        notice(f"Private score on the holdout, with 95% intervals: {score}.")
    notice(f"Wrote {output}: {guarantee_line(made.manifest)}.")
