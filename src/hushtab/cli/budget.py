"""`hushtab budget`."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from hushtab.cli.console import printable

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
    lines = [
        f"Ledger {file}: protects each {statement['unit']}, under {statement['adjacency']}.",
        "",
        f"{'':<26}{'epsilon':>12}{'delta':>12}{'mu':>12}{'extra delta':>12}",
        *(_line(key.capitalize(), statement[key]) for key in ("cap", "spent", "remaining")),
        "",
    ]
    if statement["partitions"]:
        for name, balance in statement["partitions"].items():
            lines += [f"Partition {name!r}", *(_line(f"  {key}", amount) for key, amount in balance.items())]
        lines += [_line("A new partition has", statement["new_partition"]["remaining"]), ""]
    for entry in statement["entries"]:
        lines += [_line(entry["time"], entry, entry["method"]), *_paid_for(entry)]
    lines += [""] * bool(statement["entries"])
    lines += [
        "Squares of mu add up; epsilons do not. Each delta includes the extra delta, which pays for",
        "private discovery.",
    ]
    if statement["partitions"]:
        lines += [
            f"Spent is the most that one partition has borne. That rests on the owner's word that no "
            f"{statement['unit']}",
            "is in two partitions. A charge with no partition counts against all.",
        ]
    return "\n".join(map(printable, lines))


def _line(label: str, amount: dict[str, float], after: str = "") -> str:
    cells = (f"{amount[key]:>12.4g}" for key in ("epsilon", "delta", "mu", "extra_delta"))
    return f"{label:<26}{''.join(cells)}  {after}".rstrip()


def _paid_for(entry: dict[str, Any]) -> list[str]:
    facts = [(key, entry[key]) for key in ("command", "partition", "purpose")]
    if entry["asked_epsilon"] not in (None, entry["epsilon"]):
        facts.append(("asked for", f"epsilon {entry['asked_epsilon']:.4g}, under add-remove"))
    for output in entry["outputs"]:
        state = f"SHA-256 {output['sha256']}" if output["sha256"] else "no hash: unfinished, or a stream"
        facts.append(("output", f"{output['name']}  {state}"))
    return [f"  {label:<11}{' '.join(text.splitlines())}" for label, text in facts if text]
