"""The parts of a block: the runs of rows that are summed, and clipped, as one.

A part is all the rows of one person. Only a person with more than PART_ROWS rows has several, which keeps
every block small. Which of a person's rows share a part follows from that person's rows alone.
"""

from functools import cached_property

import numpy as np

from hushtab.arrays import Floats, Integers

PART_ROWS = 256


def run_starts(numbers: Integers) -> Integers:
    """Where each run of equal numbers begins. None is negative."""
    return np.flatnonzero(np.diff(numbers, prepend=-1))


class Parts:
    """Sums are exact for values on a lattice (see rowwise.py), and then depend on no other part."""

    def __init__(self, numbers: Integers, unit_sizes: Integers) -> None:
        """From each row's part and the number of rows of its unit, both [rows]."""
        self.starts = run_starts(numbers)  # [parts], as are the next two
        self.sizes = np.diff(self.starts, append=len(numbers))
        self.unit_sizes = unit_sizes[self.starts].astype(np.int64)

    @classmethod
    def of_single_rows(cls, count: int) -> "Parts":
        return cls(np.arange(count), np.ones(count, np.int64))

    def __len__(self) -> int:
        return len(self.starts)

    @cached_property
    def of_row(self) -> Integers:
        """[rows]: each one's part, from 0 up."""
        return np.arange(len(self)).repeat(self.sizes)

    def outer_sums(self, left: Floats, right: Floats) -> Floats:
        """[rows, a] and [rows, b] to each part's sum of their outer products, [parts, a, b]."""
        from scipy.sparse import csr_array

        (rows, width), each = left.shape, np.arange(left.shape[1])
        ends = np.append((self.starts + rows * each[:, None]).ravel(), rows * width)
        spread = csr_array((left.T.ravel(), np.tile(np.arange(rows), width), ends), (len(ends) - 1, rows))
        return np.asarray(spread @ right).reshape(width, len(self), right.shape[1]).swapaxes(0, 1)
