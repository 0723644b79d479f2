"""`array[key]` where the key is traced, or the array is a selection."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenure.compiler.tracing import indexing
from tenure.compiler.tracing.array import Traced, asarray, copy, varies, view_of
from tenure.compiler.tracing.indices import bounds
from tenure.compiler.tracing.indices.expressions import difference
from tenure.compiler.tracing.indices.keys import ALL, is_array, is_mask, items_of
from tenure.compiler.tracing.indices.lookups import Lookup
from tenure.compiler.tracing.indices.selections import Selection, refuse_two_axes
from tenure.compiler.tracing.session import refuse

_Items = Sequence[tuple[Any, int]]


def read(array: Any, key: Any) -> Any:
    array, items = _without_traced_slices(array, key)
    key = tuple(item for item, _ in items)
    if type(array) is not Selection:
        return Lookup(array, key).read() if varies(key) else array[key]
    values, inner, kept, axis = _within(array, items)
    if kept is None:
        return values[inner]
    return Selection(copy(values[inner]) if any(map(is_array, key)) else values[inner], kept, axis)


def write(array: Any, key: Any, value: Any) -> None:
    array, items = _without_traced_slices(array, key)
    key = tuple(item for item, _ in items)
    if type(array) is Selection:
        values, inner, kept, axis = _within(array, items)
        values[inner] = value if kept is None else Selection(values[inner], kept, axis).merged(value)
    elif (mask := _spread_mask(array, items, value)) is not None:
        value = asarray(value).astype(array.dtype, copy=False)
        array[...] = np.where(mask, value.reshape(()) if value.size == 1 else value, array)
    elif varies(key):
        Lookup(array, key).write(value)
    elif type(value) is Selection:
        target = asarray(array[key])
        if target.ndim < value.ndim - value.axis:
            target = target.reshape((1,) * value.ndim)
        depth = value.ndim - value.axis
        array[key] = Selection(target, np.ones(target.shape[-depth], bool), -depth).merged(value)
    else:
        array[key] = value


def _spread_mask(array: Traced, items: _Items, value: Any) -> Any:
    """For `a[mask] = value` or `a[:, mask] = value`, that mask with the axes of `a`.

    None for any other key, and for a value that has as many rows as the mask picks.
    """
    others = [(item, axis) for item, axis in items if not indexing.is_all(item)]
    if len(others) != 1 or type(value) is Selection:
        return None
    ((mask, axis),), value = others, asarray(value)
    if type(mask) is not Traced or not is_mask(mask) or mask.shape != array.shape[axis : axis + mask.ndim]:
        return None
    trailing = array.ndim - axis - mask.ndim
    return mask.reshape(mask.shape + (1,) * trailing) if value.size == 1 or value.ndim <= trailing else None


def _without_traced_slices(array: Any, key: Any) -> tuple[Any, _Items]:
    """A view with the key's traced slices applied, and the rest of the key."""
    items = items_of(key, array.ndim)
    if type(array) is Traced and (patch := _patch(array, items)) is not None:
        return patch, items_of((), patch.ndim)
    for place, (item, axis) in enumerate(items):
        if type(item) is slice and varies(item):
            array, items[place] = _sliced(array, item, axis), (ALL, axis)
    return array, items


def _patch(array: Traced, items: _Items) -> Any:
    """A key such as `[i : i + 2, j : j + 2]` as one lookup, which reads no whole row of a large array."""
    key = [item for item, _ in items]
    slices = {axis: item for item, axis in items if type(item) is slice}
    if (
        sum(map(varies, key)) < 2
        or not varies(slices)
        or any(x is None or x is ... or is_array(x) for x in key)
    ):
        return None
    if any(varies(item) and _span(item, array.shape[axis]) is None for axis, item in slices.items()):
        return None
    for order, (axis, item) in enumerate(slices.items()):
        length = array.shape[axis]
        indices = _window(item, length) if varies(item) else asarray(np.arange(length))[item]
        key[axis] = indices.reshape((-1,) + (1,) * (len(slices) - order - 1))
    return _view(array, tuple(key))


def _view(array: Traced, key: tuple[Any, ...]) -> Any:
    """Index by arrays that stand for slices."""
    lookup = Lookup(array, key)
    lookup.is_view = True
    return lookup.read()


