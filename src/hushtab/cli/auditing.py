"""What `hushtab audit` and `hushtab study` share: flags, and the folder that they work in."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from hushtab.errors import InputError
from hushtab.progress import notice

Item = TypeVar("Item")

MODELS = (
    "forest, lightgbm, mlp, tabnet; icl, tabicl, tabpfn, tabdpt, leaky-control; steered, privtab, tabpate."
)


def flag(panel: str, help: str) -> Any:
    return typer.Option(help=help, rich_help_panel=panel)


Schema = Annotated[Path | None, typer.Option(help="The schema. What it leaves out is taken from the rows.")]
Target = Annotated[str | None, typer.Option(help="The label column, if there is no schema.")]
Weights = Annotated[str | None, typer.Option(help="A checkpoint for the model, in place of its default.")]
Attacks = Annotated[
    str | None,
    flag(
        "Protocol",
        "With commas between: rmia, rmia-online, lira, lira-online, attack-p, label-only, amia, "
        "nudged, adaptive, active.",
    ),
]
Repeats = Annotated[int, flag("Protocol", "How many times to draw members and fit the model.")]
References = Annotated[int, flag("Protocol", "Pairs of reference models that the attacker fits.")]
Rows = Annotated[int | None, flag("Protocol", "Use a random sample of at most this many rows.")]
Seed = Annotated[int, flag("Protocol", "Fixes the splits and the models, but not a release's noise.")]
Jobs = Annotated[int | None, flag("Protocol", "Models to fit at once. Default: up to 8, or 1 with PyTorch.")]
Scheduler = Annotated[
    str | None, flag("Protocol", "Fit the models on this Dask cluster, whose workers will see raw rows.")
]
Epsilon = Annotated[float, flag("Private release", "The budget of a release method, audited or compared.")]
Delta = Annotated[float, flag("Private release", "Its delta.")]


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
