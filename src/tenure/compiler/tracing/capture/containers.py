"""Reads and writes of the user's lists, dicts and sets, through their stand-ins."""

from __future__ import annotations

import copy
from collections import deque
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from tenure.compiler.tracing.array import is_traced, varies
from tenure.compiler.tracing.indices.sequences import item_of
from tenure.compiler.tracing.session import is_library_class

if TYPE_CHECKING:
    from tenure.compiler.tracing.capture.captures import Captures

_MAPPINGS = (dict, MappingProxyType)
_COLLECTIONS = (list, tuple, set, frozenset, deque)
CONTAINERS = (*_COLLECTIONS, *_MAPPINGS)
_SCALARS = frozenset({bool, int, float, str, type(None)})
_BLIND_WRITES = frozenset({"append", "appendleft", "extend", "add", "update", "clear", "__setitem__"})
_WRITES = _BLIND_WRITES | {
    *("insert", "pop", "popleft", "popitem", "remove", "discard", "setdefault", "sort", "reverse", "rotate"),
    *("__delitem__", "__iadd__", "__imul__", "__ior__", "__iand__", "__isub__", "__ixor__"),
}


class Container:
    def __init__(self, captures: Captures, real: Any, path: str) -> None:
        self._captures, self._real, self._path = captures, real, path
        # The methods of this class are meant, even where the user's subclass has its own.
        bases = (base for base in type(real).__mro__ if issubclass(base, CONTAINERS))
        self._base: Any = next(filter(is_library_class, bases))
        self._writes: set[str] = set()  # The methods that have changed it.
        self._is_read = False
        self._is_known = False  # Whether the check compares all that it held at first.

    def call(self, name: str, /, *args: Any, **options: Any) -> Any:
        """Call one of its built-in methods."""
        captures, real = self._captures, self._real
        if name in _WRITES:
            captures.check_unconditional()
            if name not in _BLIND_WRITES:
                self.contents()
            self._writes.add(name)
            captures.changes += self._is_read
            method = getattr(self._base, name)
            return captures.root(method(real, *captures.release(args), **captures.release(options)))
        if name == "__getitem__" and type(key := args[0]) in (int, str) and self._writes <= {"__setitem__"}:
            present = key in real if isinstance(real, _MAPPINGS) else key in range(-len(real), len(real))
            if present or hasattr(type(real), "__missing__"):
                return self._item(key)
        if name == "__getitem__" and is_traced(args[0]) and varies(args[0]):
            return item_of(self.contents(), args[0])
        return getattr(self.contents(), name)(*args, **options)

    def contents(self) -> Any:
        """A copy, with all its items captured."""
        real, items = self._real, self._items()
        if not isinstance(real, _MAPPINGS):
            return next(kind for kind in _COLLECTIONS if isinstance(real, kind))(items)
        mapping = copy.copy(real) if isinstance(real, dict) and type(real) is self._base else {}
        mapping.clear()
        for key, item in zip(items[: len(items) // 2], items[len(items) // 2 :], strict=True):
            mapping[key] = item
        return mapping

    def _item(self, key: int | str) -> Any:
        captures, read = self._captures, self._base.__getitem__
        self._note_read()
        with captures.repeated():
            item = read(self._real, key)
        if type(self._real) is self._base:
            return captures.capture(item, f"{self._path}[{key!r}]")
        return captures.capture(item, f"{captures.guards.constant(read)}({self._path}, {key!r})")

    def _items(self) -> list[Any]:
        """For a mapping, the keys and then the values."""
        captures, guards = self._captures, self._captures.guards
        self._note_read()
        names = ("keys", "values") if isinstance(self._real, _MAPPINGS) else ("__iter__",)
        readers = [getattr(self._base, name) for name in names]
        listing = f"[{', '.join(f'*{guards.constant(read)}({self._path})' for read in readers)}]"
        if type(self._real) is list:
            listing = f"[*{self._path}]"
        items = [item for read in readers for item in read(self._real)]
        if self._is_known and all(map(_is_plain, items)):
            return items
        self._is_known = not self._writes
        if self._writes & {"append", "appendleft", "extend"}:  # Then every call finds it longer.
            guards.require("False")
        if set(map(type, items)) <= _SCALARS:
            guards.same_items(listing, items)
            return items
        listed = guards.follow(listing)
        guards.require(f"len({listed}) == {len(items)}")
        return [captures.capture(item, f"{listed}[{index}]") for index, item in enumerate(items)]

    def _note_read(self) -> None:
        self._is_read = True
        self._captures.changes += bool(self._writes)


def _is_plain(item: Any) -> bool:
    return type(item) in _SCALARS or (type(item) is tuple and all(map(_is_plain, item)))
