"""The flags of the commands that spend privacy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

_PARTITION = "A name for units that, on your word, no other partition has. Each has its own budget."


def _flag(help: str) -> Any:
    return typer.Option(help=help, rich_help_panel="Privacy")


Partition = Annotated[str | None, _flag(_PARTITION)]
Purpose = Annotated[str | None, _flag("What this is for, to be kept in the ledger.")]


@dataclass(frozen=True)
class PrivacyFlags:
    """Each is a field of `PrivacyTerms`."""

    epsilon: Annotated[float | None, _flag("The budget. Smaller is more private; 1 is common.")] = None
    delta: Annotated[float, _flag("Keep it well below one over the number of rows.")] = 1e-5
    mu: Annotated[float | None, _flag("The budget in Gaussian DP, instead of --epsilon.")] = None
    adjacency: Annotated[Literal["add-remove", "replace-one"], _flag("How neighbours differ.")] = "add-remove"
    person: Annotated[str | None, _flag("The column of person IDs: protects people, not rows.")] = None
    ledger: Annotated[Path | None, _flag("The ledger to charge. Default: HUSHTAB_LEDGER.")] = None
    partition: Partition = None
    purpose: Purpose = None
    check: Annotated[bool, _flag("Run the owner's check before any spend.")] = True
