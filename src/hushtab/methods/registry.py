"""The release methods by name. Each is imported only when it is used."""

from dataclasses import fields

from hushtab.errors import InputError, require
from hushtab.methods.interface import Method, Options

METHODS = ("steered", "privtab", "tabpate")
ADDITIVE_METHODS = ("steered",)  # see `Model.additive`. Here, since importing a method may need PyTorch.


def find_method(name: str, options: Options | None = None) -> Method:
    """The method, with the user's options in their fields. An option of None is left to its default."""
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose one of: {', '.join(METHODS)}.")
    kind: type[Method] = require(f"hushtab.methods.{name}.method", "torch").METHOD
    known = [field.name for field in fields(kind)]
    if unknown := [option for option in options or () if option not in known]:
        advice = f"It takes: {', '.join(known)}." if known else "Leave it out, or change method."
        raise InputError(f"The {name} method has no option {unknown[0]!r}. {advice}")
    return kind(**{option: value for option, value in (options or {}).items() if value is not None})
