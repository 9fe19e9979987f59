"""A target with a defence in front of it."""

from dataclasses import replace
from functools import partial

from hushtab.audit.defences.settings import Defence, LeaveNearestOut, check_defence
from hushtab.audit.defences.split_ai import fit_split_ai
from hushtab.audit.targets.backbones import IN_CONTEXT_MODELS, backbone_target
from hushtab.audit.targets.interface import Target
from hushtab.errors import InputError


def defended_target(target: Target, defence: Defence) -> Target:
    check_defence(defence)
    if target.is_private:
        raise InputError(f"{target.name} is a private release, which needs no defence. Leave it out.")
    if isinstance(defence, LeaveNearestOut):
        return replace(
            target,
            fit=partial(fit_split_ai, target.fit, defence, None),
            for_persons=partial(partial, fit_split_ai, target.fit, defence),
            served=target.served and defended_target(target.served, defence),
            is_defended=True,
            is_routed=True,
        )
    if target.backbone is None:
        raise InputError(
            f"{defence.name} edits attention, and {target.name} is not an in-context model. "
            f"Use leave-nearest-out, or one of: {', '.join(IN_CONTEXT_MODELS)}."
        )
    return backbone_target(target.backbone, defence)