def _sliced(array: Any, item: slice, axis: int) -> Any:
    if varies(item.step):
        raise refuse("the step of a slice is traced", "index with an array, as in x[step * np.arange(n)]")
    if type(array) is Selection and axis == array.axis:
        return _part(array, item)
    values = array.values if type(array) is Selection else array
    if not (length := values.shape[axis]):
        return array
    if _span(item, length) is None:
        if type(array) is Selection:
            refuse_two_axes()
        bounds.require_countable(length)
        return _part(Selection(array, np.ones(length, bool), axis), item)
    window = _view(values, (*[ALL] * axis, _window(item, length)))
    return array.like(window) if type(array) is Selection else window


def _span(item: slice, length: int) -> int | None:
    """The distance between the ends of a slice such as `i : i + 3`, if it is the same in every system."""
    if item.start is None or item.stop is None or varies(item.step) or _step(item) < 0:
        return None
    span = difference(view_of(_bound(item.stop)), view_of(_bound(item.start)))
    return int(span) if span is not None and 0 < span <= length and span == int(span) else None


def _window(item: slice, length: int) -> Any:
    """The indices of a slice that has a span."""
    start, stop = _bound(item.start), _bound(item.stop)
    # NumPy would give a shorter array, which no program of fixed shapes can.
    bounds.fail_outside((start < 0) & (stop >= 0), "a slice of a fixed length passes the end of its axis")
    return start + np.arange(0, _span(item, length), _step(item))


def _part(selection: Selection, item: slice) -> Selection:
    """A slice along the selected axis, as a view."""
    step, count = _step(item), selection.count
    ends = [None if end is None else _bound(end) for end in (item.start, item.stop)]
    for end in ends:
        if end is not None:
            bounds.require_whole(end)
    start, stop = (None if end is None else np.where(end < 0, end + count, end) for end in ends)
    if step < 0:
        selection = Selection(np.flip(selection.values, selection.axis), selection.kept[::-1], selection.axis)
        start, stop = (None if end is None else count - 1 - end for end in (start, stop))
    ranks, kept = selection.ranks, selection.kept
    kept = kept if start is None else kept & (ranks >= start)
    kept = kept if stop is None else kept & (ranks < stop)
    if abs(step) > 1:
        kept = kept & ((ranks - (0 if start is None else np.maximum(start, 0))) % abs(step) == 0)
    return Selection(selection.values, kept, selection.axis)


def _step(item: slice) -> int:
    if (step := 1 if item.step is None else operator.index(item.step)) == 0:
        raise ValueError("slice step cannot be zero")
    return step


def _bound(end: Any) -> Traced:
    if not varies(end):
        return asarray(operator.index(end))
    if asarray(end).ndim:
        raise TypeError("only integer scalar arrays can be converted to a scalar index")
    return asarray(bounds.widened(asarray(end)))


def _within(selection: Selection, items: _Items) -> tuple[Traced, tuple[Any, ...], Any, int]:
    """The values, a key for those, and the mask and the axis that then select. The mask may be None."""
    key = [item for item, _ in items]
    if any(is_mask(item) and item.ndim != 1 for item in key):
        refuse_two_axes()
    place = max(place for place, (_, axis) in enumerate(items) if axis <= selection.axis)
    item, others = key[place], key[:place] + key[place + 1 :]
    if type(item) is slice:
        selection = selection if indexing.is_all(item) else _part(selection, item)
        kept, indices = selection.kept, [x for x in others if type(x) is int or hasattr(x, "dtype")]
        if any(type(x) is Selection or (is_mask(x) and varies(x)) for x in indices):
            refuse_two_axes()
        if not any(map(is_array, indices)) or (len(indices) == 1 and indices[0].ndim == 1):
            key[place] = ALL
            axis = sum(x is None or type(x) is slice or is_array(x) for x in key[:place])
            return selection.values, tuple(key), kept, axis
        raise refuse("a selection is indexed by several arrays", "index first, and then select")
    if is_mask(item):
        key[place] = selection.kept & selection.beside(item, 1)
    elif type(item) is Selection:
        key[place] = item.like(_places(selection, item.filled(0), item.mask))
    else:
        key[place] = _places(selection, asarray(item), True)
    return selection.values, tuple(key), None, 0


def _places(selection: Selection, index: Traced, counts: Any) -> Any:
    """The rows of the values that some indices mean. An index need be in range only where it `counts`."""
    length = np.where(counts, selection.count, 1)
    return selection.places(bounds.position(index, length, "the elements that a mask selects"))
