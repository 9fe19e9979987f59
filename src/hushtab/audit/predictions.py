"""An audit with no model: only its probabilities for some members and non-members."""

from functools import partial

import numpy as np

from hushtab.audit.categories import column_of, with_categories
from hushtab.audit.dataset import Dataset
from hushtab.audit.loading import member_flags, open_for_audit
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.result import Audit
from hushtab.audit.sides import GivenModel, audit_sides
from hushtab.audit.targets.interface import Answers
from hushtab.errors import InputError
from hushtab.tables.layout import Layout, Range
from hushtab.tables.levels import NO_LEVEL, level_codes
from hushtab.tables.read.table import Table

_PREFIX = "proba_"
_OTHER_CLASS = "(no probability column)"
_SUM_TOLERANCE = 0.05


def audit_predictions(data: object, *, target: str, member: str, plan: AuditPlan | None = None) -> Audit:
    """Audit a model from its probabilities alone.

    Without the model only Attack-P can run, and it is the weakest attack on probabilities. So this
    can show a leak, but its verdict is never "low".

    Parameters
    ----------
    data : path or frame
        It has a column `proba_<class>` for each class.
    target : str
        The column of true labels.
    member : str
        The column that says whether the model was fitted to the row: 1 or 0, yes or no, true or false.
    plan : AuditPlan, optional

    Returns
    -------
    Audit

    Examples
    --------
    >>> import pyarrow as pa
    >>> sure = [0.9, 0.6] * 50
    >>> columns = {"proba_ill": sure, "proba_well": [1 - p for p in sure]}
    >>> table = pa.table({**columns, "state": ["ill"] * 100, "fitted": [1, 0] * 50})
    >>> audit_predictions(table, target="state", member="fitted").report["verdict"]["auc"]
    1.0
    """
    plan = plan or AuditPlan()
    table = open_for_audit(data, [target, member])
    dataset = with_categories(_read(table, target), table.names, partial(column_of, table), plan)
    # The rows are the probabilities, so the model only has to hand them back.
    return audit_sides(dataset, member_flags(table, member), GivenModel("predictions", Answers), plan)


def _read(table: Table, target: str) -> Dataset:
    names = [name for name in table.names if name.lower().startswith(_PREFIX)]
    classes = [name[len(_PREFIX) :] for name in names]
    if len(names) < 2:
        raise InputError(
            f"The table needs a column {_PREFIX}<class> for each class, as hushtab predict writes."
        )
    chunks = list(table.chunks([*names, target]))
    if not chunks:
        raise InputError("The table has no rows.")
    x = np.vstack([np.column_stack([cells.numbers(name) for name in names]) for cells in chunks])
    y = np.concatenate([level_codes(cells, target, classes) for cells in chunks])
    blank = np.concatenate([np.asarray(cells.keys(target).is_null()) for cells in chunks]) & (y == NO_LEVEL)

    valid = ((x >= 0) & (x <= 1)).all(axis=1) & (np.abs(x.sum(axis=1) - 1) <= _SUM_TOLERANCE)
    if not valid.all():
        raise InputError(
            f"In row {np.argmin(valid) + 1}, the {_PREFIX} columns are not probabilities that add up to 1. "
            "Give a probability for every class in every row."
        )
    if (y == NO_LEVEL).all():
        raise InputError(f"No label in {target!r} matches a {_PREFIX}<class> column. Spell them alike.")
    if ((y == NO_LEVEL) & ~blank).any():  # a class that the model never saw, and so gives no chance
        x, y = np.column_stack([x, np.zeros(len(x))]), np.where(y == NO_LEVEL, len(classes), y)
        classes.append(_OTHER_CLASS)
    layout = Layout((Range(0, 1),) * len(classes), len(classes))
    dataset = Dataset(
        x, y, layout, tuple(classes), np.arange(len(y)), target, int(blank.sum()), has_features=False
    )
    return dataset.take(np.flatnonzero(~blank))
