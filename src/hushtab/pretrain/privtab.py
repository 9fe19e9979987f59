"""`hushtab pretrain privtab`: the presets."""

from pathlib import Path

from hushtab.errors import InputError
from hushtab.methods.privtab.checkpoints import read_checkpoint
from hushtab.methods.privtab.network import PrivTab
from hushtab.methods.privtab.sizes import PAPER
from hushtab.pretrain.loop import Recipe
from hushtab.pretrain.privtab_compact import CompactRecipe
from hushtab.pretrain.privtab_paper import FIRST_STAGE, STAGES, PaperRecipe


def recipe(preset: str | None, steps: int | None, start_from: Path | None, device: str) -> Recipe:
    if preset is None or preset == "compact":
        if start_from:
            raise InputError("The compact preset builds its own first weights. Leave out --start-from.")
        return CompactRecipe(steps, device)
    if preset not in STAGES:
        raise InputError(f"PrivTab has no preset {preset!r}. Choose one of: compact, {', '.join(STAGES)}.")
    if not start_from and preset != FIRST_STAGE:
        raise InputError(f"{preset} continues from {FIRST_STAGE}. Give that stage's weights as --start-from.")
    network = read_checkpoint(start_from).network if start_from else PrivTab(PAPER)
    return PaperRecipe(preset, STAGES[preset], network.to(device), steps)
