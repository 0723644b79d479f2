"""Reads and assigns `array[key]`."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenure.compiler.ir.graph import BOOL
from tenure.compiler.ir.layout import Shape
from tenure.compiler.tracing import array as arrays
from tenure.compiler.tracing.session import refuse


def read(array: arrays.Traced, key: Any) -> Any:
    key = static(key)
    items = key if type(key) is tuple else (key,)
    if not array.storage.is_constant and len(items) == array.ndim and all(type(i) is int for i in items):
        element = arrays.copy(arrays.Traced(array.storage, array.window[*items, ...]))
        return element.window[()] if arrays.is_constant(element) else element
    return arrays.rearranged(array, lambda window: window[key])


def write(array: arrays.Traced, key: Any, value: Any) -> None:
    storage, value = array.storage, arrays.asarray(value)
    if (mask := _mask_of(key, array.shape, value)) is not None:
        key, value = (
            ...,
            arrays.asarray(np.where(mask, value.reshape(()) if value.size == 1 else value, array)),
        )
    key = static(key)
    known = arrays.is_constant(value)
    storage.check_writable(array.window, traced=not known)
    if not array.size or (known and storage.is_constant):
        array.window[key] = value.window
        return
    value = value if value.dtype == array.dtype else arrays.asarray(value.astype(array.dtype))
    if not known and array.window is storage.root and value.shape == array.shape and _is_all(key):
        storage.replace(arrays.view_of(value))
    else:
        storage.write(array.window, key, arrays.ids_of(value))


def static(key: Any) -> Any:
    if arrays.varies(key):
        raise refuse(
            "an index, a slice or a mask that is traced would pick other elements in each system",
            "select with np.where(mask, a, b), which keeps the shape; in a scan, pass the array in xs",
        )
    return arrays.numbers(key, [])


def _mask_of(key: Any, shape: Shape, value: arrays.Traced) -> Any:
    """For `a[mask] = value` or `a[:, mask] = value` with a traced mask, that mask with the axes of `a`.

    None for any other key, and for a value that would need as many rows as the mask picks.
    """
    items = key if type(key) is tuple else (key,)
    masks = [(index, item) for index, item in enumerate(items) if not _is_all(item)]
    if len(masks) != 1:
        return None
    ((index, mask),) = masks
    if type(mask) is not arrays.Traced or mask.dtype != BOOL or arrays.is_constant(mask):
        return None
    after = len(items) - index - 1 if any(item is ... for item in items[:index]) else None
    first = index if after is None else len(shape) - mask.ndim - after
    if first < 0 or mask.shape != shape[first : first + mask.ndim]:
        raise IndexError(f"a mask of shape {mask.shape} does not match an array of shape {shape}")
    trailing = len(shape) - first - mask.ndim
    return mask.reshape(mask.shape + (1,) * trailing) if value.size == 1 or value.ndim <= trailing else None


def _is_all(key: Any) -> bool:
    return key is ... or (type(key) is slice and key == slice(None))
