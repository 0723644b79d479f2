"""Stand-ins for the user's objects, classes, modules and containers.

A stand-in captures each attribute or item as it is read, and runs traced copies of methods and properties.
Assignments go through to the object. One that was made while tracing is local: it may hold traced values.
"""

from __future__ import annotations

import copy
import enum
import functools
import sys
from collections import deque
from collections.abc import Mapping, Sequence
from types import FrameType, FunctionType, MappingProxyType, MethodType
from typing import TYPE_CHECKING, Any, NamedTuple

from tenure.compiler.tracing.capture import libraries
from tenure.compiler.tracing.capture.guards import MISSING
from tenure.compiler.tracing.session import current, is_library, is_library_class

if TYPE_CHECKING:
    from tenure.compiler.tracing.capture.captures import Captures

_MAPPINGS = (dict, MappingProxyType)
_CONTAINERS = (list, tuple, set, frozenset, deque, *_MAPPINGS)
_SCALARS = frozenset({bool, int, float, str, type(None)})
_BLIND_WRITES = frozenset({"append", "appendleft", "extend", "add", "update", "clear", "__setitem__"})
_WRITES = _BLIND_WRITES | {
    *("insert", "pop", "popleft", "popitem", "remove", "discard", "setdefault", "sort", "reverse", "rotate"),
    *("__delitem__", "__iadd__", "__imul__", "__ior__", "__iand__", "__isub__", "__ixor__"),
}
_OPERATORS = ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_SPECIAL = [
    f"__{name}__"
    for name in (
        *("call", "len", "iter", "next", "reversed", "contains", "getitem", "setitem", "delitem"),
        *("bool", "int", "float", "index", "hash", "enter", "exit", "neg", "pos", "abs", "invert"),
        *("eq", "ne", "lt", "le", "gt", "ge"),
        *(prefix + name for name in _OPERATORS for prefix in ("", "r", "i")),
    )
]


class _State(NamedTuple):
    captures: Captures
    real: Any
    path: str | None  # None if the object is local.
    writes: set[str]  # The methods of a container that have changed it.


class _Standin:
    __slots__ = ("__dict__", "__weakref__", "_state")

    def __getattribute__(self, name: str) -> Any:
        return _attribute(self, name, sys._getframe(1))

    def __setattr__(self, name: str, value: Any) -> None:
        captures, real, path, _ = _state(self)
        member = _member(type(real), name)
        if isinstance(member, property) and member.fset is not None:
            captures.root(member.fset)(self, value)
        elif path is None:
            _own(self)[name] = value
        else:
            setattr(real, name, captures.release(value))

    def __delattr__(self, name: str) -> None:
        delattr(_state(self).real, name)

    def __repr__(self) -> str:
        return repr(_state(self).real)

    def __instancecheck__(self, obj: Any) -> bool:
        return isinstance(obj, _state(self).real)


def stand_in(captures: Captures, real: Any, path: str | None) -> Any:
    kind: Any = type(real)
    standin: Any = object.__new__(_standin_type(kind))
    object.__setattr__(standin, "_state", _State(captures, real, path, set()))
    return standin


def is_local(obj: Any) -> bool:
    return issubclass(type(obj), _Standin) and _state(obj).path is None


def has_methods(kind: type) -> bool:
    """Whether the user wrote code for a class, beyond what `dataclass` or `NamedTuple` generate."""
    members = (
        member for base in kind.__mro__ if not is_library_class(base) for member in vars(base).values()
    )
    fields = getattr(kind, "__dataclass_fields__", {}).values()
    return any(_is_users(field.default_factory) for field in fields) or any(
        isinstance(member, property | functools.cached_property)
        or getattr(type(member), "_is_compiled", False)
        or (_is_users(member) and not _is_generated(member))
        for member in members
    )


def parent(kind: Any, obj: Any) -> Any:
    """What `super(kind, obj)` is while tracing."""
    kind = current().captures.original(kind)
    return _Parent(kind, obj) if issubclass(type(obj), _Standin) else super(kind, obj)


