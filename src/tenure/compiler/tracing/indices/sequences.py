"""A traced index into one of Python's own containers."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing.array import Traced, asarray, copy, varies
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.indices import bounds
from tenure.compiler.tracing.session import refuse


def item_of(container: Any, index: Any) -> Any:
    """`container[index]`, for a list, a tuple, or a dict whose keys are numbers."""
    if (index := asarray(index)).ndim:
        raise TypeError("only integer scalar arrays can be converted to a scalar index")
    if not isinstance(container, Mapping):
        return _chosen(list(container), bounds.position(index, len(container), f"{len(container)} items"))
    keys = [key for key in container if isinstance(key, numbers.Real)]
    found = asarray(np.array(keys) == index)
    fail_where(~found.any(), Failure.OUT_OF_RANGE, "a key is not in the dict", KeyError)
    return _chosen([container[key] for key in keys], found.argmax() if keys else 0)


def assignable(container: Any) -> Any:
    """What stands before the brackets in `container[index] = value`."""
    return _List(container) if type(container) is list else container


class _List:
    def __init__(self, items: list[Any]) -> None:
        self._items = items

    def __getitem__(self, index: Any) -> Any:
        return item_of(self._items, index) if type(index) is Traced and varies(index) else self._items[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        items = self._items
        if type(index) is not Traced or not varies(index):
            items[index] = value
            return
        if not all(
            isinstance(x, Traced | numbers.Real) and not asarray(x).ndim for x in (*items, value, index)
        ):
            raise refuse("a traced index assigns to a list of things other than numbers", "use an array")
        place = bounds.position(index, len(items), f"{len(items)} items")
        items[:] = [np.where(place == k, value, item) for k, item in enumerate(items)]


def _chosen(items: list[Any], index: Any) -> Any:
    """The items are numbers, arrays, or sequences of those, and all of one form."""
    if items and all(isinstance(item, Traced | np.ndarray | np.generic | numbers.Real) for item in items):
        arrays = list(map(asarray, items))
        if len({array.shape for array in arrays}) == 1:
            chosen = copy(asarray(asarray(arrays)[index]))
            # In Python it is the item itself, which a write would change. This copy must refuse that.
            chosen.storage.is_captured = bool(chosen.ndim)
            return chosen
    elif all(map(_is_sequence, items)) and len(set(map(len, items))) == 1:
        columns = (_chosen(list(column), index) for column in zip(*items, strict=True))
        return getattr(items[0], "_make", tuple)(columns)
    raise refuse(
        "a traced index chooses among items that are not numbers or arrays of one shape",
        "stack their numbers in arrays and index those, or choose with `if`",
    )


def _is_sequence(item: Any) -> bool:
    return hasattr(item, "index") and not isinstance(item, str | bytes)
