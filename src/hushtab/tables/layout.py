"""A complete schema without its names: all that a model needs to know of a table.

*Encoded rows* follow a layout. `x` is float64 [rows, columns]: a number clipped to its range, a
category as its code from 0 to `count - 1`, NaN where missing. For classes, `y` is int64 [rows], from 0 to
`classes - 1`. For any other outcome it is float64 [rows, 1 or 2], finite and bounded: see `Response`.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Range:
    """A column of numbers.

    Parameters
    ----------
    low, high : float
        Its public bounds.
    direction : int
        1 if the prediction may never fall along the column, and -1 if it may never rise.
    """

    low: float
    high: float
    direction: int = 0


@dataclass(frozen=True)
class Levels:
    """A column of categories.

    Parameters
    ----------
    count : int
        How many codes it has.
    direction : int
        As in `Range`, along the codes.
    """

    count: int
    direction: int = 0


@dataclass(frozen=True)
class Response:
    """An outcome that is not a class. A row of `y` is [number], [count, exposure] or [time, event]."""

    kind: Literal["number", "count", "survival"]
    bounds: Range  # of the number, the count or the time
    most_exposure: float | None = None  # None if every count's exposure is 1
    link: Literal["identity", "log"] | None = None  # of a number; None lets its noisy shape decide


@dataclass(frozen=True)
class Layout:
    """The kinds and bounds of a table's columns, and its outcome.

    Parameters
    ----------
    columns : tuple of Range or Levels
    classes : int
        How many there are; 0 if there is a response.
    response : Response, optional
        An outcome that is not a class.

    Examples
    --------
    >>> Layout((Range(18, 100), Levels(4)), classes=2).columns[1].count
    4
    """

    columns: tuple[Range | Levels, ...]
    classes: int
    response: Response | None = None
