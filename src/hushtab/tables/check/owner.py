"""The owner's check: is this table about to be misread?

It refuses only a gross mismatch, or what would make a wrong model. Its refusals show no cell or count.
"""

from collections import Counter
from collections.abc import Collection

import numpy as np
import pyarrow.compute as pc

from hushtab.errors import InputError
from hushtab.progress import progress
from hushtab.tables.check.anomalies import Anomalies, quoted
from hushtab.tables.check.diagnostics import Diagnostics
from hushtab.tables.check.findings import Findings
from hushtab.tables.check.meaning import Meanings
from hushtab.tables.check.misfits import misfits
from hushtab.tables.check.outcome import OutcomeDiagnostics
from hushtab.tables.check.persons import PersonDiagnostics, names_a_person
from hushtab.tables.check.sample import RowSample
from hushtab.tables.check.value_labels import LabelledNumbers, declared_numbers
from hushtab.tables.kinds import names_a_saved_index
from hushtab.tables.labels import ClassLabels, labels_of
from hushtab.tables.levels import NO_LEVEL
from hushtab.tables.limits import MAX_CLASSES
from hushtab.tables.parse.cells import Cells, Fault
from hushtab.tables.parse.kernels import mask
from hushtab.tables.parse.spelling import fold
from hushtab.tables.read.delimited import DelimitedTable
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Schema

_UNNAMED = "(column {})"
_LABELS_TRACKED = 10_000
_UNUSED_READ = 50  # so that picking a few columns from a wide file stays quick


def check_table(table: Table, schema: Schema, person: str | None = None) -> Findings:
    """Read the whole table against a schema, which may be partial."""
    columns = {name: column for name, column in schema.columns.items() if name != person}
    diagnostics, has_classes = Diagnostics(columns, table.notation), schema.target and not schema.outcome
    of_outcome: list[_LabelDiagnostics | OutcomeDiagnostics] = [OutcomeDiagnostics(schema)]
    of_outcome += [_LabelDiagnostics(schema)] if has_classes else []
    undeclared = schema.target if schema.lacks_classes else None
    persons, sample = None if person is None else PersonDiagnostics(person, undeclared), RowSample()
    used = list(dict.fromkeys([*columns, *schema.roles, *([] if person is None else [person])]))
    try:
        whole = table.renamed([name or _UNNAMED.format(n) for n, name in enumerate(table.header, start=1)])
        used_as = dict(zip(table.resolve_all(used), used, strict=True))
        others, labelled = _unused(whole, used_as), LabelledNumbers(table, declared_numbers(schema))
        with progress("Checking the table") as advance:
            for cells in whole.chunks([*used, *others]):
                diagnostics.add(cells)
                for each in of_outcome:
                    each.add(cells)
                sample.add(cells)
                labelled.add(cells)
                if persons:
                    persons.add(cells)
                advance()
    except InputError as error:
        return Findings(refusals=[str(error)])

    findings = Findings([*table.remarks, *diagnostics.notices("left out")])
    _check_rows(table, diagnostics, schema, findings, person)
    _check_names(table, schema, used_as, findings)
    findings.refusals += diagnostics.likely_misreadings(lambda _, noun: f"some {noun}s")
    findings.refusals += [
        f"{problem}. {advice} Or correct the schema; hushtab check shows examples."
        for problem, _, advice, _ in misfits(diagnostics)
    ]
    for each in of_outcome:
        each.conclude(findings)
    findings.notices += [*labelled.notices(), *(persons.notices() if persons else [])]
    findings.refusals += labelled.refusals()
    if persons and findings.class_sizes:
        findings.class_sizes = persons.class_sizes()
    if not diagnostics.rows:
        return findings

    meanings = Meanings(sample, schema, findings)
    uses = schema.roles | ({} if person is None else {person: "says whose row it is"})
    for seen in diagnostics.columns:
        if not seen.filled:
            findings.notices.append(f"Column {seen.name!r} is missing in every row.")
        uses[seen.name] = meanings.feature(seen.name, seen.column, seen.likely)
        if not seen.column.type and seen.likely.type == "number" and table.resolve(seen.name) in table.codes:
            uses[seen.name] += "; its value labels are no numbers (--no-value-labels reads the codes)"
    for name, given in zip(whole.header, table.header, strict=True):
        is_open = used_as.get(name) in columns and not columns[used_as[name]].type
        if person is None and (
            is_open or name in others or (used_as.get(name) in columns and names_a_person(name))
        ):
            meanings.advise_on_persons(used_as.get(name, name))
        if name in used_as:
            use = uses[used_as[name]]
        elif not given:
            use = meanings.unnamed(name) if name in others else "ignored: it has no name"
        else:
            use = (
                "ignored: a saved index"
                if names_a_saved_index(name)
                else "ignored: excluded, or not in the schema"
            )
        findings.columns.append((name, use))
    return findings


