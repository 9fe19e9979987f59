"""What would a release learn from each column, and is that what its owner means? Judged on a sample."""

import re
from collections import defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtab.arrays import Integers
from hushtab.tables.check import serials
from hushtab.tables.check.anomalies import quoted
from hushtab.tables.check.findings import Findings
from hushtab.tables.check.guessing import counts_of
from hushtab.tables.check.persons import names_a_person, people_repeat
from hushtab.tables.check.sample import RowSample
from hushtab.tables.encode import read_values
from hushtab.tables.kinds import names_a_code
from hushtab.tables.labels import Times, labels_of
from hushtab.tables.limits import MAX_CLASSES
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.kernels import matches
from hushtab.tables.parse.keys import exact_spelling, key_of
from hushtab.tables.parse.measurements import TIME, Form
from hushtab.tables.parse.spelling import fold, tidy
from hushtab.tables.schema import Column, Schema

_SOME = 0.05  # of a column's filled cells: enough to change what a model learns
_LEAKY, _UNLIKE = 0.1, 0.25  # Cramér's V with the outcome: of a serial number, and of one level's spellings
_MOSTLY_DISTINCT = 0.9
_MOST_LEVELS = 20  # with more distinct values, a column in several units is a measurement
_FAINT_TAIL = 0.03  # of a count's cells: discovery may miss so few above 1
_MAY_BE_LEVELS = frozenset({"-", "--", "---", "\u2014", "none", "nil"})  # though they are read as missing
_PAIR = r""" *[0-9.,]+ ?(?:/|x|'|ft|st|lbs?) ?[0-9.,]+ ?(?:"|[a-zA-Z]{1,4})? *"""
_EXCLUDE_IT = "leave it out with --exclude (exclude= in Python)"


