"""Completes a schema from noisy answers, spending more of the budget the less signal there is."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from hushtab.preprocess.counts import RowCount
from hushtab.preprocess.discovery import (
    budget,
    coverage,
    levels,
    measurements,
    outcome,
    ranges,
    whole_numbers,
)
from hushtab.preprocess.discovery.histograms import ERAS, SURE_SIGMAS, Bin, NoisyHistogram, noisy_histograms
from hushtab.privacy.curator import Curator
from hushtab.privacy.key_counts import CommonKeys
from hushtab.tables.check.misfits import Coverage
from hushtab.tables.kinds import WORDY_SHARE, Mixture, names_a_code, with_forms
from hushtab.tables.schema import Column, Label, Schema

_SIGNAL_FOR_CODES = 400  # for each root column: then a level for each code costs no accuracy
_SIGNAL_PER_BUCKET = 6  # more buckets mix fewer levels, but each one's effect is noisier
_BLANK_SHARE, _BLANK_NOISE = 0.02, 0.05  # of the rows: a column with fewer values is blank, if noise is low
_FLAG_SHARE = 0.75  # of the values: if more are 0 or 1, and no other shows, the column is a flag
_REASONS = {
    "blank": "blank, or nearly",
    "serial": "a serial number",
    "distinct": "IDs, free text, or levels too faint to see",
}


@dataclass(frozen=True)
class Discovery:
    schema: Schema
    reasons: dict[str, str]  # why each column that was left out was
    unlabelled: float  # the noisy share of units whose class was too rare to be discovered
    unseen: Sequence[str] = ()  # the outcome's columns whose range is a guess, since noise hid their values
    coverage: dict[str, Coverage] = field(default_factory=dict)  # of each column that it completed

    @property
    def dropped(self) -> list[str]:
        return list(self.reasons)


class _Rows(RowCount):
    stage = "discovery"


def discovers_keys(schema: Schema) -> bool:
    """Whether completing the schema may name labels or levels, which costs extra delta."""
    return schema.lacks_classes or any(
        not column.is_complete and column.type in (None, "category") for column in schema.columns.values()
    )


def discover(
    curator: Curator,
    declared: Schema,
    label_type: type[Label] = str,
    prices: budget.Prices = budget.FOR_A_MODEL,
) -> Discovery:
    """Spends from 2% of the budget, on a large table, to about 65% on a tiny one with no classes declared."""
    if declared.is_complete:
        return Discovery(declared, {}, 0.0)
    count, sigma = curator.ask(_Rows(), budget.COUNT_SHARE)
    rows, classes, unlabelled, share_of_delta = max(float(count[0]), sigma, 1.0), declared.classes, 0.0, 1.0
    if declared.lacks_classes:
        share_of_delta -= budget.CLASSES_SHARE_OF_DELTA
        counts = levels.discover_classes(curator, declared.target, rows)
        classes = _typed(list(counts), label_type)
        unlabelled = max(rows - 3 * sigma - sum(counts.values()), 0.0) / rows
    response, weight, unseen = declared.outcome, declared.weight, list[str]()
    if response:
        response, unseen = outcome.complete_outcome(curator, declared.target, response, rows, prices.outcome)
    if weight and weight.max is None:
        weight = outcome.complete_weight(curator, weight, rows)
    open_columns = {name: column for name, column in declared.columns.items() if not column.is_complete}
    found, reasons, covered = _Columns(curator, open_columns, rows, prices).discover(share_of_delta)
    columns = {name: found.get(name, column) for name, column in declared.columns.items()}
    kept = {name: column for name, column in columns.items() if column.is_complete}
    kept = kept or {next(iter(columns)): Column(values=[], buckets=1)}  # a model of the base rate alone
    schema = declared.changed(version=1, classes=classes, outcome=response, weight=weight, columns=kept)
    left_out = {name: reasons[name] for name in columns if name not in kept}
    return Discovery(schema, left_out, unlabelled, unseen, covered)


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


class _Columns:
    """The steps that settle open columns. Each asks only about those that are still in doubt."""

    def __init__(
        self, curator: Curator, columns: dict[str, Column], rows: float, prices: budget.Prices
    ) -> None:
        self._curator, self._declared, self._rows, self._prices = curator, columns, rows, prices
        self._signal = rows * curator.mu / max(len(columns), 1) ** 0.5
        self._seen = noisy_histograms(curator, columns, rows, prices.types)
        self._kinds = {name: columns[name].type or _kind_of(name, seen) for name, seen in self._seen.items()}

    def discover(
        self, share_of_delta: float
    ) -> tuple[dict[str, Column], dict[str, str], dict[str, Coverage]]:
        """The columns that are of use, why each of the others is not, and the coverage of the former."""
        curator, rows, seen, kinds = self._curator, self._rows, self._seen, self._kinds
        serials = whole_numbers.serials_among(
            curator, {name: seen[name] for name in self._guessed("number")}, rows
        )
        kinds |= dict.fromkeys(serials, "serial")
        maybe_codes = self._guessed("number") if self._signal > _SIGNAL_FOR_CODES else []
        kinds |= dict.fromkeys(whole_numbers.counts_among(curator, self._guessed("flag"), rows), "number")

        wordy = [name for name in self._guessed("number") if _is_wordy(seen[name])]
        in_units = [name for name in self._guessed("number", "category") if seen[name].sure(Bin.UNIT)]
        share_of_delta /= 1 + bool(in_units)
        categories = [name for name, kind in kinds.items() if kind == "category"]
        keys = levels.name_levels(
            curator,
            [*dict.fromkeys(categories + maybe_codes + wordy)],
            rows,
            share_of_delta,
            self._prices.levels,
        )
        named = {name: keys.counts[name] for name in categories + wordy}
        kinds |= {name: "category" for name in wordy if _is_labelled_scale(seen[name], named[name])}

        found = self._measurements(named, in_units, share_of_delta)
        for name in maybe_codes:
            if name not in found and (codes := levels.as_codes(keys.counts[name], seen[name])):
                found[name] = codes
        plain = {n: self._declared[n] for n, kind in kinds.items() if kind == "number" and n not in found}
        found |= ranges.coded_years(curator, plain, seen, rows)
        unnamed = [name for name in self._guessed("category") if name not in found and not named[name]]
        kinds |= dict.fromkeys(set(unnamed) - levels.repeating(curator, unnamed, rows), "distinct")
        for name, kind in kinds.items():
            if name not in found and kind not in _REASONS:
                found[name] = self._plain_column(name, keys)
        reasons = {name: _REASONS[kind] for name, kind in kinds.items() if kind in _REASONS}
        return found, reasons, {name: self._coverage(name, column, keys) for name, column in found.items()}

    def _coverage(self, name: str, column: Column, keys: CommonKeys) -> Coverage:
        if column.values is None:
            return coverage.of_range(column, self._declared[name], self._seen[name])
        if name in keys.counts:
            return coverage.of_levels(column, keys.counts[name], keys.sigma, self._seen[name])
        return coverage.of_flag(column, self._seen[name])

    def _guessed(self, *kinds: str) -> list[str]:
        """The columns that seem to be of these kinds, and have no declared type."""
        return [name for name, kind in self._kinds.items() if kind in kinds and not self._declared[name].type]

    def _measurements(
        self, named: dict[str, dict[str, float]], in_units: list[str], share_of_delta: float
    ) -> dict[str, Column]:
        """The number columns that hold more than plain numbers, with ranges from a second histogram."""
        seen, kinds = self._seen, self._kinds
        names = [name for name, kind in kinds.items() if kind == "number"] + [
            name
            for name in self._guessed("category")
            if not names_a_code(name) and measurements.is_measurement(seen[name], named[name])
        ]
        found = {n: measurements.as_measurement(self._declared[n], seen[n], named.get(n, {})) for n in names}
        unitless = {name: seen[name] for name in in_units if name in found and not found[name].unit}
        units = measurements.name_units(self._curator, unitless, self._rows, share_of_delta)
        found |= {name: with_forms(found[name], unit=unit) for name, unit in units.items()}
        changed = {
            name: column
            for name, column in found.items()
            if column != with_forms(self._declared[name])
            and not (kinds[name] == "category" and name in unitless and name not in units)
        }
        again = noisy_histograms(self._curator, changed, self._rows, budget.RANGES)
        seen |= again
        return {name: ranges.number_column(column, again[name]) for name, column in changed.items()}

    def _plain_column(self, name: str, keys: CommonKeys) -> Column:
        declared, seen = self._declared[name], self._seen[name]
        match self._kinds[name]:
            case "date":
                return ranges.date_column(declared, seen)
            case "flag":
                digits = [digit for digit, where in (("0", Bin.ZERO), ("1", Bin.ONE)) if seen.clear(where)]
                return Column(values=digits, buckets=int(len(digits) < 2))
            case "answer":
                return Column(values=["no", "yes"])
            case "category":
                rows_per_bucket = _SIGNAL_PER_BUCKET * self._rows / self._signal
                return levels.category_column(declared, keys.counts[name], keys, seen, rows_per_bucket)
        return ranges.number_column(declared, seen)


def _kind_of(name: str, seen: NoisyHistogram) -> str:
    if seen.rows - seen[Bin.MISSING] < _BLANK_SHARE * seen.rows and seen.sigma < _BLANK_NOISE * seen.rows:
        return "blank"
    half = max(seen.present / 2, 2 * seen.sigma)
    # Half of a sparse column is within reach of noise, and a wrong date or answer could read none of it.
    most = max(half, min(SURE_SIGMAS * seen.sigma, seen.rows / 2))
    dates = seen[Bin.DATE] + sum(map(seen.sure, ERAS))
    if dates > most and (dates > SURE_SIGMAS * seen.sigma or not ranges.surely_has_numbers(seen)):
        return "date"
    if seen.answers > most and not seen.clear(Bin.TEXT) and not ranges.surely_has_numbers(seen):
        return "answer"
    if seen[Bin.TEXT] + seen.marked + seen.answers > half or names_a_code(name):
        return "category"
    if seen[Bin.ZERO] + seen[Bin.ONE] > _FLAG_SHARE * 2 * half and not ranges.has_numbers_beyond_flags(seen):
        return "flag"
    return "number"


def _is_wordy(seen: NoisyHistogram) -> bool:
    return seen.sure(Bin.TEXT) > WORDY_SHARE * seen.present


def _is_labelled_scale(seen: NoisyHistogram, named: dict[str, float]) -> bool:
    return Mixture(seen.present - seen[Bin.TEXT], seen[Bin.TEXT], named).is_labelled_scale()
