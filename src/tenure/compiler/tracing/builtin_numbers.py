"""Traced scalars that stand for Python's own numbers, which do not always act as NumPy's do.

They come from `float`, `math`, `not`, and from paths that leave different numbers. `True + True` is 2 for
them, and a division by zero raises.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np

from tenure.compiler.tracing import dispatch
from tenure.compiler.tracing.array import BOOL, INT, Traced, asarray, copy
from tenure.compiler.tracing.control.failures import raise_if_caught
from tenure.compiler.tracing.integers import check_exact

_LOGICAL = (np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert, np.equal, np.not_equal)
_DIVISIONS = (np.divide, np.floor_divide, np.remainder, np.divmod)
_MODULAR = (np.remainder, np.divmod)


def is_builtin(value: Any) -> bool:
    return value.storage.is_builtin if type(value) is Traced else type(value) in (bool, int, float)


def as_builtin(value: Any) -> Any:
    if type(value) is not Traced or not value.storage.is_scalar:
        return value
    marked = copy(value)
    marked.storage.is_builtin = marked.storage.is_scalar
    return marked


def operate(ufunc: np.ufunc, *operands: Any) -> Any:
    """One of Python's operators, called by the special method. In a rule it always has NumPy's meaning."""
    if not all(map(is_builtin, operands)) or str(sys._getframe(2).f_globals.get("__name__")).startswith(
        "tenure."
    ):
        return dispatch.call(ufunc, *operands)
    if ufunc not in _LOGICAL:
        operands = tuple(x.astype(int) if type(x) is Traced and x.dtype == BOOL else x for x in operands)
    if ufunc in _MODULAR and type(whole := operands[0]) is Traced and whole.dtype == INT:
        check_exact(whole, "the last digits are taken of an integer that")
    if ufunc in _DIVISIONS:
        raise_if_caught(lambda: asarray(operands[1]) == 0, ZeroDivisionError("division by zero"))
    if ufunc is np.power:
        base, exponent = operands
        raise_if_caught(
            lambda: (asarray(base) == 0) & (exponent < 0), ZeroDivisionError("0 to a negative power")
        )
        if type(exponent) is Traced or exponent < 0:  # An integer to a negative power is a float.
            operands = base * 1.0, exponent
    result = dispatch.call(ufunc, *operands)
    if ufunc is np.power:
        _check_overflow(result, operands)
    return as_builtin(result)


def from_math(name: str, result: Any, operands: tuple[Any, ...]) -> Any:
    """The result of a function of `math`, which raises where NumPy's gives NaN or an infinity."""
    if type(result) is not Traced:
        return result
    if result.dtype.kind != "f":
        if result.dtype != BOOL:
            raise_if_caught(lambda: np.isnan(operands[0]), ValueError("cannot convert float NaN to integer"))
            raise_if_caught(
                lambda: np.isinf(operands[0]), OverflowError("cannot convert infinity to integer")
            )
        return as_builtin(result)

    def is_outside_domain() -> Any:
        outside = np.isnan(result) & ~np.isnan(asarray(operands)).any()
        return outside | _is_pole(name, result, operands)

    raise_if_caught(is_outside_domain, ValueError("math domain error"))
    _check_overflow(result, operands)
    return as_builtin(result)


def _is_pole(name: str, result: Traced, operands: tuple[Any, ...]) -> Any:
    x = asarray(operands[0])
    if name.startswith("log") or name == "atanh":
        return np.isinf(result) & np.isfinite(asarray(operands)).all()
    return np.isinf(result) & np.isfinite(x) & ((x <= 0) if "gamma" in name else (x == 0))


def _check_overflow(result: Traced, operands: tuple[Any, ...]) -> None:
    raise_if_caught(
        lambda: np.isinf(result) & np.isfinite(asarray(operands)).all(), OverflowError("math range error")
    )
