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
    """Load an in-context model.

    Parameters
    ----------
    name : {"icl", "tabicl", "tabpfn", "tabdpt"}
    weights : str or path, optional
        A checkpoint, a folder that holds one, "hub" to download the makers' own, or hf:OWNER/NAME/FILE.
        Without it, `icl` uses its shipped weights and the others the hub's local cache.

    Returns
    -------
    Backbone

    Examples
    --------
    >>> import numpy as np
    >>> from hushtab.tables.layout import Layout, Range
    >>> x = np.linspace(0, 1, 100)[:, None]
    >>> layout = Layout((Range(0, 1),), classes=2)
    >>> predictor = load_backbone("icl").condition(x, (x[:, 0] > 0.5).astype(int), layout)
    >>> predictor.probabilities(np.array([[0.1], [0.9]])).argmax(axis=1).tolist()
    [0, 1]
    """
    if name not in _SOURCES:
        raise InputError(f"Unknown backbone {name!r}. Choose from: {', '.join(BACKBONES)}.")
    module, extra = _SOURCES[name]
    if not isinstance(weights, str | os.PathLike | None):
        raise InputError(f"The weights must be a path or 'hub', not a {type(weights).__name__}.")
    backbone: Backbone = require(f"hushtab.backbones.{module}", extra).load(weights)
    return backbone
