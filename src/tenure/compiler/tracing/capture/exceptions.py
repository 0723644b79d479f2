"""Makes the user's exceptions with traced copies of their constructors.

These classes have no twins, since an `except` clause needs the class itself.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from tenure.compiler.tracing.capture import members
from tenure.compiler.tracing.session import ACTIVE, current, is_library_class


def constructor(function: Any) -> Any:
    """What to call in place of anything that may be such a class."""
    return partial(_constructed, function) if _is_users(function) else function


def raised(value: Any) -> Any:
    """What to raise in `raise value`."""
    return _constructed(value) if _is_users(value) else value


def _is_users(kind: Any) -> bool:
    is_exception = type(kind) is type and issubclass(kind, BaseException)
    return is_exception and not is_library_class(kind) and ACTIVE.get() is not None


def _constructed(kind: Any, /, *args: Any, **options: Any) -> Any:
    error = _member(kind, "__new__", None)(kind, *args, **options)
    if isinstance(error, kind):
        _member(type(error), "__init__", error)(*args, **options)
    return error


def _member(kind: type, name: str, error: Any) -> Any:
    captures = current().captures
    member, path = members.watched(captures, kind.__mro__, name)
    if is_library_class(next(base for base in kind.__mro__ if name in vars(base))):
        return getattr(kind if error is None else error, name)
    return members.bound(captures, member, path, error, kind)
