"""What `hushtab audit` and `hushtab study` share: flags, and the folder that they work in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

from hushtab.errors import InputError
from hushtab.progress import notice

if TYPE_CHECKING:
    from hushtab.audit.protocol import AuditPlan

Item = TypeVar("Item")

MODELS = (
    "forest, lightgbm, mlp, tabnet; icl, tabicl, tabpfn, tabdpt, leaky-control; steered, privtab, tabpate."
)
_ATTACKS = (
    "rmia, rmia-online, lira, lira-online, attack-p, label-only, amia, nudged, adaptive, crossover, jump, "
    "active"
)


def flag(panel: str, help: str) -> Any:
    return typer.Option(help=help, rich_help_panel=panel)


SchemaFile = Annotated[Path | None, typer.Option(help="The schema. What it lacks is taken from the rows.")]
TargetColumn = Annotated[str | None, typer.Option(help="The label column, if there is no schema.")]
WeightsFile = Annotated[str | None, typer.Option(help="A checkpoint for the model, in place of its default.")]
_protocol, _release = partial(flag, "Protocol"), partial(flag, "Private release")


@dataclass(frozen=True)
class ProtocolFlags:
    """The flags that fill an `AuditPlan`, and the cluster that runs it."""

    attacks: Annotated[str | None, _protocol(f"With commas between: {_ATTACKS}.")] = None
    attacker: Annotated[
        Literal["probabilities", "attention"] | None,
        _protocol("What attacks see. Default: attention too, if there is any; probabilities in harden."),
    ] = None
    attack_queries: Annotated[int, _protocol("Queries per row, for each of crossover and jump.")] = 20
    person: Annotated[str | None, _protocol("The column of person IDs: splits and scores people.")] = None
    by: Annotated[str | None, _protocol("A column whose levels each get a verdict, as classes do.")] = None
    repeats: Annotated[int, _protocol("How many times to draw members and fit the model.")] = 5
    references: Annotated[
        int | None,
        _protocol("Pairs of reference models. Default: 4; 2 in harden or a study; 1 in study paper."),
    ] = None
    rows: Annotated[int | None, _protocol("Use a random sample of at most this many rows.")] = None
    seed: Annotated[int, _protocol("Fixes the splits and the models, but not a release's noise.")] = 0
    jobs: Annotated[int | None, _protocol("Models to fit at once. Default: up to 8; 1 with PyTorch.")] = None
    scheduler: Annotated[str | None, _protocol("Fit on this Dask cluster, which will see raw rows.")] = None
    epsilon: Annotated[float | None, _release("A release's budget, audited or compared. Default: 1.")] = None
    mu: Annotated[float | None, _release("That budget in Gaussian DP, instead of --epsilon.")] = None
    delta: Annotated[float, _release("The budget's delta.")] = 1e-5

    @contextmanager
    def running(self, output: Path, **defaults: Any) -> "Iterator[AuditPlan]":
        """Yields the plan, with its checkpoints in `output` and its cluster connected."""
        from hushtab.audit.protocol import AuditPlan
        from hushtab.cluster import joblib_on

        given = {name: value for name, value in asdict(self).items() if value is not None}
        given["queries"] = given.pop("attack_queries")
        if self.attacks is not None:
            given["attacks"] = listed(self.attacks, str, "--attacks")
        with work_folder(output) as checkpoints, joblib_on(given.pop("scheduler", None)):
            yield AuditPlan(**defaults | given, checkpoints=checkpoints)


def listed(text: str, convert: Callable[[str], Item], name: str) -> list[Item]:
    """Splits the value of the flag `name` at its commas."""
    try:
        items = [convert(item.strip()) for item in text.split(",") if item.strip()]
    except ValueError:
        items = []
    if not items:
        raise InputError(f"{name} takes a list with commas between, not {text!r}. See --help.")
    return items


def refuse_flags(reason: str, **flags: object) -> None:
    """Refuses any of the flags that was given, since it would have no effect."""
    for name, value in flags.items():
        if value is not None and value is not False:
            raise InputError(f"--{name.replace('_', '-')} {reason}. Leave it out.")


@contextmanager
def work_folder(output: Path) -> Iterator[Path]:
    """Yields the folder for checkpoints. It is emptied on success, and kept for the next run otherwise."""
    from hushtab.audit.work import discard_checkpoints

    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file. Give -o the name of a folder.")
    is_new = not output.exists()
    output.mkdir(parents=True, exist_ok=True)
    checkpoints = output / "unfinished"
    if any(checkpoints.glob("*.npz")):
        notice(f"Resuming from {checkpoints}, wherever the table and the settings are unchanged.")
    try:
        yield checkpoints
    except BaseException:
        if any(checkpoints.glob("*.npz")):
            notice(f"Finished models are kept in {checkpoints}, which is as sensitive as the table.")
        else:
            discard_checkpoints(checkpoints)
            if is_new and not any(output.iterdir()):
                output.rmdir()
        raise
    discard_checkpoints(checkpoints)
