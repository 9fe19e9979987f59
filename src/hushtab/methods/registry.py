"""The release methods by name. Each is imported only when it is used."""

from typing import cast

from hushtab.errors import InputError, require
from hushtab.methods.interface import Method

METHODS = ("steered", "privtab", "tabpate")


def find_method(name: str) -> Method:
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose one of: {', '.join(METHODS)}.")
    return cast(Method, require(f"hushtab.methods.{name}.method", "torch"))
