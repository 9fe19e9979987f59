"""Match cells to declared levels."""

import functools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hushtab.tables.parse.cells import Cells
from hushtab.tables.parse.keys import Label, LevelMatcher, bucket_of, cell_key

NO_LEVEL = -1


def level_codes(cells: Cells, name: str, levels: Sequence[Label], buckets: int = 0) -> NDArray[np.int64]:
    """Return each cell's position among the levels and then the buckets, or -1."""
    matcher, notation = _matcher(tuple(levels), tuple(map(type, levels))), cells.notation

    def code_of(text: str | None) -> int:
        if text is None:
            return NO_LEVEL
        if (code := matcher.code(text, notation)) is not None:
            return code
        key = cell_key(text, notation) if buckets else None
        return NO_LEVEL if key is None else len(levels) + bucket_of(key, buckets)

    texts, positions = cells.distinct(name)
    return np.array([*map(code_of, texts.to_pylist()), NO_LEVEL], np.int64)[positions]


@functools.lru_cache(maxsize=1024)
def _matcher(levels: tuple[Label, ...], _types: tuple[type, ...]) -> LevelMatcher:
    # The types are part of the cache's key because True == 1 in Python.
    return LevelMatcher(levels)
