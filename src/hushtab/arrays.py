"""Array types, the check on a stored tensor, and helpers for code that runs on NumPy and on PyTorch."""

from typing import Any, TypeAlias

import array_api_compat
import numpy as np
from numpy.typing import NDArray

from hushtab.errors import InputError

Array: TypeAlias = Any  # a NumPy array or a PyTorch tensor
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
Tensors: TypeAlias = dict[str, NDArray[Any]]  # by name, as a release stores them

_NUMPY_TYPES = (np.ndarray, np.generic, float, int)


def is_numpy(array: Array) -> bool:
    return isinstance(array, _NUMPY_TYPES)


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


def sigmoid(array: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * array) if is_numpy(array) else array.sigmoid()


def blend(start: Array, end: Array, weight: Array) -> Array:
    return start + weight * (end - start)


def stored(tensors: Tensors, name: str, dtype: str, shape: tuple[int | None, ...]) -> NDArray[Any]:
    """A tensor from an untrusted file, checked to be finite and of this type and shape (None: any length)."""
    tensor = tensors.get(name)
    if tensor is None or tensor.dtype != dtype or tensor.ndim != len(shape):
        raise InputError(f"its tensor {name!r} is absent or of the wrong type")
    if any(wanted not in (None, found) for wanted, found in zip(shape, tensor.shape, strict=True)):
        raise InputError(f"its tensor {name!r} has the wrong shape")
    if not np.isfinite(tensor).all():
        raise InputError(f"its tensor {name!r} is not finite")
    return tensor
