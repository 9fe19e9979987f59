"""`hushtab demo`."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Literal

import typer

from hushtab.cli.budget import init
from hushtab.cli.check import check
from hushtab.cli.inspect import inspect
from hushtab.cli.predict import predict
from hushtab.cli.release import release
from hushtab.errors import InputError


def demo(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder to keep the files in.")
    ] = None,
    outcome: Annotated[
        Literal["class", "number", "count", "survival"], typer.Option(help="The kind of outcome to show.")
    ] = "class",
) -> None:
    """Check, release, predict and score, on a table that comes with the installation."""
    from hushtab.demo import DEMOS

    shown = DEMOS[outcome]
    names = [f"{shown.noun}{ending}" for ending in (".csv", ".schema.json", ".ledger")]
    with ExitStack() as stack:
        folder = output or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        paths = [folder / name for name in (*names, "new.csv", "model.hush", "predictions.csv")]
        if taken := [path for path in paths if path.exists()]:
            raise InputError(f"{taken[0]} already exists, and is never overwritten. Choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        table, schema, ledger, new, model, predictions = paths
        kept = shown.write_tables(table, new, schema)
        print(f"The table: {shown.description}.")

        _show("check", table.name, schema=schema.name)
        check(str(table), schema=schema)
        _show("budget init", ledger.name, epsilon=3 * shown.epsilon)
        init(ledger, epsilon=3 * shown.epsilon)
        _show(
            "release",
            table.name,
            schema=schema.name,
            epsilon=shown.epsilon,
            ledger=ledger.name,
            output=model.name,
        )
        release(str(table), model, schema=schema, epsilon=shown.epsilon, ledger=ledger)
        _show("inspect", model.name)
        inspect(model)
        keep = [f"--keep {name}" for name in kept]
        _show(
            "predict",
            model.name,
            new.name,
            *keep,
            at=shown.at,
            interval=shown.interval,
            output=predictions.name,
        )
        predict(model, str(new), output=str(predictions), keep=kept, at=shown.at, interval=shown.interval)

        print(f"\nOn the {shown.noun} that the model never saw: {shown.scored(predictions)}.")
        print("The noise is fresh, so every run differs a little.")
        print(f"The files are in {output}." if output else "To keep the files, add -o FOLDER.")


def _show(*words: str, **flags: object) -> None:
    given = [f"--{name} {value}" for name, value in flags.items() if value is not None]
    print("\n$ hushtab", *words, *given, flush=True)
