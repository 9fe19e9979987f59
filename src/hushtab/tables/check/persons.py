"""Does the table tell its people apart as the guarantee assumes?"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushtab.tables.check.anomalies import Anomalies, quoted
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.kernels import mask, matches
from hushtab.tables.parse.spelling import MISSING

_NOBODY = pa.array(
    sorted(MISSING | {"anon", "anonymous", "guest", "n/k", "not known", "other", "tbc", "tbd", "test", "unk"})
)
_FILLER = r"0+|9+|-[0-9]+|x+"  # a real ID too, unless it has far more rows than others
_CROWDED = 5  # times the median person's rows

_NAMES_A_PERSON = re.compile(
    r"(?i)(?:^|[\W_])(?:id|uuid|mrn|ssn|nhs|e-?mail|(?:u?subj|pat|p)id)$|(?-i:[a-z](?:ID|Id))$"
    r"|^(?:patient|person|subject|participant|respondent|customer|client|member|user|student|employee|nhs)"
    r"[\W_]?(?:no|nr|num|number|code|key|name|#)?\.?$"
)
_FEWEST_PEOPLE = {"named": 10, "unnamed": 100}  # with fewer values, a column is likelier a site or an age
_MOST_ROWS_EACH = {"named": 500, "unnamed": 30}
_REPEATED_SHARE = {"named": 0.01, "unnamed": 0.2}
_FIRST_ROWS = 100
_CODE = r"[a-z][a-z_ -]*[0-9]{3,}[a-z]?|[0-9a-f-]{16,}|[^@ ]+@[^@ ]+"


class PersonDiagnostics:
    """The IDs in the person column. Like a release, it holds them all."""

    def __init__(self, name: str, target: str | None = None) -> None:
        self._name, self._target, self._nameless = name, target, Anomalies()
        self._parts: list[pa.Table] = []

    def add(self, cells: Cells) -> None:
        """Take in a chunk."""
        ids = cells.identifiers(self._name)
        self._nameless.add(mask(ids.is_null()), cells)
        columns = {"id": ids, "text": cells.texts(self._name)}
        columns |= {"label": cells.keys(self._target)} if self._target else {}
        named = pa.table(columns).filter(ids.is_valid())
        self._parts.append(named.group_by(list(columns)).aggregate([([], "count_all")]))

    def class_sizes(self) -> list[int]:
        """Return what discovery should count of each label: it draws one row of each person."""
        held = pa.concat_tables(self._parts).drop_null()
        person, label = (
            held[name].combine_chunks().dictionary_encode().indices.to_numpy() for name in ("id", "label")
        )
        rows = held["count_all"].to_numpy()
        return [round(size) for size in np.bincount(label, rows / np.bincount(person, rows)[person])]

    def notices(self) -> list[str]:
        """Describe the IDs that may not each stand for one person."""
        found = [f"{self._nameless.told('row')} with no person ID."] if self._nameless else []
        if sum(map(len, self._parts)):
            found += self._doubts(pa.concat_tables(self._parts))
        return [f"Column {self._name!r}: {text}" for text in found]

    def _doubts(self, spellings: pa.Table) -> list[str]:
        people = spellings.group_by("id").aggregate([("text", "distinct"), ("count_all", "sum")])
        ids, texts, rows = (
            people[name].combine_chunks() for name in ("id", "text_distinct", "count_all_sum")
        )
        is_crowded = rows.to_numpy() >= _CROWDED * np.median(rows)
        nobody = mask(pc.is_in(ids, _NOBODY)) | (matches(ids, _FILLER) & is_crowded)
        merged = mask(pc.greater(pc.list_value_length(texts), 1)) & ~nobody
        padded = ids.filter(matches(ids, "0+[1-9][0-9]*"))
        twins = padded.filter(pc.is_in(pc.ascii_ltrim(padded, "0"), ids))
        doubts = []
        if nobody.any():
            doubts.append(
                f"IDs that seem to stand for nobody ({quoted(ids.filter(nobody))}) hold "
                f"{pc.sum(rows.filter(nobody)).as_py():,} of the rows. Each counts as one person, so someone "
                "with rows under it and under their own ID is protected less. Blank these IDs, which leaves "
                "their rows out."
            )
        if merged.any():
            doubts.append(
                "IDs that differ only in letter case, spaces or a final .0 are merged: "
                f"{merged.sum():,} here ({quoted(texts.filter(merged)[0].values)}). If they are different "
                "people, each is protected less; give them IDs that differ otherwise."
            )
        if len(twins):
            doubts.append(
                f"IDs that differ only in leading zeros count as different people: {len(twins):,} here "
                f"({quoted(twins)}). If they are one person, that person is protected less; write them alike."
            )
        return doubts


def names_a_person(name: str) -> bool:
    """Say whether a column's name suggests that it identifies people."""
    return _NAMES_A_PERSON.search(name) is not None


def people_repeat(sample: Cells, name: str, share: float) -> bool:
    """Say whether a column looks like the IDs of people with several rows, in this `share` of the table."""
    kind = "named" if names_a_person(name) else "unnamed"
    first = sample.only(name, np.arange(len(sample)) < _FIRST_ROWS)
    if np.any(first.numbers(name) % 1 > 0):  # a quick way to rule out a measurement
        return False
    keys = sample.keys(name).drop_null()
    distinct = keys.unique()
    is_enough = len(distinct) >= max(_FEWEST_PEOPLE[kind], len(keys) / _MOST_ROWS_EACH[kind])
    if not is_enough or len(keys) - len(distinct) <= max(1, _REPEATED_SHARE[kind] * share * len(keys)):
        return False
    if kind == "named" or matches(distinct, _CODE).mean() > 0.9:
        return True
    # Whole numbers under any name are IDs if each one's rows lie together.
    runs = 1 + pc.sum(pc.not_equal(keys[1:], keys[:-1])).as_py()
    return bool(matches(distinct, "[0-9]+").all() and runs < 1.1 * len(distinct))