def _unused(table: Table, used: Collection[str]) -> list[str]:
    """The columns that a release would not read, but that may hold people's IDs, or data with no name."""
    counts = Counter(map(fold, table.names))
    others = [name for name in table.names if name not in used and counts[fold(name)] == 1]
    return sorted(others, key=lambda name: (not names_a_person(name), name[0] != _UNNAMED[0]))[:_UNUSED_READ]


def _check_rows(
    table: Table,
    diagnostics: Diagnostics,
    schema: Schema,
    findings: Findings,
    person: str | None,
) -> None:
    if not diagnostics.rows:
        findings.notices.append("The table has no rows, so a model of it will be noise alone.")
    if diagnostics.faults[Fault.DAMAGED] or diagnostics.faults[Fault.STRAY_QUOTE]:
        _check_split_records(table, schema, findings, person, bool(diagnostics.faults[Fault.STRAY_QUOTE]))
    if diagnostics.faults[Fault.DAMAGED].is_most_of(diagnostics.rows):
        findings.refusals.append(
            "Most rows do not fit the header. Check --separator and --header-row, or pass "
            "--multiline if quoted cells hold line breaks."
        )


def _check_names(table: Table, schema: Schema, used: Collection[str], findings: Findings) -> None:
    """Names are public, so no one unit may decide which a release lists."""
    if (borrowed := table.borrowed) and borrowed.uneven:
        names = quoted(sorted(borrowed.uneven), most=len(borrowed.uneven))
        start = f"The {borrowed.holders} do not all list the same columns alike"
        if not borrowed.drafted and borrowed.names.isdisjoint(used):
            findings.notices.append(
                f"{start} ({names}). Only those that the schema or a flag names are read."
            )
        else:
            findings.notices.append(f"{start} ({names}).")
            findings.refusals.append(
                f"{start}, so the first of them would decide what the release names. List the columns in a "
                'schema, as in "columns": {"age": {}}; hushtab check shows those that differ.'
            )
    # With a target, a row that was taken for the header by mistake would not name it.
    if table.header_is_guessed and not schema.target:
        findings.refusals.append(
            "The header seems not to be the first row, and if a row of data were taken for it, its cells "
            "would be published as names. Give --header-row (header_row= in Python)."
        )


