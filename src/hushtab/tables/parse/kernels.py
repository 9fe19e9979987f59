"""Small vectorised steps on Arrow text, shared by the cell parsers."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hushtab.tables.limits import MAX_CELL_CHARACTERS

NO_TEXT = pa.scalar(None, pa.string())


def mask(flags: pa.Array) -> NDArray[np.bool_]:
    """Return Arrow booleans as a new NumPy array, with nulls false."""
    known = flags.fill_null(False) if flags.null_count else flags
    return np.array(known.to_numpy(zero_copy_only=False), dtype=np.bool_)


def matches(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    """Say which cells match `pattern` from end to end."""
    return mask(pc.match_substring_regex(texts, f"^(?:{pattern})$"))


def most_bytes(texts: pa.Array) -> int:
    """Return the length of the longest cell, in bytes."""
    return int(pc.max(pc.binary_length(texts)).as_py() or 0)


def without_overlong(texts: pa.Array) -> pa.Array:
    """Make overlong cells null."""
    if most_bytes(texts) <= MAX_CELL_CHARACTERS:
        return texts
    return pc.if_else(pc.greater(pc.utf8_length(texts), MAX_CELL_CHARACTERS), NO_TEXT, texts)


def apply_to_distinct(texts: pa.Array, rule: Callable[[str], object], result: pa.DataType) -> pa.Array:
    """Apply a per-cell rule once for each distinct cell. Nulls stay null."""
    encoded = texts.dictionary_encode()
    answers = pa.array([rule(text) for text in encoded.dictionary.to_pylist()], result)
    return answers.take(encoded.indices)


def patched(
    quick: pa.Array, sure: NDArray[np.bool_], cells: pa.Array, rule: Callable[[str], str | None]
) -> pa.Array:
    """Keep the `quick` texts where they are `sure`, and apply `rule` to the other `cells`."""
    if sure.all():
        return quick
    others = apply_to_distinct(cells.filter(~sure), rule, pa.string())
    return pc.replace_with_mask(quick, pa.array(~sure), others)
