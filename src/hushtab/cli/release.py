"""`hushtab release`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hushtab.cli import reading
from hushtab.cli.flags import expand_flags
from hushtab.errors import InputError, after_spending
from hushtab.files import RELEASE_BYTES, whole_file
from hushtab.progress import notice


def _privacy(help: str, *names: str) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Privacy")


def _tuning(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Options of privtab and tabpate", show_default=False)


@expand_flags
def release(
    data: reading.Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The release to write. Never overwritten.")],
    schema: Annotated[Path | None, typer.Option(help="A JSON schema. All of it is taken as public.")] = None,
    target: Annotated[str | None, typer.Option(help="The column to predict, if there is no schema.")] = None,
    classes: reading.Classes = None,
    method: Annotated[
        Literal["steered", "privtab", "tabpate"], typer.Option(help="What to fit.")
    ] = "steered",
    holdout: Annotated[float | None, typer.Option(help="The share set aside for a private score.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(help="A Dask scheduler's address, to sum on its workers. They see raw rows.")
    ] = None,
    epsilon: Annotated[float | None, _privacy("The budget. Smaller is more private; 1 is common.")] = None,
    delta: Annotated[float, _privacy("Keep it well below one over the number of rows.")] = 1e-5,
    mu: Annotated[float | None, _privacy("The budget in Gaussian DP, instead of --epsilon.")] = None,
    adjacency: Annotated[
        Literal["add-remove", "replace-one"], _privacy("How neighbouring tables differ.")
    ] = "add-remove",
    person: Annotated[str | None, _privacy("The column of person IDs: protects people, not rows.")] = None,
    ledger: Annotated[Path | None, _privacy("The ledger to charge. Default: HUSHTAB_LEDGER.")] = None,
    check: Annotated[bool, _privacy("Run the owner's check before any spend.")] = True,
    weights: Annotated[str | None, _tuning("A third party's checkpoint, instead of ours.")] = None,
    preprocessing: Annotated[Literal["located", "paper"] | None, _tuning("privtab: how to scale.")] = None,
    backbone: Annotated[str | None, _tuning("tabpate: icl (default), tabicl, tabpfn or tabdpt.")] = None,
    queries: Annotated[
        Literal["range", "marginal", "joint"] | None, _tuning("tabpate: how to draw synthetic queries.")
    ] = None,
    public_queries: Annotated[str | None, _tuning("tabpate: a public table to label instead.")] = None,
    alpha: Annotated[float | None, _tuning("tabpate: the budget's share for drawing queries.")] = None,
    teachers: Annotated[int | None, _tuning("tabpate: how many teachers.")] = None,
    max_queries: Annotated[int | None, _tuning("tabpate: the most queries asked.")] = None,
    max_answers: Annotated[int | None, _tuning("tabpate: the most queries answered.")] = None,
    *,
    read: reading.ReadingFlags,
) -> None:
    """Turn a sensitive table into a differentially private classifier, in one file."""
    from hushtab.access import PrivacyTerms
    from hushtab.release.build import make_release, refuse_as_public
    from hushtab.release.file import release_bytes
    from hushtab.release.summary import guarantee_line

    if str(output) == "-":
        raise InputError("A release is written to a file. Give a name after -o, such as model.hush.")
    options = {
        "weights": weights,
        "preprocessing": preprocessing,
        "backbone": backbone,
        "queries": queries,
        "public_queries": public_queries,
        "alpha": alpha,
        "teachers": teachers,
        "max_queries": max_queries,
        "max_answers": max_answers,
    }
    terms = PrivacyTerms(
        epsilon=epsilon,
        delta=delta,
        mu=mu,
        adjacency=adjacency,
        person=person,
        ledger=ledger,
        check=check,
        holdout=holdout,
        scheduler=scheduler,
    )
    options = {name: value for name, value in options.items() if value is not None}
    refuse_as_public(data, options)
    how = read.options()
    with ExitStack() as unfinished:
        draft = unfinished.enter_context(whole_file(output, overwrite=False, reserve=RELEASE_BYTES))
        table, declared = reading.table_and_schema(data, how, schema, target, classes, person)
        made = make_release(table, declared, terms, method, options)
        with after_spending(), unfinished.pop_all():
            draft.write_bytes(release_bytes(made))
    notice(f"Wrote {output}: {guarantee_line(made.manifest)}.")
