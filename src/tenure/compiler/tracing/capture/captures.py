"""Lets the function reach the values outside it, in forms that can be traced, and watches each that it reads.

A function becomes a copy whose globals, closure and defaults pass through here in turn. An array becomes a
traced constant, a class gets a twin, an object a stand-in, and NumPy's functions are routed to their rules.
If anything is read that cannot be watched, the trace serves only one call.
"""

from __future__ import annotations

import enum
import functools
import numbers
import sys
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import (
    BuiltinFunctionType,
    CodeType,
    FrameType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, cast

import numpy as np

from tenure.compiler.tracing.array import Ragged, Traced, varies
from tenure.compiler.tracing.capture import functions, libraries, members, standins, states, twins
from tenure.compiler.tracing.capture.attributes import Conflict
from tenure.compiler.tracing.capture.containers import CONTAINERS
from tenure.compiler.tracing.capture.extended import Extended, extend
from tenure.compiler.tracing.capture.foreign import foreign_errors_refused
from tenure.compiler.tracing.capture.guards import MISSING, Check, Guards, always_stale
from tenure.compiler.tracing.capture.randomness import Draws, is_generator
from tenure.compiler.tracing.capture.unwatched import calls_observed, is_generated
from tenure.compiler.tracing.capture.vectorized import vectorized
from tenure.compiler.tracing.counterparts import Counterpart
from tenure.compiler.tracing.session import ACTIVE, current, is_library_class, located, refusal, refuse
from tenure.compiler.tracing.storage import Storage

_VALUES = (type(None), type(...), str, bytes, range, slice, numbers.Number, np.bool_, np.dtype)
_OPEN = (*CONTAINERS, SimpleNamespace, threading.local)


class Captures:
    """The outside values of one trace.

    Attributes:
        unwatched: Why the trace cannot serve another call, if it cannot.
        changes: Counts the writes to outside objects that the function may read back.
        rewrite: Given a function's code and globals, the code for its copy, if that is not the same.
    """

    def __init__(self) -> None:
        self.guards, self.draws = Guards(), Draws()
        self.functions = functions.Functions(self)
        self.metaclasses: dict[type, type] = {}  # The twin of each.
        self.opaque: dict[str, Any] = {}
        self.unwatched: str | None = None
        self.changes = 0
        self._thread = threading.get_ident()
        self.rewrite: Callable[[CodeType, dict[str, Any]], CodeType] | None = None
        self._seen: dict[int, tuple[Any, str | None, Any]] = {}  # The object, its path, and its traced form.
        self._originals: dict[int, Any] = {}
        self._by_type: dict[type, set[str]] = defaultdict(set)

    def run(self, function: Any, /, *args: Any, **options: Any) -> Any:
        """Call the function that is being traced."""
        if is_ours(function):
            return function(*args, **options)
        self.draws.watch_global_generators()
        with foreign_errors_refused(), calls_observed(self._on_unwatched, self.draws.on_call):
            return self.root(function)(*args, **options)

    @contextmanager
    def repeated(self) -> Iterator[None]:
        """The context for work on real objects that the check repeats, and that so needs no watching."""
        token = ACTIVE.set(None)
        try:
            yield
        finally:
            ACTIVE.reset(token)

    def root(self, value: Any) -> Any:
        """The traced form of an object that was not reached from another."""
        if id(value) in self._seen:
            return self._seen[id(value)][2]
        return value if self._is_form(value) else self.capture(value, self.guards.constant(value))

    def capture(self, value: Any, path: str) -> Any:
        guards = self.guards
        if self._is_form(value):
            return value
        if _is_value(value):
            guards.equal(path, value)
            if not isinstance(value, enum.Enum) and getattr(value, "__dict__", None):
                self.watch_state(value, path)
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
            return self.functions.copy(value, path)
        return self.remember(value, path, self._convert(value, path))

    def remember(self, value: Any, path: str | None, form: Any) -> Any:
        self._seen[id(value)] = value, path, form
        if form is not value:
            self._originals[id(form)] = value
        return form

    def original(self, form: Any) -> Any:
        return self._originals.get(id(form), libraries.original(form))

    def path_of(self, form: Any) -> str | None:
        """A path to what this is the form of, or None for an array, and for what the function has made."""
        if type(form) is Traced:
            return None
        if type(form) is Extended:
            return cast(str | None, form._path)
        if _is_value(value := self.original(form)) or type(form) in libraries.PROXIES:
            return self.guards.constant(value)
        return self._seen[id(value)][1] if id(value) in self._seen else None

    def store(self, target: Any, name: str, form: Any, assign: Callable[..., None] = setattr) -> None:
        """Set an attribute of an outside object."""
        value = self.release(form)
        with self.repeated():
            is_changed = getattr(target, "__dict__", {}).get(name, MISSING) is not value
        if is_changed:
            self.check_unconditional()
            self.changes += 1
        assign(target, name, value)

    def check_unconditional(self) -> None:
        """Called before a write to an outside object, which all systems share."""
        if (session := ACTIVE.get()) is not None and session.scope.is_conditional:
            raise refuse(
                "an object that outlives the call is changed under a traced condition",
                "return the value, and let the caller store it",
            )

    def release(self, form: Any) -> Any:
        """What to store when the function puts a value where it outlives the call."""
        if type(form) is Traced or issubclass(type(form), Ragged):
            if varies(form):
                raise _outliving()
            form.storage.is_captured = True
            return self._originals.get(id(form), form.window)
        if id(form) in self._originals:
            return self._originals[id(form)]
        if type(form) is Conflict:
            raise refusal(form.message)
        if issubclass(type(form), Counterpart):
            raise _outliving()
        kind: Any = twins.original(type(form))
        if kind is not type(form):
            return twins.released(form, self.release)
        if type(form) is dict:
            return {self.release(key): self.release(item) for key, item in form.items()}
        if isinstance(form, tuple | list) and not _is_value(form):
            return getattr(form, "_make", kind)(map(self.release, form))
        return self.original(form)

    def watch_state(self, value: Any, path: str) -> None:
        """Watch all of an object that the trace cannot see into."""
        if path in self.opaque:
            return
        self.opaque[path] = value
        self._watch_attributes(type(value))
        if issubclass(type(value), np.ndarray) and hasattr(value, "__dict__"):  # NumPy pickles no attribute.
            self.watch_state(vars(value), f"{path}.__dict__")
        if states.has_no_state(value):
            self.guards.identical(path, value)
            return
        with self.repeated():
            state = states.State(value)
            data = None if state.generators else states.pickled(value)
        for generator in state.generators:
            self.draws.watch(generator)
        if data is not None:
            self.guards.same_result(states.pickled, path, data)
        elif state.data is not None:
            self.guards.same_result(states.described, path, state.data)
            self.guards.keep(state.generators, state.named)
        else:
            self._give_up(f"it reads a {type(value).__name__}, whose state cannot be compared")

    def finish(self) -> Check:
        """Carry out the function's assignments to outer variables, and return the check for staleness."""
        self.functions.write_back()
        for _, _, form in list(self._seen.values()):
            if standins.is_standin(form):
                standins.settle(form)
        for paths in self._by_type.values():
            if len(paths) > 1:  # The function may have told these objects apart with `is`.
                self.guards.require(f"len({{{', '.join(f'id({path})' for path in paths)}}}) == {len(paths)}")
        return self.guards.check() if self.unwatched is None else always_stale

    def forget(self) -> None:
        """Break the cycles through this object, which would hold the user's until a garbage collection."""
        for held in (self._seen, self._originals, self.metaclasses, self.opaque):
            held.clear()
        self.guards, self.functions = Guards(), functions.Functions(self)

    def on_other_thread(self) -> None:
        """Note a read that is made outside the trace. While that lasts, another thread makes it."""
        if self._seen and threading.get_ident() != self._thread:
            self.unwatched = self.unwatched or "it reads outer values in another thread"

    def _is_form(self, value: Any) -> bool:
        return id(value) in self._originals or type(value) is Traced or type(value) in libraries.PROXIES

    def _watch_attributes(self, kind: type) -> None:
        """Watch the data in a class of the user's that the function sees as it is."""
        for base in (base for base in kind.__mro__ if not is_library_class(base)):
            for name, member in vars(base).items():
                if name.startswith(("__", "_abc_")) or hasattr(type(member), "__get__"):
                    continue
                path = f"{self.guards.members(base)}[{self.guards.constant(name)}]"
                self.guards.equal(path, member) if _is_value(member) else self.watch_state(member, path)

    def _give_up(self, reason: str) -> None:
        self.unwatched = self.unwatched or located(reason)

    def _on_unwatched(self, frame: FrameType) -> None:
        if self.rewrite is None and issubclass(type(frame.f_locals.get("self")), BaseException):
            current().needs_rewriting = True  # Rewritten code makes exceptions with traced copies.
        self._give_up(f"{frame.f_code.co_qualname} runs where its reads cannot be watched")

    def _convert(self, value: Any, path: str) -> Any:
        guards, kind = self.guards, type(value)
        if kind is np.ndarray and not value.dtype.hasobject:
            guards.same_shape(path, value)
            storage = Storage(value)
            storage.on_read = functools.partial(guards.same_elements, path, value)
            storage.is_captured, storage.scope = True, current().outermost
            return Traced(storage)
        if issubclass(kind, type | ModuleType):
            guards.identical(path, value)
            if _is_fixed_class(value):
                if issubclass(value, BaseException):
                    self._watch_attributes(value)
                return value
            has_twin = isinstance(value, type) and twins.has_twin(value)
            return twins.make_twin(self, value) if has_twin else standins.stand_in(self, value, path)
        guards.identical(f"type({path})", kind)
        if (rebuilt := self._rebuild(value, path)) is not None:
            return rebuilt
        if is_generator(value):
            return libraries.Random(kind.__name__)
        if not issubclass(kind, np.ndarray) and (
            issubclass(kind, _OPEN) or not is_library_class(kind) or kind.__name__ == "Namespace"
        ):
            self._by_type[kind].add(path)
            return standins.stand_in(self, value, path)
        if (form := extend(value, path)) is value:
            self.watch_state(value, path)
            return value
        return form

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
            if type(owner := part("__self__")) is Extended:
                return getattr(owner, value.__name__)
            return MethodType(function, owner)
        if kind is functools.partial:
            partial = functools.partial(part("func"), *part("args"), **part("keywords"))
            vars(partial).update(part("__dict__") if vars(value) else {})
            return partial
        if kind is np.vectorize and value.signature is None:
            return functools.partial(vectorized, part("pyfunc"), part("otypes"), part("excluded"))
        if kind is members.CACHED:
            form = functions.cached(self, value, path)
            own = [name for name in vars(value) if not name.startswith(("__", "cache_"))]
            vars(form).update({name: part(name) for name in own})
            vars(form).update(cache_info=value.cache_info, cache_clear=value.cache_clear)
            return form
        if kind is weakref.ref:
            return functions.cached(self, value, path)
        if kind is ContextVar:
            return functions.Variable(self, value, path)
        if kind in weakref.ProxyTypes:
            return self.capture(value.__repr__.__self__, f"{path}.__repr__.__self__")
        if kind is BuiltinFunctionType:
            self.guards.equal(f"{path}.__name__", value.__name__)
            return value if isinstance(value.__self__, type) else getattr(part("__self__"), value.__name__)
        if getattr(kind, "_is_compiled", False):
            part("__wrapped__"), part("_receiver")
            self.guards.equal(f"{path}._signature.cores", value._signature.cores)
            return libraries.inlining(value)
        if kind is tuple or (
            hasattr(kind, "_fields") and issubclass(kind, tuple) and not getattr(value, "__dict__", None)
        ):
            self.guards.require(f"len({path}) == {len(value)}")
            items = [self.capture(item, f"{path}[{index}]") for index, item in enumerate(value)]
            return tuple.__new__(self.root(kind), items)
        if kind is np.memmap or kind is getattr(sys.modules.get("tenure.memory"), "Tensor", None):
            return self.capture(np.asarray(value), f"asarray({path})")
        return None


def is_ours(function: Any) -> bool:
    return str(getattr(function, "__module__", None)).startswith("tenure.")


def _outliving() -> Exception:
    problem = "a traced value is stored in an object or a variable that outlives the call"
    return refuse(problem, "return it, and let the caller store it")


def _is_fixed_class(value: Any) -> bool:
    if not isinstance(value, type):
        return False
    if is_library_class(value) or issubclass(value, BaseException):
        return True
    return issubclass(value, enum.Enum) and (
        issubclass(value, _VALUES) or not (_has_methods(value) or _has_state(value))
    )


def _has_state(kind: type[enum.Enum]) -> bool:
    """Whether a member has attributes of its own, or a value that can change in place."""
    return any(
        not _is_value(member._value_) or any(name[0] != "_" for name in vars(member)) for member in kind
    )


def _has_methods(kind: type) -> bool:
    return any(
        isinstance(member, property | functools.cached_property | classmethod)
        or getattr(type(member), "_is_compiled", False)
        or (type(member) is FunctionType and not is_generated(member))
        for base in kind.__mro__
        if not is_library_class(base)
        for member in vars(base).values()
    )


def _is_value(value: Any) -> bool:
    kind = type(value)
    if issubclass(kind, enum.Enum):
        return _is_fixed_class(kind)
    # The second is a record that is written in C, such as `sys.float_info`.
    is_record = kind is tuple or (issubclass(kind, tuple) and hasattr(kind, "n_fields"))
    return issubclass(kind, _VALUES) or (is_record and all(map(_is_value, value)))
