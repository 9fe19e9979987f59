"""A complete schema without its names: all that a model needs to know of a table.

*Encoded rows* follow a layout. `x` is float64 [rows, columns]: a number clipped to its range, a
category as its code from 0 to `count - 1`, NaN where missing. `y` is int64 [rows], from 0 to `classes - 1`.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Range:
    low: float
    high: float


@dataclass(frozen=True)
class Levels:
    count: int


@dataclass(frozen=True)
class Layout:
    columns: tuple[Range | Levels, ...]
    classes: int
