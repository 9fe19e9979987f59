"""Brings a table's rows behind the curator's door, and encodes them there.

A row with no usable outcome or weight, or with no person when the unit is the person, is left out
before any query.
"""

import secrets
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hushtab.arrays import Bools, Floats
from hushtab.privacy.curator import Curator
from hushtab.privacy.rows.blocks import Block, encoded_blocks, has_outcome, raw_block
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.rows.units import PERSON_UNIT, Units, chunked_person_units, row_units
from hushtab.tables.encode import encode_features
from hushtab.tables.labels import labels_of
from hushtab.tables.parse.cells import Cells
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Schema
from hushtab.threads import on_every_core


def rows_of(table: Table, schema: Schema, person: str | None = None) -> LocalRows:
    """Nothing is read until the first query."""
    names, secret = columns_read(schema, person), secrets.token_bytes(32)
    if person is None:
        return LocalRows(lambda: row_blocks(table.chunks(names), schema, secret, ""))
    rows = LocalRows(lambda: _person_blocks(table.chunks(names), schema, secret, person), scattered=True)
    return rows.grouped() if schema.is_complete else rows


def columns_read(schema: Schema, person: str | None) -> list[str]:
    return [*schema.columns, *schema.roles, *([] if person is None else [person])]


def encode_rows(curator: Curator, schema: Schema) -> None:
    """From here on, queries see encoded rows, with each person's together. The schema must be complete."""
    curator.recode(partial(_encode_block, schema))
    curator.group_persons()


def row_blocks(chunks: Iterable[Cells], schema: Schema, secret: bytes, label: str) -> Iterator[Block]:
    """Blocks in which each row is a unit. With nothing to discover, raw cells need not be kept."""

    def blocks_of(numbered: tuple[int, Cells]) -> list[Block]:
        number, cells = numbered
        units = row_units(len(cells), secret, f"{label}/{number}")
        if schema.is_complete:
            return list(_encode(cells, schema, units))
        return [raw_block(cells, units, labels_of(schema).usable(cells))]

    return chain.from_iterable(on_every_core(blocks_of, enumerate(chunks)))


def unassigned_block(cells: Cells, schema: Schema, person: str) -> tuple[Block, pa.Array]:
    """A block whose rows belong to no unit yet, and each row's person ID."""
    identifiers, units = cells.identifiers(person), np.zeros(len(cells), PERSON_UNIT)
    keep = identifiers.is_valid().to_numpy(zero_copy_only=False)
    if not schema.is_complete:
        keep = keep & labels_of(schema).usable(cells)
        return raw_block(cells, units, keep), identifiers.filter(keep)
    y, weights, usable = _outcomes(cells, schema)
    keep = keep & usable & has_outcome(y)
    arrays = {"x": encode_features(cells, schema), "y": y, "units": units, "weights": weights}
    kept = {name: array[keep] for name, array in arrays.items() if array is not None}
    return Block(kept), identifiers.filter(keep)


def units_by_block(identifiers: list[pa.Array], secret: bytes) -> Iterator[Units]:
    """Matches up each person's rows across all blocks. IDs are compared whole, never by a hash."""
    ends = np.cumsum([len(part) for part in identifiers], dtype=np.int64)
    encoded = pa.chunked_array(identifiers, pa.string()).cast(pa.large_string()).dictionary_encode()
    codes = pa.chunked_array([chunk.indices for chunk in encoded.chunks], pa.int32()).to_numpy()
    return chunked_person_units(np.split(codes, ends)[:-1], secret)


def _person_blocks(chunks: Iterable[Cells], schema: Schema, secret: bytes, person: str) -> Iterator[Block]:
    read = list(on_every_core(partial(unassigned_block, schema=schema, person=person), chunks))
    for (block, _), units in zip(read, units_by_block([ids for _, ids in read], secret), strict=True):
        yield block.with_units(units)


def _outcomes(cells: Cells, schema: Schema) -> tuple[NDArray[Any], Floats | None, Bools]:
    """Each row's outcome and weight, and whether both can be used."""
    labels = labels_of(schema)
    with np.errstate(all="ignore"):  # a warning would tell of one row
        return labels.encode(cells), labels.weights(cells), labels.usable(cells)


def _encode(cells: Cells, schema: Schema, units: Units) -> Iterator[Block]:
    y, weights, usable = _outcomes(cells, schema)
    return encoded_blocks(encode_features(cells, schema), y, units, weights, usable)


def _encode_block(schema: Schema, block: Block) -> Iterable[Block]:
    if "cells" not in block.arrays:
        return [block]
    rows = block.open()
    return _encode(rows.cells, schema, rows.units) if len(rows) else []
