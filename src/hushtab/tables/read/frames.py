"""Tables in memory: pandas, Polars, Arrow, arrays, and nested lists."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from hushtab.errors import InputError
from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.columns import plain_column
from hushtab.tables.parse.notation import Notation
from hushtab.tables.parse.spelling import tidy
from hushtab.tables.read.records import Record, RecordColumns, RecordField, name_of
from hushtab.tables.read.table import Table, chunk_rows


class FrameTable(Table):
    """Columns in memory. Each is converted only when it is read, a chunk at a time."""

    def __init__(
        self, header: Sequence[str], columns: Sequence[Any], notation: Notation, advice: str = ""
    ) -> None:
        super().__init__(header, notation, advice)
        self._columns = list(columns)
        self._kept: dict[tuple[object, ...], Cells] = {}  # shared with renamed copies
        for name, column in zip(header, columns, strict=True):
            if len(column) != len(columns[0]):
                raise InputError(f"{name!r} and {header[0]!r} differ in length. Give one value for each row.")
            if _is_reordered(column, columns[0]):
                raise InputError(
                    f"{name!r} and {header[0]!r} have the same index in different orders. Match rows by "
                    "label, as with y.loc[X.index], or by position, as with y.to_numpy()."
                )

    def with_column(self, name: str, values: object) -> "FrameTable":
        """Return the table with one more column, which replaces any of that name."""
        kept = self._places_without(name)
        table = FrameTable(
            [*(self._header[place] for place in kept), name],
            [*(self._columns[place] for place in kept), _column_of(values, name)],
            self.notation,
        )
        table.options, table.codes = self.options, self.codes
        table.borrowed = self.borrowed and replace(self.borrowed, names=self.borrowed.names - {tidy(name)})
        return table

    def _read(self, positions: list[int], names: list[str]) -> Iterator[Cells]:
        rows, step = len(self._columns[0]) if positions else 0, chunk_rows(len(names))
        if not 0 < rows <= step:
            return (self._cells(positions, names, slice(at, at + step)) for at in range(0, rows, step))
        # The only chunk is kept, with what was found out about it: a release reads it again after the check.
        asked = (*positions, *names, self.notation)
        if (cells := self._kept.get(asked)) is None:  # once only, as another thread may clear it
            self._kept.clear()
            cells = self._kept[asked] = self._cells(positions, names, slice(None))
        return iter([cells])

    def _cells(self, positions: list[int], names: list[str], rows: slice) -> Cells:
        columns = [self._columns[position] for position in positions]
        arrays = [plain_column(getattr(column, "iloc", column)[rows], self.notation) for column in columns]
        return Cells(pa.RecordBatch.from_arrays(arrays, names), self.notation)


def open_frame(data: Any, notation: Notation, expect: Sequence[str] = ()) -> FrameTable:
    """Wrap a table that is already in memory. Unnamed columns become x0, x1 and so on."""
    if hasattr(type(data), "toarray"):
        raise InputError("Sparse matrices are not supported. Pass data.toarray().")
    if _library_of(data) == "polars" and hasattr(data, "collect"):
        data = data.collect()
    if _library_of(data) == "polars" and hasattr(data, "get_columns"):
        data = {column.name: column for column in data.get_columns()}
    if is_records(data):
        return _open_records(data, notation, expect)
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        pairs = list(data.items())
    elif isinstance(data, Mapping):
        pairs = [(name, _column_of(values, name)) for name, values in data.items()]
    elif hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        try:
            table = pa.table(data)
        except (pa.ArrowException, TypeError):
            raise _not_a_table(data) from None
        pairs = list(zip(table.column_names, table.columns, strict=True))
    else:
        pairs = _array_columns(data)
    return FrameTable([name_of(name) for name, _ in pairs], [column for _, column in pairs], notation)


def is_records(data: object) -> bool:
    """Say whether this is a list of dicts."""
    return isinstance(data, list | tuple) and bool(data) and all(isinstance(row, Mapping) for row in data)


def _open_records(data: Sequence[Record], notation: Notation, expect: Sequence[str]) -> FrameTable:
    columns = RecordColumns(data, expect)
    records = list(map(columns.named, data))
    columns.compare(records)
    table = FrameTable(columns.header, [RecordField(records, name) for name in columns.header], notation)
    table.borrowed = columns.borrowed
    return table


def _is_reordered(column: Any, other: Any) -> bool:
    """Whether two pandas columns label the same rows in different orders."""
    if not (hasattr(column, "iloc") and hasattr(other, "iloc")) or column.index.equals(other.index):
        return False
    return bool(column.index.isin(other.index).all() and other.index.isin(column.index).all())


def _array_columns(data: Any) -> list[tuple[str, Any]]:
    array = _as_array(data)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported. Pass the real and imaginary parts as columns.")
    if array.dtype.names and array.ndim == 1:
        return [(name, array[name]) for name in array.dtype.names]
    if array.ndim != 2:
        raise _not_a_table(data)
    return [(f"x{place}", column) for place, column in enumerate(array.T)]


def _column_of(values: Any, name: object) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if _library_of(values) == "polars" and hasattr(values, "to_list"):
        is_foreign = str(values.dtype) in ("Object", "Int128", "UInt128")  # not Arrow's types
        return values.to_list() if is_foreign else values.to_arrow()
    if hasattr(values, "iloc") and values.ndim == 1:
        return values
    array = _as_array(values)
    if array.ndim == 2 and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name!r} must be one column, with one value for each row.")
    if isinstance(values, list | tuple):  # NumPy unwraps [[1], [2]], but not [[1], 2]
        return np.fromiter(map(_unwrapped, array), object, len(array))
    return array


def _unwrapped(cell: Any) -> object:
    is_list = isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim == 1)
    return cell[0] if is_list and len(cell) == 1 else cell


def _as_array(data: Any) -> Any:
    if isinstance(data, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(data), np.array(None), data.data.astype(object))
    try:
        # Lists stay objects: NumPy would choose one type from all the rows.
        return np.asarray(data) if hasattr(data, "__array__") else np.array(data, dtype=object)
    except ValueError:
        raise _not_a_table(data) from None


def _library_of(data: object) -> str:
    return type(data).__module__.partition(".")[0]


def _not_a_table(data: object) -> InputError:
    return InputError(
        f"Cannot read this {type(data).__name__} as a table. Pass a path, a data frame, or a 2D "
        "array with rows of equal length. Reshape your data if it is one row or one column."
    )
