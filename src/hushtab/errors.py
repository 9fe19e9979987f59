"""The errors that a user is meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

from hushtab.progress import notice

_SPENT = "The privacy budget of this run had been spent by then, and is not refunded."


class InputError(ValueError):
    """Bad input or usage. The message names the cause and the fix.

    Examples
    --------
    >>> from hushtab import PrivateClassifier
    >>> PrivateClassifier(epsilon=-1).fit([[0], [1]], [0, 1])
    Traceback (most recent call last):
    hushtab.errors.InputError: Epsilon must be a number above 0 ...
    """


class BudgetError(RuntimeError):
    """A budget or a ledger refuses to spend more privacy.

    Examples
    --------
    >>> from hushtab import PrivateClassifier
    >>> from hushtab.privacy.ledger import Ledger
    >>> ledger = Ledger.create("visits.ledger", epsilon=1)
    >>> PrivateClassifier(epsilon=3, classes=[0, 1], ledger=ledger).fit([[0], [1]], [0, 1])
    Traceback (most recent call last):
    hushtab.errors.BudgetError: ...
    """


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
