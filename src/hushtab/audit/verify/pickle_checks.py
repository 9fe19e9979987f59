"""Looks for marked rows in all that a fitted estimator can be shared as."""

import copy
import pickle
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hushtab.audit.verify.checks import Check, CheckResult, Repeats
from hushtab.audit.verify.rehearsal import Setting, quietly
from hushtab.estimator import estimator_for
from hushtab.methods.registry import find_method
from hushtab.privacy.ledger import Ledger

_ROWS, _PUBLIC_ROWS = 300, 60
_MARK = "marked note"
_OUTCOMES: dict[str, dict[str, Any]] = {
    "class": {"target": "ill", "classes": [False, True]},
    "number": {"target": "days", "outcome": {"type": "number", "min": 0, "max": 1}},
    "count": {"target": "days", "outcome": {"type": "count", "max": 1}},
    "survival": {"target": "days", "outcome": {"type": "survival", "event": "ill", "max": 1}},
}


def pickle_check(label: str, setting: Setting) -> Check:
    return Check(label, "no row in a pickle", partial(_holds_no_row, setting))


def _holds_no_row(setting: Setting, _: Repeats) -> CheckResult:
    """Any option that takes a table or a model is given one that carries the private rows with it."""
    from sklearn.neighbors import KNeighborsClassifier

    doses = np.random.default_rng(0).random(_ROWS)
    notes = [f"{_MARK} {row}" for row in range(_ROWS)]
    table = pa.table({"dose": doses, "note": notes, "ill": doses > 0.5, "days": doses})
    carriers = {
        "public_queries": table[:_PUBLIC_ROWS],
        "teacher": KNeighborsClassifier(3).fit(doses[:, None], doses > 0.5),
    }
    options = dict(setting.options)
    if carriers.keys() <= vars(find_method(setting.method)).keys():
        options |= carriers | {"queries": None}
    with tempfile.TemporaryDirectory() as folder, quietly():
        model = estimator_for(setting.outcome)(
            mu=1,
            method=setting.method,
            options=options,
            schema={**_OUTCOMES[setting.outcome], "columns": {"dose": {"min": 0, "max": 1}}},
            ledger=Ledger.create(Path(folder, "ledger"), mu=1),
            check=False,
        ).fit(
            table[_PUBLIC_ROWS:], sample_weight=None if setting.outcome == "class" else doses[_PUBLIC_ROWS:]
        )
        model.predict(table[_PUBLIC_ROWS:])
    shared = b"".join([pickle.dumps(model), pickle.dumps(vars(copy.copy(model))), repr(model).encode()])
    found = shared.count(_MARK.encode())
    for dose in doses[_PUBLIC_ROWS:]:  # as NumPy stores it, as pickle does, and as text
        found += any(
            mark in shared for mark in (dose.tobytes(), dose.tobytes()[::-1], repr(float(dose)).encode())
        )
    return CheckResult(not found, f"{found} marked values are in a fitted estimator's pickle, copy and repr")
