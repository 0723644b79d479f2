"""Records the Python objects that a block can reach, so that its changes can be found and undone."""

from __future__ import annotations

import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from types import CellType, FrameType, MemberDescriptorType
from typing import Any

from tenure.compiler.tracing.array import Traced
from tenure.compiler.tracing.capture.reach import parts_of
from tenure.compiler.tracing.capture.unwatched import Copied
from tenure.compiler.tracing.session import current, is_library_class
from tenure.compiler.tracing.storage import Storage

Slots = dict[Any, Any]  # What an object holds, by key, index or attribute. A cell's key is None.

_PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes, range})


class Heap:
    """The objects that the function has made, and that can be reached from the roots.

    Attributes:
        holders: For the id of each object that can be changed and restored, the object and its slots.
        storages: Those of the arrays, whose changes each scope records for itself.
    """

    def __init__(self, roots: Iterable[Any]) -> None:
        self.holders: dict[int, tuple[Any, Slots]] = {}
        self.storages: set[Storage] = set()
        self._others: dict[int, tuple[Any, list[Any], Any]] = {}
        captures, pending = current().captures, list(roots)
        with captures.repeated():
            while pending:
                obj = pending.pop()
                if type(obj) is Traced:
                    self.storages.add(obj.storage)
                elif type(obj) in _PLAIN or obj in self or captures.original(obj) is not obj:
                    continue
                elif issubclass(type(obj), tuple):
                    pending += tuple.__iter__(obj)
                elif (slots := slots_of(obj)) is not None:
                    self.holders[id(obj)] = obj, slots
                    pending += slots.values()
                else:
                    self._others[id(obj)] = obj, *parts_of(obj)
                    pending += self._others[id(obj)][1]

    def __contains__(self, obj: object) -> bool:
        return id(obj) in self.holders or id(obj) in self._others

    def changes(self) -> dict[int, Slots]:
        """The slots of each holder that has changed."""
        now = {key: slots_of(obj) or {} for key, (obj, _) in self.holders.items()}
        return {key: slots for key, slots in now.items() if not is_same(slots, self.holders[key][1])}

    def irreversible(self) -> list[Any]:
        """The objects that have changed and cannot be restored, such as iterators."""
        with current().captures.repeated():
            now = [(obj, parts, mark, *parts_of(obj)) for obj, parts, mark in self._others.values()]
        return [
            obj
            for obj, parts, mark, new_parts, new_mark in now
            if mark != new_mark or list(map(id, parts)) != list(map(id, new_parts))
        ]

    def restore(self) -> None:
        for key in self.changes():
            fill(*self.holders[key])


def variables() -> Iterator[Any]:
    """The values of the variables of all the user's running functions."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if isinstance(frame.f_globals, Copied):
            yield from frame.f_locals.values()
        frame = frame.f_back


def is_same(a: Slots, b: Slots) -> bool:
    return list(a) == list(b) and all(value is b[key] for key, value in a.items())


class Attribute(str):
    """The key of an attribute, which no key of a dict equals."""

    def __eq__(self, other: object) -> bool:
        return type(other) is Attribute and str(self) == str(other)

    __hash__ = str.__hash__


def slots_of(obj: Any) -> Slots | None:
    """None for an object that cannot be changed, or not in ways that `fill` can undo."""
    kind = type(obj)
    if kind is CellType:
        try:
            return {None: obj.cell_contents}
        except ValueError:
            return {}
    if issubclass(kind, dict):
        slots = {} if issubclass(kind, Copied) else dict(_base(kind).items(obj))
    elif issubclass(kind, list | deque):
        slots = dict(enumerate(_base(kind).__iter__(obj)))
    elif _base(kind).__name__ in ("object", "SimpleNamespace") and kind is not object:
        slots = {}
    else:
        return None
    for name, member in _members(kind).items():
        try:
            slots[Attribute(name)] = member.__get__(obj)
        except AttributeError:
            continue
    return slots | {Attribute(name): value for name, value in _attributes(obj).items()}


def fill(obj: Any, slots: Slots) -> None:
    """Make an object hold just these, and run none of the user's code."""
    kind, old = type(obj), slots_of(obj) or {}
    if kind is CellType:
        if slots:
            obj.cell_contents = slots[None]
        elif old:
            del obj.cell_contents
        return
    items = {key: value for key, value in slots.items() if type(key) is not Attribute}
    if issubclass(kind, dict | list | deque):
        base = _base(kind)
        base.clear(obj)
        for key, value in items.items():
            base.__setitem__(obj, key, value) if issubclass(kind, dict) else base.append(obj, value)
    members, attributes = _members(kind), _attributes(obj)
    attributes.clear()
    for key in old.keys() - slots.keys():
        if type(key) is Attribute and str(key) in members:
            members[str(key)].__delete__(obj)
    for key, value in slots.items():
        if type(key) is Attribute:
            members[str(key)].__set__(obj, value) if str(key) in members else attributes.update(
                {str(key): value}
            )


def settings_of(obj: Any) -> tuple[Any, ...]:
    """The arguments with which the library's class makes an empty container that acts like this one."""
    if issubclass(type(obj), deque):
        return (), obj.maxlen
    return (obj.default_factory,) if issubclass(type(obj), defaultdict) else ()


def blank(model: Any) -> Any:
    """An empty holder like the model."""
    base = _base(type(model))
    obj = base.__new__(type(model))
    if settings := settings_of(model):
        base.__init__(obj, *settings)
    return obj


def _base(kind: type) -> Any:
    """The library's class that decides how an instance holds things. Abstract classes hold nothing."""
    bases = (base for base in _order(kind) if not _is_record(base))
    return next(base for base in bases if vars(base).get("__slots__") != ())


def _members(kind: type) -> dict[str, MemberDescriptorType]:
    """The descriptors of the `__slots__` of the user's classes."""
    return {
        name: member
        for base in _order(kind)
        if _is_record(base)
        for name, member in type.__getattribute__(base, "__dict__").items()
        if type(member) is MemberDescriptorType
    }


def _attributes(obj: Any) -> dict[str, Any]:
    attributes: dict[str, Any] = object.__getattribute__(obj, "__dict__") if type(obj).__dictoffset__ else {}
    return attributes


def _is_record(kind: type) -> bool:
    """Whether all that the class adds to an instance is attributes."""
    return not is_library_class(kind) or hasattr(kind, "_is_record")


def _order(kind: type) -> tuple[type, ...]:
    order: tuple[type, ...] = type.__getattribute__(kind, "__mro__")
    return order
