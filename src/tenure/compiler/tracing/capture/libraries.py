"""What the names of NumPy, SciPy and `math` are bound to in the copy of a function."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any, NoReturn, Self

import numpy as np

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing import dispatch
from tenure.compiler.tracing.array import Ragged, Traced, adopt, asarray, varies
from tenure.compiler.tracing.capture import randomness
from tenure.compiler.tracing.capture.extended import Extended, ExtendedType, extend
from tenure.compiler.tracing.capture.vectorized import Vectorize
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.session import ACTIVE

_ROUTED = ("numpy", "scipy", "math", "random", "tenure")
_FUNCTIONS = (FunctionType, BuiltinFunctionType, np.ufunc, type(np.sum))
_CASTS = (int, float, np.float32, np.float64, np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16)


class _Shared:
    """A copy of an object that holds a library's function or module holds that same one."""

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self


class Module(_Shared):
    """A library's module. Its names are taken never to change, so they are not watched."""

    def __init__(self, module: ModuleType) -> None:
        self._original = module

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._original, name)
        form = proxy(value)
        vars(self)[name] = form = extend(value) if form is None else form
        return form


class Function(_Shared):
    """A library's function, which does something else when it is called while tracing."""

    def __init__(self, function: Any, traced: Callable[..., Any]) -> None:
        self._original, self._traced = function, traced

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return (self._original if ACTIVE.get() is None else self._traced)(*args, **options)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._original, name)
        return (isinstance(self._original, np.ufunc) and proxy(value)) or value

    def __mro_entries__(self, bases: Any) -> tuple[Any]:
        return (self._original,)

    def __eq__(self, other: object) -> bool:
        return bool(self._original == original(other))

    def __hash__(self) -> int:
        return hash(self._original)

    def __or__(self, other: Any) -> Any:
        return self._original | original(other)

    def __ror__(self, other: Any) -> Any:
        return other | self._original


class Cast(type):
    """The type of what `int`, `float` and NumPy's number types become. `match` needs them to be classes."""

    _original: Any

    def __call__(cls, /, *args: Any, **options: Any) -> Any:
        if "_original" not in vars(cls):  # The function has derived a class from it.
            return super().__call__(*args, **options)
        if ACTIVE.get() is None or options or len(args) != 1:
            return cls._original(*args, **options)
        return _cast(cls._original, *args)

    def __getattr__(cls, name: str) -> Any:
        return getattr(cls._original, name)

    def __instancecheck__(cls, obj: Any) -> bool:
        if "_original" not in vars(cls):
            return super().__instancecheck__(obj)
        if type(obj) is Traced and obj.storage.is_scalar:
            obj = obj.dtype.type(0).item() if obj.storage.is_builtin else obj.dtype.type(0)
        return isinstance(obj, cls._original)

    def __eq__(cls, other: object) -> bool:
        return original(cls) is original(other) or (isinstance(other, np.dtype) and other == cls._original)

    def __hash__(cls) -> int:
        return hash(cls._original)


class Joiner(_Shared):
    """`np.r_` or `np.c_`."""

    def __init__(self, joiner: Any) -> None:
        self._original = joiner

    def __getitem__(self, key: Any) -> Any:
        name = "numpy.r_" if self._original is np.r_ else "numpy.c_"
        return dispatch.call_named(name, self._original.__getitem__, key)


class Random(_Shared):
    """A generator of random numbers from outside the function. One draw would serve every system and call."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __call__(self, *args: Any, **options: Any) -> NoReturn:
        raise randomness.refusal(self._name)

    def __getattr__(self, name: str) -> Random:
        return Random(f"{self._name}.{name}")


_VECTORIZE = Function(np.vectorize, Vectorize)
PROXIES = (Module, Function, Cast, Joiner, Random, Extended, ExtendedType)


def original(form: Any) -> Any:
    return vars(form).get("_original", form) if type(form) in PROXIES else form


def proxy(value: Any) -> Any:
    """The traced form of something that belongs to a library, or else None."""
    if isinstance(value, ModuleType):
        return _module(value) if value.__name__.partition(".")[0] in _ROUTED else None
    if value is np.r_ or value is np.c_:
        return Joiner(value)
    if value is np.vectorize:
        return _VECTORIZE
    if not callable(value):
        return None
    if isinstance(value, type):
        form = _function(value) if value in _CASTS else extend(value)
        return None if form is value else form
    owner = getattr(value, "__self__", None)
    if randomness.is_generator(owner):
        return Random(f"random.{value.__name__}")
    if isinstance(value, np.ufunc) or isinstance(owner, np.ufunc):
        return _function(value)
    if owner is not None and not isinstance(owner, ModuleType):
        return None
    if type(value) in _FUNCTIONS or type(value).__name__ == "cython_function_or_method":
        if (getattr(value, "__module__", None) or "").partition(".")[0] in _ROUTED:
            return _function(value)
        return value if type(value) is BuiltinFunctionType else None
    return None


@functools.lru_cache(maxsize=256)
def _module(module: ModuleType) -> Module:
    return Module(module)


@functools.lru_cache(maxsize=1024)
def _function(function: Any) -> Any:
    name = dispatch.name_of(function)
    if function in _CASTS:
        dtype = np.dtype(function)  # So that it can still be passed as `dtype=`.
        body = {"_original": function, "dtype": dtype, "__numpy_dtype__": dtype}
        return Cast(function.__name__, (function,) if function in (int, float) else (), body)
    if name.startswith("tenure.linalg"):
        return Function(function, functools.partial(_on_arrays, function))
    if name.endswith(".default_rng"):
        return Function(function, lambda seed=None: Random(name)() if seed is None else function(seed))
    if name.startswith("tenure."):
        return function
    return Function(function, functools.partial(dispatch.call, function))


def _cast(kind: Any, value: Any) -> Any:
    if not varies(value):
        return adopt(kind(value), [])
    if issubclass(type(value), Ragged) and kind not in (int, float):
        return value.astype(kind)
    array = asarray(value)
    if kind in (int, float) and array.size != 1:
        kind(np.empty(array.shape))  # NumPy raises the TypeError, which libraries catch to tell arrays apart.
    if kind is int and array.dtype.kind == "f":
        fail_where(np.isnan(array), Failure.RAISED, "cannot convert float NaN to integer", ValueError)
        fail_where(np.isinf(array), Failure.RAISED, "cannot convert float infinity to integer", OverflowError)
    return array.astype(kind).item() if kind in (int, float) else array.astype(kind)


def _on_arrays(function: Any, *args: Any, **options: Any) -> Any:
    def convert(arg: Any) -> Any:
        return asarray(arg) if isinstance(arg, list | tuple | np.ndarray) else arg

    if function.__name__ == "lu_solve" and args and isinstance(args[0], list | tuple):
        result = function(tuple(map(convert, args[0])), *map(convert, args[1:]), **options)
    else:
        result = function(*map(convert, args), **options)
    return result if type(result) is Traced else adopt(result, [])


def inlining(compiled: Any) -> Callable[..., Any]:
    """Calls a compiled function with traced arguments, so that it joins this trace even for constants."""

    def call(*args: Any, **options: Any) -> Any:
        names = compiled._signature.names
        options = {name: asarray(value) if name in names else value for name, value in options.items()}
        return compiled(*map(asarray, args), **options)

    return call
