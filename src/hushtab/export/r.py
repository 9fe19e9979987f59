"""One file of base R: the JSON document as an R list, and templates/scorer.R."""

import re
from importlib.resources import files
from typing import Any

import numpy as np

from hushtab.errors import InputError
from hushtab.export.json import document
from hushtab.export.portable import Portable

_NUMBERS_A_LINE = 200  # R's console reads at most 4,095 bytes a line
_TEXTS_A_LINE = 8


def to_r(model: Portable) -> str:
    header = model.comment(
        "#",
        "source() this file. hush_predict(data) then scores a data frame, and hush_check() tries the",
        "invented test cases. It needs no package.",
    )
    entries = document(model)
    del entries["about"]  # the comment has it
    # Texts stay out of R's names, which it translates to the session's encoding.
    for column in entries["columns"]:
        for name in {"keys", "folds"} & column.keys():
            column[name] = {"from": list(column[name]), "to": list(column[name].values())}
    tests = entries["tests"]
    entries["tests"] = {
        side: [{"name": name, "values": [test[side][name] for test in tests]} for name in tests[0][side]]
        for side in ("input", "output")
    }
    scorer = (files("hushtab.export") / "templates" / "scorer.R").read_text(encoding="utf-8")
    return f"{header}\n{scorer}\nhush_model <- {_value(entries)}\n"


def _value(value: Any) -> str:
    """A list of equal lists of numbers becomes a matrix."""
    if isinstance(value, dict):
        return "list(\n" + ",\n".join(f"{name} = {_value(each)}" for name, each in value.items()) + ")"
    if not isinstance(value, list):
        return "NULL" if value is None else _scalar(value)
    if not any(isinstance(each, dict | list) for each in value):
        return _vector(value)
    if isinstance(value[0], list) and not isinstance(value[0][0], list) and len(set(map(len, value))) == 1:
        return f"matrix({_vector(np.ravel(value).tolist())}, {len(value)}, byrow = TRUE)"
    return "list(\n" + ",\n".join(map(_value, value)) + ")"


def _vector(values: list[Any]) -> str:
    step = _NUMBERS_A_LINE if all(isinstance(each, int) for each in values) else _TEXTS_A_LINE
    lines = (",".join(map(_scalar, values[start : start + step])) for start in range(0, len(values), step))
    return "c(" + ",\n".join(lines) + ")"


def _scalar(value: str | float | None) -> str:
    if value is None:
        return "NA"
    if isinstance(value, str):
        if "\0" in value:
            raise InputError(f"R cannot hold the NUL character in {value!r}. Export to json, onnx or html.")
        return '"' + re.sub(r'[^ -~]|["\\]', lambda found: f"\\U{{{ord(found[0]):x}}}", value) + '"'
    if isinstance(value, int) or (value.is_integer() and abs(value) < 2**53):
        return str(int(value))
    return value.hex()  # R can read a decimal one bit off, which would move a value on a bin's edge
