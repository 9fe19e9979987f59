"""All that a description asks of the rows. Each query is made of public or already noised values.

A row is in exactly one group, by its own value, and adds to that group's part of an answer alone. So
grouping leaves every bound as it is. Each contribution is made by comparing, looking up, and arithmetic on
single numbers, so no bit of it depends on another row.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from hushtab.arrays import Floats, Integers
from hushtab.privacy.queries import Rows, SparseSum


@dataclass(frozen=True)
class Field:
    """Where an encoded row keeps a value: a feature, or a part of the outcome. Missing is NaN."""

    part: Literal["x", "y"]
    index: int

    def values(self, rows: Rows) -> Floats:
        encoded = rows.x if self.part == "x" else rows.y
        return np.asarray(encoded if encoded.ndim == 1 else encoded[:, self.index], np.float64)

    def codes(self, rows: Rows, levels: int) -> Integers:
        """From 0 to `levels`, which stands for missing."""
        return np.clip(np.nan_to_num(self.values(rows), nan=levels), 0, levels).astype(np.int64)


@dataclass(frozen=True)
class Grouping:
    """Each row's group, from 0 to below `count`. With no field, there is one."""

    field: Field | None = None
    group_of_code: tuple[int, ...] = (0,)  # the last is for a missing value

    @property
    def count(self) -> int:
        return max(self.group_of_code) + 1

    def of(self, rows: Rows) -> Integers:
        if self.field is None:
            return np.zeros(len(rows), np.int64)
        return np.array(self.group_of_code)[self.field.codes(rows, len(self.group_of_code) - 1)]


@dataclass(frozen=True)
class CrossTable(SparseSum):
    """The rows of each group at each level, and last the missing. Bound: a row adds one 1."""

    groups: Grouping
    field: Field
    levels: int
    stage = "describing"
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.groups.count, self.levels + 1)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        places = self.groups.of(rows) * (self.levels + 1) + self.field.codes(rows, self.levels)
        return places[:, None], np.ones((len(rows), 1))


@dataclass(frozen=True, eq=False)
class HaarCounts(SparseSum):
    """A histogram's Haar wavelet coefficients, whose noise grows only with the log of the number of bins.

    Bin j holds the values above edge j - 1, up to edge j. The 2^depth bins are the leaves of a binary tree.
    Entry 1 is its root, and entry k has the children 2k and 2k + 1. Entry 0 counts the missing.

    Bound: a value adds 1 (left) or -1 (right) at each of the `depth` nodes above its bin, and a missing one
    adds sqrt(depth) at entry 0 and nothing else. Both have the norm sqrt(depth).
    """

    groups: Grouping
    field: Field
    edges: Floats  # [2^depth], never falling
    stage = "describing"

    @property
    def depth(self) -> int:
        return len(self.edges).bit_length() - 1

    @property
    def bound(self) -> float:
        return float(self.depth**0.5)

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.groups.count, len(self.edges))

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        values = self.field.values(rows)
        missing = np.isnan(values)[:, None]
        nodes, signs = haar_paths(np.searchsorted(self.edges[:-1], values), self.depth)
        places = np.pad(nodes, [(0, 0), (1, 0)]) + (self.groups.of(rows) * len(self.edges))[:, None]
        return places, np.hstack([missing * self.bound, ~missing * signs])


def haar_paths(bins: Integers, depth: int) -> tuple[Integers, Integers]:
    """The nodes above each bin, from the root down, and the signs that it has there: both [bins, depth]."""
    children = (bins[:, None] + 2**depth) >> np.arange(depth - 1, -1, -1)
    return children >> 1, 1 - 2 * (children & 1)


@dataclass(frozen=True)
class CentredSums(SparseSum):
    """Each group's sum of values, with [low, high] mapped to [-1, 1].

    Bound: a row adds one number, clipped to [-1, 1]. A missing one adds 0.
    """

    groups: Grouping
    field: Field
    low: float
    high: float
    stage = "describing"
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.groups.count,)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        scaled = 2 * (self.field.values(rows) - self.low) / (self.high - self.low) - 1
        return self.groups.of(rows)[:, None], np.clip(np.nan_to_num(scaled), -1, 1)[:, None]


@dataclass(frozen=True, eq=False)
class ExitTable(SparseSum):
    """How each group's rows leave follow-up: three entries a piece of time, then those who outlast all.

    The first of the three counts events. A row that is censored a part p into the piece adds 1 - p to the
    second and p to the third. Bound: a row adds one 1, or 1 - p and p, for p from 0 to 1.
    """

    groups: Grouping
    knots: Floats  # rising, from 0
    stage = "describing"
    bound = 1.0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.groups.count, 3 * (len(self.knots) - 1) + 1)

    def entries(self, rows: Rows) -> tuple[Integers, Floats]:
        times, is_event, outlasts = rows.y[:, 0], rows.y[:, 1] > 0, rows.y[:, 0] > self.knots[-1]
        piece = np.searchsorted(self.knots[1:-1], times)
        part = np.clip((times - self.knots[piece]) / np.diff(self.knots)[piece], 0, 1)
        seen, censored = is_event & ~outlasts, ~is_event & ~outlasts
        # One who outlasts all is in the last piece, whose fourth entry is the table's last.
        values = np.column_stack([seen, censored * (1 - part), censored * part, outlasts])
        return (self.groups.of(rows) * self.shape[1] + 3 * piece)[:, None] + np.arange(4), values
