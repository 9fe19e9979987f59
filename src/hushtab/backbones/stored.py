"""A backbone in a release. Ours is embedded whole; a third party's weights are pinned by SHA-256."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from hushtab.backbones.adapters.base import Adapter
from hushtab.backbones.icl.backbone import InContext
from hushtab.backbones.icl.weights import build_network, describe_network
from hushtab.backbones.interface import Backbone
from hushtab.backbones.registry import BACKBONES, load_backbone
from hushtab.errors import InputError


def store_backbone(backbone: Backbone) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    if isinstance(backbone, InContext):
        config, tensors = describe_network(backbone.network)
        return {"name": backbone.name, "config": config}, tensors
    return {"name": backbone.name, "sha256": _pin(backbone)}, {}


def restore_backbone(
    entry: object, tensors: Mapping[str, NDArray[Any]], weights: str | Path | None
) -> Backbone:
    """`entry` and `tensors` are untrusted. Only the user's own `weights` can name a file to load."""
    if not isinstance(entry, dict) or entry.get("name") not in BACKBONES:
        raise InputError("it names no backbone that this version of hushtab knows")
    if entry["name"] == InContext.name:
        if weights is not None:
            raise InputError("it holds its own weights, so leave out --weights")
        return InContext(build_network(entry.get("config"), tensors))
    backbone = load_backbone(entry["name"], weights)
    if _pin(backbone) != entry.get("sha256"):
        raise InputError(
            f"it was made with other {backbone.name} weights. "
            f"Give --weights the file whose SHA-256 is {entry.get('sha256')!r:.66}"
        )
    return backbone


def _pin(adapter: Backbone) -> str:
    assert isinstance(adapter, Adapter)  # every backbone but our own
    return adapter.sha256
