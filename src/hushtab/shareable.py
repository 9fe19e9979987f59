"""An estimator's parameters, reduced to what cannot hold a row, for its pickles, copies and repr.

A slice of an Arrow table carries the whole table, a fitted teacher its training rows, and a function its
closure. No rule could find the rows in every object, so only plain values are kept, and the rest is withheld.
"""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone

from hushtab.errors import InputError
from hushtab.privacy.ledger import Ledger
from hushtab.tables.schema import Schema


@dataclass(frozen=True)
class Withheld:
    """Stands in for a parameter that might hold rows."""

    def __repr__(self) -> str:
        return "<withheld>"


class _MaskedOptions(dict[str, Any]):
    """The options themselves, which print as `shareable` leaves them."""

    def __repr__(self) -> str:
        return repr(_options(self))

    def __sklearn_clone__(self) -> "_MaskedOptions":
        return _MaskedOptions(clone(dict(self), safe=False))


def masked(options: Any) -> Any:
    """For `get_params`, by which a pipeline or a search prints an estimator without asking for its repr."""
    if not isinstance(options, Mapping) or isinstance(options, _MaskedOptions):
        return options
    return _MaskedOptions(options) if Withheld() in _options(options).values() else options


def shareable(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The same parameters, each rebuilt from plain values or else withheld."""
    special = {"schema": _schema, "classes": _classes, "options": _options, "exclude": _names}
    special |= {"bounds": _names, "event_values": _names}
    return {name: special.get(name, _plain)(value) for name, value in parameters.items()}


def refuse_withheld(parameters: Mapping[str, Any]) -> None:
    options = parameters["options"]
    for name, value in {**parameters, **(options if isinstance(options, Mapping) else {})}.items():
        if isinstance(value, Withheld):
            raise InputError(
                f"This is a copy of a fitted estimator, and {name!r} was left out of it because it might "
                "hold rows. To fit again, pass it anew with set_params."
            )


def _plain(value: Any) -> Any:
    """A subclass of a number or of text may carry attributes, so each is made anew."""
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, np.bool_):
        return bool(value)
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, str):
        return "".join(value)
    if isinstance(value, os.PathLike):
        return Path(os.fsdecode(value))
    return Ledger(value.path) if isinstance(value, Ledger) else Withheld()


def _schema(value: Any) -> Any:
    if not isinstance(value, Schema | Mapping):
        return _plain(value)
    try:
        return Schema(**(Schema(**value) if isinstance(value, Mapping) else value).model_dump())
    except (InputError, TypeError):
        return Withheld()


def _classes(value: Any) -> Any:
    rebuilt = _schema({"target": "y", "classes": value, "columns": {"x": {}}})
    return rebuilt.classes if isinstance(rebuilt, Schema) else rebuilt


def _names(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return _plain(value)
    names = list(map(_plain, value))
    return Withheld() if Withheld() in names else names


def _options(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return _plain(value)
    return {_plain(name): _unfitted(option) for name, option in value.items()}


def _unfitted(value: Any) -> Any:
    """A new estimator of the same class, if it is a library's and all its parameters are plain."""
    if not isinstance(value, BaseEstimator):
        return _plain(value)
    kind = type(value)
    # A class that cannot be imported by name may be pickled whole, with all that its methods refer to.
    if kind.__module__ == "__main__" or vars(sys.modules[kind.__module__]).get(kind.__qualname__) is not kind:
        return Withheld()
    parameters = {name: _unfitted(inner) for name, inner in value.get_params(deep=False).items()}
    return Withheld() if Withheld() in parameters.values() else kind(**parameters)
