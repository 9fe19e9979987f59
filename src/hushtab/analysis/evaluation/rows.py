"""Streams the recipient's table through the model, keeping of each row only what the metrics need."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hushtab.analysis.evaluation.intervals import Sample
from hushtab.analysis.evaluation.shift import BinCounts
from hushtab.arrays import Bools, Floats, Integers
from hushtab.errors import InputError
from hushtab.progress import progress
from hushtab.release.manifest import Release
from hushtab.tables.check.anomalies import Anomalies
from hushtab.tables.labels import Labels, Oddity, Times, labels_of
from hushtab.tables.limits import MAX_BOUND
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.kernels import mask
from hushtab.tables.parse.spelling import fold
from hushtab.tables.predictions import encoded_chunks
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Schema, Weight

_UNKNOWN = "a label that is none of the model's classes"


@dataclass(frozen=True)
class Reading:
    """The columns that are read besides the model's own, and how strictly."""

    by: str | None = None
    person: str | None = None
    weight: str | None = None
    check: bool = True
    show_values: bool = False


class LabelledRows(NamedTuple):
    """Those that have an outcome."""

    y: Floats  # [rows, 1] classes; or [rows, 2] outcomes and exposures, or times and events
    predictions: Floats
    sample: Sample
    by: Cells | None  # one column, under the name that it was asked by
    counts: BinCounts | None
    reading: Reading  # with the release's own weights and persons, where the table has them
    left_out: dict[str, int]
    notes: list[str]


def read_rows(release: Release, table: Table, reading: Reading) -> LabelledRows:
    notes: list[str] = []
    own = release.schema
    weight = reading.weight or _if_present(
        table, own.weight.column if own.weight else None, "unweighted", notes
    )
    person = reading.person or _if_present(table, release.manifest.person, "each its own person", notes)
    names = [*own.columns, *own.model_copy(update={"weight": None}).roles]
    # A column may serve twice, as a feature and for --by, and is then read under one spelling.
    spelling = dict(zip(table.resolve_all(names), names, strict=True))
    by, ids, weights = (
        name and spelling.setdefault(table.resolve(name), name) for name in (reading.by, person, weight)
    )
    labels = labels_of(own.model_copy(update={"weight": Weight(column=weights) if weights else None}))
    counts = BinCounts(binning) if (binning := release.model.binning) and release.model.histograms else None
    left_out: dict[tuple[str, str, float], Anomalies] = defaultdict(Anomalies)
    parts, texts, persons = [], [], []
    chunks = encoded_chunks(
        table,
        release.training_table,
        check=reading.check,
        also=list(spelling.values()),
        show_values=reading.show_values,
        fate_of_damaged="left out",
    )
    with progress("Predicting") as advance:
        for cells, x in chunks:
            usable = np.ones(len(x), bool)
            for odd in _reasons(labels, cells):
                rows = odd.rows & usable
                quoted = odd.column if not (rows & _is_blank(cells, odd.column)).any() else None
                left_out[odd.what, odd.advice, odd.tolerated].add(rows, cells, quoted)
                usable &= ~rows
            if usable.any():
                each = cells.numbers(weights)[usable] if weights else np.ones(usable.sum())
                parts.append((_outcomes(labels, cells)[usable], release.model.probabilities(x[usable]), each))
                texts += [cells.texts(by).filter(usable)] if by else []
                persons += [cells.identifiers(ids).filter(usable)] if ids else []
                if counts:  # the release's histograms are weighted only if its fit was
                    counts.add(x[usable], each if own.weight else np.ones(len(each)))
            advance()
    told = {
        key: f"{seen.told('row', reading.show_values)} with {key[0]}"
        for key, seen in left_out.items()
        if seen
    }
    if not parts:
        found = f" It has {' and '.join(told.values())}." if told else ""
        advice = next((advice for _, advice, _ in told if advice), _advice(own))
        raise InputError(f"No row of the table can be evaluated against {own.target!r}.{found} {advice}")
    y, predictions, row_weights = map(np.concatenate, zip(*parts, strict=True))
    lacks_a_class = own.classes is not None and len(np.unique(y)) < len(own.classes)
    for (what, advice, tolerated), text in told.items() if reading.check else ():
        count = left_out[what, advice, tolerated].count
        if count > tolerated * (count + len(y)) or (what == _UNKNOWN and lacks_a_class):
            raise InputError(
                f"The table has {text}. {advice or _advice(own)} "
                "To leave those rows out, pass --no-check (check=False in Python)."
            )
    notes += [f"Left out {text}." for text in told.values()]
    return LabelledRows(
        y,
        predictions,
        Sample(row_weights / row_weights.max(), _numbered(persons) if ids else None),
        Cells(pa.record_batch({reading.by: pa.concat_arrays(texts)}), table.notation) if by else None,
        counts,
        Reading(by, person, weight),
        {what: seen.count for (what, *_), seen in left_out.items() if seen},
        notes,
    )


def _if_present(table: Table, name: str | None, otherwise: str, notes: list[str]) -> str | None:
    if name and fold(name) not in map(fold, table.names):
        notes.append(
            f"The release was fitted with {name!r}, which this table lacks. Its rows are {otherwise}."
        )
        return None
    return name


def _reasons(labels: Labels, cells: Cells) -> Iterator[Oddity]:
    """Why rows are left out. Outcomes that are not yet known are no fault, however many they are."""
    target = labels.schema.target
    if labels.schema.classes is None:
        yield Oddity(target, _is_blank(cells, target), "no outcome", tolerated=1)
        yield Oddity(target, np.abs(cells.numbers(target)) > MAX_BOUND, f"an outcome past {MAX_BOUND:g}")
    else:  # a class may be spelt as a missing cell is, such as "None"
        has_no_class = labels.encode(cells) < 0
        yield Oddity(target, has_no_class & _is_blank(cells, target), "no outcome", tolerated=1)
        yield Oddity(target, has_no_class, _UNKNOWN)
    for odd in labels.oddities(cells):
        if odd.leaves_out:  # the owner's advice names flags of `release`
            is_weight = labels.schema.weight and odd.column == labels.schema.weight.column
            yield odd._replace(advice="Write weights as plain numbers." if is_weight else "")


def _is_blank(cells: Cells, name: str) -> Bools:
    return mask(cells.keys(name).is_null())


def _advice(schema: Schema) -> str:
    if (outcome := schema.outcome) is None:
        return f"Write the labels as the model does: {', '.join(map(repr, schema.classes or ())):.300}."
    if outcome.event:
        codes = " or ".join(map(repr, outcome.event_values or [1]))
        return f"Write times as plain numbers, and in {outcome.event!r} {codes} for the event, or 0 for none."
    return "Write outcomes, and any exposures, as plain numbers."


def _outcomes(labels: Labels, cells: Cells) -> Floats:
    """Not clipped to the release's bounds, as they were for its fit."""
    schema = labels.schema
    if schema.outcome is None:
        return np.asarray(labels.encode(cells)[:, None], np.float64)
    if isinstance(labels, Times):
        return np.column_stack([cells.numbers(schema.target), labels.events(cells)])
    exposures = cells.numbers(schema.outcome.exposure) if schema.outcome.exposure else np.ones(len(cells))
    return np.column_stack([cells.numbers(schema.target), exposures])


def _numbered(identifiers: list[pa.Array]) -> Integers:
    """A row with no ID is a person of its own."""
    codes = (
        pa.concat_arrays(identifiers).dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64)
    )
    codes[codes < 0] = codes.max() + 1 + np.arange((codes < 0).sum())
    return np.asarray(codes)
