"""A folder of tables, and the splits that every method shares."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from hushtab.arrays import Array, Floats, Integers
from hushtab.errors import InputError
from hushtab.tables.check.owner import check_table
from hushtab.tables.encode import encode_features, layout_of
from hushtab.tables.labels import labels_of
from hushtab.tables.layout import Layout
from hushtab.tables.parse.cells import Cells
from hushtab.tables.read.source import open_table
from hushtab.tables.schema import Schema

SCHEMA_ENDING = ".schema.json"
_ENDINGS = (".csv", ".csv.gz", ".tsv", ".tsv.gz", ".parquet", ".xlsx")


@dataclass(frozen=True, eq=False)
class BenchTable:
    """A table's labelled rows, both as written and encoded."""

    name: str
    digest: str  # of the file and the schema, so that stored results never outlive either
    schema: Schema
    cells: Cells
    x: Floats
    y: Array  # see layout.py

    @property
    def median_time(self) -> float:
        """Of follow-up, if the outcome is a survival time."""
        return float(np.median(self.y[:, 0]))

    def split(self, number: int) -> tuple["Sample", "Sample"]:
        """The training rows, and the fifth that is tested on."""
        test, train = np.split(np.random.RandomState(number).permutation(len(self.y)), [len(self.y) // 5])
        return Sample(self, train), Sample(self, test)


@dataclass(frozen=True, eq=False)
class Sample:
    table: BenchTable
    rows: Integers

    @property
    def x(self) -> Floats:
        return self.table.x[self.rows]

    @property
    def y(self) -> Array:
        return self.table.y[self.rows]

    @property
    def times(self) -> tuple[float, ...]:
        """What a model is given besides the rows: for survival, the time that risks are scored at."""
        return (self.table.median_time,) if self.table.schema.kind == "survival" else ()

    @property
    def cells(self) -> Cells:
        return Cells(self.table.cells.batch.take(self.rows), self.table.cells.notation)

    @property
    def layout(self) -> Layout:
        return layout_of(self.table.schema)


def read_tables(folder: Path, only: list[str] | None = None) -> list[BenchTable]:
    """Every table that has a schema beside it, or those named."""
    found = sorted(path.name.removesuffix(SCHEMA_ENDING) for path in folder.glob(f"*{SCHEMA_ENDING}"))
    if not found:
        raise InputError(
            f"{folder} is not a folder of tables. Each table is a file such as NAME.csv, "
            f"with NAME{SCHEMA_ENDING} beside it."
        )
    if absent := [name for name in only or [] if name not in found]:
        raise InputError(f"{folder} has no table {absent[0]!r}. Choose from: {', '.join(found)}.")
    return [_read(folder, name) for name in found if only is None or name in only]


def _read(folder: Path, name: str) -> BenchTable:
    path = next((path for ending in _ENDINGS if (path := folder / f"{name}{ending}").is_file()), None)
    if path is None:
        raise InputError(f"{folder} has a schema for {name!r} but no table. Add {name}.csv, or remove it.")
    schema = Schema.load(folder / f"{name}{SCHEMA_ENDING}")
    if not schema.is_complete:
        raise InputError(
            f"The schema of {name!r} is partial, and the baselines need every class, bound and level. "
            "Complete it; for a public table, hushtab schema --public does that."
        )
    if schema.weight:
        raise InputError(f"The schema of {name!r} has row weights, which the peers cannot take. Remove them.")
    names = [*schema.columns, *schema.roles]
    try:
        table = open_table(path, expect=names)
        check_table(table, schema).raise_refusals()
    except InputError as error:
        raise InputError(f"Table {name!r}: {error}") from None
    labelled = [cells.batch.filter(labels_of(schema).usable(cells)) for cells in table.chunks(names)]
    if not any(map(len, labelled)):
        raise InputError(f"Table {name!r} has no labelled row. Remove it from {folder}.")
    cells = Cells(pa.concat_batches(labelled), table.notation)
    digest = hashlib.sha256(schema.to_json().encode() + path.read_bytes()).hexdigest()
    return BenchTable(
        name, digest, schema, cells, encode_features(cells, schema), labels_of(schema).encode(cells)
    )
