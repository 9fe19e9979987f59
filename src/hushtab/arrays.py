"""Small helpers for code that runs on NumPy to release and on PyTorch to pretrain."""

from typing import Any, TypeAlias

import array_api_compat
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = Any  # a NumPy array or a PyTorch tensor
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]


def is_numpy(array: Array) -> bool:
    return isinstance(array, np.ndarray | np.generic | float | int)


def namespace(array: Array) -> Any:
    """The array API functions for this array."""
    return np if is_numpy(array) else array_api_compat.array_namespace(array)


def like(values: Any, model: Array) -> Array:
    """NumPy or Python values as an array of `model`'s library, precision and device."""
    if is_numpy(model):
        return np.asarray(values, dtype=np.float64)
    return model.new_tensor(values)


def to_numpy(array: Array) -> Floats:
    return np.asarray(array if is_numpy(array) else array.detach().cpu(), dtype=np.float64)


def constant(array: Array) -> Array:
    """The same values, hidden from automatic differentiation."""
    return array if is_numpy(array) else array.detach()


def clamp(array: Array, low: float | None = None, high: float | None = None) -> Array:
    return np.clip(array, low, high) if is_numpy(array) else array.clamp(low, high)


def sigmoid(array: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * array) if is_numpy(array) else array.sigmoid()


def blend(start: Array, end: Array, weight: Array) -> Array:
    return start + weight * (end - start)
