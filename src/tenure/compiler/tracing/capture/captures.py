"""Lets the function reach the values outside it, in forms that can be traced, and watches each that it reads.

A function becomes a copy whose globals, closure and defaults pass through here in turn. An array becomes a
traced constant, an object gets a stand-in, and NumPy's functions are routed to their rules.
"""

from __future__ import annotations

import enum
import functools
import numbers
import sys
from collections import defaultdict, deque
from types import (
    BuiltinFunctionType,
    CellType,
    FrameType,
    FunctionType,
    MappingProxyType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from tenure.compiler.tracing.array import Traced, asarray, is_constant
from tenure.compiler.tracing.capture import counters, libraries, standins
from tenure.compiler.tracing.capture.guards import MISSING, Check, Guards
from tenure.compiler.tracing.capture.namespace import Namespace, untraced
from tenure.compiler.tracing.session import current, is_library, is_library_class, refuse
from tenure.compiler.tracing.storage import Storage

_VALUES = (type(None), type(...), str, bytes, range, slice, numbers.Number, np.bool_, np.dtype)
_OPEN = (list, tuple, dict, set, frozenset, deque, MappingProxyType, SimpleNamespace)
_CACHED = type(functools.cache(len))


class Captures:
    def __init__(self) -> None:
        self.guards = Guards()
        self._seen: dict[int, tuple[Any, str | None, Any]] = {}  # The object, its path, and its traced form.
        self._originals: dict[int, Any] = {}
        self._by_type: dict[type, list[str]] = defaultdict(list)
        self._namespaces: dict[int, Namespace] = {}
        self._cells: dict[int, tuple[CellType, CellType, Any]] = {}
        self._opaque: dict[str, Any] = {}
        self._counted: set[str] = set()

    def root(self, value: Any) -> Any:
        """The traced form of an object that was not reached from another."""
        if id(value) in self._seen:
            return self._seen[id(value)][2]
        return self.capture(value, self.guards.constant(value))

    def read(self, value: Any, path: str, frame: FrameType) -> Any:
        """As `capture`, for a value that the code in `frame` is loading."""
        return value if self.counts(value, path, frame) else self.capture(value, path)

    def counts(self, value: Any, path: str, frame: FrameType) -> bool:
        """Whether the code in `frame` loads a value only to count in it."""
        if type(value) is int and counters.is_counting(frame.f_code, frame.f_lasti):
            self._counted.add(path)
            return True
        if path in self._counted:  # The result does depend on a counter, so no trace serves twice.
            self.guards.require("False")
        return False

    def capture(self, value: Any, path: str) -> Any:
        guards = self.guards
        if id(value) in self._originals or type(value) is Traced or type(value) in libraries.PROXIES:
            return value
        if _is_value(value):
            guards.equal(path, value)
            return value
        if (proxy := libraries.proxy(value)) is not None:
            guards.identical(path, value)
            return proxy
        path = guards.follow(path)
        if id(value) in self._seen:
            _, first, form = self._seen[id(value)]
            if first not in (None, path):
                guards.require(f"{path} is {first}")
            return form
        if type(value) is FunctionType:
            return self._function(value, path)
        return self.remember(value, path, self._convert(value, path))

    def remember(self, value: Any, path: str | None, form: Any) -> Any:
        self._seen[id(value)] = value, path, form
        if form is not value:
            self._originals[id(form)] = value
        return form

    def original(self, form: Any) -> Any:
        return self._originals.get(id(form), libraries.original(form))

    def release(self, form: Any) -> Any:
        """What to store when the function puts a value where it outlives the call."""
        if type(form) is Traced:
            if not is_constant(form):
                raise refuse(
                    "a traced value is stored in an object or a variable that outlives the call",
                    "return it, and let the caller store it",
                )
            form.storage.is_captured = True
            return self._originals.get(id(form), form.window)
        if id(form) not in self._originals:
            if type(form) is dict:
                return {self.release(key): self.release(item) for key, item in form.items()}
            if isinstance(form, tuple | list):
                return getattr(form, "_make", type(form))(map(self.release, form))
        if standins.is_local(form):
            raise refuse("an object that was made while tracing is stored", "make it before the call")
        return self.original(form)

    def watch_state(self, value: Any, path: str) -> None:
        self._opaque[path] = value

    def finish(self) -> Check:
        """Carry out the function's assignments to outer variables, and return the check for staleness."""
        for namespace in self._namespaces.values():
            namespace.write_back()
        for cell, twin, form in self._cells.values():
            if (last := _contents(twin)) is not form and last is not MISSING:
                cell.cell_contents = self.release(last)
        for path, value in self._opaque.items():
            self.guards.same_state(path, value)
        for paths in self._by_type.values():
            if len(paths) > 1:  # The function may have told these objects apart with `is`.
                self.guards.require(f"len({{{', '.join(f'id({path})' for path in paths)}}}) == {len(paths)}")
        return self.guards.check()

    def forget(self) -> None:
        """Break the cycles through this object, which would hold the user's until a garbage collection."""
        for held in (self._seen, self._originals, self._namespaces, self._cells, self._opaque):
            held.clear()
        self.guards = Guards()

    def _convert(self, value: Any, path: str) -> Any:
        guards, kind = self.guards, type(value)
        if kind is np.ndarray and not value.dtype.hasobject:
            guards.same_shape(path, value)
            storage = Storage(value)
            storage.on_read = functools.partial(guards.same_elements, path, value)
            storage.is_captured, storage.scope = True, current().outermost
            return Traced(storage)
        if isinstance(value, type | ModuleType):
            guards.identical(path, value)
            return value if _is_fixed_class(value) else standins.stand_in(self, value, path)
        guards.identical(f"type({path})", kind)
        if (rebuilt := self._rebuild(value, path)) is not None:
            return rebuilt
        if not isinstance(value, np.ndarray) and (
            isinstance(value, _OPEN) or not is_library_class(kind) or kind.__name__ == "Namespace"
        ):
            self._by_type[kind].append(path)
            return standins.stand_in(self, value, path)
        if libraries.is_random(value):
            return libraries.Random(kind.__name__)
        self.watch_state(value, path)
        return value

    def _rebuild(self, value: Any, path: str) -> Any:
        """The traced form of an object that only holds or wraps others, or else None."""
        kind = type(value)

        def part(name: str) -> Any:
            return self.capture(getattr(value, name), f"{path}.{name}")

        if kind is MethodType:
            function = part("__func__")
            if function is value.__func__ and isinstance(value.__self__, type):
                self.guards.identical(f"{path}.__self__", value.__self__)
                return value  # A library's class method needs the class itself.
            return MethodType(function, part("__self__"))
        if kind is functools.partial:
            return functools.partial(part("func"), *part("args"), **part("keywords"))
        if kind is np.vectorize and value.signature is None and not value.excluded:
            return functools.partial(_elementwise, part("pyfunc"), part("otypes"))
        if kind is _CACHED:
            return part("__wrapped__")
        if kind is BuiltinFunctionType:
            self.guards.equal(f"{path}.__name__", value.__name__)
            return getattr(part("__self__"), value.__name__)
        if getattr(kind, "_is_compiled", False):
            part("__wrapped__"), part("_receiver")
            self.guards.equal(f"{path}._signature.cores", value._signature.cores)
            return libraries.inlining(value)
        if isinstance(value, tuple) and not standins.has_methods(kind):
            self.guards.require(f"len({path}) == {len(value)}")
            items = [self.capture(item, f"{path}[{index}]") for index, item in enumerate(value)]
            return getattr(value, "_make", tuple)(items)
        if kind is np.memmap or kind is getattr(sys.modules.get("tenure.memory"), "Tensor", None):
            return self.capture(np.asarray(value), f"asarray({path})")
        return None

    def _function(self, function: FunctionType, path: str) -> Any:
        guards, code, names = self.guards, function.__code__, function.__globals__
        if hasattr(function, "dispatch") and code.co_qualname.startswith("singledispatch"):
            guards.identical(path, function)
            return lambda x, *args, **options: self.root(vars(function)["dispatch"](type(untraced(x))))(
                x, *args, **options
            )
        if type(names) is Namespace or (is_library(names.get("__name__")) and not _wraps_user_code(function)):
            guards.identical(path, function)
            return function
        guards.identical(f"{path}.__code__", code)
        if not path.startswith("c"):
            guards.identical(f"{path}.__globals__", names)
        if id(names) not in self._namespaces:
            self._namespaces[id(names)] = Namespace(self, names)
        cells = function.__closure__ or ()
        for cell in cells:
            self._cells.setdefault(id(cell), (cell, CellType(), MISSING))
        twins = tuple(self._cells[id(cell)][1] for cell in cells)
        copy = FunctionType(code, self._namespaces[id(names)], function.__name__, None, twins)
        copy.__qualname__ = function.__qualname__
        self.remember(function, path, copy)  # Before its closure, which may lead back to it.
        for index, (name, cell, twin) in enumerate(zip(code.co_freevars, cells, twins, strict=True)):
            if (value := _contents(cell)) is MISSING:
                continue
            if not (type(value) is int and counters.only_counts(code, name)):
                value = self.capture(value, f"{path}.__closure__[{index}].cell_contents")
            if _contents(twin) is MISSING:
                twin.cell_contents = value
                self._cells[id(cell)] = cell, twin, value
        if function.__defaults__:
            copy.__defaults__ = self.capture(function.__defaults__, f"{path}.__defaults__")
        if function.__kwdefaults__:
            copy.__kwdefaults__ = dict(self.capture(function.__kwdefaults__, f"{path}.__kwdefaults__"))
        if vars(function):
            vars(copy).update(self.capture(vars(function), f"{path}.__dict__"))
        return copy


def _is_fixed_class(value: Any) -> bool:
    if not isinstance(value, type):
        return False
    if is_library_class(value) or issubclass(value, BaseException):
        return True
    return issubclass(value, enum.Enum) and (issubclass(value, _VALUES) or not standins.has_methods(value))


def _is_value(value: Any) -> bool:
    if isinstance(value, enum.Enum):
        return _is_fixed_class(type(value))
    return isinstance(value, _VALUES) or (type(value) is tuple and all(map(_is_value, value)))


def _wraps_user_code(function: FunctionType) -> bool:
    """Whether a library's function is what a decorator such as `np.errstate` made of the user's."""
    return hasattr(function, "__wrapped__") and not is_library(function.__module__)


def _elementwise(function: Any, otypes: str | None, *args: Any) -> Any:
    """What `np.vectorize` does."""
    arrays = np.broadcast_arrays(*map(asarray, args))
    results = [function(*items) for items in zip(*(array.flat for array in arrays), strict=True)]
    if results and isinstance(results[0], tuple):
        raise refuse("np.vectorize is traced for one result only", "call the function on whole arrays")
    # NumPy takes the type from the first result.
    dtype = otypes or (asarray(results[0]).dtype if results else float)
    return asarray(results).astype(dtype).reshape(arrays[0].shape)


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING
