"""What lies inside a user's model: parts that were fitted beforehand, and encoders that refuse new levels."""

import copy
import inspect
from collections.abc import Iterator
from functools import partial
from typing import Any

from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder


def fitted_parts(unfitted: object) -> tuple[str, ...]:
    """The kinds of fitted model inside a fresh clone, such as a frozen step or one that a function holds."""
    return tuple(
        sorted({type(part).__name__ for part in _parts(unfitted, functions=True) if _is_fitted(part)})
    )


def lenient(model: Any) -> Any:
    """The model, or a copy whose encoders accept a level that they have not seen.

    A rare level is often absent from half of the rows. Every row that the model could answer gets the
    same answer from the copy.
    """
    if not _strict_encoders(model):
        return model
    model = copy.deepcopy(model)
    for encoder in _strict_encoders(model):
        if isinstance(encoder, OneHotEncoder):
            encoder.set_params(handle_unknown="ignore")
        else:
            encoder.set_params(handle_unknown="use_encoded_value", unknown_value=-1)
    return model


def _strict_encoders(model: object) -> list[Any]:
    # Not those inside functions, which a copy would share with the user's own model.
    encoders = [p for p in _parts(model, functions=False) if isinstance(p, OneHotEncoder | OrdinalEncoder)]
    return [encoder for encoder in encoders if encoder.handle_unknown == "error"]


def _is_fitted(part: object) -> bool:
    if not _is_estimator(part):
        return type(part).__name__ == "Booster"
    return any(name.endswith("_") and not name.startswith("_") for name in vars(part))


def _is_estimator(part: object) -> bool:
    return hasattr(type(part), "get_params") and hasattr(part, "__dict__")


def _parts(model: object, *, functions: bool) -> Iterator[object]:
    waiting, seen = [model], {}
    while waiting:
        if id(part := waiting.pop()) in seen:
            continue
        seen[id(part)] = part  # kept, so that its id is not used again
        yield part
        if isinstance(part, list | tuple | dict):
            waiting += part.values() if isinstance(part, dict) else part
        elif _is_estimator(part):
            waiting += vars(part).values()
        elif functions and isinstance(part, partial):
            waiting += [part.func, part.args, part.keywords]
        elif functions and inspect.ismethod(part):
            waiting.append(part.__self__)
        elif functions and inspect.isfunction(part):
            held = inspect.getclosurevars(part)
            waiting += [*held.nonlocals.values(), *held.globals.values(), part.__defaults__]
