"""Brings a table's rows behind the curator's door, and encodes them there.

A row with no usable outcome or weight, or with no person when the unit is the person, is left out
before any query.
"""

import secrets
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from hushtab.privacy.curator import Curator
from hushtab.privacy.rows.blocks import Block, encoded_blocks, raw_block
from hushtab.privacy.rows.sources import LocalRows
from hushtab.privacy.rows.units import Units, person_units, row_units
from hushtab.tables.encode import encode_features
from hushtab.tables.labels import labels_of
from hushtab.tables.parse.cells import Cells
from hushtab.tables.read.table import Table
from hushtab.tables.schema import Schema


def rows_of(table: Table, schema: Schema, person: str | None = None) -> LocalRows:
    """Nothing is read until the first query."""
    names, secret = columns_read(schema, person), secrets.token_bytes(32)
    if person is None:
        return LocalRows(lambda: row_blocks(table.chunks(names), schema, secret, ""))
    return LocalRows(lambda: _person_blocks(table.chunks(names), schema, secret, person))


def columns_read(schema: Schema, person: str | None) -> list[str]:
    return [*schema.columns, *schema.roles, *([] if person is None else [person])]


def encode_rows(curator: Curator, schema: Schema) -> None:
    """From here on, queries see encoded rows. The schema must be complete."""
    curator.recode(partial(_encode_block, schema))


def row_blocks(chunks: Iterable[Cells], schema: Schema, secret: bytes, label: str) -> Iterator[Block]:
    """Blocks in which each row is a unit. With nothing to discover, raw cells need not be kept."""
    for number, cells in enumerate(chunks):
        units = row_units(len(cells), secret, f"{label}/{number}")
        if schema.is_complete:
            yield from _encode(cells, schema, units)
        else:
            yield raw_block(cells, units, labels_of(schema).usable(cells))


def unassigned_block(cells: Cells, schema: Schema, person: str) -> tuple[Block, pa.Array]:
    """A block whose rows belong to no unit yet, and each row's person ID."""
    identifiers = cells.identifiers(person)
    keep = labels_of(schema).usable(cells) & identifiers.is_valid().to_numpy(zero_copy_only=False)
    return raw_block(cells, person_units(np.full(len(cells), -1), b""), keep), identifiers.filter(keep)


def units_by_block(identifiers: list[pa.Array], secret: bytes) -> list[Units]:
    """Brings each person's rows together across all blocks. IDs are compared whole, never by a hash."""
    together = pa.chunked_array(identifiers, pa.string()).cast(pa.large_string()).combine_chunks()
    units = person_units(together.dictionary_encode().indices.to_numpy().astype(np.int64), secret)
    return np.split(units, np.cumsum([len(part) for part in identifiers], dtype=np.int64))[:-1]


def _person_blocks(chunks: Iterable[Cells], schema: Schema, secret: bytes, person: str) -> Iterator[Block]:
    read = [unassigned_block(cells, schema, person) for cells in chunks]
    for (block, _), units in zip(read, units_by_block([ids for _, ids in read], secret), strict=True):
        yield block.with_units(units)


def _encode(cells: Cells, schema: Schema, units: Units) -> Iterator[Block]:
    labels = labels_of(schema)
    with np.errstate(all="ignore"):  # a warning would tell of one row
        y, weights, usable = labels.encode(cells), labels.weights(cells), labels.usable(cells)
    return encoded_blocks(encode_features(cells, schema), y, units, weights, usable)


def _encode_block(schema: Schema, block: Block) -> Iterable[Block]:
    if "cells" not in block.arrays:
        return [block]
    rows = block.open()
    return _encode(rows.cells, schema, rows.units) if len(rows) else []
