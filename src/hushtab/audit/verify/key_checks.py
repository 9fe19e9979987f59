"""Attacks on the discovery of class labels, category levels, units and serial numbers."""

from functools import partial

from hushtab.audit.verify.canary import attack
from hushtab.audit.verify.checks import Check
from hushtab.privacy.curator import Curator
from hushtab.privacy.distinct_counts import DistinctCounts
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
        "key counts: a unit of one row": partial(
            attack, _names_a_unit, (_table(), _table("5 rare")), claim=by_row
        ),
    }
    return [Check(KeyCounts.stage, name, run) for name, run in attacks.items()]


def distinct_checks() -> list[Check]:
    """The canary brings a new number and a new run to every column; a person brings many."""
    by_row, by_person = Guarantee.request(mu=1), Guarantee.request(mu=1, unit="person")
    many = _table(*map(str, range(0, 100 * _COMMON, 100)), person="who")
    attacks = {
        "distinct counts: a new number": partial(
            attack, _counts_a_number, (_table(), _table("7")), claim=by_row
        ),
        "distinct counts: one person's numbers": partial(
            attack, _counts_a_number, (_table(), many), claim=by_person
        ),
    }
    return [Check(DistinctCounts.stage, name, run) for name, run in attacks.items()]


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


def _counts_a_number(curator: Curator) -> bool:
    return bool(curator.run(DistinctCounts(_COLUMNS), 1.0).mean() > 0.5)


def _names_a_unit(curator: Curator) -> bool:
    return any(curator.run(KeyCounts(_COLUMNS, of_units=True), 1.0, 1.0).counts.values())


def _names_rare(curator: Curator) -> bool:
    return any("rare" in counts for counts in _discovered(curator))
