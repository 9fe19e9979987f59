"""What an audit hands back."""

import csv
import os
from dataclasses import dataclass, field

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.audit.dataset import Dataset
from hushtab.audit.experiment import Experiment, Outcome
from hushtab.audit.metrics import Json, curves, mean_auc
from hushtab.files import whole_file


@dataclass(frozen=True)
class Audit:
    """`report` is the content of report.json, and holds only aggregates. The risks are about single rows."""

    report: Json
    _positions: Integers = field(repr=False)
    _risks: dict[str, Floats] = field(repr=False)

    def save_row_risks(self, path: str | os.PathLike[str]) -> None:
        """Writes a CSV with a line for each row that was ever a member, and a column for each attack.

        `row` counts the table's rows from 1. A risk is the share of non-members that the row
        outscored while it was a member: a half is chance, and 1 is fully exposed.
        """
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
    outcomes = dict(experiment.outcomes)
    if defended is not None:
        outcomes |= {f"defended:{name}": outcome for name, outcome in defended.outcomes.items()}
    risks = {name: _row_risks(outcome, len(dataset)) for name, outcome in outcomes.items()}
    return Audit(report, dataset.positions, risks)


def _row_risks(outcome: Outcome, rows: int) -> Floats:
    sign = 1 if mean_auc(curves(outcome.scores, outcome.members)) >= 0.5 else -1
    total, times = np.zeros(rows), np.zeros(rows)
    for scores, member in zip(outcome.scores, outcome.members, strict=True):
        own, others = sign * scores[member], np.sort(sign * scores[~member])
        beaten = (np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")) / 2
        total[outcome.design.candidates[member]] += beaten / len(others)
        times[outcome.design.candidates[member]] += 1
    return np.where(times > 0, total / times.clip(min=1), np.nan)
