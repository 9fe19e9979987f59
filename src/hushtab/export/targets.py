"""The targets, their options, and what each cannot do exactly."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hushtab.errors import InputError, require
from hushtab.export.columns import Category, Measure
from hushtab.export.portable import Portable, portable
from hushtab.files import Location, refuse_to_replace
from hushtab.outcomes.interface import Wanted
from hushtab.progress import notice, warn
from hushtab.release.manifest import Release
from hushtab.tables.parse.measurements import TIME

_DIALECT, _TABLE = "sqlite", "data"
_MOST_NAMED = 5  # columns in one message


@dataclass(frozen=True)
class Request:
    """What to export. The options after `at` are for SQL."""

    to: str  # from `target_for`
    at: Mapping[str, float] = field(default_factory=dict)
    dialect: str | None = None
    table: str | None = None
    keep: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.to != "sql" and (self.dialect is not None or self.table is not None or self.keep):
            raise InputError("--dialect, --table and --keep go with --to sql. Leave them out.")


def target_for(path: Location, to: str | None) -> str:
    """The one that is named, or else the one that the file's suffix names."""
    target = (to or Path(path).suffix.removeprefix(".")).lower()
    if target not in _TARGETS:
        raise InputError(f"Give --to (to= in Python) as one of: {', '.join(_TARGETS)}.")
    return target


def named_times(times: ArrayLike) -> dict[str, float]:
    """As they would be typed after --at: 365, and not 365.0."""
    try:
        return {str(time).removesuffix(".0"): time for time in np.asarray(times, np.float64).ravel().tolist()}
    except (TypeError, ValueError):
        raise InputError("Give at as numbers, such as [365, 1825].") from None


def refuse_other_file(path: Location, request: Request, *inputs: Location) -> None:
    """Only an earlier export is replaced: a schema, a query or a script may have the same suffix."""
    refuse_to_replace(path, *inputs, mark=_TARGETS[request.to].mark)


def export_bytes(release: Release, request: Request) -> bytes:
    """Warns of whatever the target cannot do as `predict` does."""
    return _TARGETS[request.to].write(release, request)


def _json(release: Release, request: Request) -> bytes:
    from hushtab.export.json import to_json

    return to_json(_portable(release, request)).encode()


def _sql(release: Release, request: Request) -> bytes:
    from hushtab.export.dialects import DIALECTS
    from hushtab.export.sql import to_sql

    if (dialect := DIALECTS.get(request.dialect or _DIALECT)) is None:
        raise InputError(f"There is no dialect {request.dialect!r}. Choose from: {', '.join(DIALECTS)}.")
    table = _TABLE if request.table is None else request.table
    if not all(name.strip() for name in (*table.split("."), *request.keep)):
        raise InputError("A name after --table or --keep is blank. Give one such as patients.")
    model = _portable(release, request, None if dialect.hashes else dialect.title)
    text = to_sql(model, dialect, table, [*dict.fromkeys(request.keep)])
    notice(f"The query is for {dialect.title}, and reads the table {table!r}. {dialect.advice}".strip())
    return text.encode()


def _r(release: Release, request: Request) -> bytes:
    from hushtab.export.r import to_r

    return to_r(_portable(release, request)).encode()


def _onnx(release: Release, request: Request) -> bytes:
    require("onnx", "onnx")
    from hushtab.export.onnx import to_onnx

    return to_onnx(_portable(release, request, "ONNX"))


def _html(release: Release, request: Request) -> bytes:
    from hushtab.export.html import to_html

    return to_html(_portable(release, request)).encode()


class _Target(NamedTuple):
    write: Callable[[Release, Request], bytes]
    mark: str  # how its files start


_TARGETS = {
    "json": _Target(_json, r'\{\s*"format": "hushtab-model"'),
    "sql": _Target(_sql, "-- A model exported by hushtab"),
    "r": _Target(_r, "# A model exported by hushtab"),
    "onnx": _Target(_onnx, r"(?s)\x08.\x12\x07hushtab"),
    "html": _Target(_html, r"<!doctype html>\s*<!-- A model exported by hushtab"),
}


def _portable(release: Release, request: Request, cannot_hash: str | None = None) -> Portable:
    """`cannot_hash` names an engine that has no SHA-256."""
    model, declared, limits = (
        portable(release, Wanted(request.at), not cannot_hash),
        release.schema.columns,
        [],
    )
    if unhashed := [
        c.name for c in model.columns if isinstance(c, Category) and c.buckets < declared[c.name].buckets
    ]:
        limits.append(
            f"{cannot_hash} cannot hash. In {_some(unhashed)}, a level that the model does not list counts "
            "as missing, so that row's prediction differs from predict's. DuckDB, PostgreSQL, R and the "
            "page are exact."
        )
    measures = [c for c in model.columns if isinstance(c, Measure)]
    if written := [c.name for c in measures if c.declared.unit or c.declared.censored]:
        seconds = ", and times as seconds" if any(c.declared.unit == TIME for c in measures) else ""
        limits.append(f"An export reads no units or limits. Give {_some(written)} as plain numbers{seconds}.")
    for limit in limits:
        warn(limit)
    return replace(model, limits=tuple(limits))


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(map(repr, names[:_MOST_NAMED])) + (f" and {more} more" if more > 0 else "")
