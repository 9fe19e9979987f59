"""The errors that a user is meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from hushtab.progress import notice

_SPENT = "The privacy budget of this run had been spent by then, and is not refunded."


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the fix."""


class BudgetError(RuntimeError):
    """A budget or a ledger refuses to spend more privacy."""


@contextmanager
def after_spending() -> Iterator[None]:
    """Whatever fails inside says that budget was spent."""
    try:
        yield
    except (InputError, BudgetError) as error:
        error.args = (f"{error} {_SPENT}",)
        raise
    except Exception as error:
        error.add_note(_SPENT)
        raise
    except (KeyboardInterrupt, SystemExit):
        notice(f"Stopped. {_SPENT}")
        raise


def require(module: str, extra: str) -> ModuleType:
    """Imports an optional dependency, or names the extra that brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"This needs the package {error.name!r}, which is not installed. "
            f"Install hushtab's {extra!r} extra: run pip install '.[{extra}]' in hushtab's folder."
        ) from error
