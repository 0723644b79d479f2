"""Reads and assigns `array[key]`. A key that differs by system is left to the rules."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from weakref import ref

from tenure.compiler.tracing import array as arrays
from tenure.compiler.tracing import dispatch
from tenure.compiler.tracing.storage import Origin, Storage


def read(array: arrays.Traced, key: Any) -> Any:
    if arrays.varies(key):
        return dispatch.RULES["numpy.ndarray.__getitem__"](array, key)
    key = arrays.numbers(key, [])
    items = key if type(key) is tuple else (key,)
    if not array.storage.is_constant and len(items) == array.ndim and all(type(i) is int for i in items):
        element = arrays.copy(arrays.Traced(array.storage, array.window[*items, ...]))
        return element.window[()] if arrays.is_constant(element) else element
    return arrays.rearranged(array, lambda window: window[key])


def write(array: arrays.Traced, key: Any, value: Any) -> None:
    if arrays.varies(key) or issubclass(type(value), arrays.Ragged):
        dispatch.RULES["numpy.ndarray.__setitem__"](array, key, value)
        return
    _store(array, arrays.numbers(key, []), arrays.asarray(value))
    storage = array.storage
    if storage.origin is not None:
        storage.origin.write(arrays.Traced(storage))  # That write refreshes all views, this one among them.
    else:
        _refresh_picks(storage)


def is_all(key: Any) -> bool:
    return key is ... or (type(key) is slice and key.start is key.stop is key.step is None)


def view(array: arrays.Traced, pick: Callable[[], Any], assign: Callable[[Any], None]) -> arrays.Traced:
    """What `pick` takes from an array, behaving as a view of it."""
    picked = arrays.copy(pick())
    picked.storage.origin = Origin(array.storage, pick, assign)
    array.storage.picks.append(ref(picked.storage))
    return picked


def _refresh_picks(storage: Storage) -> None:
    picks = [pick for reference in storage.picks if (pick := reference()) is not None and pick.scope.is_open]
    storage.picks = list(map(ref, picks))
    for pick in picks:
        assert pick.origin is not None
        _store(arrays.Traced(pick), ..., pick.origin.read())
        _refresh_picks(pick)


def _store(array: arrays.Traced, key: Any, value: arrays.Traced) -> None:
    storage, window, known = array.storage, array.window, arrays.is_constant(value)
    storage.check_writable(window, traced=not known)
    if not array.size or (known and storage.is_constant):
        window[key] = value.window
        return
    value = value if value.dtype == array.dtype else arrays.asarray(value.astype(array.dtype))
    is_whole = (window.shape, window.strides) == (storage.root.shape, storage.root.strides)
    if not known and is_whole and value.shape == array.shape and is_all(key):
        storage.replace(arrays.view_of(value))
    else:
        storage.write(window, key, arrays.ids_of(value))
