"""Takes apart the key of `array[key]`."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from tenure.compiler.tracing.array import BOOL, Traced, varies
from tenure.compiler.tracing.indices.bounds import as_index

ALL = slice(None)


def items_of(key: Any, ndim: int) -> list[tuple[Any, int]]:
    """Each item of a key, with the first axis that it indexes. Every axis has an item.

    An item is None, a slice, an int or an array. An ellipsis stays only if it stands for no axis, since it
    then still separates index arrays.
    """
    items = [_item(item) for item in (key if isinstance(key, tuple) else (key,))]
    ellipses = [place for place, item in enumerate(items) if item is ...]
    if len(ellipses) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if (used := sum(map(_width, items))) > ndim:
        raise IndexError(f"too many indices for array: array is {ndim}-dimensional, but {used} were indexed")
    if used < ndim:
        place = ellipses[0] if ellipses else len(items)
        items[place : place + 1] = [ALL] * (ndim - used)
    return list(zip(items, np.cumsum([0, *map(_width, items)]).tolist(), strict=False))


def is_mask(item: Any) -> bool:
    return getattr(item, "dtype", None) == BOOL


def is_array(item: Any) -> bool:
    """Whether the item makes NumPy copy. A traced scalar does not, just as an int does not."""
    if type(item) is Traced:
        return is_mask(item) or not item.storage.is_scalar
    return hasattr(item, "dtype")


def _item(item: Any) -> Any:
    if item is None or item is ... or type(item) is slice or (varies(item) and hasattr(item, "dtype")):
        return item
    if not isinstance(item, bool | np.ndarray | Traced) and hasattr(item, "__index__"):
        return operator.index(item)
    return as_index(item)


def _width(item: Any) -> int:
    return 0 if item is None or item is ... else item.ndim if is_mask(item) else 1
