"""Attacks on the discovery of class labels and category levels."""

from functools import partial

from hushtab.audit.verify.canary import attack
from hushtab.audit.verify.checks import Check
from hushtab.privacy.curator import Curator
from hushtab.privacy.guarantee import Guarantee
from hushtab.privacy.key_counts import KeyCounts
from hushtab.privacy.rows.intake import rows_of
from hushtab.privacy.rows.sources import RowSource
from hushtab.tables.read.source import open_table
from hushtab.tables.schema import Column, Schema

_COLUMNS = ("a", "b", "c", "d")
_COMMON = 60  # far above the threshold


def key_checks() -> list[Check]:
    by_row = Guarantee.request(mu=1, discovers_keys=True)
    by_person = Guarantee.request(mu=1, discovers_keys=True, unit="person")
    attacks = {
        "key counts: a common key": partial(attack, _counts_high, (_table(), _table("common")), claim=by_row),
        "key counts: a key of one row": partial(
            attack, _names_rare, (_table(), _table("rare")), claim=by_row
        ),
        "key counts: a key of two rows": partial(
            attack, _names_rare, (_table("rare"), _table("rare", "rare")), claim=by_row
        ),
        "key counts: a key of one person": partial(
            attack, _names_rare, (_table(), _table(*["rare"] * _COMMON, person="who")), claim=by_person
        ),
    }
    return [Check(KeyCounts.stage, name, run) for name, run in attacks.items()]


def _table(*extra: str, person: str | None = None) -> RowSource:
    """Rows that hold one key in every column. The extra rows are all one person's, if persons count."""
    keys = [*["common"] * _COMMON, *extra]
    cells = dict.fromkeys([*_COLUMNS, "label"], keys) | {
        "who": [*map(str, range(_COMMON)), *["x"] * len(extra)]
    }
    schema = Schema(target="label", columns={name: Column() for name in _COLUMNS})
    return rows_of(open_table(cells), schema, person)


def _discovered(curator: Curator) -> list[dict[str, float]]:
    return list(curator.run(KeyCounts(_COLUMNS), 1.0, 1.0).counts.values())


def _counts_high(curator: Curator) -> bool:
    return sum(counts.get("common", 0) - _COMMON - 0.5 for counts in _discovered(curator)) > 0


def _names_rare(curator: Curator) -> bool:
    return any("rare" in counts for counts in _discovered(curator))
