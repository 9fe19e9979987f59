"""The one schema of several sites' releases. They may differ only in what each site discovered."""

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from hushtab.arrays import Integers
from hushtab.errors import InputError
from hushtab.release.manifest import Manifest
from hushtab.tables.levels import level_codes
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.keys import exact_spelling
from hushtab.tables.schema import Column, Schema

_Facts = dict[str, Any]  # by what a message calls each


def shared_schemas(names: Sequence[str], sites: Sequence[Manifest]) -> tuple[Schema, Schema]:
    """The complete schema and the declared one. Discovered bounds are widened, and levels are joined."""
    complete, declared = [site.complete_schema for site in sites], [site.declared_schema for site in sites]
    if all(_facts(each) == _facts(complete[0]) for each in complete):
        # The card must not call a detail discovered if any site published it unprotected.
        return complete[0], declared[0] if all(each == declared[0] for each in declared) else complete[0]
    _refuse_differences(names, [_facts(each) for each in declared])
    _refuse_differences(names, [_unmergeable(each) for each in complete])
    columns = {
        name: _merged(name, names, [each.columns[name] for each in complete]) for name in complete[0].columns
    }
    outcome = _widest([dict(each.outcome) for each in complete if each.outcome])
    weight = _widest([dict(each.weight) for each in complete if each.weight])
    return complete[0].changed(columns=columns, outcome=outcome, weight=weight), declared[0]


def site_codes(shared: Column, own: Column) -> Integers | None:
    """A site's code for each of the shared column's levels and buckets: -1 where it would read none."""
    if shared.values is None or shared == own:
        return None
    cells = Cells(pa.record_batch({"level": pa.array(map(str, shared.values), pa.string())}))
    named, first = level_codes(cells, "level", own.values or (), own.buckets), len(own.values or ())
    buckets = first + np.arange(shared.buckets) % own.buckets if own.buckets else np.full(shared.buckets, -1)
    return np.concatenate([named, buckets])


def _facts(schema: Schema) -> _Facts:
    entries = schema.model_dump(exclude_defaults=True)
    columns = {f"column {name!r}": column for name, column in entries["columns"].items()}
    whole = {f"the {key}": entries.get(key) for key in ("target", "classes", "outcome", "weight")}
    return whole | columns | {"the columns' order": list(schema.columns)}


def _unmergeable(schema: Schema) -> _Facts:
    columns = {
        f"column {name!r}": column.model_dump(
            exclude_defaults=True, exclude={"min", "max", "values", "buckets"}
        )
        for name, column in schema.columns.items()
    }
    return {"the classes": schema.classes} | columns


def _refuse_differences(names: Sequence[str], sites: Sequence[_Facts]) -> None:
    for name, facts in zip(names, sites, strict=True):
        for what in sites[0] | facts:
            if sites[0].get(what) != facts.get(what):
                _refuse(what, (names[0], sites[0].get(what)), (name, facts.get(what)))


def _refuse(what: str, *sides: tuple[str, object]) -> NoReturn:
    found = ", and ".join(
        f"{name} declares none" if fact is None else f"{name} has {fact!r:.200}" for name, fact in sides
    )
    raise InputError(
        f"The releases' schemas differ in {what}: {found}. Every site must release with the same "
        "schema file, best with every bound and level filled in."
    )


def _merged(name: str, names: Sequence[str], columns: Sequence[Column]) -> Column:
    if columns[0].values is None:
        lowest, highest = min(columns, key=lambda c: c.low or 0), max(columns, key=lambda c: c.high or 0)
        return Column(**dict(lowest) | {"max": highest.max})
    buckets = [column.buckets for column in columns]
    for site, count in zip(names, buckets, strict=True):
        if 1 < count < max(buckets):  # one level would then be hashed in two ways
            most = names[int(np.argmax(buckets))], max(buckets)
            _refuse(f"the hashed buckets of column {name!r}", (site, count), most)
    levels = {exact_spelling(level): level for column in columns for level in column.values or ()}
    return Column(**dict(columns[0]) | {"values": list(levels.values()), "buckets": max(buckets)})


def _widest(sites: Sequence[_Facts]) -> _Facts | None:
    """An outcome's or a weight's details, with bounds that hold every site's."""
    if not sites:
        return None
    ends = {"min": min, "max": max, "max_exposure": max}
    known = [key for key in ends if sites[0].get(key) is not None]
    return sites[0] | {key: ends[key](site[key] or 0 for site in sites) for key in known}
