"""Traced copies of the user's functions, whose globals, closures, defaults and attributes are captured."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from types import CellType, FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from tenure.compiler.tracing.array import is_traced
from tenure.compiler.tracing.capture import twins
from tenure.compiler.tracing.capture.guards import MISSING
from tenure.compiler.tracing.capture.namespace import Namespace, untraced
from tenure.compiler.tracing.capture.unwatched import wraps_user_code
from tenure.compiler.tracing.session import is_library

if TYPE_CHECKING:
    from tenure.compiler.tracing.capture.captures import Captures


class Functions:
    def __init__(self, captures: Captures) -> None:
        self._captures = captures
        self._namespaces: dict[int, Namespace] = {}
        # Each entry has an original, its copy, and what the copy held at first.
        self._cells: dict[int, tuple[CellType, CellType, Any]] = {}
        self._attributes: list[tuple[FunctionType, FunctionType, dict[str, Any]]] = []

    def copy(self, function: FunctionType, path: str) -> Any:
        captures, guards = self._captures, self._captures.guards
        code, names = function.__code__, function.__globals__
        if hasattr(function, "dispatch") and code.co_qualname.startswith("singledispatch"):
            guards.identical(path, function)
            dispatch = cached(captures, vars(function)["dispatch"], f"{path}.dispatch")
            return lambda x, *args, **options: dispatch(captures.root(twins.original(type(untraced(x)))))(
                x, *args, **options
            )
        if type(names) is Namespace or (is_library(names.get("__name__")) and not wraps_user_code(function)):
            guards.identical(path, function)
            return function
        guards.identical(f"{path}.__code__", code)
        if not path.startswith("c"):
            guards.identical(f"{path}.__globals__", names)
        if id(names) not in self._namespaces:
            self._namespaces[id(names)] = Namespace(captures, names)
        cells = function.__closure__ or ()
        for cell in cells:
            self._cells.setdefault(id(cell), (cell, CellType(), MISSING))
        closure = tuple(self._cells[id(cell)][1] for cell in cells)
        new = captures.rewrite(code, names) if captures.rewrite else code
        shared = tuple(closure[code.co_freevars.index(name)] for name in new.co_freevars)
        copy = FunctionType(new, self._namespaces[id(names)], function.__name__, None, shared)
        copy.__qualname__ = function.__qualname__
        captures.remember(function, path, copy)  # Before its closure, which may lead back to it.
        for index, (cell, copied) in enumerate(zip(cells, closure, strict=True)):
            if (value := contents(cell)) is not MISSING:
                form = captures.capture(value, f"{path}.__closure__[{index}].cell_contents")
                if contents(copied) is MISSING:
                    copied.cell_contents = form
                    self._cells[id(cell)] = cell, copied, form
        if function.__defaults__:
            copy.__defaults__ = captures.capture(function.__defaults__, f"{path}.__defaults__")
        if function.__kwdefaults__:
            copy.__kwdefaults__ = dict(captures.capture(function.__kwdefaults__, f"{path}.__kwdefaults__"))
        if vars(function):
            vars(copy).update(captures.capture(vars(function), f"{path}.__dict__"))
        elif not path.startswith("c"):
            guards.require(f"not {path}.__dict__")
        self._attributes.append((function, copy, dict(vars(copy))))
        return copy

    def assigned(self) -> list[Any]:
        """What the copies have put in outer variables."""
        values = [value for names in self._namespaces.values() for value in names.assigned().values()]
        return values + [value for _, _, value in self._assignments()]

    def write_back(self) -> None:
        """Carry out those assignments."""
        for namespace in self._namespaces.values():
            namespace.write_back()
        for target, name, value in self._assignments():
            setattr(target, name, self._captures.release(value))

    def _assignments(self) -> Iterator[tuple[Any, str, Any]]:
        for cell, copied, first in self._cells.values():
            if (last := contents(copied)) is not first and last is not MISSING:
                yield cell, "cell_contents", last
        for function, copy, attributes in self._attributes:
            for name, last in vars(copy).items():
                if last is not attributes.get(name, MISSING):
                    yield function, name, last


def cached(captures: Captures, function: Any, path: str) -> Callable[..., Any]:
    """The traced form of a function that looks its result up. The check repeats the call."""

    def call(*args: Any, **options: Any) -> Any:
        paths = [captures.path_of(arg) for arg in (*args, *options.values())]
        if None in paths:  # The check could not pass what the function has made.
            return captures.capture(function.__wrapped__, f"{path}.__wrapped__")(*args, **options)
        keys = ["" for _ in args] + [f"{captures.guards.constant(name)}: " for name in options]
        listed = [f"**{{{key}{arg}}}" if key else str(arg) for key, arg in zip(keys, paths, strict=True)]
        with captures.draws.ignored(), captures.repeated():
            result = function(
                *map(captures.original, args), **{k: captures.original(v) for k, v in options.items()}
            )
        form = captures.capture(result, f"{path}({', '.join(listed)})")
        if type(result) is np.ndarray and is_traced(form) and result.flags.c_contiguous:
            form.storage.is_captured = False  # Such an array often serves as a template to fill in.
        return form

    return call


class Variable:
    """The traced form of a `ContextVar`."""

    def __init__(self, captures: Captures, variable: ContextVar[Any], path: str) -> None:
        self._get = cached(captures, variable.get, f"{path}.get")
        self._guards, self._variable, self._path = captures.guards, variable, path
        self.name, self.set, self.reset = variable.name, variable.set, variable.reset

    def get(self, *default: Any) -> Any:
        if default and self._variable.get(MISSING) is MISSING:
            self._guards.require(f"{self._path}.get(MISSING) is MISSING")
            return default[0]
        return self._get()


def contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING
