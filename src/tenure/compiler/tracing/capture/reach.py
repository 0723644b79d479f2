"""What a Python object holds, for those who must know whether a block of the function has changed it."""

from __future__ import annotations

import functools
import gc
import operator
from collections import deque
from collections.abc import Iterator
from types import BuiltinMethodType, CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any

from tenure.compiler.tracing.capture import states
from tenure.compiler.tracing.capture.randomness import is_generator
from tenure.compiler.tracing.capture.unwatched import Copied
from tenure.compiler.tracing.session import is_library_class

_HOLDERS = (
    *(list, tuple, dict, set, frozenset, deque, SimpleNamespace),
    *(CellType, MethodType, BuiltinMethodType, functools.partial),
)


def parts_of(obj: Any) -> tuple[list[Any], Any]:
    """The objects that it refers to, and a mark that changes with the rest of its state."""
    kind = type(obj)
    if kind is FunctionType:
        own = [obj.__defaults__, obj.__kwdefaults__, vars(obj)] if isinstance(obj.__globals__, Copied) else []
        return [*(obj.__closure__ or ()), *own], None
    if kind is dict:
        return [*obj, *obj.values()], None
    if issubclass(kind, BaseException):  # Its traceback grows as it is raised.
        return [obj.args, vars(obj)], None
    if issubclass(kind, type):
        return [] if is_library_class(obj) else list(vars(obj).values()), None
    if kind.__module__.startswith("tenure.") or states.has_no_state(obj):
        return [], None
    if issubclass(kind, _HOLDERS) or not is_library_class(kind):
        getattr(obj, "__dict__", None)  # The interpreter makes this on demand, which would be a change.
        return gc.get_referents(obj), None
    if isinstance(obj, Iterator):
        return [], operator.length_hint(obj) if hasattr(obj, "__length_hint__") else object()
    return [], states.pickled(obj) if is_generator(obj) else states.described(obj)
