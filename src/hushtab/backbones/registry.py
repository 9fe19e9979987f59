"""Backbones by name. Nothing heavy is imported until one is loaded."""

from importlib import import_module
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

    `weights` is a checkpoint, a folder that holds one, or "hub" to download the makers' own.
    Without it, `icl` uses its shipped weights and the others look in the hub's local cache.
    """
    if name not in _SOURCES:
        raise InputError(f"Unknown backbone {name!r}. Choose from: {', '.join(BACKBONES)}.")
    module, extra = _SOURCES[name]
    require("torch", extra)
    backbone: Backbone = import_module(f"hushtab.backbones.{module}").load(weights)
    return backbone
