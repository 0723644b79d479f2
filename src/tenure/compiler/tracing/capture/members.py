"""What a member of the user's class is while tracing: captured, and then bound as Python binds it."""

from __future__ import annotations

import functools
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

import numpy as np

from tenure.compiler.tracing.capture import libraries
from tenure.compiler.tracing.capture.guards import MISSING
from tenure.compiler.tracing.session import current, is_library_class

if TYPE_CHECKING:
    from tenure.compiler.tracing.capture.captures import Captures

CACHED = type(functools.cache(len))


def find(kind: type, name: str) -> Any:
    """The member as its class holds it, or MISSING."""
    return next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), MISSING)


def watched(captures: Captures, order: tuple[type, ...], name: str) -> tuple[Any, str]:
    """The first member of this name in a method resolution order, and its path. None may come before it."""
    guards, key = captures.guards, captures.guards.constant(name)
    for base in order:
        if name in vars(base):
            return vars(base)[name], f"{guards.members(base)}[{key}]"
        guards.require(f"{key} not in {guards.members(base)}")
    raise AttributeError(name)


def bound(captures: Captures, member: Any, path: str, obj: Any, owner: Any) -> Any:
    """`member.__get__(obj, owner)`, with traced copies of the user's code. For a class, `obj` is None."""
    kind = type(member)
    if kind is staticmethod:
        return captures.capture(member.__func__, f"{path}.__func__")
    if kind is classmethod:
        return MethodType(captures.capture(member.__func__, f"{path}.__func__"), owner)
    if kind is FunctionType or kind is CACHED:
        function = captures.capture(member, path)
        return function if obj is None else MethodType(function, obj)
    if getattr(kind, "_is_compiled", False):
        form = captures.capture(member, path)
        return form if obj is None else libraries.inlining(member.__get__(obj))
    if not hasattr(kind, "__get__"):
        return captures.capture(member, path)
    if obj is not None and kind is property and member.fget is not None:
        return captures.capture(member.fget, f"{path}.fget")(obj)
    if obj is not None and kind is functools.cached_property:
        return vars(obj).setdefault(member.attrname, captures.capture(member.func, f"{path}.func")(obj))
    if kind is functools.partialmethod:
        function = bound(captures, member.func, f"{path}.func", obj, owner)
        args = captures.capture(member.args, f"{path}.args")
        return functools.partial(function, *args, **captures.capture(member.keywords, f"{path}.keywords"))
    if is_library_class(kind) or isinstance(member, property):
        captures.guards.identical(path, member)
        return member.__get__(obj, owner)
    return captures.capture(member, path).__get__(obj, owner)


def assign(captures: Captures, member: Any, path: str, obj: Any, value: Any) -> None:
    """`member.__set__(obj, value)`, with traced copies of the user's code."""
    if isinstance(member, property) and member.fset is not None:
        captures.capture(member.fset, f"{path}.fset")(obj, value)
    else:
        (member if is_library_class(type(member)) else captures.capture(member, path)).__set__(obj, value)


def as_numbers(method: Any) -> Any:
    """An `__array__` method, as NumPy needs it: with a real array for its result."""
    return lambda *args, **options: np.asarray(method(*args, **options))


class Parent:
    """What `super(kind, obj)` is while tracing."""

    def __init__(self, kind: type, obj: Any) -> None:
        self.state = kind, obj

    def __getattribute__(self, name: str) -> Any:
        kind, obj = object.__getattribute__(self, "state")
        captures = current().captures
        kind, real = captures.original(kind), captures.original(obj)
        is_class = isinstance(real, type) and kind in real.__mro__
        owner = real if is_class else captures.original(type(real))
        order = tuple(base for base in owner.__mro__ if captures.original(base) is base)
        order = order[order.index(kind) + 1 :]
        base = next((base for base in order if name in vars(base)), object)
        if not is_library_class(base):
            member, path = watched(captures, order, name)
            return bound(captures, member, path, None if is_class else obj, captures.root(owner))
        if issubclass(type(obj), type):
            return getattr(super(kind, obj), name)
        return getattr(super(kind, obj), name) if real is obj else type(obj).inherited(obj, kind, name)
