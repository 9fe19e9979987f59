"""Backbones by name. Nothing heavy is imported until one is loaded."""

import os
from pathlib import Path

from hushtab.backbones.interface import Backbone
from hushtab.errors import InputError, require

# name: (module under hushtab.backbones, the extra that it needs)
_SOURCES = {
    "icl": ("icl.backbone", "torch"),
    "tabicl": ("adapters.tabicl", "tabicl"),
    "tabpfn": ("adapters.tabpfn", "tabpfn"),
    "tabdpt": ("adapters.tabdpt", "tabdpt"),
}
BACKBONES = tuple(_SOURCES)


def load_backbone(name: str, weights: str | Path | None = None) -> Backbone:
    """Loads a backbone.

    `weights` is a checkpoint, a folder that holds one, "hub" to download the makers' own, or
    hf:OWNER/NAME/FILE. Without it, `icl` uses its shipped weights and the others the hub's local cache.
    """
    if name not in _SOURCES:
        raise InputError(f"Unknown backbone {name!r}. Choose from: {', '.join(BACKBONES)}.")
    module, extra = _SOURCES[name]
    if not isinstance(weights, str | os.PathLike | None):
        raise InputError(f"The weights must be a path or 'hub', not a {type(weights).__name__}.")
    backbone: Backbone = require(f"hushtab.backbones.{module}", extra).load(weights)
    return backbone
