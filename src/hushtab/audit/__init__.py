"""Measures what a model gives away about its rows, and hardens it.

The names below are imported on first use, so that importing this package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hushtab.audit.defences.hardened import HardenedClassifier
    from hushtab.audit.defences.settings import (
        AttentionDropout,
        LeaveNearestOut,
        NeighbourKAnonymity,
        TargetedKAnonymity,
        UniformKAnonymity,
    )
    from hushtab.audit.estimators import audit_estimator, audit_fitted
    from hushtab.audit.named import audit_table
    from hushtab.audit.predictions import audit_predictions
    from hushtab.audit.protocol import AuditPlan
    from hushtab.audit.result import Audit

__all__ = [
    "AttentionDropout",
    "Audit",
    "AuditPlan",
    "HardenedClassifier",
    "LeaveNearestOut",
    "NeighbourKAnonymity",
    "TargetedKAnonymity",
    "UniformKAnonymity",
    "audit_estimator",
    "audit_fitted",
    "audit_predictions",
    "audit_table",
]

_MODULES = {
    "NeighbourKAnonymity": "defences.settings",
    "LeaveNearestOut": "defences.settings",
    "AttentionDropout": "defences.settings",
    "Audit": "result",
    "AuditPlan": "protocol",
    "HardenedClassifier": "defences.hardened",
    "TargetedKAnonymity": "defences.settings",
    "UniformKAnonymity": "defences.settings",
    "audit_estimator": "estimators",
    "audit_fitted": "estimators",
    "audit_predictions": "predictions",
    "audit_table": "named",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
