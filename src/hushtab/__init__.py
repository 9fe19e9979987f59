"""Audit, harden and privately release models of sensitive tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hushtab.errors import BudgetError, InputError

if TYPE_CHECKING:
    from hushtab.analysis.planning.api import plan
    from hushtab.description import describe
    from hushtab.estimator import PrivateClassifier, evaluate, load, pool
    from hushtab.regressors import PrivateRegressor, PrivateSurvival
    from hushtab.tables.schema import Schema

__version__ = "0.2.0"
__all__ = [
    "BudgetError",
    "InputError",
    "PrivateClassifier",
    "PrivateRegressor",
    "PrivateSurvival",
    "Schema",
    "describe",
    "evaluate",
    "load",
    "plan",
    "pool",
]

_HOMES = {
    "PrivateClassifier": "estimator",
    "PrivateRegressor": "regressors",
    "PrivateSurvival": "regressors",
    "evaluate": "estimator",
    "describe": "description",
    "load": "estimator",
    "plan": "analysis.planning.api",
    "pool": "estimator",
    "Schema": "tables.schema",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts without NumPy or scikit-learn.
    if name in _HOMES:
        return getattr(import_module(f"hushtab.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'hushtab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
