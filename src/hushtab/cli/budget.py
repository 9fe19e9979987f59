"""`hushtab budget`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

app = typer.Typer(no_args_is_help=True, help="Keep count of what releases from one data set have spent.")


@app.command()
def init(
    file: Annotated[Path, typer.Argument(help="The ledger to create: one for each data set.")],
    epsilon: Annotated[float | None, typer.Option(help="The cap on all releases together.")] = None,
    delta: Annotated[float, typer.Option(help="The delta at which epsilon is counted.")] = 1e-5,
    mu: Annotated[float | None, typer.Option(help="The cap in mu-GDP, in place of --epsilon.")] = None,
    extra_delta: Annotated[
        float | None,
        typer.Option(
            help="The cap on what private discovery adds to --delta. 0 forbids discovery. "
            "Default: as much again, enough for ten releases that discover."
        ),
    ] = None,
    adjacency: Annotated[
        Literal["add-remove", "replace-one"], typer.Option(help="How neighbouring tables differ.")
    ] = "add-remove",
    unit: Annotated[
        Literal["row", "person"], typer.Option(help="What is protected: person, if releases use --person.")
    ] = "row",
) -> None:
    """Start a ledger. Its caps can never be raised."""
    from hushtab.privacy.ledger import Ledger

    ledger = Ledger.create(
        file, epsilon=epsilon, delta=delta, mu=mu, extra_delta=extra_delta, adjacency=adjacency, unit=unit
    )
    print(_describe(file, ledger.statement()))


@app.command()
def show(
    file: Annotated[Path, typer.Argument(envvar="HUSHTAB_LEDGER", help="The ledger.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Print the cap, the spend, what remains and every entry."""
    from hushtab.privacy.ledger import Ledger

    statement = Ledger(file).statement()
    print(json.dumps(statement, indent=2) if as_json else _describe(file, statement))


def _describe(file: Path, statement: dict[str, Any]) -> str:
    def line(label: str, amount: dict[str, float], after: str = "") -> str:
        cells = (f"{amount[key]:>12.4g}" for key in ("epsilon", "delta", "mu", "extra_delta"))
        return f"{label:<26}{''.join(cells)}  {after}".rstrip()

    return "\n".join(
        [
            f"Ledger {file}: protects each {statement['unit']}, under {statement['adjacency']}.",
            "",
            f"{'':<26}{'epsilon':>12}{'delta':>12}{'mu':>12}{'extra delta':>12}",
            *(line(key.capitalize(), statement[key]) for key in ("cap", "spent", "remaining")),
            "",
            *(line(entry["time"], entry, entry["method"]) for entry in statement["entries"]),
            *([""] if statement["entries"] else []),
            "Squares of mu add up; epsilons do not. Each delta includes the extra delta, which pays for",
            "private discovery.",
        ]
    )
