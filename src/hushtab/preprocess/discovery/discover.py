"""Completes a schema from noisy answers, spending more of the budget the less signal there is."""

import re
from dataclasses import dataclass
from typing import Literal

from hushtab.preprocess.counts import RowCount
from hushtab.preprocess.discovery import budget, levels, ranges
from hushtab.preprocess.discovery.histograms import Bin, NoisyHistogram, noisy_histograms
from hushtab.privacy.curator import Curator
from hushtab.tables.schema import Column, Label, Schema

_SIGNAL_FOR_CODES = 400  # for each root column: then a level for each code costs no accuracy
_SIGNAL_PER_BUCKET = 6  # more buckets mix fewer levels, but each one's effect is noisier
_BLANK_SHARE, _BLANK_NOISE = 0.02, 0.05  # of the rows: a column with fewer values is blank, if noise is low
# The header is public, and a number under such a name is a label rather than a quantity.
_NAMES_A_CODE = re.compile(r"(?i:(^|[\W_])(id|uuid|mrn|zip|zipcode|postcode)$)|[a-z](ID|Id)$")


@dataclass(frozen=True)
class Discovery:
    schema: Schema
    dropped: list[str]
    unlabelled: float  # the noisy share of units whose class was too rare to be discovered


class _Rows(RowCount):
    stage = "discovery"


def discovers_keys(schema: Schema) -> bool:
    """Whether completing the schema may name labels or levels, which costs extra delta."""
    return schema.classes is None or any(
        not column.is_complete and column.type in (None, "category") for column in schema.columns.values()
    )


def discover(curator: Curator, declared: Schema, label_type: type[Label] = str) -> Discovery:
    """Spends from 2% of the budget, on a large table, to 61% on a tiny one with no classes declared."""
    if declared.is_complete:
        return Discovery(declared, [], 0.0)
    count, sigma = curator.ask(_Rows(), budget.COUNT_SHARE)
    rows, classes, unlabelled, share_of_delta = max(float(count[0]), sigma, 1.0), declared.classes, 0.0, 1.0
    if classes is None:
        share_of_delta = 0.5
        counts = levels.discover_classes(curator, declared.target, rows, share_of_delta)
        classes = _typed(list(counts), label_type)
        unlabelled = max(rows - 3 * sigma - sum(counts.values()), 0.0) / rows
    open_columns = {name: column for name, column in declared.columns.items() if not column.is_complete}
    found = _discover_columns(curator, open_columns, rows, share_of_delta)
    columns = {name: found.get(name, column) for name, column in declared.columns.items()}
    kept = {name: column for name, column in columns.items() if column.is_complete}
    kept = kept or {next(iter(columns)): Column(values=[], buckets=1)}  # a model of the base rate alone
    schema = Schema(target=declared.target, classes=classes, columns=kept)
    return Discovery(schema, [name for name in columns if name not in kept], unlabelled)


def _typed(labels: list[str], label_type: type[Label]) -> list[Label]:
    """As text, unless all of them read as the type."""
    try:
        if label_type is bool:
            return sorted(bool(["false", "true"].index(label.lower())) for label in labels)
        if label_type is not str:  # by the labels alone, since one blank turns integers into floats
            are_whole = all(label.removeprefix("-").isdecimal() for label in labels)
            return sorted(map(int if are_whole else float, labels))
    except ValueError:
        pass
    return [*sorted(labels)]


def _discover_columns(
    curator: Curator, columns: dict[str, Column], rows: float, share_of_delta: float
) -> dict[str, Column]:
    """Leaves out the columns that turn out to be of no use."""
    found = {name: ranges.date_column(column) for name, column in columns.items() if column.type == "date"}
    histograms = noisy_histograms(
        curator, {name: c for name, c in columns.items() if name not in found}, rows
    )
    signal = rows * curator.mu / max(len(columns), 1) ** 0.5
    categories, maybe_codes = [], []
    for name, seen in histograms.items():
        match columns[name].type or _type_of(name, seen):
            case "date":
                found[name] = ranges.date_column(columns[name])
            case "flag":
                digits = [digit for digit, where in (("0", Bin.ZERO), ("1", Bin.ONE)) if seen.clear(where)]
                found[name] = Column(values=digits, buckets=int(len(digits) < 2))
            case "answer":
                found[name] = Column(values=["no", "yes"])
            case "category":
                categories.append(name)
            case "number":
                found[name] = ranges.number_column(columns[name], seen)
                if columns[name].type is None and signal > _SIGNAL_FOR_CODES:
                    maybe_codes.append(name)
    if not categories and not maybe_codes:
        return found
    keys = levels.name_levels(curator, categories + maybe_codes, rows, share_of_delta)
    for name in maybe_codes:
        found[name] = levels.as_codes(keys.counts[name], histograms[name]) or found[name]
    unnamed = [name for name in categories if not keys.counts[name] and columns[name].type is None]
    useless = set(unnamed) - levels.repeating(curator, unnamed, rows)
    for name in categories:
        if name not in useless:
            counts, seen = keys.counts[name], histograms[name]
            found[name] = levels.category_column(
                columns[name], counts, keys, seen, _SIGNAL_PER_BUCKET * rows / signal
            )
    return found


def _type_of(
    name: str, seen: NoisyHistogram
) -> Literal["date", "flag", "answer", "category", "number", "blank"]:
    if seen.rows - seen[Bin.MISSING] < _BLANK_SHARE * seen.rows and seen.sigma < _BLANK_NOISE * seen.rows:
        return "blank"
    half = max(seen.present / 2, 2 * seen.sigma)
    if seen[Bin.DATE] > half:
        return "date"
    answers = seen.clear(Bin.NO) + seen.clear(Bin.YES)
    if answers > half and not seen.clear(Bin.TEXT):
        return "answer"
    if seen[Bin.TEXT] + answers > half or _NAMES_A_CODE.search(name):
        return "category"
    if seen[Bin.ZERO] + seen[Bin.ONE] > 1.5 * half and not ranges.has_numbers_beyond_flags(seen):
        return "flag"
    return "number"
