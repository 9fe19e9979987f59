"""Features as lookup tables: the part of preprocessing that a release keeps."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hushtab.arrays import Floats
from hushtab.errors import InputError
from hushtab.preprocess.slots import SlotArray, Slots
from hushtab.privacy.rowwise import FEATURE_UNIT
from hushtab.tables.layout import Layout, Levels

Packed = NDArray[np.int16]


@dataclass(frozen=True)
class Lookup:
    slots: Slots
    tables: tuple[Packed, ...]  # for each column, [slots, its features]

    @property
    def size(self) -> int:
        return 1 + sum(table.shape[1] for table in self.tables)

    def packed(self, slots: SlotArray) -> Packed:
        """Slots [columns, rows] to the constant 1 and every column's features, [rows, size].

        Only copies, so no row can affect another.
        """
        parts = [table.take(slot, axis=0) for table, slot in zip(self.tables, slots, strict=True)]
        return np.concatenate([np.full((slots.shape[1], 1), FEATURE_UNIT, np.int16), *parts], axis=1)

    def features(self, x: Floats) -> Floats:
        """Encoded rows [rows, columns] to [rows, size]."""
        return self.packed(self.slots.of(x)) / FEATURE_UNIT

    def tensors(self) -> dict[str, NDArray[Any]]:
        edges = {f"edges/{j}": c for j, c in enumerate(self.slots.columns) if not isinstance(c, int)}
        return edges | {f"table/{j}": table for j, table in enumerate(self.tables)}

    @classmethod
    def restore(cls, layout: Layout, tensors: Mapping[str, NDArray[Any]]) -> "Lookup":
        slots = Slots(
            tuple(
                column.count if isinstance(column, Levels) else stored(tensors, f"edges/{j}", "f8", (None,))
                for j, column in enumerate(layout.columns)
            )
        )
        shapes = [(slots.count(j), None) for j in range(len(layout.columns))]
        return cls(slots, tuple(stored(tensors, f"table/{j}", "i2", shape) for j, shape in enumerate(shapes)))


def stored(
    tensors: Mapping[str, NDArray[Any]], name: str, dtype: str, shape: tuple[int | None, ...]
) -> NDArray[Any]:
    """A tensor from an untrusted file, checked to be finite and of this type and shape (None: any length)."""
    tensor = tensors.get(name)
    if tensor is None or tensor.dtype != dtype or tensor.ndim != len(shape):
        raise InputError(f"its tensor {name!r} is absent or of the wrong type")
    if any(wanted not in (None, found) for wanted, found in zip(shape, tensor.shape, strict=True)):
        raise InputError(f"its tensor {name!r} has the wrong shape")
    if not np.isfinite(tensor).all():
        raise InputError(f"its tensor {name!r} is not finite")
    return tensor
