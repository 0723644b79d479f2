"""The user's classes, as the function sees them.

A class becomes its twin: a subclass that captures each member as it is read. So the objects that the
function makes are real ones, which may hold traced values, and Python itself constructs, compares, copies
and matches them. Making a twin runs none of the user's code, such as `__init_subclass__`.
"""

from __future__ import annotations

import enum
import functools
import sys
from collections.abc import Callable
from types import FunctionType, GetSetDescriptorType, MemberDescriptorType
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tenure.compiler.tracing.capture import members
from tenure.compiler.tracing.capture.unwatched import is_generated
from tenure.compiler.tracing.session import ACTIVE, is_library, is_library_class

if TYPE_CHECKING:
    from tenure.compiler.tracing.capture.captures import Captures

_ORIGINAL = "__twin_of__"
_BASE_TYPE = 1 << 10  # The flag of a class that may be subclassed.
_FIELD = type(vars(functools._CacheInfo)["hits"])  # Reads one field of a named tuple.


def has_twin(kind: type) -> bool:
    """A metaclass that is written in C may keep state in its classes, which a twin would lack."""
    metaclasses = type.mro(type(kind))[:-2]
    hooks = (
        vars(meta)[name] for meta in metaclasses for name in ("__new__", "__init__") if name in vars(meta)
    )
    return (
        bool(kind.__flags__ & _BASE_TYPE)
        and not issubclass(kind, enum.Enum | np.ndarray | type)
        and all(isinstance(hook, FunctionType | staticmethod) for hook in hooks)
    )


def make_twin(captures: Captures, kind: type) -> type:
    meta = type(kind)
    if meta not in captures.metaclasses:
        body = {name: member for name, member in _body(captures, meta).items() if name not in vars(_TwinType)}
        made = _TwinType if meta is type else type(meta.__name__, (_TwinType, meta), body)
        captures.metaclasses[meta] = made
    body = _body(captures, kind) | {"__slots__": (), "__module__": kind.__module__, _ORIGINAL: kind}
    body |= {"__qualname__": kind.__qualname__, "__doc__": kind.__doc__}
    body.setdefault("__hash__", members.find(kind, "__hash__"))  # Python would drop it where `__eq__` is.
    return type.__new__(captures.metaclasses[meta], kind.__name__, (kind,), body)


def original(kind: type) -> type:
    """The class that this one is the twin of, or else itself."""
    return cast(type, type.__getattribute__(kind, "__dict__").get(_ORIGINAL, kind))


def released(obj: Any, release: Callable[[Any], Any]) -> Any:
    """Make an instance of a twin one of the original class, and release all that it holds."""
    kind = original(type(obj))
    if isinstance(obj, tuple):
        return tuple.__new__(kind, map(release, obj))
    object.__setattr__(obj, "__class__", kind)
    state: Any = object.__getstate__(obj)
    for attributes in state if isinstance(state, tuple) else (state,):
        for name, value in list((attributes or {}).items()):
            object.__setattr__(obj, name, release(value))
    if isinstance(obj, list):
        list.__setitem__(obj, slice(None), [release(item) for item in list.__iter__(obj)])
    elif isinstance(obj, dict):
        dict.update(obj, {key: release(item) for key, item in dict.items(obj)})
    return obj


def _subclasses(kind: type) -> list[type]:
    subclasses: list[type] = type.__subclasses__(kind)
    return [subclass for subclass in subclasses if original(subclass) is subclass]


def _body(captures: Captures, kind: type) -> dict[str, Any]:
    guards, body = captures.guards, {}
    guards.identical(f"{guards.constant(kind)}.__mro__", kind.__mro__)
    for base in reversed(kind.__mro__):
        is_users = not is_library_class(base)
        if is_users:  # A new member may hide another, or be one that the function found missing.
            guards.require(f"len({guards.members(base)}) == {len(vars(base))}")
        for name, member in vars(base).items():
            body[name] = _forward(kind, name, member) if is_users else None
    return {name: member for name, member in body.items() if member is not None}


