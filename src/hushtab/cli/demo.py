"""`hushtab demo`."""

import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from hushtab.cli.budget import init
from hushtab.cli.check import check
from hushtab.cli.inspect import inspect
from hushtab.cli.predict import predict
from hushtab.cli.release import release
from hushtab.errors import InputError

_FILES = (
    "biopsies.csv",
    "new.csv",
    "biopsies.schema.json",
    "biopsies.ledger",
    "model.hush",
    "predictions.csv",
)


def demo(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder to keep the files in.")
    ] = None,
) -> None:
    """Check, release, predict and score, on a real table that scikit-learn bundles."""
    from hushtab.demo import DESCRIPTION, score, write_tables

    with ExitStack() as stack:
        folder = output or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        table, new, schema, ledger, model, predictions = paths = [folder / name for name in _FILES]
        if taken := [path for path in paths if path.exists()]:
            raise InputError(f"{taken[0]} already exists, and is never overwritten. Choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        write_tables(table, new, schema)
        print(f"The table: {DESCRIPTION}.")

        _show(f"check {table.name} --schema {schema.name}")
        check(str(table), schema=schema)
        _show(f"budget init {ledger.name} --epsilon 3")
        init(ledger, epsilon=3)
        _show(
            f"release {table.name} --schema {schema.name} --epsilon 1 --ledger {ledger.name} -o {model.name}"
        )
        release(str(table), model, schema=schema, epsilon=1, ledger=ledger)
        _show(f"inspect {model.name}")
        inspect(model)
        _show(f"predict {model.name} {new.name} --keep diagnosis -o {predictions.name}")
        predict(model, str(new), output=str(predictions), keep=["diagnosis"])

        auc, accuracy = score(predictions)
        print(f"\nOn the biopsies that the model never saw: AUC {auc:.3f}, accuracy {accuracy:.1%}.")
        print("The noise is fresh, so every run differs a little.")
        print(f"The files are in {output}." if output else "To keep the files, add -o FOLDER.")


def _show(command: str) -> None:
    print(f"\n$ hushtab {command}", flush=True)
