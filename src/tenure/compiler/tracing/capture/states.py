"""The state of an object that the trace cannot see into, as bytes that can be compared."""

from __future__ import annotations

import _thread
import contextvars
import io
import os
import pickle
import struct
import threading
import weakref
from collections.abc import Callable, ItemsView, KeysView, ValuesView
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

from tenure.compiler.tracing.capture.randomness import is_generator

# These hold no numbers, or are files and the environment, which are read only while tracing.
_BY_IDENTITY = (
    *(FunctionType, ModuleType, CodeType, property, struct.Struct),
    *(_thread.LockType, type(threading.RLock()), io.IOBase, type(os.environ)),
)
_CONTENTS: dict[Any, Callable[[Any], Any]] = {
    (KeysView, ValuesView, ItemsView): list,
    MappingProxyType: dict,
    threading.local: vars,
    weakref.ref: lambda reference: [reference()],
    contextvars.ContextVar: lambda variable: [_value_of(variable)],
    memoryview: bytes,
}


def has_no_state(value: Any) -> bool:
    return type(value) is object or isinstance(value, _BY_IDENTITY)


class State(pickle.Pickler):
    """A pickle that is never loaded, so it can describe much that `pickle` refuses.

    Attributes:
        data: None if the object cannot be described.
        generators: The generators of random numbers that the object holds. They count by identity.
        named: Whatever else counts by identity, and must stay alive so that no other object takes its id.
    """

    def __init__(self, value: Any) -> None:
        file = io.BytesIO()
        super().__init__(file)
        self.generators: list[Any] = []
        self.named: list[Any] = []
        self.data: bytes | None
        try:
            self.dump(value)
            self.data = file.getvalue()
        except Exception:  # Pickling runs the object's own code, which may raise anything.
            self.data = _bytes_of(value)
        self.clear_memo()

    def reducer_override(self, value: Any) -> Any:
        if is_generator(value) or isinstance(value, _BY_IDENTITY) or _is_nameless(value):
            (self.generators if is_generator(value) else self.named).append(value)
            return tuple, (id(value),)
        for kinds, contents in _CONTENTS.items():
            if isinstance(value, kinds):
                return tuple, (contents(value),)
        return NotImplemented


def described(value: Any) -> bytes | None:
    return State(value).data


def pickled(value: Any) -> bytes | None:
    """Faster than `described`, for the objects that allow it."""
    try:
        return pickle.dumps(value)
    except Exception:
        return None


def _is_nameless(value: Any) -> bool:
    """Whether this is a class that `pickle` cannot find by its name."""
    return isinstance(value, type) and pickled(value) is None


def _bytes_of(value: Any) -> bytes | None:
    try:
        return bytes(memoryview(value))  # As for a file that is mapped.
    except (TypeError, ValueError, BufferError):
        return None


def _value_of(variable: contextvars.ContextVar[Any]) -> Any:
    try:
        return variable.get()
    except LookupError:
        return LookupError