class Meanings:
    """Looks at one column after another, and adds what it finds to `findings`."""

    def __init__(self, sample: RowSample, schema: Schema, findings: Findings) -> None:
        self._cells, self._share, self._findings = sample.cells(), sample.share, findings
        self._outcomes = _outcome_codes(self._cells, schema)

    def advise_on_persons(self, name: str) -> None:
        """Suggest --person if this column looks like people's IDs."""
        if people_repeat(self._cells, name, self._share):
            self._findings.notices.append(
                f"Column {name!r} looks like IDs that repeat. If it names people, pass --person (person= in "
                "Python): otherwise each row is protected alone, and someone with several is protected less."
            )

    def unnamed(self, name: str) -> str:
        """Say why a column with no name is ignored, and point it out if it holds data."""
        if not pc.count(self._cells.keys(name)).as_py():
            return "ignored: it has no name, and is blank"
        numbers = self._cells.numbers(name)
        if np.isfinite(numbers).all() and serials.numbering(numbers, self._share).may_be_serial:
            return "ignored: it has no name, and looks like a saved index"
        self._findings.notices.append(
            f"{name.strip('()').capitalize()} holds values but has no name, so it is ignored. "
            "Name it. If the header has merged cells or two rows, make it one row that names each column."
        )
        return "ignored: it has no name"

    def feature(self, name: str, declared: Column, likely: Column) -> str:
        """Say how a column that the schema lists is likely to be treated, and why."""
        stored = self._cells.batch.column(name)
        if likely.type == "number" and (fate := self._fate_as_serial(name, declared, likely)):
            return f"{likely.describe()}: as declared" if declared.type else fate
        if self._is_as_declared(name, declared):
            return f"{likely.describe()}: as declared"
        filled, distinct = len(stored) - stored.null_count, len(stored.drop_null().unique())
        if likely.type != "date" and stored.type == pa.string():
            self._check_units(name, likely, filled, distinct)
            if declared.type != "number" and distinct <= max(_MOST_LEVELS, filled / 2):  # codes repeat
                self._check_spellings(name, declared)
        if declared.type is None and likely.type is None:
            return "dropped: it is blank"
        if declared.type is None and likely.type == "category" and distinct > _MOSTLY_DISTINCT * filled:
            return "dropped: its values seldom repeat, as in IDs or free text"
        why = "as declared" if declared.type else self._reason(name, likely, distinct)
        if likely.type == "category" and (words := self._words_taken_as_missing(name, declared)):
            why += f"; {words} taken as missing"
        return f"{likely.describe()}: {why}"

    def _is_as_declared(self, name: str, declared: Column) -> bool:
        """Whether no spelling is in question: it holds numbers as such, or the schema's own levels alone."""
        if declared.values is None:
            return declared.type == "number" and self._cells.batch.column(name).type != pa.string()
        return set(self._cells.distinct(name)[0].to_pylist()) <= set(map(exact_spelling, declared.values))

    def _reason(self, name: str, likely: Column, distinct: int) -> str:
        if likely.type == "category":
            named = "its name marks a code; " if names_a_code(name) else ""
            return f"{named}{distinct:,}{' or more' * (self._share < 1)} different values"
        if likely.type == "date":
            return "most of its values are dates"
        numbers = self._cells.numbers(name)
        numbers = numbers[np.isfinite(numbers)]
        if len(numbers) and 0 < np.mean((numbers != 0) & (numbers != 1)) < _FAINT_TAIL:
            return 'nearly all 0 or 1, so it may be taken for a flag unless declared "type": "number"'
        return (
            "most of its values are numbers" if likely == Column(type="number") else "it holds measurements"
        )

    def _fate_as_serial(self, name: str, declared: Column, likely: Column) -> str | None:
        """What a release would do with the column, if it is a serial number."""
        numbers = read_values(self._cells, name, likely)
        if np.any(numbers > np.floor(numbers)):
            return None
        numbers, outcomes = (
            numbers[np.isfinite(numbers)],
            [each[np.isfinite(numbers)] for each in self._outcomes],
        )
        numbering = serials.numbering(numbers, self._share)
        are_ids = declared.type is None and people_repeat(self._cells, name, self._share)
        if numbering.is_serial or (are_ids and names_a_person(name)):
            leaks = any(serials.association(serials.deciles(numbers), each) > _LEAKY for each in outcomes)
        else:
            leaks = (numbering.may_be_serial or are_ids) and any(
                serials.separates(numbers, each) for each in outcomes
            )
        start = f"Column {name!r} looks like a serial number or an ID"
        if leaks and declared.type is None:
            self._findings.refusals.append(
                f"{start}, and goes with the outcome, as in a sorted file. A model would learn that, score "
                f"well, and fail on new rows. So {_EXCLUDE_IT}. If it is a measurement, give it "
                '"type": "number" in a schema.'
            )
        elif leaks and numbering.is_serial:
            self._findings.notices.append(f"{start}, and goes with the outcome. If it is one, {_EXCLUDE_IT}.")
        elif numbering.is_serial and declared.type is None:
            self._findings.notices.append(
                f"{start}. A release drops it if the budget lets it see that. To be sure, {_EXCLUDE_IT}."
                if numbering.is_dense
                else f"{start}, but a release cannot see that, and keeps it. If it is one, {_EXCLUDE_IT}."
            )
        if numbering.is_serial and numbering.is_dense:
            return "dropped: a serial number"
        return "number: kept, though it looks like an ID" if numbering.is_serial or leaks else None

    def _check_units(self, name: str, likely: Column, filled: int, distinct: int) -> None:
        if likely.values is not None or likely.unit == TIME or distinct <= _MOST_LEVELS:
            return
        others = self._cells.only(name, np.isnan(self._cells.numbers(name)))
        if len(others) <= _SOME * filled:
            return
        sides = np.bincount(others.forms(name), minlength=len(Form))[[Form.BELOW, Form.ABOVE]]
        if likely.is_complete and not likely.censored and sides.min() > _SOME * filled:
            self._findings.refusals.append(
                f"Column {name!r} holds both lower and upper limits, such as <5 and >90, which would all be "
                'taken as missing. Add "censored": true to it in the schema.'
            )
        units = {unit: n for unit, n in counts_of(others.units(name)).items() if n > _SOME * filled}
        # Whole numbers with single letters are codes, such as the seats 12A and 12B.
        has_fractions = matches(others.texts(name), "[0-9]+[.,][0-9]+ .*").sum() > _SOME * filled
        if (
            len(units) > 1
            and sum(units.values()) > filled / 4
            and (has_fractions or max(map(len, units)) > 1)
        ):
            self._findings.refusals.append(
                f"Column {name!r} holds measurements in several units, or with flags such as H and L. "
                f"Write them alike, or {_EXCLUDE_IT}."
            )
        if likely.type == "category" and matches(others.texts(name), _PAIR).sum() > filled / 2:
            self._findings.notices.append(
                f"Column {name!r} holds pairs of numbers, as in 120/80 or 5'11\", whose sizes a model "
                "cannot see. Split it into columns of numbers, or convert it to one."
            )

    def _check_spellings(self, name: str, declared: Column) -> None:
        """Find the codes that would be merged, as 0518 is with 518, or Aa with aa."""
        written, spelling_of = self._cells.distinct(name)
        keys = self._cells.distinct_keys(name).dictionary_encode()
        if len(keys.dictionary) == len(keys) - keys.null_count:
            return
        levels = set(map(exact_spelling, declared.values or ()))
        key_of_spelling = keys.indices.fill_null(-1).to_numpy()
        key_of_row = np.append(key_of_spelling, -1)[spelling_of]
        spellings: dict[int, set[str]] = defaultdict(set)
        for key, text in zip(key_of_spelling, written.to_pylist(), strict=True):
            if key >= 0:
                spellings[key].add(re.sub(r"\.0+$", "", tidy(text)))
        merged = {key: sorted(each) for key, each in spellings.items() if len(each - levels) > 1}
        if not merged:
            return
        rows = np.isin(key_of_row, list(merged))
        commonest = np.argsort(-np.bincount(key_of_row[rows]))[:_MOST_LEVELS]
        unlike = max(
            (
                serials.association(spelling_of[key_of_row == key], outcome[key_of_row == key])
                for key in commonest
                for outcome in self._outcomes
            ),
            default=0.0,
        )
        advice = 'If they are different codes, list them under "values" in a schema, or rename them.'
        if unlike > _UNLIKE:
            self._findings.refusals.append(
                f"Column {name!r} has values that differ only in zeros or letter case, and would be merged, "
                f"but their outcomes differ. {advice} If they are the same, write them alike."
            )
        example = merged[commonest[0]][:2]
        is_padded = any(re.match("0[0-9]", text) for text in example)
        if unlike > _UNLIKE or is_padded or declared.type or not np.isfinite(self._cells.numbers(name)).any():
            self._findings.notices.append(
                f"Column {name!r}: values that differ only in zeros or letter case ({quoted(example)}) are "
                f"read as one. {advice}"
            )

    def _words_taken_as_missing(self, name: str, declared: Column) -> str:
        (texts, positions), keys = self._cells.distinct(name), self._cells.distinct_keys(name)
        written = texts.filter(keys.is_null()).to_pylist() + ([None] if (positions < 0).any() else [])
        words = {fold(text or "") for text in written} - set(map(key_of, declared.values or ()))
        has_plus = pc.any(pc.starts_with(keys, "+")).as_py()
        if (doubtful := words & _MAY_BE_LEVELS) and (len(words) > 1 or has_plus):
            self._findings.notices.append(
                f"Column {name!r}: {min(doubtful)!r} is taken as missing, like a blank. If it is a level, "
                'list it with the others under "values" in a schema.'
            )
        return ", ".join(map(repr, sorted(words - {""})))


def _outcome_codes(cells: Cells, schema: Schema) -> list[Integers]:
    """Each part of the outcome that a file may be sorted by, as a few codes from 0."""
    if not schema.target:
        return []
    target = cells.distinct(schema.target)[1].astype(np.int64) + 1
    if target.max() > MAX_CLASSES and (numbers := np.nan_to_num(cells.numbers(schema.target))).any():
        target = serials.deciles(numbers)
    labels = labels_of(schema)
    return [target, labels.events(cells) + 1] if isinstance(labels, Times) else [target]
