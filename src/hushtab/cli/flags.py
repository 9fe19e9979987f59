"""Groups of flags that several commands share, each declared once as a dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any

from hushtab.errors import InputError


def expand_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each dataclass parameter of `command` as its fields, and pass the command an instance.

    Annotate a field as typer would a parameter. Put the group after `*`, since it has no default.
    """
    parameters = inspect.signature(command).parameters
    groups = [name for name, p in parameters.items() if dataclasses.is_dataclass(p.annotation)]
    members = {name: inspect.signature(parameters[name].annotation).parameters for name in groups}
    flags = [flag for name, p in parameters.items() for flag in members.get(name, {name: p}).values()]

    @functools.wraps(command)
    def expanded(*arguments: Any, **given: Any) -> None:
        for name, fields in members.items():
            chosen = {field: given.pop(field) for field in fields if field in given}
            given[name] = parameters[name].annotation(**chosen)
        command(*arguments, **given)

    signature = inspect.Signature([flag.replace(kind=flag.KEYWORD_ONLY) for flag in flags])
    expanded.__dict__["__signature__"] = signature
    expanded.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return expanded


def listed_numbers(flag: str, text: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"{flag} takes numbers with commas between, not {text!r:.60}.") from None
