"""Stand-ins for the objects, modules and containers that the function finds outside it.

A stand-in captures each attribute or item as it is read, and runs traced copies of methods and properties.
Assignments go through to the object. What the object's own code does beyond that is noticed as unwatched.
"""

from __future__ import annotations

import copy
import enum
import functools
import sys
from collections.abc import Callable, Mapping, Sequence
from types import (
    BuiltinMethodType,
    FunctionType,
    MethodDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tenure.compiler.tracing.array import varies
from tenure.compiler.tracing.capture import members
from tenure.compiler.tracing.capture.containers import CONTAINERS, Container
from tenure.compiler.tracing.capture.guards import MISSING
from tenure.compiler.tracing.session import is_library, is_library_class, refuse

if TYPE_CHECKING:
    from tenure.compiler.tracing.capture.captures import Captures

_C_METHODS = (BuiltinMethodType, MethodWrapperType)
_OPERATORS = ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_SPECIAL = [
    f"__{name}__"
    for name in (
        *("call", "len", "iter", "next", "reversed", "contains", "getitem", "setitem", "delitem"),
        *("bool", "int", "float", "index", "hash", "enter", "exit", "neg", "pos", "abs", "invert"),
        *("eq", "ne", "lt", "le", "gt", "ge", "repr", "str", "format", "round"),
        *(prefix + name for name in _OPERATORS for prefix in ("", "r", "i")),
    )
]


class _State(NamedTuple):
    captures: Captures
    real: Any
    path: str
    container: Container | None


class _Standin:
    __slots__ = ("__dict__", "__weakref__", "_state")

    def __getattribute__(self, name: str) -> Any:
        captures, real, _, _ = _state(self)
        if name != "__class__":
            return _attribute(self, name)
        is_ours = str(sys._getframe(1).f_globals.get("__name__")).startswith("tenure.")
        form = type(real) if is_ours else captures.root(type(real))
        return form if issubclass(type(form), type) else type(real)

    def __setattr__(self, name: str, value: Any) -> None:
        captures, real, _, _ = _state(self)
        member = members.find(type(real), name)
        if isinstance(member, property) and member.fset is not None:
            members.assign(captures, *members.watched(captures, type(real).__mro__, name), self, value)
        else:
            captures.store(real, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(_state(self).real, name)

    def __repr__(self) -> str:
        return repr(_state(self).real)

    def __dir__(self) -> list[str]:
        captures, real, path, _ = _state(self)
        with captures.repeated():
            names = dir(real)
        captures.guards.same_result(dir, path, names)
        return names

    def __instancecheck__(self, obj: Any) -> bool:
        return isinstance(_state(self).captures.original(obj), _state(self).real)

    def inherited(self, kind: type, name: str) -> Any:
        """What `super(kind, self)` finds in a library's class."""
        captures, real, path, container = _state(self)
        if container is not None:
            return functools.partial(_container_method, self, name)
        if name not in ("__init__", "__repr__"):
            captures.watch_state(real, path)
        return getattr(super(kind, real), name)


def stand_in(captures: Captures, real: Any, path: str) -> Any:
    kind: Any = type(real)
    standin: Any = object.__new__(_standin_type(kind))
    container = Container(captures, real, path) if isinstance(real, CONTAINERS) else None
    object.__setattr__(standin, "_state", _State(captures, real, path, container))
    return standin


def is_standin(obj: Any) -> bool:
    return issubclass(type(obj), _Standin)


@functools.lru_cache(maxsize=256)
def _standin_type(kind: type) -> type:
    """The interpreter looks special methods up on the type, so it must have just those of the object's."""

    def forward(name: str) -> Any:
        return lambda self, /, *args, **options: _special(self, name)(*args, **options)

    inherited = (MISSING, None, *vars(object).values())
    body: dict[str, Any] = {
        name: forward(name)
        for name in _SPECIAL
        if not any(members.find(kind, name) is member for member in inherited)
    }
    if issubclass(kind, type):
        body["__call__"] = _construct
    else:
        body["__copy__"] = _copy
    if issubclass(kind, list | tuple):
        body.setdefault("__radd__", lambda self, other: other + _copy(self))
    if hasattr(kind, "__dataclass_fields__"):
        body["__dataclass_fields__"] = kind.__dataclass_fields__
    standin_type = type(kind.__name__, (_Standin,), {"__slots__": (), **body})
    for protocol in (Mapping, Sequence):  # `match` asks the type itself.
        if issubclass(kind, protocol):
            protocol.register(standin_type)
    return standin_type


def _state(standin: Any) -> _State:
    state: _State = object.__getattribute__(standin, "_state")
    return state


def _bound(standin: Any, name: str) -> Any:
    captures, real, _, _ = _state(standin)
    member, path = members.watched(captures, type(real).__mro__, name)
    needs_class = type(member) not in (FunctionType, property)
    return members.bound(captures, member, path, standin, captures.root(type(real)) if needs_class else None)


def _attribute(standin: Any, name: str) -> Any:
    captures, real, path, container = _state(standin)
    guards, member = captures.guards, members.find(type(real), name)
    settle(standin)
    if (
        type(member) is property
        and not name.startswith("__array")
        and not is_library(getattr(member.fget, "__module__", "builtins"))
    ):
        return _bound(standin, name)
    if name == "__reduce_ex__" and not isinstance(real, type):
        return functools.partial(_reduced, standin)
    if name == "__setattr__":
        return MethodType(_Standin.__setattr__, standin)
    if container is not None and callable(member) and type(member) is not FunctionType:
        return functools.partial(_container_method, standin, name)
    try:
        with captures.repeated():
            value = getattr(real, name)
    except AttributeError:
        guards.require(f"not hasattr({path}, {guards.constant(name)})")
        raise
    if type(value) in _C_METHODS and value.__self__ is real and not isinstance(real, type | ModuleType):
        captures.watch_state(real, path)  # A method written in C may read any of it.
        return value
    if name in ("__array_interface__", "__array_struct__"):
        captures.watch_state(real, path)
        return value
    form = captures.capture(value, guards.attribute(path, name))
    return members.as_numbers(form) if name == "__array__" else form


def settle(standin: Any) -> None:
    """Pass on what `object.__setattr__` has left in a stand-in, as a frozen class's methods do."""
    captures, real, _, _ = _state(standin)
    stray = object.__getattribute__(standin, "__dict__")
    while stray:
        name, value = stray.popitem()
        captures.store(real, name, value, object.__setattr__)


def _special(standin: Any, name: str) -> Callable[..., Any]:
    captures, real, path, container = _state(standin)
    if not isinstance(members.find(type(real), name), WrapperDescriptorType | MethodDescriptorType):
        method: Callable[..., Any] = _bound(standin, name)
        return method
    if container is not None:
        return functools.partial(_container_method, standin, name)
    if not isinstance(real, type | ModuleType):
        captures.watch_state(real, path)
    return lambda *args, **options: getattr(type(real), name)(real, *map(captures.original, args), **options)


def _container_method(standin: Any, name: str, /, *args: Any, **options: Any) -> Any:
    container = _state(standin).container
    assert container is not None
    if name.startswith("__") and name not in ("__setitem__", "__getitem__"):  # An operator needs two alike.
        args = tuple(_copy(arg) if type(arg) is type(standin) else arg for arg in args)
    return container.call(name, *args, **options)


def _construct(standin: Any, /, *args: Any, **options: Any) -> Any:
    """Call a class that has no twin."""
    captures, kind, _, _ = _state(standin)
    if issubclass(kind, np.ndarray) and varies((args, options)):
        problem = f"a {kind.__name__} is a subclass of ndarray, which cannot hold traced values"
        raise refuse(problem, "compute with plain arrays, and convert the results outside")
    if not issubclass(kind, enum.Enum):
        return kind(*args, **options)
    return captures.root(kind(*map(captures.original, args)))


def _reduced(standin: Any, protocol: int) -> Any:
    """The object's recipe for `copy`, which then builds an instance of the twin from captured parts."""
    captures, real, path, container = _state(standin)
    if container is not None and is_library_class(type(real)):
        return container.contents().__reduce_ex__(protocol)
    with captures.repeated():
        recipe = _recipe(real)
    if isinstance(recipe, str):
        return recipe
    function, args, *rest = captures.capture(recipe, f"{captures.guards.constant(_recipe)}({path})")
    state, items, pairs = (*rest, None, None, None)[:3]
    state = tuple(map(_plain, state)) if type(state) is tuple else _plain(state)
    return function, args, state, items and iter(items), pairs and iter(pairs)


def _recipe(real: Any) -> Any:
    recipe = real.__reduce_ex__(4)
    return (
        recipe if isinstance(recipe, str) else (*recipe[:3], *(part and tuple(part) for part in recipe[3:5]))
    )


def _plain(form: Any) -> Any:
    return _copy(form) if is_standin(form) and type(_state(form).real) is dict else form


def _copy(standin: Any) -> Any:
    _, real, _, container = _state(standin)
    if type(members.find(type(real), "__copy__")) is FunctionType:
        return _bound(standin, "__copy__")()
    if container is not None:
        return container.contents()
    recipe = _reduced(standin, 4)
    return standin if isinstance(recipe, str) else copy.copy(_Recipe(recipe))


class _Recipe:
    """Has `copy` follow a recipe."""

    def __init__(self, recipe: Any) -> None:
        self.__reduce_ex__ = lambda protocol: recipe  # type: ignore[method-assign]
