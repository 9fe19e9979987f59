"""What an audit hands back."""

import csv
import os
from dataclasses import dataclass, field

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.audit.dataset import Dataset
from hushtab.audit.experiment import AttackResult, Experiment
from hushtab.audit.metrics import Json, mean_auc
from hushtab.files import refuse_to_replace, whole_file

ROW_RISKS_MARK = "row,"  # how such a file starts


@dataclass(frozen=True)
class Audit:
    """The result of an audit. It is computed from raw rows, and is not a private release.

    Attributes
    ----------
    report : dict
        The content of report.json, which holds only aggregates.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from hushtab.audit import AuditPlan, audit_estimator
    >>> plan = AuditPlan(repeats=1, references=1, compare=False, jobs=1)
    >>> audit = audit_estimator(DecisionTreeClassifier(), *load_wine(return_X_y=True), plan)
    >>> [group["value"] for group in audit.report["groups"]]
    [None, '0', '1', '2']
    """

    report: Json
    _positions: Integers = field(repr=False)
    _risks: dict[str, Floats] = field(repr=False)

    def save_row_risks(self, path: str | os.PathLike[str]) -> None:
        """Writes a CSV with a line for each row that was ever a member, and a column for each attack.

        `row` counts the table's rows from 1. A risk is the share of non-members that the row
        outscored while it was a member: a half is chance, and 1 is fully exposed.

        Parameters
        ----------
        path : path
            An earlier file of risks is replaced, and only its owner can read it.
        """
        refuse_to_replace(path, mark=ROW_RISKS_MARK)
        risks = np.column_stack(list(self._risks.values()))
        with whole_file(path, overwrite=True) as draft, draft.open("w", newline="") as file:
            draft.chmod(0o600)
            writer = csv.writer(file)
            writer.writerow(["row", *self._risks])
            for position, row in zip(self._positions, risks, strict=True):
                if not np.isnan(row).all():
                    writer.writerow(
                        [position + 1, *("" if np.isnan(risk) else f"{risk:.4f}" for risk in row)]
                    )


def audit_of(report: Json, dataset: Dataset, experiment: Experiment, defended: Experiment | None) -> Audit:
    results = dict(experiment.results)
    if defended is not None:
        results |= {f"defended:{name}": result for name, result in defended.results.items()}
    risks = {name: _row_risks(result, len(dataset)) for name, result in results.items()}
    return Audit(report, dataset.positions, risks)


def _row_risks(result: AttackResult, rows: int) -> Floats:
    sign = 1 if mean_auc(result.curves()) >= 0.5 else -1
    total, times = np.zeros(rows), np.zeros(rows)
    for scores, member in zip(result.scores, result.members, strict=True):
        own, others = sign * scores[member], np.sort(sign * scores[~member])
        beaten = (np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")) / 2
        total[result.splits.candidates[member]] += beaten / len(others)
        times[result.splits.candidates[member]] += 1
    return np.where(times > 0, total / times.clip(min=1), np.nan)
