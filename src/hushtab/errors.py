"""The errors that a user is meant to see."""

from importlib import import_module
from types import ModuleType


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the fix."""


class BudgetError(RuntimeError):
    """A budget or a ledger refuses to spend more privacy."""


def require(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or names the extra that brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the package {error.name!r}, which is not installed. "
            f"Install hushtab's {extra!r} extra: run pip install '.[{extra}]' in hushtab's folder."
        ) from error
