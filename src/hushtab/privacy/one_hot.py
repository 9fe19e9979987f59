"""Row vectors that follow from a few codes a row, and are summed without being materialised.

Every product here is one of rowwise.py's with its terms regrouped. Those are exact, so no bit changes.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats, Integers
from hushtab.privacy.rowwise import ALL_ROWS, MAX_FEATURES, RowVectors, Selection


class OneHot:
    """[rows, size]: the entries fall into groups, and each row has a 1 in every group, at its code there.

    Bound: a code is held within its group, so a row's squared norm is the number of groups.
    """

    def __init__(self, codes: NDArray[Any], sizes: Integers) -> None:
        """From whole numbers, [rows, groups], and each group's number of entries, [groups]."""
        from scipy.sparse import csr_array

        (rows, groups), ends = codes.shape, np.cumsum(sizes)
        if len(sizes) != groups or sizes.min() < 1 or max(ends[-1], codes.size) >= 2**31:
            raise ValueError("One-hot vectors need a positive size for each group, and a limited total.")
        positions = codes.astype(np.uint32)  # a negative code becomes a large one
        np.minimum(positions, (sizes - 1).astype(np.uint32), out=positions)
        positions += (ends - sizes).astype(np.uint32)
        row_starts = np.arange(rows + 1, dtype=np.int32) * groups
        entries = np.ones(codes.size), positions.view(np.int32).ravel(), row_starts
        self._matrix = csr_array(entries, (rows, int(ends[-1])))
        self.squared_norms = np.full(rows, float(groups))

    @property
    def in_units(self) -> Floats:
        return np.asarray(self._matrix.toarray())

    def dot(self, weights: Floats) -> Floats:
        """The product with [size] or [size, outputs]."""
        return np.asarray(self._matrix @ weights)

    def weighted_sum(self, left: Floats, rows: Selection = ALL_ROWS) -> Floats:
        """Of some rows, by their part of [rows, outputs]: [outputs, size]."""
        matrix = self._matrix if rows is ALL_ROWS else self._matrix[rows]
        return np.asarray(matrix.T @ left[rows]).T


class LookupTables:
    """Packed tables, each [codes, its entries]. A row takes one line of each, and joins them end to end."""

    def __init__(self, tables: Sequence[NDArray[np.int16]]) -> None:
        if any(table.dtype != np.int16 for table in tables):
            raise ValueError("Lookup tables come from pack().")
        self._tables, self.sizes = tables, np.array([len(table) for table in tables])
        self._entries = [(group, entry) for group, table in enumerate(tables) for entry in table.T]

    def __len__(self) -> int:
        return len(self._entries)

    @cached_property
    def matrix(self) -> Any:
        """[all codes, all entries], sparse."""
        from scipy.sparse import block_diag, coo_array

        return block_diag([coo_array(table) for table in self._tables], "csr", np.float64)

    @cached_property
    def squares(self) -> Any:
        return self.matrix.power(2)

    def entries(self, chosen: Integers, codes: NDArray[Any]) -> NDArray[np.int16]:
        """[chosen, rows]: some entries of each row's vector, from its codes, [tables, rows]."""
        found = np.empty((len(chosen), codes.shape[1]), np.int16)
        for line, (group, values) in zip(found, map(self._entries.__getitem__, chosen), strict=True):
            values.take(codes[group], out=line, mode="clip")
        return found


class LookupVectors(RowVectors):
    """Each row's lines of some tables, followed by other entries that are `stored`, [rows, others].

    The tables' entries do not overlap, so a row's squared norm is the sum of its lines'.
    """

    def __init__(self, tables: LookupTables, codes: NDArray[Any], stored: NDArray[np.int16]) -> None:
        super().__init__(stored)
        if len(tables) + stored.shape[1] > MAX_FEATURES:
            raise ValueError(f"Row vectors have at most {MAX_FEATURES} entries.")
        self._tables, self._codes, self._one_hot = tables, codes, OneHot(codes.T, tables.sizes)

    @property
    def in_units(self) -> Floats:
        return self.columns(np.arange(len(self._tables) + self._vectors.shape[1])).astype(np.float64)

    def columns(self, chosen: Integers) -> NDArray[np.int16]:
        found, is_stored = np.empty((len(chosen), len(self._vectors)), np.int16), chosen >= len(self._tables)
        found[~is_stored] = self._tables.entries(chosen[~is_stored], self._codes)
        found[is_stored] = self._vectors.T[chosen[is_stored] - len(self._tables)]
        return found.T

    def weighted_squares(self, weights: Floats) -> Floats:
        looked_up, others = np.split(weights, [len(self._tables)])
        return np.asarray(
            self._one_hot.dot(self._tables.squares @ looked_up) + super().weighted_squares(others)
        )

    def weighted_sum(self, left: Floats, rows: Selection = ALL_ROWS) -> Floats:
        looked_up = self._one_hot.weighted_sum(left, rows) @ self._tables.matrix
        return np.hstack([looked_up, super().weighted_sum(left, rows)])

    def _dot(self, weights: Floats) -> Floats:
        looked_up, others = np.split(weights, [len(self._tables)])
        return np.asarray(self._one_hot.dot(self._tables.matrix @ looked_up).T + super()._dot(others))
