"""The owner's check of an outcome that is not a class, and of weights. The rules are those of labels.py."""

import numpy as np

from hushtab.tables.check.anomalies import Anomalies
from hushtab.tables.check.findings import Findings
from hushtab.tables.labels import Labels, Oddity, Times, labels_of
from hushtab.tables.parse.cells import Cells
from hushtab.tables.schema import Schema, Weight

_LOOSE_BOUND = 5  # times the mean weight
_WEIGHT_EDGES = 2.0 ** np.arange(-30, 40, 0.25)
_HEAVIEST = 0.05  # of the rows: discovery may not see so few, and then trims their weights
_NOTABLE_LOSS, _TOLERATED_LOSS = 0.1, 1 / 3  # of the total weight, to that trimming


class OutcomeDiagnostics:
    """What it holds is exact and private."""

    def __init__(self, schema: Schema) -> None:
        # Class labels have a check of their own, which leaves only the weights.
        self._labels = labels_of(schema) if schema.outcome else Labels(schema)
        self._seen: dict[str, tuple[Oddity, Anomalies]] = {}
        self._rows = self._usable = self._events = 0
        self._by_weight = np.zeros((2, len(_WEIGHT_EDGES) + 1))  # the rows in each bin, and their weight

    def add(self, cells: Cells) -> None:
        """Take in a chunk."""
        labels, usable = self._labels, self._labels.usable(cells)
        self._rows, self._usable = self._rows + len(cells), self._usable + int(usable.sum())
        for oddity in labels.oddities(cells):
            seen = self._seen.setdefault(oddity.what, (oddity, Anomalies()))[1]
            seen.add(oddity.rows & ~_is_blank(cells, oddity), cells, oddity.column)
            seen.add(oddity.rows & _is_blank(cells, oddity), cells)
        if isinstance(labels, Times):
            self._events += int(labels.events(cells)[usable].sum())
        if weight := labels.schema.weight:
            values = cells.numbers(weight.column)[usable].clip(max=weight.max or _WEIGHT_EDGES[-1])
            bins = np.searchsorted(_WEIGHT_EDGES, values)
            self._by_weight += [np.bincount(bins, each, len(_WEIGHT_EDGES) + 1) for each in (None, values)]

    def conclude(self, findings: Findings) -> None:
        """Add the notices, and the refusals, which show no cell or count."""
        refusals, labels = [], self._labels
        for oddity, seen in self._seen.values():
            start = f"Column {oddity.column!r}:"
            if seen:
                told = f"{start} {seen.told('row')} with {oddity.what}; {oddity.fate}. {oddity.advice}"
                findings.notices.append(told.strip())
            if seen.count > max(1, oddity.tolerated * self._rows):
                advice = f"{oddity.advice} hushtab check shows examples.".strip()
                refusals.append(f"{start} too many rows have {oddity.what}. {advice}")
        if self._seen and self._rows > 1 and not self._usable and not refusals:
            refusals.append("No row has a usable outcome and weight. hushtab check shows why.")
        if isinstance(labels, Times) and self._usable > 1 and not self._events and not refusals:
            refusals.append(
                f"Column {labels.declared.event!r}: no row has the event. Write it as 1, or name its codes "
                "with --event-value (event_values= in Python)."
            )
        findings.refusals += refusals
        if (weight := labels.schema.weight) and self._usable:
            self._judge_bound(weight, findings)

    def _judge_bound(self, weight: Weight, findings: Findings) -> None:
        rows, totals = self._by_weight
        if weight.max is not None:
            if weight.max > _LOOSE_BOUND * totals.sum() / self._usable:
                findings.notices.append(
                    f"The weights' bound is over {_LOOSE_BOUND} times their mean, and the noise grows with "
                    "it. A lower --max-weight trims the largest weights, and usually gives a better model."
                )
            return
        last = int(np.searchsorted(np.cumsum(rows), (1 - _HEAVIEST) * self._usable))
        lost = (totals[last:] - rows[last:] * totals[last] / rows[last]).sum() / totals.sum()
        if lost > _NOTABLE_LOSS:
            (findings.refusals if lost > _TOLERATED_LOSS else findings.notices).append(
                f"Column {weight.column!r}: a few rows hold much of the weight. A discovered bound may trim "
                "them, and undo the weighting. Choose the bound with --max-weight (max_weight= in Python)."
            )


def _is_blank(cells: Cells, oddity: Oddity) -> np.ndarray:
    if not oddity.rows.any():
        return oddity.rows
    return np.asarray(cells.keys(oddity.column).is_null().to_numpy(zero_copy_only=False))
