"""Refuses an iterator that has effects after some systems have stopped reading it.

It is read to its end for all systems, since a generator cannot be put back to an earlier state.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tenure.compiler.tracing.array import Traced
from tenure.compiler.tracing.capture.guards import MISSING
from tenure.compiler.tracing.control.heap import Heap, variables
from tenure.compiler.tracing.session import current, refuse
from tenure.compiler.tracing.storage import Storage

_INERT = (list, tuple, range, str, dict, set, frozenset, Traced)


@contextmanager
def without_effects(items: Iterable[Any]) -> Iterator[None]:
    """The context in which to read further items."""
    if type(items) in _INERT:
        yield
        return
    captures, before = current().captures, [*variables(), *current().captures.functions.assigned()]
    heap, changes = Heap(before), captures.changes
    arrays = {storage: _mark(storage) for storage in heap.storages}
    yield
    if (
        list(map(id, before)) != list(map(id, [*variables(), *captures.functions.assigned()]))
        or heap.changes()
        or captures.changes != changes
        or any(obj is not items and _has_known_state(obj) for obj in heap.irreversible())
        or any(_mark(storage) != mark for storage, mark in arrays.items())
    ):
        problem = "systems leave this iterator at different items, and reading it changes something else"
        raise refuse(problem, "do that work in the body of a `for` statement over a list")


def remainder(items: Iterable[Any], iterator: Iterator[Any]) -> Iterator[Any]:
    """The items that the iterator has not given yet."""
    while True:
        with without_effects(items):
            item = next(iterator, MISSING)
        if item is MISSING:
            return
        yield item


def _mark(storage: Storage) -> tuple[int, bytes]:
    """NumPy itself may change a constant, which counts as no write."""
    return storage.writes, storage.root.tobytes() if storage.is_constant and not storage.is_captured else b""


def _has_known_state(obj: Any) -> bool:
    """The heap takes any other iterator to have changed."""
    return not isinstance(obj, Iterator) or hasattr(obj, "__length_hint__")
