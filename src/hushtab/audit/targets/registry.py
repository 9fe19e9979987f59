"""The models that can be audited by name."""

from functools import partial
from pathlib import Path

from hushtab.audit.dataset import Dataset
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.targets import tuning
from hushtab.audit.targets.backbones import IN_CONTEXT_MODELS, NamedBackbone, backbone_target
from hushtab.audit.targets.classical import FAMILIES
from hushtab.audit.targets.interface import Target
from hushtab.audit.targets.releases import release_target
from hushtab.errors import InputError
from hushtab.methods.registry import METHODS

MODELS = (*FAMILIES, *IN_CONTEXT_MODELS, *METHODS)


def check_model(name: str, *, tune: bool = False, weights: str | Path | None = None) -> None:
    if name not in MODELS:
        raise InputError(f"There is no model {name!r}. Choose from: {', '.join(MODELS)}.")
    if tune and name not in FAMILIES:
        raise InputError(f"{name} has nothing to tune. Only these do: {', '.join(FAMILIES)}.")
    if weights is not None and name in (*FAMILIES, "steered"):
        raise InputError(f"{name} takes no weights. Leave them out.")


def named_target(
    name: str, dataset: Dataset, plan: AuditPlan, *, tune: bool = False, weights: str | Path | None = None
) -> Target:
    check_model(name, tune=tune, weights=weights)
    if name in IN_CONTEXT_MODELS:
        return backbone_target(NamedBackbone.find(name, weights))
    if name in METHODS:
        return release_target(
            name, dataset.layout, plan, {} if weights is None else {"weights": str(weights)}
        )
    family = FAMILIES[name]
    settings = tuning.tune(family, dataset, plan) if tune else family.defaults
    return Target(
        name, partial(family.fit, settings), {**settings, "tuned": tune}, uses_torch=name == "tabnet"
    )
