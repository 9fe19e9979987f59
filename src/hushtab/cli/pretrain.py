"""`hushtab pretrain`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from hushtab.errors import InputError, require
from hushtab.files import refuse_to_replace


def pretrain(
    model: Annotated[Literal["steered", "privtab", "icl"], typer.Argument(help="What to train.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The weights file to write.")],
    preset: Annotated[
        str | None, typer.Option(help="A named recipe. Default: that of the shipped weights.")
    ] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Optimiser steps. Default: the preset's.")] = None,
    start_from: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Weights to continue from.")
    ] = None,
    device: Annotated[str, typer.Option(help="A PyTorch device, such as cpu or cuda.")] = "cpu",
    seed: Annotated[int, typer.Option(min=0, help="Seeds the synthetic tables and the first weights.")] = 0,
) -> None:
    """Train a model's weights on synthetic tables. Run the same command again to resume."""
    refuse_to_replace(output, start_from, suffix=".safetensors", mark='(?s).{8}{"')
    torch = require("torch", "torch")
    from hushtab.pretrain.loop import train

    try:
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"PyTorch cannot use the device {device!r} here. Try --device cpu.") from error
    torch.manual_seed(seed)
    recipe = require(f"hushtab.pretrain.{model}", "torch").recipe(preset, steps, start_from, device)
    train(recipe, output, seed)
