"""Finds the memory behind another library's object."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenure.errors import InputError
from tenure.memory import _native, cuda_array, dlpack
from tenure.memory._native import Tensor
from tenure.memory.dtypes import is_supported, to_array


def share(obj: object, operation: str) -> Tensor | None:
    """A tensor over the object's own memory, on the device where it lies. None if only a copy will do."""
    if isinstance(obj, Tensor):
        obj._check(operation)
        return obj
    if not isinstance(obj, np.ndarray):
        if isinstance(obj, list | tuple | int | float | np.generic):
            return None
        if isinstance(obj, _native.Buffer):
            return obj._tensor(operation)
        if hasattr(obj, "__dlpack__"):
            return dlpack.borrow(obj, operation)
        if hasattr(obj, "__cuda_array_interface__"):
            return cuda_array.borrow(obj, operation)
    array = _host_array(obj, operation)
    if array is None or not is_supported(array.dtype):
        return None
    return _native.borrow_array(array, "cpu", operation)


def share_bytes(obj: object, operation: str) -> Tensor | None:
    """As `share`, where the dtype means nothing. An unsupported one becomes an axis of bytes."""
    shared = share(obj, operation)
    if shared is not None or (array := _host_array(obj, operation)) is None or array.dtype.hasobject:
        return shared
    return _native.borrow_array(array[..., None].view(np.uint8), "cpu", operation)


def convert(values: object, dtype: np.dtype[Any] | None, operation: str) -> Tensor:
    """A tensor on the host for what `share` declined. It is not from the pool, and is only to be read."""
    return _native.borrow_array(to_array(values, dtype, operation), "cpu", operation)


def _host_array(obj: Any, operation: str) -> NDArray[Any] | None:
    if type(obj) is np.ndarray:
        return obj
    if isinstance(obj, np.ma.MaskedArray):
        raise InputError(f"{operation}: a masked array would lose its mask; pass its filled() instead")
    if isinstance(obj, np.ndarray):
        return np.asarray(obj)
    try:
        # While this export lasts, a bytearray cannot be resized, nor an mmap closed.
        array = np.asarray(memoryview(obj))
    except TypeError:
        return None
    except (ValueError, BufferError, NotImplementedError) as error:
        raise InputError(
            f"{operation}: cannot read the memory of this {type(obj).__name__}: {error}"
        ) from None
    return array.view(np.uint8) if array.dtype == "S1" else array  # C's char.