class _Parent:
    def __init__(self, kind: type, standin: Any) -> None:
        self.state = kind, standin

    def __getattribute__(self, name: str) -> Any:
        kind, standin = object.__getattribute__(self, "state")
        real = _state(standin).real
        order = (real if isinstance(real, type) else type(real)).__mro__
        for base in order[order.index(kind) + 1 :]:
            if name in vars(base) and not is_library_class(base):
                return _bound(standin, base, name)
        return getattr(super(kind, real), name)


@functools.lru_cache(maxsize=256)
def _standin_type(kind: type) -> type:
    """The interpreter looks special methods up on the type, so it must have just those of the object's."""

    def forward(name: str) -> Any:
        return lambda self, /, *args, **options: _special(self, name, sys._getframe(1))(*args, **options)

    members = {name: forward(name) for name in _SPECIAL if _member(kind, name) not in (MISSING, None)}
    for name in ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__", "__hash__"):
        if _member(kind, name) is vars(object)[name]:
            del members[name]
    if issubclass(kind, type):
        members["__call__"] = _construct
    if issubclass(kind, _CONTAINERS):
        members["__copy__"] = lambda self: _contents(self)
    if issubclass(kind, list | tuple):
        members.setdefault("__radd__", lambda self, other: other + _contents(self))
    if hasattr(kind, "__dataclass_fields__"):
        members["__dataclass_fields__"] = kind.__dataclass_fields__
    standin_type = type(kind.__name__, (_Standin,), {"__slots__": (), **members})
    for protocol in (Mapping, Sequence):  # `match` asks the type itself.
        if issubclass(kind, protocol):
            protocol.register(standin_type)
    return standin_type


def _state(standin: Any) -> _State:
    state: _State = object.__getattribute__(standin, "_state")
    return state


def _own(standin: Any) -> dict[str, Any]:
    attributes: dict[str, Any] = object.__getattribute__(standin, "__dict__")
    return attributes


def _member(kind: type, name: str) -> Any:
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)


def _is_users(member: Any) -> bool:
    return type(member) is FunctionType and not is_library(member.__module__)


def _is_generated(function: FunctionType) -> bool:
    code = function.__code__
    return code.co_qualname.startswith("__create_fn__") or is_library(function.__globals__.get("__name__"))


def _bound(standin: Any, kind: type, name: str) -> Any:
    """What a member of a class is when it is reached through the stand-in."""
    captures, real, _, _ = _state(standin)
    guards, member = captures.guards, _member(kind, name)
    owner = next(base for base in kind.__mro__ if name in vars(base))
    path = f"{guards.constant(owner)}.__dict__[{guards.constant(name)}]"
    if isinstance(member, property):
        return captures.capture(member.fget, f"{path}.fget")(standin)
    if isinstance(member, functools.cached_property):
        return _own(standin).setdefault(name, captures.capture(member.func, f"{path}.func")(standin))
    if isinstance(member, staticmethod):
        return captures.capture(member.__func__, f"{path}.__func__")
    if isinstance(member, classmethod):
        function = captures.capture(member.__func__, f"{path}.__func__")
        return MethodType(function, standin if isinstance(real, type) else captures.root(type(real)))
    if type(member) is FunctionType:
        return MethodType(captures.capture(member, path), standin)
    if getattr(type(member), "_is_compiled", False):
        captures.capture(member, path)
        return libraries.inlining(member.__get__(standin))
    return getattr(real, name) if hasattr(member, "__get__") else captures.capture(member, path)


