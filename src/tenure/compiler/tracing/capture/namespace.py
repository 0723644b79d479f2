"""The globals and the built-ins that the copy of a function sees."""

from __future__ import annotations

import builtins
import sys
import weakref
from collections.abc import Callable
from types import BuiltinFunctionType
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tenure.compiler.tracing.array import Traced, asarray, varies
from tenure.compiler.tracing.capture import libraries, members
from tenure.compiler.tracing.capture.extended import Extended
from tenure.compiler.tracing.capture.unwatched import Copied
from tenure.compiler.tracing.counterparts import CLASSES
from tenure.compiler.tracing.indices.selections import Selection
from tenure.compiler.tracing.indices.sequences import item_of
from tenure.compiler.tracing.rules.elementwise import where
from tenure.compiler.tracing.session import ACTIVE, current, is_library_class

if TYPE_CHECKING:
    from tenure.compiler.tracing.capture.captures import Captures

_COPIED = ("__name__", "__package__", "__spec__")  # The interpreter reads these without `__getitem__`.


class Namespace(Copied):
    """Captures each global of a module when it is loaded. It holds only those that are assigned."""

    def __init__(self, captures: Captures, names: dict[str, Any]) -> None:
        super().__init__({name: names[name] for name in _COPIED if name in names})
        self["__builtins__"] = _Builtins(self)
        self._captures, self._names = captures, names

    def whole(self) -> Any:
        """What `globals()` is. The methods of `dict` would miss the names that this one does not hold."""
        return self._names if ACTIVE.get() is None else current().captures.root(self._names)

    def __getitem__(self, name: str) -> Any:
        if name in self:
            return self.get(name)
        captures = self._captures
        if (session := ACTIVE.get()) is None or session.captures is not captures:
            captures.on_other_thread()
            return self._names[name]  # A function that was defined while tracing has outlived the trace.
        names, key = captures.guards.constant(self._names), captures.guards.constant(name)
        if name not in self._names:  # The interpreter goes on to the built-ins, which a global would hide.
            captures.guards.require(f"{key} not in {names}")
        return captures.capture(self._names[name], f"{names}[{key}]")

    def assigned(self) -> dict[str, Any]:
        return {name: value for name, value in self.items() if not name.startswith("__")}

    def write_back(self) -> None:
        for name in self.assigned():
            self._names[name] = self._captures.release(self.pop(name))


class _Builtins(dict[str, Any]):
    """A class body skips `__getitem__` of the globals, but not that of the built-ins."""

    def __init__(self, namespace: Namespace) -> None:
        own = {name: value for name, value in vars(builtins).items() if _is_pythons(name, value)}
        super().__init__(own | _BUILTINS)
        self._namespace = weakref.ref(namespace)

    def __missing__(self, name: str) -> Any:
        namespace = self._namespace()
        assert namespace is not None  # The frame that asks has it as its globals.
        try:
            return namespace[name]
        except KeyError:  # A program may have added the name to the built-ins.
            return (vars(builtins) if ACTIVE.get() is None else current().captures.root(vars(builtins)))[name]


def _is_pythons(name: str, value: Any) -> bool:
    kind = type(value)
    return kind is BuiltinFunctionType or name.startswith("__") or (kind is type and is_library_class(value))


def _import(*args: Any, **options: Any) -> Any:
    module = __import__(*args, **options)
    return module if ACTIVE.get() is None else current().captures.root(module)


def untraced(obj: Any) -> Any:
    """What an object would be if the function were not being traced, as far as its type goes."""
    if type(obj) is Traced:
        if obj.storage.is_builtin:
            return obj.dtype.type(0).item()
        return obj.dtype.type(0) if obj.storage.is_scalar else obj.window
    if type(obj) is Selection:
        return obj.values.window
    if type(obj) in CLASSES.values():
        return obj.real_class().__new__(obj.real_class())
    if type(obj) is tuple:
        return tuple(map(untraced, obj))
    return obj if ACTIVE.get() is None else current().captures.original(obj)


def _unextended(obj: Any) -> Any:
    return libraries.original(obj) if type(obj) is Extended else obj


def _type(*args: Any) -> Any:
    kind = type(*map(untraced, args))
    return kind if ACTIVE.get() is None else current().captures.root(kind)


def _super(*args: Any) -> Any:
    if not args:
        frame = sys._getframe(1)
        args = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
    return members.Parent(*args) if ACTIVE.get() is not None else super(*args)


def _build_class(*args: Any, **options: Any) -> Any:
    """A class that the function defines has traced copies for methods already, and needs no twin."""
    kind = builtins.__build_class__(*args, **options)
    return kind if ACTIVE.get() is None else current().captures.remember(kind, None, kind)


def _extreme(
    builtin: Any, of_array: Callable[[Any], Any], beats: Callable[[Any, Any], Any]
) -> Callable[..., Any]:
    """`max` or `min`. As in Python, a later item wins only if it compares better, which NaN never does."""

    def extreme(*args: Any, **options: Any) -> Any:
        if len(args) == 1 and type(args[0]) is Selection and args[0].ndim == 1 and not options:
            first = args[0][0]
            return of_array(np.where(np.isnan(args[0]) | np.isnan(first), first, args[0]))
        items = list(args[0] if len(args) == 1 else args)
        key = options.pop("key", None)
        keys = items if key is None else list(map(key, items))
        if not varies(keys) or any(isinstance(k, tuple | list) or asarray(k).size != 1 for k in keys):
            place = builtin(range(len(items)), key=keys.__getitem__, **options)
            return items[place] if items else place
        best, place = keys[0], 0
        for index, other in enumerate(keys[1:], 1):
            wins = beats(other, best)
            best, place = where(wins, other, best), place if key is None else where(wins, index, place)
        return best if key is None else item_of(items, place)

    return extreme


def _sorted(iterable: Any, /, *, key: Any = None, reverse: bool = False) -> list[Any]:
    items = list(iterable)
    keys = items if key is None else list(map(key, items))
    if not varies(keys) or any(isinstance(k, tuple | list) or asarray(k).ndim for k in keys):
        return [items[place] for place in sorted(range(len(items)), key=keys.__getitem__, reverse=reverse)]
    values = asarray(keys).astype(float)
    if key is None:
        return list(np.sort(asarray(keys))[:: -1 if reverse else 1])
    return [item_of(items, place) for place in np.argsort(-values if reverse else values)]


def _sum(iterable: Any, /, start: Any = 0) -> Any:
    return start + iterable.sum(0) if type(iterable) is Selection else sum(iterable, start)


_BUILTINS = {
    "__build_class__": _build_class,
    "__import__": _import,
    "callable": libraries.Function(callable, lambda obj: callable(_unextended(obj))),
    "float": libraries.proxy(float),
    "globals": lambda: cast(Namespace, sys._getframe(1).f_globals).whole(),
    "hasattr": lambda obj, name: hasattr(untraced(obj) if type(obj) is Traced else _unextended(obj), name),
    "int": libraries.proxy(int),
    "isinstance": lambda obj, kinds: isinstance(untraced(obj), untraced(kinds)),
    "issubclass": lambda kind, kinds: issubclass(untraced(kind), untraced(kinds)),
    "len": libraries.Function(len, lambda obj: obj.shape[0] if type(obj) is Selection else len(obj)),
    "max": _extreme(max, np.max, np.greater),
    "min": _extreme(min, np.min, np.less),
    "sorted": libraries.Function(sorted, _sorted),
    "sum": libraries.Function(sum, _sum),
    "super": _super,
    "type": libraries.Function(type, _type),
}
