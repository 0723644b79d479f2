"""Python's operators and functions that ask for truth, for operands that may be traced."""

from __future__ import annotations

import builtins
import enum
import operator
from collections.abc import Callable, Iterable, KeysView
from typing import Any

import numpy as np

from tenure.compiler.tracing.array import BOOL, Traced, copy, is_constant, varies
from tenure.compiler.tracing.builtin_numbers import as_builtin, is_builtin
from tenure.compiler.tracing.control import primitives
from tenure.compiler.tracing.control.aliases import check_identity
from tenure.compiler.tracing.control.branches import Block, branch
from tenure.compiler.tracing.control.effects import without_effects
from tenure.compiler.tracing.control.heap import Heap
from tenure.compiler.tracing.session import ACTIVE, is_library_class, refuse, user_frame


def truth(value: Any) -> Any:
    """A bool if it is the same for all systems, and otherwise a traced mask."""
    if type(value) is not Traced or is_constant(value):
        method = (
            None
            if ACTIVE.get() is None or is_library_class(type(value))
            else getattr(type(value), "__bool__", None)
        )
        return bool(value) if method is None else truth(method(value))
    mask = copy(primitives.truth(value))
    return bool(mask) if is_constant(mask) else as_builtin(mask)


def negation(value: Any) -> Any:
    mask = truth(value)
    return not mask if type(mask) is bool else as_builtin(np.logical_not(mask))


def choose(test: Any, if_true: Block, if_false: Block, lines: tuple[int, int] | None = None) -> Any:
    predicate = truth(test)
    if type(predicate) is bool:
        return if_true() if predicate else if_false()
    line = frame.f_lineno if (frame := user_frame()) else 0
    return branch(predicate, (if_true, if_false), lines or (line, line))


def both(a: Any, b: Block) -> Any:
    return choose(a, b, lambda: _given(a, False))


def either(a: Any, b: Block) -> Any:
    return choose(a, lambda: _given(a, True), b)


def _given(value: Any, is_true: bool) -> Any:
    """A mask is a constant on the path that its own truth has chosen."""
    if type(value) is Traced and value.dtype == BOOL and not value.shape and not is_constant(value):
        return is_true if is_builtin(value) else np.bool_(is_true)
    return value


def is_same(a: Any, b: Any) -> Any:
    """`a is b`."""
    mask, other = (a, b) if type(a) is Traced else (b, a)
    if type(mask) is Traced and mask.dtype == BOOL and is_builtin(mask) and type(other) is bool:
        return mask if other else negation(mask)
    if type(mask) is Traced and not mask.shape and isinstance(other, enum.IntEnum | enum.IntFlag):
        return truth(mask == other.value)  # A join has made numbers of the members.
    check_identity(a, b)
    return a is b


def subject(value: Any) -> Any:
    """What Python's own `match` is given, which would find no traced bool to be `True` or `False`."""
    if ACTIVE.get() is not None and any(x.is_builtin and x.dtype == BOOL for x in Heap([value]).storages):
        raise refuse("these patterns cannot match a traced bool", "write the cases with `if`")
    return value


def key(value: Any) -> Any:
    """A value that is about to be looked up or compared."""
    if type(value) is str and "<traced " in value:
        problem = f"the text {value!r} is made from a traced value, and is then looked up or compared"
        raise refuse(problem, "use the number itself, as an index into a list or an array")
    return value


def is_in(item: Any, items: Any) -> Any:
    if type(items) is Traced and varies((item, items)):
        return truth((items == item).any())
    if isinstance(items, dict | KeysView) and varies(item):
        items = list(items)
    if isinstance(items, list | tuple | set | frozenset | range) and varies((item, items)):
        return _any(other is item or other == item for other in items)
    return key(item) in items


def _fold(items: Iterable[Any], decisive: bool, combine: Callable[[Any, Any], Any]) -> Any:
    masks = (mask for mask in map(truth, items) if mask is not (not decisive))
    result = next(masks, not decisive)
    if type(result) is not bool:
        with without_effects(items):
            for mask in masks:
                if mask is decisive:
                    return decisive
                result = truth(combine(result, mask))
    return result


def _any(items: Iterable[Any], /) -> Any:
    return _fold(items, True, operator.or_)


def _all(items: Iterable[Any], /) -> Any:
    return _fold(items, False, operator.and_)


def testing(function: Any) -> Any:
    """What to call for `bool`, `any` or `all`, unless the user has given the name another meaning."""
    forms = (builtins.bool, lambda value=False: truth(value)), (builtins.any, _any), (builtins.all, _all)
    return next((form for builtin, form in forms if builtin is function), function)
