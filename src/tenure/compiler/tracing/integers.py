"""Integers of the types that wrap around. The program holds them as floats, like all others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import INT64
from tenure.compiler.ir.operations import Failure, Raise
from tenure.compiler.tracing import array as arrays
from tenure.compiler.tracing.session import current, located


def exact_range() -> int:
    """The float type holds every integer below this."""
    return 2 << int(np.finfo(current().dtype).nmant)


def is_narrow(obj: Any) -> bool:
    """Whether this is, or lists, an array or a scalar of an integer type other than int64."""
    if isinstance(obj, list | tuple):
        return any(map(is_narrow, obj))
    is_array = type(obj) is arrays.Traced or isinstance(obj, np.ndarray | np.generic)
    return is_array and obj.dtype.kind in "iu" and obj.dtype != INT64


def wrapped(whole: arrays.Traced, dtype: np.dtype[Any]) -> arrays.Traced:
    """Whole numbers as integers of this type, modulo the size of its range."""
    modulus = 2 ** (8 * dtype.itemsize)
    if dtype == INT64 or whole.dtype.kind == "b" or arrays.is_constant(whole):
        return arrays.copy(whole, dtype)
    x = arrays.copy(whole, current().dtype)
    if modulus < exact_range():
        x = x - modulus * np.floor((x - int(np.iinfo(dtype).min)) / modulus)
    elif dtype.kind == "u":
        _overflow_where(x < 0, f"a negative number wraps around to a {dtype} that")
    return arrays.copy(x, dtype)


def narrowed(result: Any, function: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
    """A rule's result, in the integer types that NumPy gives for arguments like these.

    Rules compute in the widest type. Sums and products wrap alike at each step, or once at the end.
    """
    if any(callable(arg) and not isinstance(arg, type) for arg in (*args, *options.values())):
        return result  # The user's own function has computed it, and has wrapped it.
    results = result if type(result) is tuple else (result,)
    shared = {id(arg.storage) for arg in args if type(arg) is arrays.Traced}
    if not all(
        type(x) is arrays.Traced and x.dtype.kind in "iu" and id(x.storage) not in shared for x in results
    ):
        return result
    with np.errstate(all="ignore"):
        models = function(*_zeros(args), **{name: _zeros(value) for name, value in options.items()})
    pairs = zip(results, models if type(result) is tuple else (models,), strict=True)
    results = tuple(_wrapped_exactly(x, np.asarray(model).dtype) for x, model in pairs)
    return results if type(result) is tuple else results[0]


def _wrapped_exactly(whole: arrays.Traced, dtype: np.dtype[Any]) -> arrays.Traced:
    if 2 ** (8 * dtype.itemsize) < exact_range():
        check_exact(whole, f"arithmetic on {dtype} wraps around from a number that")
    return wrapped(whole, dtype)


def check_exact(whole: arrays.Traced, subject: str) -> None:
    """Fail the systems in which these integers may have been rounded."""
    if not arrays.is_constant(whole):
        _overflow_where(abs(arrays.copy(whole, current().dtype)) >= exact_range(), subject)


def _overflow_where(mask: Any, subject: str) -> None:
    problem = located(f"{subject} {current().dtype} cannot hold exactly")
    building.fail(arrays.view_of(np.any(mask)), Raise(Failure.RAISED, (OverflowError,), problem))


def _zeros(obj: Any) -> Any:
    """Plain arguments, with zeros for what is not known."""
    if isinstance(obj, list | tuple):
        return type(obj)(map(_zeros, obj))
    if type(obj) is arrays.Traced and not arrays.is_constant(obj):
        return np.zeros(obj.shape, obj.dtype)
    return arrays.numbers(obj, [])
