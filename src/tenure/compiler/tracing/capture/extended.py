"""SciPy's rotations and normal distributions, extended to take traced arguments.

SciPy does all work on constants, so each of its methods serves there. A call with a traced argument goes to
the object's counterpart among the rules.
"""

from __future__ import annotations

import copy
import functools
import sys
from typing import Any

from tenure.compiler.tracing.array import adopt, numbers, varies
from tenure.compiler.tracing.counterparts import CLASSES, COUNTERPARTS, Counterpart, missing
from tenure.compiler.tracing.session import ACTIVE, current, is_library, refuse


class Extended:
    """`path` leads to an object from outside the function, whose state is watched as far as it is read."""

    def __init__(self, original: Any, path: str | None) -> None:
        vars(self).update(_original=original, _path=path)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return type(self._original)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not callable(getattr(self._original, name)):
            return getattr(self._whole(), name)
        return functools.partial(self._call, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._original, name, current().captures.release(value))

    def __call__(self, /, *args: Any, **options: Any) -> Any:
        return self._call("__call__", *args, **options)

    def __mul__(self, other: Any) -> Any:
        return self._call("__mul__", other)

    def __rmul__(self, other: Any) -> Any:
        return extend(other * self._whole())

    def __pow__(self, n: Any) -> Any:
        return self._call("__pow__", n)

    def __getitem__(self, key: Any) -> Any:
        return self._call("__getitem__", key)

    def __setitem__(self, key: Any, value: Any) -> None:
        if _varies((key, value)):
            raise refuse("a traced rotation is written into constant ones", "use Rotation.concatenate")
        self._call("__setitem__", key, value)

    def __iter__(self) -> Any:
        return map(extend, self._whole())

    def __len__(self) -> int:
        return len(self._whole())

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        return repr(self._whole())

    def __copy__(self) -> Any:
        return extend(copy.copy(self._whole()))

    def __deepcopy__(self, memo: Any) -> Any:
        return extend(copy.deepcopy(self._whole(), memo))

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self._whole().__reduce_ex__(protocol)

    def _whole(self) -> Any:
        if self._path is not None and (session := ACTIVE.get()) is not None:
            session.captures.watch_state(self._original, self._path)
        return self._original

    def _part(self, name: str) -> Any:
        value = getattr(self._original, name)
        return value if self._path is None else current().captures.capture(value, f"{self._path}.{name}")

    def _counterpart(self) -> Counterpart:
        return COUNTERPARTS[type(self._original).__name__](self._part)

    def _call(self, name: str, /, *args: Any, **options: Any) -> Any:
        if _varies(args) or _varies(list(options.values())):
            return getattr(self._counterpart(), name)(*args, **options)
        return _on_constants(getattr(self._whole(), name), args, options)


class ExtendedType(type):
    """The type of what a class such as `Rotation` becomes, which `match` needs to be a class."""

    _original: Any

    def __call__(cls, /, *args: Any, **options: Any) -> Any:
        return _construct(cls._original, None, *args, **options)

    def __getattr__(cls, name: str) -> Any:
        member = getattr(cls._original, name)
        if name.startswith("_") or not callable(member):
            return member
        return functools.partial(_construct, cls._original, name)

    def __instancecheck__(cls, obj: Any) -> bool:
        return isinstance(obj, cls._original | CLASSES[cls.__name__])

    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any]) -> Any:
        if not bases:
            return super().__new__(cls, name, bases, body)
        return type(name, tuple(vars(base).get("_original", base) for base in bases), body)


def extend(value: Any, path: str | None = None) -> Any:
    """The extended form of one of these objects, or of a tuple's items. Any other stays as it is."""
    kind = type(value)
    if kind is tuple:
        return tuple(map(extend, value))
    if isinstance(value, type):
        return _extended_type(value) if _is_scipys(value) and value.__name__ in CLASSES else value
    if not _is_scipys(kind) or kind.__name__ not in COUNTERPARTS or ACTIVE.get() is None:
        return value
    if kind.__name__ == "rv_continuous_frozen":
        if type(value.dist).__name__ != "norm_gen":
            return value
        if path is not None:
            current().captures.guards.identical(f"type({path}.dist)", type(value.dist))
    return Extended(value, path)


def counterpart_of(value: Any) -> Any:
    return value._counterpart() if type(value) is Extended else value


def _is_scipys(kind: type) -> bool:
    return str(kind.__module__).startswith("scipy.")


@functools.cache
def _extended_type(kind: type) -> Any:
    return ExtendedType(kind.__name__, (), {"_original": kind})


def _construct(real: Any, name: str | None, /, *args: Any, **options: Any) -> Any:
    """Call a class, or its static method of this name."""
    if not _varies(args) and not _varies(list(options.values())):
        return _on_constants(getattr(real, name) if name else real, args, options)
    kind = CLASSES[real.__name__]
    if name and name not in vars(kind):
        raise missing(kind, name)
    return (getattr(kind, name) if name else kind)(*map(counterpart_of, args), **options)


def _varies(value: Any) -> bool:
    if type(value) in (tuple, list):
        return any(map(_varies, value))
    return isinstance(value, Counterpart) or varies(value)


def _real(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_real, value))
    return value._whole() if type(value) is Extended else numbers(value, [])


def _on_constants(function: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    result = extend(function(*_real(args), **{name: _real(value) for name, value in options.items()}))
    # A library that has been given an extended object, as `Slerp` is, needs NumPy's own arrays from it.
    is_for_library = ACTIVE.get() is None or is_library(sys._getframe(2).f_globals.get("__name__"))
    return result if is_for_library else adopt(result, [])
