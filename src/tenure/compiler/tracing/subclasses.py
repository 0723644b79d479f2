"""Recognises arrays that mean more than their numbers."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

_OPERATORS = ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor")
_HOOKS = frozenset(
    {"__array_ufunc__", "__array_function__", "__getitem__", "__neg__", "__abs__", "__invert__"}
    | {f"__{name}__" for name in ("eq", "ne", "lt", "le", "gt", "ge")}
    | {f"__{prefix}{name}__" for name in _OPERATORS for prefix in ("", "r", "i")}
    | {name for name in vars(np.ndarray) if not name.startswith("_")}
)


def class_with_units(obj: object, axes: int = 64) -> type | None:
    """The class of an array with units, such as astropy's or Pint's, alone or in nested lists."""
    if isinstance(obj, list | tuple):
        rows = (row for row in obj if axes and type(row) not in (float, int))
        return next(filter(None, (class_with_units(row, axes - 1) for row in rows)), None)
    kind = type(obj)
    if kind is np.ndarray or getattr(kind, "__array_ufunc__", None) is None:
        return None
    if isinstance(obj, np.ndarray):
        unit = getattr(obj, "unit", getattr(obj, "units", ""))
        return (
            kind
            if has_own_operators(obj) and unit is not None and str(unit) not in ("", "dimensionless")
            else None
        )
    return kind if hasattr(kind, "units") and not getattr(obj, "unitless", False) else None


def has_own_operators(obj: object) -> bool:
    """Whether this is of a subclass of `ndarray` that may compute otherwise, as `np.matrix` does."""
    kind: Any = type(obj)
    return isinstance(obj, np.ndarray) and _overrides(kind)


@functools.lru_cache(maxsize=64)
def _overrides(kind: type) -> bool:
    neutral = (np.ndarray, np.memmap, np.recarray, object)
    return any(_HOOKS & vars(base).keys() for base in kind.__mro__ if base not in neutral)
