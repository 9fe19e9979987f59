"""A bounded sample of a table, spread over all of it, for the questions that need rows side by side."""

import numpy as np
import pyarrow as pa

from hushtab.tables.parse.cells import Cells

_MOST_ROWS, _MOST_CELLS = 20_000, 1_000_000
_RUN = 32  # neighbours are kept together, since a serial number or a person shows in consecutive rows


class RowSample:
    """Keeps every `stride`-th run of rows, and doubles the stride whenever it holds too many."""

    def __init__(self) -> None:
        self._parts: list[tuple[Cells, np.ndarray]] = []  # with each row's run
        self._rows, self._stride = 0, 1

    @property
    def share(self) -> float:
        """Of the table's rows."""
        return 1 / self._stride

    def add(self, cells: Cells) -> None:
        """Take in a chunk."""
        self._parts.append((cells, np.arange(self._rows, self._rows + len(cells)) // _RUN))
        self._rows, before = self._rows + len(cells), self._stride
        while self._rows > self._stride * min(_MOST_ROWS, _MOST_CELLS // cells.batch.num_columns):
            self._stride *= 2
        first = 0 if self._stride > before else -1
        self._parts[first:] = [self._thinned(*part) for part in self._parts[first:]]

    def cells(self) -> Cells:
        """Return the rows kept, in their order. There must have been a chunk."""
        chunks, columns = [cells for cells, _ in self._parts], {}
        if len(chunks) == 1:
            return chunks[0]
        for name in chunks[0].batch.column_names:
            parts = [cells.batch.column(name) for cells in chunks]
            if len({part.type for part in parts}) > 1:
                parts = [cells.texts(name) for cells in chunks]
            columns[name] = pa.concat_arrays(parts)
        return Cells(pa.record_batch(columns), chunks[0].notation)

    def _thinned(self, cells: Cells, runs: np.ndarray) -> tuple[Cells, np.ndarray]:
        kept = np.flatnonzero(runs & (self._stride - 1) == 0)  # the stride is a power of two
        if len(kept) == len(runs):
            return cells, runs
        return Cells(cells.batch.take(kept), cells.notation), runs[kept]