def _forward(kind: type, name: str, member: Any) -> _Member | None:
    """What a twin holds for a member, or None if it may inherit it."""
    function = member.__func__ if isinstance(member, classmethod | staticmethod) else member
    if type(function) is FunctionType:
        return None if is_generated(function) and not function.__defaults__ else _Member(kind, name)
    if isinstance(member, GetSetDescriptorType | MemberDescriptorType | _FIELD) or name == "_abc_impl":
        return None
    if name.startswith("__") and name.endswith("__") and not hasattr(type(member), "__get__"):
        return None
    return (_DataMember if hasattr(type(member), "__set__") else _Member)(kind, name)


class _Member:
    def __init__(self, kind: type, name: str) -> None:
        self._kind, self._name = kind, name

    def __get__(self, obj: Any, owner: Any = None) -> Any:
        if (session := ACTIVE.get()) is None:
            member = members.find(self._kind, self._name)
            return member.__get__(obj, owner) if hasattr(type(member), "__get__") else member
        form = members.bound(session.captures, *self._watched(session.captures), obj, owner)
        return members.as_numbers(form) if self._name == "__array__" else form

    def _watched(self, captures: Captures) -> tuple[Any, str]:
        owner = next(base for base in self._kind.__mro__ if self._name in vars(base))
        return members.watched(captures, (owner,), self._name)


class _DataMember(_Member):
    def __set__(self, obj: Any, value: Any) -> None:
        if (session := ACTIVE.get()) is None:
            members.find(self._kind, self._name).__set__(obj, value)
        else:
            members.assign(session.captures, *self._watched(session.captures), obj, value)

    def __delete__(self, obj: Any) -> None:
        members.find(self._kind, self._name).__delete__(obj)


class _Unannounced:
    """Follows a twin in its method resolution order, where Python looks for `__init_subclass__`."""

    __slots__ = ()

    def __init_subclass__(cls, **options: Any) -> None:
        if original(cls) is cls:
            super().__init_subclass__(**options)


class _TwinType(type):
    """A class that the function derives from a twin has this type too, and is its own original."""

    def mro(cls) -> list[type]:
        kind = original(cls)
        return type.mro(cls) if kind is cls else [cls, _Unannounced, *kind.__mro__]

    def __getattribute__(cls, name: str) -> Any:
        session = ACTIVE.get()
        if name not in ("__dict__", "__mro__", "__bases__", "__subclasses__", "__annotations__"):
            return super().__getattribute__(name)
        kind = original(cls)
        if kind is cls or session is None or is_library(sys._getframe(1).f_globals.get("__name__")):
            return super().__getattribute__(name) if name != "__annotations__" else kind.__annotations__
        captures = session.captures
        path = captures.guards.constant(kind)
        if name == "__subclasses__":
            listing = f"{captures.guards.constant(_subclasses)}({path})"
            return lambda: list(captures.capture(_subclasses(kind), listing))
        return captures.capture(getattr(kind, name), f"{path}.{name}")

    def __setattr__(cls, name: str, value: Any) -> None:
        if (kind := original(cls)) is cls or name == "__slotnames__" or (session := ACTIVE.get()) is None:
            super().__setattr__(name, value)
        else:
            session.captures.store(kind, name, value)
            super().__setattr__(name, _Member(kind, name))

    def __instancecheck__(cls, obj: Any) -> bool:
        if (kind := original(cls)) is cls:
            return super().__instancecheck__(obj)
        return isinstance(obj if (session := ACTIVE.get()) is None else session.captures.original(obj), kind)

    def __subclasscheck__(cls, subclass: type) -> bool:
        # An abstract class asks each of its subclasses, so asking it in turn would never end.
        return type.__subclasscheck__(original(cls), subclass)
