"""An audit with no model: only its probabilities for some members and non-members."""

import time

import numpy as np

from hushtab.arrays import Bools
from hushtab.audit.assemble import base_report, describe_model, finish
from hushtab.audit.attacks.registry import Access, choose_attacks
from hushtab.audit.dataset import Dataset
from hushtab.audit.experiment import attack_fitted
from hushtab.audit.loading import open_for_audit
from hushtab.audit.protocol import AuditPlan
from hushtab.audit.result import Audit
from hushtab.audit.splits import given_splits
from hushtab.audit.targets.interface import Answers
from hushtab.errors import InputError
from hushtab.tables.encode import NO_LEVEL, level_codes
from hushtab.tables.layout import Layout, Range
from hushtab.tables.parse.cells import Cells
from hushtab.tables.read.table import Table

_PREFIX = "proba_"
_NO, _YES = ("0", "false", "no"), ("1", "true", "yes")
_OTHER_CLASS = "(no probability column)"
_SUM_TOLERANCE = 0.05


def audit_predictions(data: object, *, target: str, member: str, plan: AuditPlan | None = None) -> Audit:
    """Audits a table with a column `proba_<class>` for each class, the true label, and a membership flag.

    Without the model, only Attack-P can run, and it is the weakest attack on probabilities.
    """
    start = time.perf_counter()
    plan = plan or AuditPlan()
    attacks = choose_attacks(plan.attacks, Access.NONE)
    dataset, is_member = _read(open_for_audit(data, [target, member]), target, member)
    dataset = dataset.sample(plan.rows, plan.seed)
    splits = given_splits(dataset.y, is_member[dataset.positions], plan)
    # The rows are the probabilities, so the model only has to hand them back.
    experiment = attack_fitted(dataset, Answers, None, splits, attacks, Access.NONE, plan)
    report = base_report(dataset, experiment, describe_model("predictions", "predictions", {}), plan)
    report["table"]["columns"] = None
    return finish(report, start, dataset, experiment)


def _read(table: Table, target: str, member: str) -> tuple[Dataset, Bools]:
    names = [name for name in table.names if name.lower().startswith(_PREFIX)]
    classes = [name[len(_PREFIX) :] for name in names]
    if len(names) < 2:
        raise InputError(
            f"The table needs a column {_PREFIX}<class> for each class, as hushtab predict writes."
        )
    chunks = list(table.chunks([*names, target, member]))
    if not chunks:
        raise InputError("The table has no rows.")
    x = np.vstack([np.column_stack([cells.numbers(name) for name in names]) for cells in chunks])
    y = np.concatenate([level_codes(cells, target, classes) for cells in chunks])
    blank = np.concatenate([np.asarray(cells.keys(target).is_null()) for cells in chunks]) & (y == NO_LEVEL)
    is_member = np.concatenate([_flags(cells, member) for cells in chunks])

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
    return dataset.take(np.flatnonzero(~blank)), is_member


def _flags(cells: Cells, member: str) -> Bools:
    codes = level_codes(cells, member, _NO + _YES)
    if (codes == NO_LEVEL).any():
        raise InputError(
            f"The column {member!r} must hold 1 or 0, true or false, or yes or no, in every row."
        )
    return np.asarray(codes >= len(_NO))