def _attribute(standin: Any, name: str, frame: FrameType) -> Any:
    captures, real, path, _ = _state(standin)
    guards, kind = captures.guards, type(real)
    if name == "__class__":
        return kind if is_library(frame.f_globals.get("__name__")) else captures.root(kind)
    member = _member(kind, name)
    if isinstance(member, property) and _is_users(member.fget):
        return _bound(standin, kind, name)
    if path is None:
        if name == "__dict__" or name in _own(standin):
            return _own(standin) if name == "__dict__" else _own(standin)[name]
        if member is MISSING and hasattr(kind, "__getattr__"):
            return _bound(standin, kind, "__getattr__")(name)
        return getattr(real, name) if member is MISSING else _bound(standin, kind, name)
    if isinstance(real, _CONTAINERS) and callable(member) and type(member) is not FunctionType:
        return _container_method(standin, name, frame)
    try:
        value = getattr(real, name)
    except AttributeError:
        guards.require(f"not hasattr({path}, {guards.constant(name)})")
        raise
    if getattr(value, "__self__", None) is real and type(value) is not MethodType:
        captures.watch_state(real, path)  # A method written in C may read any of it.
        return value
    return captures.read(value, guards.attribute(path, name), frame)


def _special(standin: Any, name: str, frame: FrameType) -> Any:
    captures, real, path, _ = _state(standin)
    if type(_member(type(real), name)) is FunctionType:
        return _bound(standin, type(real), name)
    if path is not None and isinstance(real, _CONTAINERS):
        return _container_method(standin, name, frame)
    if path is not None and not isinstance(real, type):
        captures.watch_state(real, path)
    return lambda *args: getattr(type(real), name)(real, *map(captures.original, args))


def _construct(standin: Any, /, *args: Any, **options: Any) -> Any:
    captures, kind, _, _ = _state(standin)
    if issubclass(kind, enum.Enum):
        return captures.root(kind(*args))
    if not has_methods(kind):
        return kind(*args, **options)
    new = kind.__new__
    real = new(kind) if new is object.__new__ else new(kind, *args, **options)
    local = captures.remember(real, None, stand_in(captures, real, None))
    if kind.__init__ is not object.__init__:
        local.__init__(*args, **options)
    return local


def _container_method(standin: Any, name: str, frame: FrameType) -> Any:
    captures, real, path, writes = _state(standin)

    def call(*args: Any, **options: Any) -> Any:
        if name in _WRITES:
            if name not in _BLIND_WRITES:
                _contents(standin)
            writes.add(name)
            result = getattr(real, name)(*captures.release(args), **captures.release(options))
            return standin if result is real else captures.root(result)
        if name == "__getitem__" and type(key := args[0]) in (int, str) and writes <= {"__setitem__"}:
            present = key in real if isinstance(real, _MAPPINGS) else key in range(-len(real), len(real))
            if present or hasattr(type(real), "__missing__"):
                return captures.read(real[key], f"{path}[{key!r}]", frame)
        others = (_contents(arg) if type(arg) is type(standin) else arg for arg in args)
        return getattr(_contents(standin), name)(*others, **options)

    return call


def _contents(standin: Any) -> Any:
    """A copy of a container, with all its items captured."""
    captures, real, path, writes = _state(standin)
    guards = captures.guards
    if path is None:
        return copy.copy(real)
    if writes & {"append", "appendleft", "extend"}:  # Then every call finds it longer.
        guards.require("False")
    listing = "list({0}.keys()) + list({0}.values())" if isinstance(real, _MAPPINGS) else "list({0})"
    items = [*real.keys(), *real.values()] if isinstance(real, _MAPPINGS) else list(real)
    if set(map(type, items)) <= _SCALARS:
        guards.same_items(listing.format(path), items)
    else:
        listed = guards.follow(listing.format(path))
        guards.require(f"len({listed}) == {len(items)}")
        items = [captures.capture(item, f"{listed}[{index}]") for index, item in enumerate(items)]
    if isinstance(real, _MAPPINGS):
        mapping = copy.copy(real) if isinstance(real, dict) and is_library_class(type(real)) else {}
        mapping.clear()
        for key, item in zip(items[: len(real)], items[len(real) :], strict=True):
            mapping[key] = item
        return mapping
    return next(kind for kind in _CONTAINERS[:5] if isinstance(real, kind))(items)
