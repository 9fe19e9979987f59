"""The models that can be audited by name."""

from dataclasses import fields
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
from hushtab.methods.interface import Options
from hushtab.methods.registry import METHODS, find_method

MODELS = (*FAMILIES, *IN_CONTEXT_MODELS, *METHODS)


def is_model_file(model: str | Path) -> bool:
    return str(model) not in MODELS and (Path(model).is_file() or bool(Path(model).suffix))


def check_model(
    name: str, *, tune: bool = False, weights: str | Path | None = None, options: Options | None = None
) -> None:
    if name not in MODELS:
        raise InputError(
            f"There is no model {name!r}. Choose from: {', '.join(MODELS)}; or give a model file."
        )
    if tune and name not in FAMILIES:
        raise InputError(f"{name} has nothing to tune. Only these do: {', '.join(FAMILIES)}.")
    if name in METHODS:
        takes_weights = "weights" in [option.name for option in fields(find_method(name, options))]
    elif options:
        raise InputError(f"{name} has no option {next(iter(options))!r}. Only release methods have options.")
    else:
        takes_weights = name not in FAMILIES
    if weights is not None and not takes_weights:
        raise InputError(f"{name} takes no weights. Leave them out.")


def named_target(
    name: str,
    dataset: Dataset,
    plan: AuditPlan,
    *,
    tune: bool = False,
    weights: str | Path | None = None,
    options: Options | None = None,
) -> Target:
    check_model(name, tune=tune, weights=weights, options=options)
    if name in IN_CONTEXT_MODELS:
        return backbone_target(NamedBackbone.find(name, weights))
    if name in METHODS:
        pinned = {} if weights is None else {"weights": str(weights)}
        return release_target(name, dataset.layout, plan, {**(options or {}), **pinned})
    family = FAMILIES[name]
    settings = tuning.tune(family, dataset, plan) if tune else family.defaults
    return Target(
        name, partial(family.fit, settings), {**settings, "tuned": tune}, uses_torch=family.uses_torch
    )