class _LabelDiagnostics:
    def __init__(self, schema: Schema) -> None:
        self.schema = schema
        self._blank, self._spelt_missing, self._undeclared = Anomalies(), Anomalies(), Anomalies()
        self._counts: Counter[str | int] = Counter()
        self._filled = self._fractions = 0

    def add(self, cells: Cells) -> None:
        target = self.schema.target
        codes = None if self.schema.classes is None else ClassLabels(self.schema).encode(cells)
        labelled = mask(cells.keys(target).is_valid()) if codes is None else codes != NO_LEVEL
        filled = labelled if codes is None else labelled | cells.filled(target, ~labelled)
        self._filled += int(np.count_nonzero(filled))
        written = mask(pc.match_substring_regex(cells.texts(target), r"\S")) if not filled.all() else filled
        self._blank.add(~filled & ~written, cells)
        self._spelt_missing.add(~filled & written, cells, target)
        self._undeclared.add(filled & ~labelled, cells, target)
        if codes is not None:
            self._counts.update(np.flatnonzero(np.bincount(codes[labelled])).tolist())
            return
        self._fractions += int((cells.numbers(target) % 1 > 0).sum())
        for entry in pc.value_counts(cells.keys(target).drop_null())[:_LABELS_TRACKED].to_pylist():
            if len(self._counts) < _LABELS_TRACKED or entry["values"] in self._counts:
                self._counts[entry["values"]] += entry["counts"]

    def conclude(self, findings: Findings) -> None:
        start = f"Target {self.schema.target!r}:"
        if self._blank:
            findings.notices.append(f"{start} {self._blank.told('row')} with no label; left out.")
        if self._spelt_missing:
            findings.notices.append(
                f"{start} {self._spelt_missing.told('row')} with a label that means missing; left out. "
                "If it is a real class, declare it with the others (--classes)."
            )
        if self._undeclared:
            told = self._undeclared.told("row")
            findings.notices.append(f"{start} {told} with a label that is not a declared class; left out.")
        if self._undeclared.is_most_of(self._filled):
            findings.refusals.append(
                f"{start} most labels are not among the declared classes. Correct the classes, "
                "or the target; hushtab check shows examples."
            )
        for code, label in enumerate(self.schema.classes or ()):
            if self._filled and code not in self._counts:
                findings.notices.append(f"{start} no row has the class {label!r}.")
        if self.schema.classes is None:
            findings.class_sizes = sorted(self._counts.values(), reverse=True)
        if not self._filled and self._blank.count + self._spelt_missing.count > 1:
            findings.refusals.append(f"{start} it is missing in every row. Check the target.")
        elif self.schema.classes is None and self._looks_measured():
            findings.refusals.append(
                f"{start} it looks like a measurement or an ID, not class labels (the limit is "
                f"{MAX_CLASSES} classes). To predict a number, pass --outcome number (PrivateRegressor in "
                "Python). Or group it into classes first, and name the labels with --classes."
            )
        # A label that one row alone holds is never discovered, so typing errors do not count.
        elif self.schema.classes is None and sum(n > 1 for n in self._counts.values()) > MAX_CLASSES:
            findings.refusals.append(
                f"{start} it has more than the limit of {MAX_CLASSES} classes. Group its values, or name "
                "the ones to keep with --classes."
            )
        elif self.schema.classes is None and len(self._counts) == 1 and self._filled > 1:
            findings.refusals.append(
                f"{start} it has one class. Check the target, or name both with --classes."
            )

    def _looks_measured(self) -> bool:
        beyond_limit = self._filled - sum(count for _, count in self._counts.most_common(MAX_CLASSES))
        seldom_repeats = len(self._counts) > max(10, self._filled / 2)
        return beyond_limit > max(1, self._filled / 10) or (
            seldom_repeats and 2 * self._fractions > self._filled
        )


def _check_split_records(
    table: Table, schema: Schema, findings: Findings, person: str | None, has_stray: bool
) -> None:
    """Find quoted line breaks, and make sure that no such record counts as two rows or two persons."""
    if not isinstance(table, DelimitedTable) or table.multiline is not False:
        return
    target, split, spans = [*(schema.roles or schema.columns)], Anomalies(), [np.empty((2, 0), np.int64)]
    for cells in table.with_lines_joined().chunks(target):
        assert cells.origin is not None
        is_split = cells.origin.last_lines > cells.origin.first_lines
        split.add(is_split, cells)
        spans.append(np.stack([cells.origin.first_lines, cells.origin.last_lines])[:, is_split])
    if person is not None and (split or has_stray):
        findings.refusals.append(
            "A quote is not closed on its line, so part of a person's record could be read as another "
            "person's. Pass --multiline, or mend the quotes; hushtab check shows where."
        )
    if not split:
        return
    findings.notices.append(
        f"{split.told('record')} with a line break inside quotes. Each line is read as a row, "
        "so such records are lost or cut short. Pass --multiline to read them whole."
    )
    firsts, lasts = np.concatenate(spans, axis=1)
    labelled_lines = np.zeros(len(firsts), np.int64)
    for cells in table.chunks(target):
        assert cells.origin is not None
        lines = cells.origin.first_lines[labels_of(schema).usable(cells)]
        labelled_lines += np.searchsorted(lines, lasts, side="right") - np.searchsorted(lines, firsts)
    if (labelled_lines > 1).any():
        findings.refusals.append(
            "A record with a line break inside quotes would count as several rows, which weakens its "
            "protection. Pass --multiline, or mend the quotes; hushtab check shows where."
        )
