"""In-context models as targets, with or without a defence."""

import threading
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from hushtab.arrays import Floats, Integers
from hushtab.audit.defences.settings import AttentionDefence
from hushtab.audit.targets.interface import Answers, Fitted, Target
from hushtab.backbones.interface import Backbone, Predictor
from hushtab.backbones.registry import BACKBONES, load_backbone
from hushtab.errors import InputError, require
from hushtab.tables.layout import Layout

CONTROL = "leaky-control"
IN_CONTEXT_MODELS = (*BACKBONES, CONTROL)


class _Latest(threading.local):
    """A Dask worker's threads must not share a network: a tap hooks into its modules."""

    named: "NamedBackbone | None" = None
    backbone: Backbone


_latest = _Latest()


@dataclass(frozen=True)
class NamedBackbone:
    """Stands for a backbone in jobs, which are pickled and hashed. Each thread loads it once."""

    name: str
    weights: str | None
    stamps: tuple[tuple[int, int], ...]  # sizes and times, so that new weights match no old checkpoint

    @classmethod
    def find(cls, name: str, weights: str | Path | None) -> Self:
        if name not in IN_CONTEXT_MODELS:
            raise InputError(
                f"{name!r} is not an in-context model. Choose from: {', '.join(IN_CONTEXT_MODELS)}."
            )
        if weights is None:
            return cls(name, None, ())
        if name == CONTROL:
            raise InputError(f"{CONTROL} has no weights. Leave them out.")
        path = Path(weights)
        files = [
            file.stat() for file in (sorted(path.iterdir()) if path.is_dir() else [path]) if file.is_file()
        ]
        return cls(name, str(weights), tuple((file.st_size, file.st_mtime_ns) for file in files))

    def load(self) -> Backbone:
        if _latest.named != self:
            _latest.backbone, _latest.named = _load(self), self
        return _latest.backbone

    def condition(self, x: Floats, y: Integers, layout: Layout) -> Predictor:
        return self.load().condition(x, y, layout)


def _load(named: NamedBackbone) -> Backbone:
    if named.name != CONTROL:
        return load_backbone(named.name, named.weights)
    require("torch", "torch")
    from hushtab.audit.targets.leaky import LeakyControl

    return LeakyControl()


def backbone_target(backbone: Backbone, defence: AttentionDefence | None = None) -> Target:
    return Target(
        backbone.name,
        partial(condition, backbone, defence),
        has_attention=True,
        is_defended=defence is not None,
        uses_torch=True,
        served=Target(backbone.name, partial(_serve, backbone, defence)),
        backbone=backbone,
    )


def condition(
    backbone: Backbone, defence: AttentionDefence | None, x: Floats, y: Integers, layout: Layout, seed: int
) -> Fitted:
    predictor = backbone.condition(x, y, layout)  # first, since it names the extra if PyTorch is absent
    from hushtab.audit.attacks.attention import watch
    from hushtab.audit.defences.apply import defend, with_leakiest_layers

    if defence is None:
        return partial(watch, predictor)
    return defend(predictor, x, y, with_leakiest_layers(defence, backbone, x, y, layout), seed)


def _serve(
    backbone: Backbone, defence: AttentionDefence | None, x: Floats, y: Integers, layout: Layout, seed: int
) -> Fitted:
    if defence is None:
        return partial(_untapped, backbone.condition(x, y, layout))
    return partial(_probabilities_only, condition(backbone, defence, x, y, layout, seed))


def _untapped(predictor: Predictor, x: Floats) -> Answers:
    return Answers(predictor.probabilities(x))


def _probabilities_only(model: Fitted, x: Floats) -> Answers:
    return Answers(model(x).probabilities)
