"""The owner's check of an outcome that is not a class, and of weights. The rules are those of labels.py."""

import numpy as np

from hushtab.arrays import Floats
from hushtab.tables.check.anomalies import Anomalies
from hushtab.tables.check.findings import Findings
from hushtab.tables.labels import Labels, Oddity, Times, labels_of
from hushtab.tables.parse.cells import Cells
from hushtab.tables.schema import Schema, Weight

_LOOSE_BOUND = 5  # times the mean weight
_EDGES = 2.0 ** np.arange(-30, 60, 0.25)
_HEAVIEST = 0.05  # of the rows: discovery may not see so few, and then trims their weights
_LARGEST = 0.01  # of the rows: a fit may trim their outcomes
_NOTABLE_LOSS, _TOLERATED_LOSS = 0.1, 1 / 3  # of the total, to such trimming


class OutcomeDiagnostics:
    """What it holds is exact and private."""

    def __init__(self, schema: Schema) -> None:
        # Class labels have a check of their own, which leaves only the weights.
        self._labels = labels_of(schema) if schema.outcome else Labels(schema)
        self._seen: dict[str, tuple[Oddity, Anomalies]] = {}
        self._rows = self._usable = self._events = 0
        self._weights, self._amounts = _Sizes(), _Sizes()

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
        elif (outcome := labels.schema.outcome) and not outcome.exposure:
            self._amounts.add(cells.numbers(labels.schema.target)[usable], outcome.max)
        if weight := labels.schema.weight:
            self._weights.add(cells.numbers(weight.column)[usable], weight.max)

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
        if labels.schema.weight and self._usable:
            self._judge_bound(labels.schema.weight, findings)
        if self._amounts.share_beyond(_LARGEST) > _NOTABLE_LOSS:
            findings.notices.append(
                f"Column {labels.schema.target!r}: a few rows hold much of the total. A release limits each "
                "row's influence, so its predictions may add up to less than the true total, above all on a "
                "small table or budget. For pricing, add a loading for large values from a public source."
            )

    def _judge_bound(self, weight: Weight, findings: Findings) -> None:
        if weight.max is None and (lost := self._weights.share_beyond(_HEAVIEST)) > _NOTABLE_LOSS:
            (findings.refusals if lost > _TOLERATED_LOSS else findings.notices).append(
                f"Column {weight.column!r}: a few rows hold much of the weight. A discovered bound may trim "
                "them, and undo the weighting. Choose the bound with --max-weight (max_weight= in Python)."
            )
        if (weight.max or 0) > _LOOSE_BOUND * self._weights.total / self._usable:
            findings.notices.append(
                f"The weights' bound is over {_LOOSE_BOUND} times their mean, and the noise grows with it. "
                "A lower --max-weight trims the largest weights, and usually gives a better model."
            )


class _Sizes:
    """A fine histogram of values from zero up: the rows in each bin, and their total."""

    def __init__(self) -> None:
        self._bins = np.zeros((2, len(_EDGES) + 1))

    def add(self, values: Floats, most: float | None) -> None:
        values = values.clip(max=min(most or np.inf, _EDGES[-1])).clip(min=0)
        bins = np.searchsorted(_EDGES, values)
        self._bins += [np.bincount(bins, each, len(_EDGES) + 1) for each in (None, values)]

    @property
    def total(self) -> float:
        return float(self._bins[1].sum())

    def share_beyond(self, largest: float) -> float:
        """Of the total, what would be lost by trimming this share of the rows to the size of the next."""
        (rows, totals), everyone = self._bins, self._bins[0].sum()
        last = int(np.searchsorted(np.cumsum(rows), (1 - largest) * everyone))
        if not totals[last]:  # nearly all are zero, so the few others are no tail
            return 0.0
        return float((totals[last:] - rows[last:] * totals[last] / rows[last]).sum() / self.total)


def _is_blank(cells: Cells, oddity: Oddity) -> np.ndarray:
    if not oddity.rows.any():
        return oddity.rows
    return np.asarray(cells.keys(oddity.column).is_null().to_numpy(zero_copy_only=False))
